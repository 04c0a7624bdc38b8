//! Prometheus's text format, for node_exporter's textfile collector.
//!
//! Every value is a count. No label holds an address, a path or a node's name, so a changed address starts no new
//! series and nothing that was scanned is published. Apart from those of single rules, every series is written even at
//! zero, so that an alert can compare it with its own past.

use std::collections::BTreeMap;
use std::io::{self, Write};

use strum::IntoEnumIterator;

use super::verdicts::{Question, answer_name};
use crate::audit::{Answer, Audit};
use crate::links::LinkState;
use crate::rules::Level;

/// Labels as they stand between the braces, and a value.
type Sample = (String, usize);

pub(crate) fn write(out: &mut dyn Write, audit: &Audit) -> io::Result<()> {
    let hidden = audit.hidden.ignored + audit.hidden.baselined;
    let gauges = [
        (
            "verdict",
            "Clusters that give this answer to this question.",
            verdicts(audit),
        ),
        (
            "findings",
            "Findings at this level, without ignored and baselined ones.",
            levels(audit),
        ),
        (
            "rule_findings",
            "Errors and warnings of this rule.",
            rules(audit),
        ),
        ("links", "Links in this state.", links(audit)),
        (
            "certificate_remaining_seconds",
            "Time until the first certificate that a link needs ends, in steps of a day; 0 once one has.",
            seconds_left(audit),
        ),
        (
            "hidden_findings",
            "Findings that an ignore or the baseline hides.",
            single(hidden),
        ),
        (
            "scan_failed",
            "1 if nothing was recognised or a needed file was not read.",
            single(audit.has_failed().into()),
        ),
        (
            "unread_files",
            "Files and kinds of object that were not read.",
            single(audit.unread.len()),
        ),
        (
            "missing_inputs",
            "Inputs that some rule lacked.",
            single(audit.needs().len()),
        ),
    ];
    for (name, help, samples) in gauges {
        writeln!(out, "# HELP kdoctor_{name} {help}")?;
        writeln!(out, "# TYPE kdoctor_{name} gauge")?;
        for (labels, value) in samples {
            if labels.is_empty() {
                writeln!(out, "kdoctor_{name} {value}")?;
            } else {
                writeln!(out, "kdoctor_{name}{{{labels}}} {value}")?;
            }
        }
    }
    Ok(())
}

fn single(value: usize) -> Vec<Sample> {
    vec![(String::new(), value)]
}

fn verdicts(audit: &Audit) -> Vec<Sample> {
    let mut samples = Vec::new();
    for question in Question::iter() {
        let name: &str = question.into();
        for answer in [Answer::Yes, Answer::No, Answer::Unknown] {
            let clusters = audit
                .clusters
                .iter()
                .filter(|judged| question.answer(judged) == Some(answer));
            let labels = format!(r#"question="{name}",answer="{}""#, answer_name(answer));
            samples.push((labels, clusters.count()));
        }
    }
    samples
}

fn links(audit: &Audit) -> Vec<Sample> {
    let mut samples = Vec::new();
    for state in [LinkState::Proven, LinkState::Failed, LinkState::Unknown] {
        let all = audit.clusters.iter().flat_map(|judged| &judged.links.all);
        let links = all.filter(|link| !link.when.is_empty() && link.state() == state);
        let name: &str = state.into();
        samples.push((format!(r#"state="{name}""#), links.count()));
    }
    samples
}

/// Without any certificate there is no value, since 0 would raise an alarm.
fn seconds_left(audit: &Audit) -> Vec<Sample> {
    let soonest = audit
        .clusters
        .iter()
        .filter_map(|judged| judged.links.days_left)
        .min();
    soonest.map_or(Vec::new(), |days| {
        single(usize::try_from(days * 24 * 60 * 60).unwrap_or(0))
    })
}

fn levels(audit: &Audit) -> Vec<Sample> {
    let mut samples = Vec::new();
    for level in [Level::Error, Level::Warning, Level::Note] {
        samples.push((format!(r#"level="{}""#, level.name()), audit.count(level)));
    }
    samples
}

fn rules(audit: &Audit) -> Vec<Sample> {
    let mut counts: BTreeMap<(&str, Level), usize> = BTreeMap::new();
    for (_, finding) in audit.findings() {
        if finding.level != Level::Note {
            *counts.entry((&finding.rule.id, finding.level)).or_default() += 1;
        }
    }
    let mut samples = Vec::new();
    for ((rule, level), count) in counts {
        // A rule whose id is more than letters, digits and hyphens does not load, so nothing needs escaping.
        samples.push((format!(r#"rule="{rule}",level="{}""#, level.name()), count));
    }
    samples
}
