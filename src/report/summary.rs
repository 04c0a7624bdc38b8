//! The sentences that sum up a whole scan, which the human and the Markdown report share.

use foldhash::HashSet;

use super::page::{count, first_few};
use crate::audit::{Answer, Audit};
use crate::input::Unread;
use crate::links::{self, LinkState, Reason};
use crate::rules::{Finding, Level};

/// Such as `1 error, 2 warnings, 0 notes. Hidden: 3 ignored.`
pub(super) fn totals(audit: &Audit) -> String {
    let totals = [Level::Error, Level::Warning, Level::Note]
        .map(|level| count(audit.count(level), level.name()))
        .join(", ");
    let mut hidden = Vec::new();
    if audit.hidden.ignored > 0 {
        hidden.push(format!("{} ignored", audit.hidden.ignored));
    }
    if audit.hidden.baselined > 0 {
        hidden.push(format!("{} in the baseline", audit.hidden.baselined));
    }
    if audit.hidden.excluded > 0 {
        hidden.push(format!("{} excluded", count(audit.hidden.excluded, "path")));
    }
    if hidden.is_empty() {
        format!("{totals}.")
    } else {
        format!("{totals}. Hidden: {}.", hidden.join(", "))
    }
}

/// What stands in place of a cause where nothing is broken. `None` if something is, or may be in a file not read.
pub(super) fn outlook(audit: &Audit) -> Option<String> {
    if audit.has_nothing_to_check && !audit.has_failed() {
        return Some(
            "Nothing to check: the repository has no Kubernetes configuration yet.".to_owned(),
        );
    }
    if audit.is_of_change && !audit.has_failed() {
        return Some(outcome_of_change(audit));
    }
    // The verdicts rest on ignored findings too.
    let mut verdicts = audit.clusters.iter().map(|judged| judged.verdict);
    if audit.has_failed()
        || verdicts.any(|verdict| [verdict.restart, verdict.upgrade].contains(&Answer::No))
    {
        return None;
    }
    let mut pinned = HashSet::default();
    for (_, finding) in audit.findings() {
        if finding.is_broken() || finding.level == Level::Error {
            return None;
        }
        if finding.is_live_pin() {
            pinned.extend(finding.ip());
        }
    }
    let found = if audit.has_every_verdict() {
        "Found nothing broken"
    } else {
        "Found nothing broken in what could be checked"
    };
    for judged in &audit.clusters {
        if let Some(finding) = Finding::likeliest_cause(&judged.findings) {
            let message = finding.message(&judged.cluster);
            let fix = finding.fix(&judged.cluster);
            let trouble = finding.trouble();
            return Some(format!(
                "{found}, but this would explain {trouble}: {message} {fix}"
            ));
        }
    }
    if let Some(doubt) = first_doubt(audit) {
        return Some(format!("{found}. {doubt}"));
    }
    Some(match Vec::from_iter(pinned)[..] {
        [] => format!("{found}."),
        [only] => format!("{found}. The configuration depends on {only}."),
        ref several => format!(
            "{found}. The configuration depends on {} addresses.",
            several.len()
        ),
    })
}

/// In an outage, the link that nothing proves is the place to look. One to a node that was not scanned says nothing.
fn first_doubt(audit: &Audit) -> Option<String> {
    audit.clusters.iter().find_map(|judged| {
        let cluster = &judged.cluster;
        // Without a control plane's files, every way there is open, and the report asks for those.
        cluster
            .control_planes()
            .find(|(_, node)| node.machine.is_some())?;
        let link = judged.links.all.iter().find(|link| {
            let is_open = |answer: &links::Answer| {
                answer.state == LinkState::Unknown && answer.reason != Reason::NotScanned
            };
            let is_from_node = link.from.is_some_and(|id| cluster.node(id).is_complete);
            is_from_node && !link.when.is_empty() && link.deciding().is_some_and(is_open)
        })?;
        let (caller, callee) = (link.caller(cluster), link.callee(cluster));
        Some(format!(
            "Not proven: {caller} to {callee} at {}, as {}.",
            link.dials(),
            link.why()
        ))
    })
}

fn outcome_of_change(audit: &Audit) -> String {
    let (mut left, mut other_errors, mut warnings) = (0, 0, 0);
    for (_, finding) in audit.findings() {
        if audit.is_inherited(finding) {
            continue;
        }
        let rule = &finding.rule;
        let is_left = rule.id.ends_with("left-behind") || rule.names_check("named-nodes", None);
        match finding.level {
            Level::Error if is_left => left += 1,
            Level::Error => other_errors += 1,
            Level::Warning => warnings += 1,
            Level::Note => {}
        }
    }
    match (left, other_errors, warnings) {
        (0, 0, 0) => "The change passes: it leaves nothing behind, and brings no error.".to_owned(),
        (0, 0, _) => format!(
            "The change leaves nothing behind and brings no error, but {}.",
            count(warnings, "warning")
        ),
        (_, 0, _) => format!(
            "The change fails: it leaves {} behind.",
            count(left, "place")
        ),
        (0, other, _) => format!("The change fails: it brings {}.", count(other, "error")),
        (_, other, _) => format!(
            "The change fails: it leaves {} behind, and brings {}.",
            count(left, "place"),
            count(other, "other error")
        ),
    }
}

/// What a `yes` speaks for, and what it does not. `None` where there is no `yes`.
pub(super) fn coverage(audit: &Audit) -> Option<String> {
    let (mut links, mut is_tested, mut unscanned, mut is_closed) = (0, true, Vec::new(), false);
    for judged in &audit.clusters {
        let verdict = judged.verdict;
        if [verdict.restart, verdict.upgrade].contains(&Answer::Yes) {
            let (all_links, nodes) = (&judged.links.all, &judged.cluster.nodes);
            links += all_links
                .iter()
                .filter(|link| !link.when.is_empty())
                .count();
            for node in nodes.iter().filter(|node| node.replaced_by.is_none()) {
                match &node.machine {
                    Some(machine) => is_tested &= machine.info.live.is_some(),
                    None => unscanned.push(node.name.as_str()),
                }
            }
            is_closed |= judged
                .findings
                .iter()
                .any(|finding| finding.rule.id == "control-plane-endpoint-unset");
        }
    }
    if links == 0 {
        return None;
    }
    let how = if is_tested {
        "tested live"
    } else {
        "by the files"
    };
    let mut sentence = format!(
        "A yes covers the addresses and certificates of {}, {how}",
        count(links, "link")
    );
    if !unscanned.is_empty() {
        sentence += &format!(", and not {}", first_few(&unscanned, 3));
    }
    if is_closed {
        sentence += ". No second control plane can join";
    }
    Some(sentence + ".")
}

/// What `--since` found to be older than the change, if anything.
pub(super) fn inherited(audit: &Audit) -> Option<String> {
    let older = audit
        .findings()
        .filter(|(_, finding)| finding.level != Level::Note && audit.is_inherited(finding))
        .count();
    (older > 0).then(|| {
        format!("The change did not bring {older} of the errors and warnings, and does not fail for those.")
    })
}

/// Such as `etcd.yaml:3: a tab in the indentation`.
pub(super) fn unread_line(file: &Unread) -> String {
    match file.line {
        Some(line) => format!("{}:{line}: {}", file.path, file.reason),
        None => format!("{}: {}", file.path, file.reason),
    }
}
