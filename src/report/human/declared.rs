//! The section of an address that a repository declares: whose it is, where that is said, and who repeats it.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::ReportSection;
use super::options::HumanOptions;
use crate::cluster::RosterEntry;
use crate::input::Place;
use crate::report::page::{BOLD, DIM, PLAIN, Page, count, first_few, level_style};

const LINES_PER_FILE: usize = 8;

/// The lines that hold the address, by file.
type Lines<'a> = BTreeMap<&'a str, BTreeSet<u32>>;

fn add<'a>(lines: &mut Lines<'a>, path: &'a str, place: &Place) {
    lines.entry(path).or_default().insert(place.start().line);
}

pub(super) fn write(
    page: &mut Page,
    section: &ReportSection,
    owner: RosterEntry,
    options: &HumanOptions,
) {
    let ip = owner.address.ip;
    let (mut declared, mut repeated) = (Lines::new(), Lines::new());
    let mut declarations = foldhash::HashSet::default();
    // What the cluster only uses, such as a storage server, is named wherever it is needed.
    for entry in section
        .cluster
        .roster
        .of(ip)
        .filter(|entry| entry.owner.is_of_cluster())
    {
        add(&mut declared, &entry.file.source.path, &entry.place());
        declarations.insert(entry.place().identity());
    }
    for place in section.findings.iter().map(|finding| finding.place()) {
        if !declarations.contains(&place.identity()) {
            add(&mut repeated, &place.source.path, place);
        }
    }
    let files: BTreeSet<_> = declared.keys().chain(repeated.keys()).collect();
    let heading = format!(
        ": {ip} ({}) is in {}.",
        owner.describe(),
        count(files.len(), "file")
    );
    page.line(&[
        (level_style(section.level()), section.level().name()),
        (BOLD, &heading),
    ]);
    write_lines(page, "declared", &declared, options);
    write_lines(
        page,
        if declared.is_empty() {
            "used"
        } else {
            "repeated"
        },
        &repeated,
        options,
    );
}

fn write_lines(page: &mut Page, verb: &str, lines: &Lines, options: &HumanOptions) {
    for (path, numbers) in lines {
        let numbers = first_few(&Vec::from_iter(numbers), options.shown(LINES_PER_FILE));
        page.line(&[
            (DIM, &format!("  {verb} in ")),
            (PLAIN, &format!("{path}:{numbers}")),
        ]);
    }
}
