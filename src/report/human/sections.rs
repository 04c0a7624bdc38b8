//! Writes the body of the report for `--verbose`: one section for each cause, with every finding in it.

use super::{declared, places};
use crate::cluster::Cluster;
use crate::report::causes::{ReportSection, SectionCause};
use crate::report::page::{BOLD, Page, level_style};
use crate::report::topics::{pinned_sentence, risk};
use crate::rules::Finding;

pub(super) fn write(page: &mut Page, section: &ReportSection) {
    let style = level_style(section.level());
    match section.cause {
        SectionCause::Stale(_) => page.line(&[(style, &section.stale_sentence())]),
        SectionCause::Pinned(_) if section.declaration().is_some() => {
            declared::write(page, section);
        }
        SectionCause::Pinned(_) => {
            let sentence = pinned_sentence(std::slice::from_ref(section));
            page.line(&[
                (style, section.level().name()),
                (BOLD, ": "),
                (BOLD, &sentence),
            ]);
        }
        SectionCause::Rule { .. } => {}
    }
    for group in section.groups() {
        page.gap();
        write_group(page, section.cluster, group);
    }
}

/// The headline, each place with its source line, the risk and the fix.
fn write_group(page: &mut Page, cluster: &Cluster, group: &[&Finding]) {
    let first = group[0];
    let label = format!("{}[{}]", first.level.name(), first.rule.id);
    let mut last_headline = None;
    for finding in group {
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
    places::write_related(page, first);
    page.paragraph("  Risk: ", &risk(first, cluster));
    page.paragraph("  Fix:  ", &first.fix(cluster));
}
