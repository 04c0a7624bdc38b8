//! The ways to write a change to a value, the plainest first.
//!
//! A value may stand in a list, in quotes, or in a command line within quotes, and each needs other punctuation.
//! Nothing here works out which. It proposes them all, and the parser judges.

use std::ops::Range;

use super::splice::Splice;
use super::values::Value;
use crate::syntax::Scalar;

/// The most quotes and backslashes that stand together, as in `\"'`.
const MAX_QUOTING: usize = 4;

fn is_quoting(c: char) -> bool {
    matches!(c, '"' | '\'' | '\\')
}

/// The parsers forgive a quote that is never closed, and systemd does not.
fn has_whole_quotes(text: &str) -> bool {
    ['"', '\'']
        .iter()
        .all(|quote| text.matches(*quote).count().is_multiple_of(2))
}

pub(super) fn to_change(text: &str, old: &Value, new: &str) -> Vec<Splice> {
    let word = old
        .word
        .text
        .strip_suffix(old.text.as_str())
        .unwrap_or_default();
    let mut splices = vec![
        Splice::new(old.span.clone(), new),
        // A flag that had no value.
        Splice::insert(old.span.end, format!("={new}")),
        // Between a list's brackets, a comma or a bracket needs quotes.
        Splice::new(old.word.span.range(), format!("\"{word}{new}\"")),
    ];
    splices.retain(|splice| has_whole_quotes(&text[splice.range.clone()]));
    splices
}

/// The flag goes with its own quotes, and with the space after it or else before it.
pub(super) fn to_remove(text: &str, flag: &Value) -> Vec<Splice> {
    let (start, end) = (flag.start, flag.word.span.end as usize);
    let quoting_before = start - text[..start].trim_end_matches(is_quoting).len();
    let quoting_after = text.len() - end - text[end..].trim_start_matches(is_quoting).len();
    let mut splices = Vec::new();
    for before in 0..=quoting_before.min(MAX_QUOTING) {
        for after in 0..=quoting_after.min(MAX_QUOTING) {
            let range = start - before..end + after;
            if has_whole_quotes(&text[range.clone()]) {
                splices.push(Splice::new(with_a_space(text, range), ""));
            }
        }
    }
    splices
}

fn with_a_space(text: &str, range: Range<usize>) -> Range<usize> {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    if after.starts_with(' ') {
        range.start..text.len() - after.trim_start_matches(' ').len()
    } else if before.trim_end_matches(' ').ends_with('\n') {
        range
    } else {
        before.trim_end_matches(' ').len()..range.end
    }
}

/// Before the command's `first` flag.
pub(super) fn to_add_to_command(
    text: &str,
    first: &Value,
    flag: &str,
    line_end: &str,
) -> Vec<Splice> {
    let at = text[..first.start].trim_end_matches(['"', '\'']).len();
    let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let indent = &text[line_start..at];
    let mut splices = Vec::new();
    if indent.trim() == "-" {
        splices.push(Splice::insert(
            line_start,
            format!("{indent}{flag}{line_end}"),
        ));
    }
    splices.push(Splice::insert(at, format!("\"{flag}\", ")));
    // The command is a shell's script.
    splices.push(Splice::insert(at, format!("{flag} ")));
    splices
}

/// At the start of a variable's value.
pub(super) fn to_add_to_variable(text: &str, variable: &Scalar, flag: &str) -> Vec<Splice> {
    let old = &text[variable.span.range()];
    let start = text[..variable.span.start as usize]
        .trim_end_matches('\r')
        .len();
    let new = format!("{flag} {old}");
    let is_quoted = text[..start].ends_with(['"', '\'']);
    if is_quoted || old.contains(is_quoting) {
        vec![Splice::new(start..start + old.len(), new.trim_end())]
    } else {
        vec![Splice::new(
            start..start + old.len(),
            format!("\"{}\"", new.trim_end()),
        )]
    }
}

pub(super) fn to_append(text: &str, line: &str, line_end: &str) -> Vec<Splice> {
    let is_at_line_start = text.is_empty() || text.ends_with('\n');
    let before = if is_at_line_start { "" } else { line_end };
    vec![Splice::insert(
        text.len(),
        format!("{before}{line}{line_end}"),
    )]
}
