//! An address that a repository declares: whose it is, where that is said, and who repeats it.

use std::collections::{BTreeMap, BTreeSet};

use crate::input::Place;
use crate::report::causes::ReportSection;
use crate::report::page::{
    BOLD, DIM, PLAIN, Page, count, first_few, first_that_fit, level_style, width,
};

/// The lines that hold the address, by file.
type Lines<'a> = BTreeMap<&'a str, BTreeSet<u32>>;

#[derive(Default)]
struct Mentions<'a> {
    declared: Lines<'a>,
    repeated: Lines<'a>,
}

impl<'a> Mentions<'a> {
    fn of(section: &ReportSection<'a>) -> Self {
        let mut mentions = Self::default();
        let mut declarations = foldhash::HashSet::default();
        let ip = section.findings[0].ip();
        for entry in ip.into_iter().flat_map(|ip| section.cluster.roster.of(ip)) {
            // What the cluster only uses, such as a storage server, is named wherever it is needed.
            if entry.owner.is_of_cluster() {
                let place = entry.place();
                add(&mut mentions.declared, &entry.file.source.path, &place);
                declarations.insert(place.identity());
            }
        }
        for place in section.findings.iter().map(|finding| finding.place()) {
            if !declarations.contains(&place.identity()) {
                add(&mut mentions.repeated, &place.source.path, place);
            }
        }
        mentions
    }

    /// Each file once, with its first line. Those that declare the address come first.
    fn files(&self) -> Vec<String> {
        let only_repeated = self
            .repeated
            .iter()
            .filter(|(path, _)| !self.declared.contains_key(*path));
        let mut files = Vec::new();
        for (path, lines) in self.declared.iter().chain(only_repeated) {
            files.extend(lines.first().map(|line| format!("{path}:{line}")));
        }
        files
    }
}

fn add<'a>(lines: &mut Lines<'a>, path: &'a str, place: &Place) {
    lines.entry(path).or_default().insert(place.start().line);
}

/// Such as `10.0.0.5 (node w1) is in 3 files: hosts.ini:7 and 2 more`.
pub(super) fn write_on_one_line(page: &mut Page, section: &ReportSection) {
    let files = Mentions::of(section).files();
    let extent = count(files.len(), "file");
    let lead = format!("  {} is in {extent}: ", section.subject());
    let list = first_that_fit(&files, width().saturating_sub(lead.len()));
    page.line(&[(PLAIN, &lead), (DIM, &list)]);
}

/// With every file and line.
pub(super) fn write(page: &mut Page, section: &ReportSection) {
    let mentions = Mentions::of(section);
    let extent = count(mentions.files().len(), "file");
    let heading = format!(": {} is in {extent}.", section.subject());
    page.line(&[
        (level_style(section.level()), section.level().name()),
        (BOLD, &heading),
    ]);
    write_lines(page, "declared", &mentions.declared);
    let verb = if mentions.declared.is_empty() {
        "used"
    } else {
        "repeated"
    };
    write_lines(page, verb, &mentions.repeated);
}

fn write_lines(page: &mut Page, verb: &str, lines: &Lines) {
    for (path, numbers) in lines {
        let numbers = first_few(&Vec::from_iter(numbers), numbers.len());
        page.line(&[
            (DIM, &format!("  {verb} in ")),
            (PLAIN, &format!("{path}:{numbers}")),
        ]);
    }
}
