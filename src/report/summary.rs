//! The two ends of the human report: what was recognised, and the addresses, verdicts, gaps and next step.

use std::collections::BTreeMap;

use super::addresses::rows;
use super::human::Context;
use super::page::{BOLD, PLAIN, Page, count, level_style, some};
use crate::audit::{Answer, Audit, Verdict};
use crate::cluster::{Node, Quorum};
use crate::layout::ProgramName;
use crate::rules::{Level, State};

/// The longest that a list or table grows without `--verbose`.
const ROWS: usize = 12;

fn limit(context: &Context) -> usize {
    if context.is_verbose { usize::MAX } else { ROWS }
}

fn kind_of(node: &Node) -> String {
    let layout = node
        .machine
        .as_ref()
        .and_then(|machine| machine.layouts.first())
        .map_or("loose files", String::as_str);
    let role = match node.contents.program(ProgramName::Etcd) {
        _ if node.is_control_plane => ", control plane",
        Some(_) => ", etcd member",
        None if layout == "loose files" => "",
        None => ", worker",
    };
    format!(
        "{layout}{}{role}",
        node.version()
            .map_or(String::new(), |version| format!(" {version}"))
    )
}

pub(super) fn opening(page: &mut Page, audit: &Audit, context: &Context) {
    let nodes = || {
        audit
            .clusters
            .iter()
            .flat_map(|judged| &judged.cluster.nodes)
    };
    let scanned: Vec<&Node> = nodes()
        .filter(|node| {
            node.machine
                .as_ref()
                .is_some_and(|m| m.is_loose || !m.layouts.is_empty())
        })
        .collect();
    if scanned.len() > limit(context) {
        let mut kinds: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        scanned
            .iter()
            .for_each(|node| kinds.entry(kind_of(node)).or_default().push(&node.name));
        for (kind, names) in kinds.into_iter().take(ROWS) {
            page.line(&[
                (BOLD, &count(names.len(), "node")),
                (PLAIN, &format!(": {kind} ({})", some(names.iter(), 3))),
            ]);
        }
    }
    for node in scanned.iter().filter(|_| scanned.len() <= limit(context)) {
        let addresses: Vec<String> = node
            .own_addresses()
            .map(|address| address.ip.to_string())
            .collect();
        let addresses = if node.is_complete {
            some(addresses.iter(), 4)
        } else {
            "addresses unknown".into()
        };
        let name = if node.name.is_empty() {
            "node"
        } else {
            &node.name
        };
        page.line(&[
            (BOLD, name),
            (PLAIN, &format!(": {}, {addresses}", kind_of(node))),
        ]);
    }
    let mut files: Vec<&str> = Vec::new();
    for judged in &audit.clusters {
        let shared = &judged.cluster.shared;
        files.extend(
            shared
                .documents
                .iter()
                .map(|document| &*document.source.path),
        );
        files.extend(
            shared
                .certificates
                .iter()
                .map(|file| &*file.place.source.path),
        );
    }
    files.sort_unstable();
    files.dedup();
    if !files.is_empty() && audit.is_recognised {
        let listed = nodes().filter(|node| node.machine.is_none()).count();
        let others = if listed > 0 {
            format!(", which name {} not scanned", count(listed, "node"))
        } else {
            String::new()
        };
        page.line(&[(
            PLAIN,
            &format!("Objects and files from {}{others}", some(files.iter(), 2)),
        )]);
    }
    context
        .config
        .into_iter()
        .for_each(|path| page.line(&[(PLAIN, &format!("Configuration from {path}"))]));
}

pub(super) fn closing(page: &mut Page, audit: &Audit, context: &Context) {
    if audit.is_recognised {
        addresses(page, audit, context);
    }
    verdicts(page, audit, context);
    gaps(page, audit, context);
    if !audit.is_recognised {
        return;
    }
    page.gap();
    let hidden = &audit.hidden;
    if !hidden.unused_ignores.is_empty() {
        page.line(&[(BOLD, "Ignores that no longer match:")]);
        hidden
            .unused_ignores
            .iter()
            .take(limit(context))
            .for_each(|ignore| page.line(&[(PLAIN, "  "), (PLAIN, ignore)]));
    }
    audit.notices.iter().for_each(|notice| {
        page.line(&[
            (level_style(Level::Warning), "warning"),
            (PLAIN, ": "),
            (PLAIN, notice),
        ])
    });
    let totals = [Level::Error, Level::Warning, Level::Note]
        .map(|level| count(audit.count(level), level.name()))
        .join(", ");
    let left_out = [
        (hidden.ignored, "ignored"),
        (hidden.baselined, "in the baseline"),
    ]
    .into_iter()
    .filter(|(number, _)| *number > 0);
    let mut left_out: Vec<String> = left_out
        .map(|(number, why)| format!("{number} {why}"))
        .collect();
    left_out.extend(
        (hidden.excluded > 0).then(|| format!("{} excluded", count(hidden.excluded, "path"))),
    );
    let left_out = if left_out.is_empty() {
        String::new()
    } else {
        format!(" Hidden: {}.", left_out.join(", "))
    };
    page.line(&[(BOLD, &totals), (PLAIN, "."), (PLAIN, &left_out)]);
    let has_node = audit
        .clusters
        .iter()
        .flat_map(|judged| &judged.cluster.nodes)
        .any(|node| node.machine.is_some());
    let next = if audit
        .findings()
        .any(|(_, finding)| finding.state == State::Broken)
        && has_node
    {
        format!(
            "`kdoctor plan{}` prints the repair, step by step.",
            context.arguments
        )
    } else if audit.has_failed() {
        "see to what was not read, and scan again.".into()
    } else if audit
        .findings()
        .any(|(_, finding)| finding.is_live_pin() && finding.level < Level::Note)
        && has_node
    {
        format!(
            "`kdoctor plan --prevent{}` prints how to stop depending on addresses.",
            context.arguments
        )
    } else if let Some((_, finding)) = audit.findings().next() {
        format!(
            "`kdoctor explain {}` says more, and --verbose shows every finding.",
            finding.rule.id
        )
    } else {
        return;
    };
    page.line(&[(BOLD, "Next: "), (PLAIN, &next)]);
}

