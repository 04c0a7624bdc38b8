//! The repair of a repository: a patch that `git apply` takes, which puts the new address in each place of an old one.
//!
//! A patch quotes lines, and a line may hold a secret. So each hunk has only the one line of context that git insists
//! on, and a place whose lines show any sign of a secret is listed above the patch and left out of it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::ops::Range;

use super::page::printable;
use crate::audit::{Audit, Judged};
use crate::input::{Source, Span};
use crate::rules::{Finding, State};
use crate::syntax::secrets;

/// One file's addresses that are to change.
struct FileEdits<'a> {
    source: &'a Source,
    replacements: BTreeMap<Span, IpAddr>,
}

/// Whether every input is a repository's, so that there is no node to run a command on.
pub(crate) fn is_of_repository(audit: &Audit) -> bool {
    let has_node = |judged: &Judged| {
        let mut nodes = judged.cluster.nodes.iter();
        nodes.any(|node| {
            node.is_complete
                || node
                    .machine
                    .as_ref()
                    .is_none_or(|machine| !machine.is_loose)
        })
    };
    audit
        .clusters
        .iter()
        .any(|judged| !judged.cluster.roster.files.is_empty())
        && !audit.clusters.iter().any(has_node)
}

pub(super) fn has_edits(audit: &Audit) -> bool {
    is_of_repository(audit)
        && audit
            .findings()
            .any(|(_, finding)| replacement(finding).is_some())
}

fn replacement(finding: &Finding) -> Option<IpAddr> {
    let place = finding.place();
    let written = place.source.text.get(place.span.range())?;
    // A certificate's place is its first line, and no edit of that changes the address.
    finding
        .current()
        .filter(|_| written.parse().ok() == finding.ip())
}

pub(crate) fn render(audit: &Audit) -> String {
    let mut files: BTreeMap<&str, FileEdits> = BTreeMap::new();
    let mut by_hand = Vec::new();
    for (cluster, finding) in audit.findings() {
        let source = &*finding.place().source;
        if let Some(new) = replacement(finding) {
            let edits = files.entry(&source.path).or_insert(FileEdits {
                source,
                replacements: BTreeMap::new(),
            });
            edits.replacements.insert(finding.place().span, new);
        } else if finding.state == State::Broken {
            by_hand.push(format!(
                "{}:{}: {}",
                source.path,
                finding.place().start().line,
                finding.fix(cluster)
            ));
        }
    }
    let mut patch = String::new();
    for edits in files.values() {
        patch += &edits.diff(&audit.repository.locate(&edits.source.path), &mut by_hand);
    }
    let mut text = String::new();
    if !patch.is_empty() {
        text += "# Review this patch, then give it to `git apply`. It changes the repository, and no running cluster.\n";
    } else if by_hand.is_empty() {
        text += "# No line holds an address that is known to have changed. Say which has with --move or --since.\n";
    }
    for line in &by_hand {
        let _ = writeln!(text, "# By hand: {}", printable(line));
    }
    text + &patch
}

impl FileEdits<'_> {
    /// Adds to `by_hand` what it has to leave out.
    fn diff(&self, path: &str, by_hand: &mut Vec<String>) -> String {
        let text = &self.source.text;
        let on_disk = std::fs::read(&self.source.path).unwrap_or_default();
        let mut hunks = String::new();
        for lines in self.runs_of_lines() {
            let quoted = lines.start..start_of_next_line(text, lines.end);
            // Decoding drops a byte order mark and mends stray bytes, and git compares the bytes.
            let is_verbatim = on_disk.ends_with(text.as_bytes())
                && (lines.start > 0 || on_disk.len() == text.len());
            if is_verbatim && printable(path) == path && !may_hold_secret(&text[quoted.clone()]) {
                hunks += &self.hunk(lines, quoted.end);
                continue;
            }
            for (span, new) in self.within(&lines) {
                let line = self.source.position(span.start).line;
                by_hand.push(format!(
                    "{}:{line}: Replace {} with {new}.",
                    self.source.path,
                    &text[span.range()]
                ));
            }
        }
        if hunks.is_empty() {
            return hunks;
        }
        format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n{hunks}")
    }

    /// The lines to change, with those that follow each other as one range.
    fn runs_of_lines(&self) -> Vec<Range<usize>> {
        let text = &self.source.text;
        let mut runs: Vec<Range<usize>> = Vec::new();
        for offset in self.replacements.keys().map(|span| span.start as usize) {
            if runs.last().is_some_and(|run| run.contains(&offset)) {
                continue;
            }
            let line =
                text[..offset].rfind('\n').map_or(0, |at| at + 1)..start_of_next_line(text, offset);
            match runs.last_mut() {
                Some(run) if run.end == line.start => run.end = line.end,
                _ => runs.push(line),
            }
        }
        runs
    }

    fn within(&self, lines: &Range<usize>) -> impl Iterator<Item = (&Span, &IpAddr)> {
        self.replacements
            .range(Span::new(lines.start, lines.start)..Span::new(lines.end, lines.end))
    }

    fn hunk(&self, lines: Range<usize>, context_end: usize) -> String {
        let text = &self.source.text;
        let (mut new, mut copied_to) = (String::new(), lines.start);
        for (span, ip) in self.within(&lines) {
            let _ = write!(new, "{}{ip}", &text[copied_to..span.start as usize]);
            copied_to = span.end as usize;
        }
        new += &text[copied_to..lines.end];

        let first = self.source.position(lines.start as u32).line;
        let length = text[lines.start..context_end].split_inclusive('\n').count();
        let mut hunk = format!("@@ -{first},{length} +{first},{length} @@\n");
        for (mark, part) in [
            ('-', &text[lines.clone()]),
            ('+', &new),
            (' ', &text[lines.end..context_end]),
        ] {
            for line in part.split_inclusive('\n') {
                let ending = if line.ends_with('\n') {
                    ""
                } else {
                    "\n\\ No newline at end of file\n"
                };
                let _ = write!(hunk, "{mark}{line}{ending}");
            }
        }
        hunk
    }
}

/// The offset just after the line feed that follows `offset`, or the end of the text.
fn start_of_next_line(text: &str, offset: usize) -> usize {
    text[offset..]
        .find('\n')
        .map_or(text.len(), |length| offset + length + 1)
}

/// A control character counts too, as it could rewrite the reader's terminal.
fn may_hold_secret(lines: &str) -> bool {
    lines.contains(|c: char| c.is_control() && !c.is_ascii_whitespace())
        || lines.lines().any(secrets::shows_sign_of_one)
}
