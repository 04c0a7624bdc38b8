//! Writes the body of the human report: one section for each cause.
//!
//! What is broken is written in full, with its source line, risk and fix. An address that still works may be pinned in
//! twenty places on a healthy node, so its section gives each rule only a line of places and the risk.

use std::net::IpAddr;

use super::causes::{ReportSection, SectionCause, is_broken_or_fragile};
use super::options::HumanOptions;
use super::{declared, places};
use crate::cluster::{Cluster, Stability};
use crate::report::page::{BOLD, DIM, PLAIN, Page, count, first_few, level_style};
use crate::rules::{Finding, Level, State};

/// How many findings of one group are written in full, without `--verbose`.
const FINDINGS_SHOWN: usize = 8;

pub(super) fn write(page: &mut Page, section: &ReportSection, options: &HumanOptions) {
    match section.cause {
        SectionCause::Stale(_) => write_stale(page, section, options),
        SectionCause::Pinned(ip) => write_pinned(page, section, ip, options),
        SectionCause::Rule { .. } => {
            for group in section.groups() {
                write_in_full(page, section.cluster, group, options);
            }
        }
    }
    if !section.alike.is_empty() {
        let others = first_few(&section.alike, 6);
        page.paragraph("  ", &format!("The same holds for {others}."));
    }
}

fn write_stale(page: &mut Page, section: &ReportSection, options: &HumanOptions) {
    // The heading gives the strongest proof that any of the findings has.
    let best_proven = section
        .findings
        .iter()
        .min_by_key(|finding| finding.stale.map(|stale| stale.why))
        .unwrap_or(&section.findings[0]);
    let total = section.findings.len();
    let (cause, places) = (best_proven.cause(section.cluster), count(total, "place"));
    let hold = if total == 1 { "holds" } else { "hold" };
    let heading = if best_proven.was_right_once(section.cluster) {
        format!("{cause}; {places} still {hold} the old address.")
    } else {
        format!("{cause}; {places} {hold} it.")
    };
    page.line(&[(level_style(section.level()), &heading)]);

    let mut notes = Vec::new();
    for group in section.groups() {
        if group[0].level == Level::Note && !options.is_verbose {
            notes.push(group);
        } else {
            page.gap();
            write_in_full(page, section.cluster, group, options);
        }
    }
    let (unknown, known): (Vec<_>, Vec<_>) = notes
        .into_iter()
        .partition(|group| group[0].state == State::Unclassified);
    write_notes(page, "no rule knows these places, so check each:", &unknown);
    write_notes(page, "nothing is known to stop because of these:", &known);
}

fn write_notes(page: &mut Page, heading: &str, groups: &[&[&Finding]]) {
    if groups.is_empty() {
        return;
    }
    page.gap();
    page.line(&[
        (level_style(Level::Note), "note"),
        (PLAIN, ": "),
        (PLAIN, heading),
    ]);
    for group in groups {
        places::write_every_file(page, group);
    }
}

fn write_pinned(page: &mut Page, section: &ReportSection, ip: IpAddr, options: &HumanOptions) {
    let cluster = section.cluster;
    if let Some(owner) = section.declaration() {
        declared::write(page, section, owner, options);
        for group in section.groups() {
            if options.is_verbose {
                page.gap();
                write_in_full(page, cluster, group, options);
            } else if group[0].level != Level::Note {
                page.paragraph(
                    "  Risk: ",
                    &format!("{} [{}]", group[0].risk(cluster), group[0].rule.id),
                );
                page.paragraph("  Fix:  ", &group[0].fix(cluster));
            }
        }
        return;
    }
    let address = match cluster.book.owner(ip) {
        Some(id) => format!("{ip} ({})", cluster.node(id).name),
        None => ip.to_string(),
    };
    let (stability, evidence) = cluster.stability(ip, section.findings[0].node);
    let heading = format!(
        ": {address} is pinned in {}. {}",
        count(section.findings.len(), "place"),
        outlook(stability, &evidence),
    );
    page.line(&[
        (level_style(section.level()), section.level().name()),
        (BOLD, &heading),
    ]);
    if !options.is_verbose {
        write_pins_briefly(page, section);
        return;
    }
    for group in section.groups() {
        page.gap();
        write_in_full(page, cluster, group, options);
    }
}

/// How likely an address is to change.
fn outlook(stability: Stability, evidence: &str) -> String {
    match stability {
        Stability::Leased => format!("It is leased ({evidence}); confirm that it is reserved."),
        Stability::Container => "It is a container's, and can change at any restart.".into(),
        Stability::Static => format!("It is static, by {evidence}."),
        Stability::Cloud => "It is a cloud machine's first address, which stays with it.".into(),
        Stability::Virtual => "It is a virtual IP.".into(),
        Stability::Declared => "It is declared stable.".into(),
        Stability::Unknown => "Nothing shows that it is static.".into(),
    }
}

/// Many rules share a fix, so the fixes are gathered at the end, each once.
fn write_pins_briefly(page: &mut Page, section: &ReportSection) {
    let mut fixes: Vec<String> = Vec::new();
    let mut harmless = 0;
    for group in section.groups() {
        let first = group[0];
        if first.level == Level::Note && !is_broken_or_fragile(first) {
            harmless += group.len();
            continue;
        }
        places::write_on_one_line(page, group);
        page.paragraph("      ", &first.risk(section.cluster));
        let fix = first.fix(section.cluster);
        if !fixes.contains(&fix) {
            fixes.push(fix);
        }
    }
    if harmless > 0 {
        let places = count(harmless, "place");
        let text = format!("  and {places} that no rule warns of; --verbose shows them");
        page.line(&[(DIM, &text)]);
    }
    page.line(&[(BOLD, "  To lessen it:")]);
    for fix in &fixes {
        page.paragraph("  - ", fix);
    }
}

/// The headline, each place with its source line, the risk and the fix.
fn write_in_full(page: &mut Page, cluster: &Cluster, group: &[&Finding], options: &HumanOptions) {
    let first = group[0];
    let label = format!("{}[{}]", first.level.name(), first.rule.id);
    let shown = options.shown(FINDINGS_SHOWN);
    let mut last_headline = None;
    for finding in group.iter().take(shown) {
        let headline = finding.message(cluster);
        if last_headline.as_ref() != Some(&headline) {
            page.line(&[
                (level_style(first.level), &label),
                (BOLD, ": "),
                (BOLD, &headline),
            ]);
            last_headline = Some(headline);
        }
        places::write_locations(page, finding);
    }
    match &group[shown.min(group.len())..] {
        // Each of a repository's lines has to be edited by hand or by patch, so none is left out.
        rest @ [next, ..] if next.stale.is_some() && !cluster.roster.files.is_empty() => {
            places::write_every_file(page, rest)
        }
        _ => page.more_with_verbose("  ", group.len(), shown),
    }
    // A stale address's related places are its proof, which the heading of its section has already given.
    if options.is_verbose || first.stale.is_none() {
        places::write_related(page, first);
    }
    page.paragraph("  Risk: ", &first.risk(cluster));
    page.paragraph("  Fix:  ", &first.fix(cluster));
}