fn addresses(page: &mut Page, audit: &Audit, context: &Context) {
    let mut all: Vec<_> = audit.clusters.iter().flat_map(rows).collect();
    all.sort_by_key(|row| (row.owner == "unknown", std::cmp::Reverse(row.pins)));
    if all.is_empty() {
        return;
    }
    page.gap();
    let columns = if audit.clusters.len() > 1 { 5 } else { 4 };
    let cells = all.iter().take(limit(context)).map(|row| {
        let cells = [
            row.address.to_string(),
            row.owner.clone(),
            row.stability.describe().into(),
            row.pins.to_string(),
            row.cluster.into(),
        ];
        cells[..columns].to_vec()
    });
    page.table(
        &["Address", "Owner", "Stability", "Pins", "Cluster"][..columns],
        cells,
    );
    if all.len() > limit(context) {
        page.line(&[(
            PLAIN,
            &format!("and {} more; --verbose shows them", all.len() - ROWS),
        )]);
    }
}

fn verdicts(page: &mut Page, audit: &Audit, context: &Context) {
    let mut by_verdict: BTreeMap<Verdict, Vec<&str>> = BTreeMap::new();
    audit.clusters.iter().for_each(|judged| {
        by_verdict
            .entry(judged.verdict)
            .or_default()
            .push(&judged.cluster.name)
    });
    for (verdict, names) in by_verdict
        .into_iter()
        .filter(|_| audit.is_recognised || !audit.unread.is_empty())
    {
        page.gap();
        if audit.clusters.len() > 1 {
            page.line(&[(
                BOLD,
                &some(names.iter(), limit(context).min(names.len()).min(6)),
            )]);
        }
        let questions = [
            ("Comes back after a restart:       ", verdict.restart),
            ("Gets through an upgrade or join:  ", verdict.upgrade),
            ("Survives an address change:       ", verdict.address_change),
        ];
        for (question, answer) in questions {
            let answer = match answer {
                Answer::Yes => (anstyle::AnsiColor::Green.on_default().bold(), "yes"),
                Answer::No => (level_style(Level::Error), "no"),
                Answer::Unknown => (level_style(Level::Warning), "unknown"),
            };
            page.line(&[(PLAIN, question), answer]);
        }
        let etcd = audit
            .clusters
            .iter()
            .find(|judged| judged.cluster.name == names[0])
            .map(|judged| &judged.cluster.etcd);
        if let Some(quorum) = verdict
            .quorum
            .filter(|_| etcd.is_some_and(|etcd| etcd.is_shared()))
        {
            let answer = match quorum {
                Quorum::Kept => "yes",
                Quorum::Lost => "no, quorum is lost",
                Quorum::Unknown => "unknown",
            };
            page.line(&[
                (PLAIN, "etcd keeps quorum:                "),
                (BOLD, answer),
            ]);
        }
    }
}

fn gaps(page: &mut Page, audit: &Audit, context: &Context) {
    let needs = audit.needs();
    if !needs.is_empty() && audit.is_recognised {
        page.gap();
        page.line(&[(BOLD, "Not checked, for lack of:")]);
        needs.iter().for_each(|need| {
            page.paragraph(
                "  - ",
                &format!("{}. {}", need.text().needs, need.text().hint),
            )
        });
    }
    if !audit.unread.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Not read:")]);
        let mut unread: Vec<_> = audit.unread.iter().collect();
        unread.sort_by_key(|unread| !unread.needed);
        for file in unread.iter().take(limit(context).max(40)) {
            let line = file.line.map_or(String::new(), |line| format!(":{line}"));
            page.line(&[(PLAIN, &format!("  {}{line}: {}", file.path, file.reason))]);
        }
        if unread.len() > limit(context).max(40) {
            page.line(&[(
                PLAIN,
                &format!("  and {} more; --verbose shows them", unread.len() - 40),
            )]);
        }
    }
}
