//! The report for a person, who may be in the middle of an outage.
//!
//! It has four parts. The `opening` says what was recognised. The body tells each cause, the gravest first. The
//! `caveats` say what was not read or checked, and the `closing` gives the cause, the verdicts and the next command.
//!
//! The usual report fits on one screen: `brief` words the body in pieces, and `fit` takes as many as there is room for.
//! With `--verbose`, `sections` writes every finding. A list that is cut short always says so.

mod brief;
mod caveats;
mod closing;
mod declared;
mod excerpt;
mod fit;
mod opening;
mod options;
mod places;
mod priority;
mod safe_line;
mod sections;

use std::cmp::Reverse;

pub(crate) use options::HumanOptions;

use super::links;
use super::page::Page;
use super::{addresses, causes, topics};
use crate::audit::Audit;
use crate::rules::Level;

const LINES_WHEN_HEALTHY: usize = 24;
const LINES_WHEN_BROKEN: usize = 40;
/// What the other parts get at least. In a narrow terminal the closing lines can leave them less.
const FEWEST_LINES: usize = 6;
/// More nodes than this are grouped by what they run.
const NODE_LINES: usize = 3;

pub(crate) fn render(audit: &Audit, options: &HumanOptions) -> String {
    let page = if options.is_verbose {
        in_full(audit, options)
    } else {
        on_one_screen(audit, options)
    };
    page.into_text()
}

/// The most lines that the report has without `--verbose`.
pub(crate) fn line_limit(audit: &Audit) -> usize {
    let mut findings = audit.findings();
    let has_fault =
        findings.any(|(_, finding)| finding.is_broken() || finding.level == Level::Error);
    if has_fault || audit.has_failed() {
        LINES_WHEN_BROKEN
    } else {
        LINES_WHEN_HEALTHY
    }
}

fn on_one_screen(audit: &Audit, options: &HumanOptions) -> Page {
    let topics = topics::topics(audit, false);
    let mut end = Page::default();
    closing::write(&mut end, audit, &topics, options);
    let body = brief::body(&topics, closing::topics_told(&topics));

    // A gap follows the opening, the body and the caveats.
    let free = line_limit(audit)
        .saturating_sub(end.height() + 3)
        .max(FEWEST_LINES);
    // The lists around the body shrink until it has half of the free lines. At one line each, it still has a few.
    let owed_to_body = body.full_height().min(free / 2);
    let mut room = free;
    let (mut page, caveats) = loop {
        let (mut opening, mut caveats) = (Page::default(), Page::default());
        opening::write(&mut opening, audit, options, room.min(NODE_LINES));
        caveats::write(&mut caveats, audit, room);
        if room == 1 || opening.height() + caveats.height() + owed_to_body <= free {
            break (opening, caveats);
        }
        room -= 1;
    };
    let unused_gap = usize::from(caveats.height() == 0);
    let body = body.fitted(
        (free + unused_gap)
            .saturating_sub(page.height() + caveats.height())
            .max(1),
    );
    for part in [body, caveats, end] {
        if part.height() > 0 {
            page.gap();
            page.append(&part);
        }
    }
    page
}

fn in_full(audit: &Audit, options: &HumanOptions) -> Page {
    let mut page = Page::default();
    opening::write(&mut page, audit, options, usize::MAX);
    for section in causes::sections(audit, true) {
        page.gap();
        sections::write(&mut page, &section);
    }
    write_addresses(&mut page, audit);
    write_links(&mut page, audit);
    page.gap();
    caveats::write(&mut page, audit, usize::MAX);
    page.gap();
    closing::write(&mut page, audit, &topics::topics(audit, false), options);
    page
}

fn write_links(page: &mut Page, audit: &Audit) {
    let mut table = Vec::new();
    for row in audit.clusters.iter().flat_map(links::rows) {
        let state: &str = row.state.into();
        table.push(vec![state.to_owned(), row.from, row.to, row.dials, row.why]);
    }
    if !table.is_empty() {
        page.gap();
        page.table(&["Link", "From", "To", "Dials", "Why"], table);
    }
}

/// Addresses with a known owner come first, and among them those with the most pins.
fn write_addresses(page: &mut Page, audit: &Audit) {
    let mut rows = Vec::new();
    for judged in &audit.clusters {
        let pins = addresses::pins(judged).into_iter();
        rows.extend(pins.map(|pins| addresses::row(&judged.cluster, pins)));
    }
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|row| (row.is_owner_unknown, Reverse(row.pins)));

    let has_several_clusters = audit.clusters.len() > 1;
    let mut header = vec!["Address", "Owner", "Stability", "Pins"];
    if has_several_clusters {
        header.push("Cluster");
    }
    let mut table = Vec::new();
    for row in rows {
        let mut cells = vec![
            row.address.to_string(),
            row.owner,
            row.stability.describe().to_owned(),
            row.pins.to_string(),
        ];
        if has_several_clusters {
            cells.push(row.cluster.to_owned());
        }
        table.push(cells);
    }
    page.gap();
    page.table(&header, table);
}
