//! The questions that an operator came with, each answered with yes, no or unknown.
//!
//! Clusters with the same answers share one set of lines, so that a fleet of healthy clusters stays short.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};

use crate::audit::{Answer, Audit, Verdict};
use crate::cluster::{Cluster, Quorum};
use crate::report::page::{BOLD, PLAIN, Page, first_few, level_style};
use crate::rules::Level;

/// The answers line up in this column.
const ANSWER_COLUMN: usize = 34;

pub(super) fn write(page: &mut Page, audit: &Audit) {
    let mut by_verdict: BTreeMap<Verdict, Vec<&Cluster>> = BTreeMap::new();
    for judged in &audit.clusters {
        by_verdict
            .entry(judged.verdict)
            .or_default()
            .push(&judged.cluster);
    }
    for (verdict, clusters) in by_verdict {
        page.gap();
        if audit.clusters.len() > 1 {
            let names: Vec<&str> = clusters.iter().map(|cluster| &*cluster.name).collect();
            page.line(&[(BOLD, &first_few(&names, 6))]);
        }
        write_answer(page, "Comes back after a restart:", styled(verdict.restart));
        write_answer(
            page,
            "Gets through an upgrade or join:",
            styled(verdict.upgrade),
        );
        write_answer(
            page,
            "Survives an address change:",
            styled(verdict.address_change),
        );
        // An etcd of one member has no quorum worth a line: it is up or it is not.
        if let Some(quorum) = verdict.quorum
            && clusters.iter().any(|cluster| cluster.etcd.is_shared())
        {
            write_answer(page, "etcd keeps quorum:", (BOLD, quorum_answer(quorum)));
        }
    }
}

fn write_answer(page: &mut Page, question: &str, answer: (Style, &str)) {
    page.line(&[(PLAIN, &format!("{question:ANSWER_COLUMN$}")), answer]);
}

fn styled(answer: Answer) -> (Style, &'static str) {
    match answer {
        Answer::Yes => (AnsiColor::Green.on_default().bold(), "yes"),
        Answer::No => (level_style(Level::Error), "no"),
        Answer::Unknown => (level_style(Level::Warning), "unknown"),
    }
}

fn quorum_answer(quorum: Quorum) -> &'static str {
    match quorum {
        Quorum::Kept => "yes",
        Quorum::Lost => "no, quorum is lost",
        Quorum::Unknown => "unknown",
    }
}
