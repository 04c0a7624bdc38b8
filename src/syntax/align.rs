//! Maps offsets in a decoded string back to the raw text that it came from.
//!
//! Every kind of quoting and folding keeps the visible characters in order and only adds quotes, backslashes and
//! white space. So one greedy pass aligns them, whatever the format and however deeply it is nested.

use std::ops::Range;

use super::Scalar;
use crate::input::Span;

#[derive(Debug)]
pub(crate) struct Alignment {
    whole: Span,
    /// Where each run of unchanged bytes starts, in the decoded text and in the source. Empty if there is one run.
    runs: Vec<(u32, u32)>,
}

impl Alignment {
    pub(super) fn new(source: &str, scalar: &Scalar) -> Self {
        let raw = source
            .as_bytes()
            .get(scalar.span.range())
            .unwrap_or_default();
        let mut runs: Vec<(u32, u32)> = Vec::new();
        if raw != scalar.text.as_bytes() {
            let (mut at, mut agreed_until) = (0, 0);
            for (index, character) in scalar.text.char_indices() {
                if index < agreed_until || character.is_whitespace() || character.is_control() {
                    continue;
                }
                let Some(found) = find(raw, at, character) else {
                    break;
                };
                let run = (index as u32, scalar.span.start + found.start as u32);
                if runs
                    .last()
                    .is_none_or(|last| run.1 - last.1 != run.0 - last.0)
                {
                    runs.push(run);
                }
                at = found.end;
                // Each level of quoting doubles a backslash, so the last of a run takes all that are left.
                if character == '\\' && !scalar.text[index + 1..].starts_with('\\') {
                    at += raw[at..].iter().take_while(|byte| **byte == b'\\').count();
                } else if found.len() == character.len_utf8() {
                    // What follows is mostly the same in both, up to the end of the line.
                    let next = index + found.len();
                    let same = raw[at..]
                        .iter()
                        .zip(&scalar.text.as_bytes()[next..])
                        .take_while(|(a, b)| a == b && **a != b'\\');
                    let length = scalar.text.floor_char_boundary(next + same.count()) - next;
                    (at, agreed_until) = (at + length, next + length);
                }
            }
        }
        Self {
            whole: scalar.span,
            runs,
        }
    }

    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let start = self.offset(range.start as u32);
        let end = if range.is_empty() {
            start
        } else {
            self.offset(range.end as u32 - 1) + 1
        };
        Span {
            start,
            end: end.clamp(start, self.whole.end.max(start)),
        }
    }

    fn offset(&self, decoded: u32) -> u32 {
        let before = self.runs.partition_point(|run| run.0 <= decoded);
        let (from, to) = before
            .checked_sub(1)
            .map_or((0, self.whole.start), |run| self.runs[run]);
        (to + (decoded - from)).min(self.whole.end)
    }
}

/// The next spelling of `wanted` in `raw`.
fn find(raw: &[u8], mut at: usize, wanted: char) -> Option<Range<usize>> {
    let mut buffer = [0; 4];
    let bytes = wanted.encode_utf8(&mut buffer).as_bytes();
    loop {
        let rest = raw.get(at..).filter(|rest| !rest.is_empty())?;
        let digits = match rest {
            [b'\\', b'\\', ..] if wanted == '\\' => return Some(at..at + 1),
            [b'\\', b'x', ..] => 2,
            [b'\\', b'u', ..] => 4,
            [b'\\', b'U', ..] => 8,
            _ => 0,
        };
        let code = rest
            .get(2..2 + digits)
            .and_then(|hex| u32::from_str_radix(std::str::from_utf8(hex).ok()?, 16).ok());
        match (rest, code) {
            (_, Some(code)) if code == wanted as u32 || (0xd800..0xdc00).contains(&code) => {
                return Some(at..at + 2 + digits);
            }
            _ if rest.starts_with(bytes) => return Some(at..at + bytes.len()),
            (_, Some(_)) => at += 2 + digits,
            ([b'\\', b'n' | b't' | b'r', ..], _) => at += 2,
            _ => at += 1,
        }
    }
}
