//! Says where findings are: in full as `path:line:column`, which an editor can open, or many on one line.
//!
//! A binary file, such as etcd's database, has no lines. There a place is the file and the object in it.

use super::excerpt;
use crate::input::Place;
use crate::report::page::{DIM, PLAIN, Page, first_few};
use crate::rules::Finding;

const LOCATIONS_SHOWN: usize = 8;
const RELATED_SHOWN: usize = 4;
const FILES_ON_ONE_LINE: usize = 3;
const LINE_NUMBERS_PER_FILE: usize = 8;

/// Each location of a finding. The first comes with its source line, if that is safe to show.
pub(super) fn write_locations(page: &mut Page, finding: &Finding) {
    if !excerpt::write(page, finding) {
        write_place(page, "  at ", finding.place());
    }
    for place in finding.locations.iter().take(LOCATIONS_SHOWN).skip(1) {
        write_place(page, "  at ", place);
    }
    write_left_out(page, finding.locations.len(), LOCATIONS_SHOWN);
}

/// The other places that a finding rests on.
pub(super) fn write_related(page: &mut Page, finding: &Finding) {
    for place in finding.related.iter().take(RELATED_SHOWN) {
        write_place(page, "  see ", place);
    }
    write_left_out(page, finding.related.len(), RELATED_SHOWN);
}

fn write_place(page: &mut Page, lead: &str, place: &Place) {
    let path = &place.source.path;
    let text = if place.source.has_text() {
        let start = place.start();
        format!("{path}:{}:{}", start.line, start.column)
    } else if let Some(object) = &place.object {
        format!("{path} ({object})")
    } else {
        path.clone()
    };
    page.line(&[(DIM, lead), (PLAIN, &text)]);
}

/// One finding can have a place on every node of a fleet, which is too many even for `--verbose`.
fn write_left_out(page: &mut Page, total: usize, shown: usize) {
    if total > shown {
        let text = format!("  and {} more; --format json lists them", total - shown);
        page.line(&[(DIM, &text)]);
    }
}

/// Such as `/etc/kubernetes/admin.conf:5, kubelet.conf:5  [rule-id]`. A file in the same folder as the one before it
/// goes by its name alone.
pub(super) fn write_on_one_line(page: &mut Page, group: &[&Finding]) {
    let mut files = Vec::new();
    let mut last_folder = None;
    for in_file in group.chunk_by(|a, b| a.place().source.path == b.place().source.path) {
        let path = in_file[0].place().source.path.as_str();
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let shown_path = if last_folder == Some(folder) {
            name
        } else {
            path
        };
        last_folder = Some(folder);
        files.push(format!("{shown_path}{}", within_file(in_file)));
    }
    page.line(&[
        (PLAIN, "  "),
        (PLAIN, &first_few(&files, FILES_ON_ONE_LINE)),
        (DIM, &format!("  [{}]", group[0].rule.id)),
    ]);
}

/// [`write_on_one_line`] on as many lines as it takes to name every file.
pub(super) fn write_every_file(page: &mut Page, group: &[&Finding]) {
    // A fleet's nodes all have the same files, and naming each would bury the report.
    if group[0].place().source.is_on_node() || !group[0].place().source.has_text() {
        return write_on_one_line(page, group);
    }
    for in_file in group.chunk_by(|a, b| a.place().source.path == b.place().source.path) {
        for part in in_file.chunks(LINE_NUMBERS_PER_FILE) {
            write_on_one_line(page, part);
        }
    }
}

/// What follows a file's path: `:20,21` for its lines, or the objects in a binary file.
fn within_file(findings: &[&Finding]) -> String {
    let places = findings.iter().map(|finding| finding.place());
    let first = findings[0].place();
    if !first.source.has_text() && first.object.is_some() {
        let mut objects: Vec<&str> = places.filter_map(|place| place.object.as_deref()).collect();
        objects.dedup();
        return format!(" ({})", first_few(&objects, 1));
    }
    let mut lines: Vec<String> = places
        .take(LINE_NUMBERS_PER_FILE)
        .map(|place| place.start().line.to_string())
        .collect();
    lines.dedup();
    if findings.len() > LINE_NUMBERS_PER_FILE {
        lines.push("…".into());
    }
    format!(":{}", lines.join(","))
}
