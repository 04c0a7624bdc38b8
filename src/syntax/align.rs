//! Maps offsets in a decoded string back to the raw text that it came from.
//!
//! A rule finds an address in a decoded value, but the report must point into the file, where that value may be
//! quoted, escaped or folded over several lines. Every kind of quoting and folding keeps the visible characters in
//! order, and only adds quotes, backslashes and white space. So one greedy pass aligns the two texts, whatever the
//! format and however deeply it is nested.

use std::ops::Range;

use crate::input::Span;

#[derive(Debug)]
pub(crate) struct Alignment {
    /// The raw text of the whole string.
    whole: Span,
    /// In order. Empty if the decoded text is the raw text.
    stretches: Vec<Stretch>,
}

/// The start of a run of bytes that are the same in both texts.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    in_decoded: u32,
    in_source: u32,
}

impl Stretch {
    /// Whether this is only more of `earlier`, with nothing added or removed in between.
    fn continues(self, earlier: Self) -> bool {
        self.in_source - earlier.in_source == self.in_decoded - earlier.in_decoded
    }
}

impl Alignment {
    /// `decoded` is what the span `whole` of `source` stands for.
    pub(super) fn new(source: &str, decoded: &str, whole: Span) -> Self {
        let stretches = match source.as_bytes().get(whole.range()) {
            Some(raw) if raw != decoded.as_bytes() => stretches(raw, decoded, whole.start),
            _ => Vec::new(),
        };
        Self { whole, stretches }
    }

    /// Where a range of the decoded text lies in the source.
    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let start = self.source_offset(range.start as u32);
        if range.is_empty() {
            return Span { start, end: start };
        }
        // The last byte is mapped, not the one after it, which may lie beyond an escape or a folded line.
        let end = self.source_offset(range.end as u32 - 1) + 1;
        Span {
            start,
            end: end.min(self.whole.end).max(start),
        }
    }

    fn source_offset(&self, decoded: u32) -> u32 {
        let started = self
            .stretches
            .partition_point(|stretch| stretch.in_decoded <= decoded);
        let offset = match self.stretches[..started].last() {
            Some(stretch) => stretch.in_source + (decoded - stretch.in_decoded),
            None => self.whole.start + decoded,
        };
        offset.min(self.whole.end)
    }
}

/// Finds each visible character of `decoded` in `raw`, which starts at `base` in the source.
fn stretches(raw: &[u8], decoded: &str, base: u32) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    let mut raw_at = 0;
    let mut aligned_until = 0;
    for (index, character) in decoded.char_indices() {
        if index < aligned_until || character.is_whitespace() || character.is_control() {
            continue;
        }
        let Some(spelling) = find_spelling(raw, raw_at, character) else {
            break;
        };
        let stretch = Stretch {
            in_decoded: index as u32,
            in_source: base + spelling.start as u32,
        };
        if stretches
            .last()
            .is_none_or(|last| !stretch.continues(*last))
        {
            stretches.push(stretch);
        }
        raw_at = spelling.end;

        let next = index + character.len_utf8();
        let is_last_backslash = character == '\\' && !decoded[next..].starts_with('\\');
        let is_spelled_as_itself = spelling.len() == character.len_utf8();
        if is_last_backslash {
            // Each level of quoting doubles a backslash, so the last one of a run takes all that are left.
            raw_at += raw[raw_at..]
                .iter()
                .take_while(|byte| **byte == b'\\')
                .count();
        } else if is_spelled_as_itself {
            // What follows is mostly the same in both up to the end of the line, and needs no search.
            let length = common_prefix(&raw[raw_at..], &decoded[next..]);
            raw_at += length;
            aligned_until = next + length;
        }
    }
    stretches
}

/// The length in bytes of the whole characters that both texts start with, up to a backslash.
fn common_prefix(raw: &[u8], decoded: &str) -> usize {
    let pairs = raw.iter().zip(decoded.as_bytes());
    let length = pairs.take_while(|(a, b)| a == b && **a != b'\\').count();
    decoded.floor_char_boundary(length)
}

/// The next place from `at` on where `raw` spells `wanted`, as itself or as an escape such as `\u00e9`.
fn find_spelling(raw: &[u8], mut at: usize, wanted: char) -> Option<Range<usize>> {
    /// JSON spells a character such as an emoji in two escapes, the first of which has one of these codes.
    const HIGH_SURROGATES: Range<u32> = 0xd800..0xdc00;

    let mut buffer = [0; 4];
    let itself = wanted.encode_utf8(&mut buffer).as_bytes();
    while at < raw.len() {
        let rest = &raw[at..];
        let escape = numeric_escape(rest);
        if let Some((code, length)) = escape
            && (code == wanted as u32 || HIGH_SURROGATES.contains(&code))
        {
            return Some(at..at + length);
        }
        if rest.starts_with(itself) {
            return Some(at..at + itself.len());
        }
        // An escape is skipped whole, so that the `n` of `\n` is not taken for a letter.
        at += match (escape, rest) {
            (Some((_, length)), _) => length,
            (None, [b'\\', b'n' | b't' | b'r', ..]) => 2,
            _ => 1,
        };
    }
    None
}

/// The code and the length of the `\x41`, `\u0041` or `\U00000041` at the start of `raw`.
fn numeric_escape(raw: &[u8]) -> Option<(u32, usize)> {
    let length = match raw {
        [b'\\', b'x', ..] => 4,
        [b'\\', b'u', ..] => 6,
        [b'\\', b'U', ..] => 10,
        _ => return None,
    };
    let digits = str::from_utf8(raw.get(2..length)?).ok()?;
    Some((u32::from_str_radix(digits, 16).ok()?, length))
}
