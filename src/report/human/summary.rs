//! The end of the human report: the addresses, the verdicts, what could not be checked, the totals and the next step.
//!
//! A terminal leaves the last lines on the screen, so these are the ones that every reader sees.

use std::cmp::Reverse;

use super::options::HumanOptions;
use super::verdicts;
use crate::audit::Audit;
use crate::input::{Unread, UnreadCause};
use crate::report::page::{BOLD, PLAIN, Page, count, level_style};
use crate::report::{addresses, patch};
use crate::rules::{Finding, Level, State};

/// The longest that a list or table grows without `--verbose`.
const ROWS: usize = 12;
/// A file that was not read may hide anything, so that list is allowed to be longer.
const UNREAD_ROWS: usize = 40;

pub(super) fn write(page: &mut Page, audit: &Audit, options: &HumanOptions) {
    if !audit.is_recognised {
        // Nothing was judged. If that is because files could not be read, the verdicts say "unknown".
        if !audit.unread.is_empty() {
            verdicts::write(page, audit);
        }
        write_unread(page, audit, options);
        return;
    }
    write_addresses(page, audit, options);
    verdicts::write(page, audit);
    write_missing_inputs(page, audit);
    write_unread(page, audit, options);
    page.gap();
    write_unused_ignores(page, audit, options);
    for notice in &audit.notices {
        page.line(&[
            (level_style(Level::Warning), "warning"),
            (PLAIN, ": "),
            (PLAIN, notice),
        ]);
    }
    write_totals(page, audit);
    if let Some(step) = next_step(audit, options.arguments) {
        page.line(&[(BOLD, "Next: "), (PLAIN, &step)]);
    }
}

/// Addresses with a known owner come first, and among them those with the most pins.
fn write_addresses(page: &mut Page, audit: &Audit, options: &HumanOptions) {
    let mut rows: Vec<_> = audit.clusters.iter().flat_map(addresses::rows).collect();
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|row| (row.owner == "unknown", Reverse(row.pins)));

    let has_several_clusters = audit.clusters.len() > 1;
    let mut header = vec!["Address", "Owner", "Stability", "Pins"];
    if has_several_clusters {
        header.push("Cluster");
    }
    let mut table = Vec::new();
    for row in rows.iter().take(options.shown(ROWS)) {
        let mut cells = vec![
            row.address.to_string(),
            row.owner.clone(),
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
    page.more_with_verbose("", rows.len(), options.shown(ROWS));
}

fn write_missing_inputs(page: &mut Page, audit: &Audit) {
    let missing = audit.needs();
    if missing.is_empty() {
        return;
    }
    page.gap();
    page.line(&[(BOLD, "Not checked, for lack of:")]);
    for input in &missing {
        let text = input.text();
        page.paragraph("  - ", &format!("{}. {}", text.needs, text.hint));
    }
}

/// The files that a verdict depends on come first.
fn write_unread(page: &mut Page, audit: &Audit, options: &HumanOptions) {
    if audit.unread.is_empty() {
        return;
    }
    page.gap();
    page.line(&[(BOLD, "Not read:")]);
    let is_counted =
        |file: &&Unread| file.cause == UnreadCause::Template && !file.needed && !options.is_verbose;
    let (templates, mut files): (Vec<_>, Vec<_>) = audit.unread.iter().partition(is_counted);
    if let [only] = templates[..] {
        files.push(only);
    } else if !templates.is_empty() {
        let text = format!(
            "  {} templates, searched only as text; --verbose names them",
            templates.len()
        );
        page.line(&[(PLAIN, &text)]);
    }
    files.sort_by_key(|file| !file.needed);
    let shown = options.shown(UNREAD_ROWS);
    for file in files.iter().take(shown) {
        let text = match file.line {
            Some(line) => format!("  {}:{line}: {}", file.path, file.reason),
            None => format!("  {}: {}", file.path, file.reason),
        };
        page.line(&[(PLAIN, &text)]);
    }
    page.more_with_verbose("  ", files.len(), shown);
}

fn write_unused_ignores(page: &mut Page, audit: &Audit, options: &HumanOptions) {
    let ignores = &audit.hidden.unused_ignores;
    if ignores.is_empty() {
        return;
    }
    page.line(&[(BOLD, "Ignores that no longer match:")]);
    for ignore in ignores.iter().take(options.shown(ROWS)) {
        page.line(&[(PLAIN, "  "), (PLAIN, ignore)]);
    }
    page.more_with_verbose("  ", ignores.len(), options.shown(ROWS));
}

/// Such as `1 error, 2 warnings, 0 notes. Hidden: 3 ignored.`
fn write_totals(page: &mut Page, audit: &Audit) {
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
    let ending = if hidden.is_empty() {
        ".".to_owned()
    } else {
        format!(". Hidden: {}.", hidden.join(", "))
    };
    page.line(&[(BOLD, &totals), (PLAIN, &ending)]);
    let is_inherited =
        |finding: &Finding| finding.level != Level::Note && audit.is_inherited(finding);
    let inherited = audit
        .findings()
        .filter(|(_, finding)| is_inherited(finding))
        .count();
    if inherited > 0 {
        let text = format!(
            "The change did not bring {inherited} of the errors and warnings, and does not fail for those."
        );
        page.line(&[(PLAIN, &text)]);
    }
}

/// The one most useful thing to do now. `None` if there is nothing to do.
fn next_step(audit: &Audit, arguments: &str) -> Option<String> {
    // A plan works on a node's files, so it is not offered for an export alone.
    let mut nodes = audit
        .clusters
        .iter()
        .flat_map(|judged| &judged.cluster.nodes);
    let can_plan = nodes.any(|node| node.machine.is_some());

    let is_broken = audit
        .findings()
        .any(|(_, finding)| finding.state == State::Broken);
    if patch::has_edits(audit) {
        return Some(format!(
            "`kdoctor plan{arguments}` prints a patch for `git apply`."
        ));
    }
    if is_broken && can_plan {
        return Some(format!(
            "`kdoctor plan{arguments}` prints the repair, step by step."
        ));
    }
    if audit.has_failed() {
        return Some("see to what was not read, and scan again.".into());
    }
    let depends_on_addresses = audit
        .findings()
        .any(|(_, finding)| finding.is_live_pin() && finding.level != Level::Note);
    if depends_on_addresses && can_plan {
        return Some(format!(
            "`kdoctor plan --prevent{arguments}` prints how to stop depending on addresses."
        ));
    }
    let (_, first) = audit.findings().next()?;
    Some(format!(
        "`kdoctor explain {}` says more, and --verbose shows every finding.",
        first.rule.id
    ))
}
