//! A copy of a text in which only what is asked for stays readable, and nothing moves.
//!
//! Every other character becomes an `x`, except for those without which the text would parse differently. So a scan of
//! the copy finds the same things at the same lines and columns.

use std::ops::Range;

use super::secrets::redact;

/// The punctuation by which the formats that kdoctor reads tell their parts apart.
const SYNTAX: &str = "{}[],:;#=|<>-&*!?~";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Showing {
    /// Only its punctuation stays.
    Syntax,
    /// It is within a value, so not even that does.
    Nothing,
    All,
}

pub(crate) struct Mask<'a> {
    pub(crate) text: &'a str,
    /// One for each byte.
    showing: Vec<Showing>,
}

impl<'a> Mask<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            text,
            showing: vec![Showing::Syntax; text.len()],
        }
    }

    pub(crate) fn keep(&mut self, range: Range<usize>) {
        self.showing[range].fill(Showing::All);
    }

    /// Hides a range, whatever was kept of it before.
    pub(crate) fn hide(&mut self, range: Range<usize>) {
        self.showing[range].fill(Showing::Nothing);
    }

    /// Hides all of a value that has not been kept.
    pub(crate) fn hide_rest(&mut self, range: Range<usize>) {
        for showing in &mut self.showing[range] {
            if *showing == Showing::Syntax {
                *showing = Showing::Nothing;
            }
        }
    }

    pub(crate) fn keeps_any(&self, range: Range<usize>) -> bool {
        self.showing[range].contains(&Showing::All)
    }

    /// Whether nothing has been said of this byte yet.
    pub(crate) fn is_undecided(&self, offset: usize) -> bool {
        self.showing[offset] == Showing::Syntax
    }

    /// A part of one line for a person to read, with `…` for each stretch that was not kept.
    pub(crate) fn abridged(&self, part: Range<usize>) -> String {
        let mut shown = String::new();
        for ((at, original), redacted) in self.text.char_indices().zip(redact(self.text).chars()) {
            if !part.contains(&at) {
                continue;
            }
            let is_kept = self.showing[at] == Showing::All && redacted == original;
            if is_kept || matches!(original, ' ' | '\t' | '"' | '\'') {
                shown.push(original);
            } else if let Some(length) = shown.trim_end().strip_suffix('…').map(str::len) {
                shown.truncate(length + '…'.len_utf8());
            } else {
                shown.push('…');
            }
        }
        shown
    }

    /// What looks like a secret is blanked even where it was kept, as a needed URL may hold a password.
    pub(crate) fn into_text(self) -> String {
        let mut masked = String::with_capacity(self.text.len());
        let mut is_escaped = false;
        for ((at, original), redacted) in self.text.char_indices().zip(redact(self.text).chars()) {
            let starts_escape = !is_escaped && is_short_escape(&self.text[at..]);
            let is_quoting = is_escaped || starts_escape || matches!(original, '"' | '\'');
            is_escaped = starts_escape;
            masked.push(match self.showing[at] {
                _ if is_quoting || original.is_ascii_whitespace() => original,
                Showing::All => redacted,
                Showing::Syntax if SYNTAX.contains(original) => original,
                Showing::Syntax | Showing::Nothing => 'x',
            });
        }
        masked
    }
}

/// These escapes decide where a string or a line ends.
fn is_short_escape(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'\\', b'\\' | b'"' | b'\'' | b'n' | b'\n' | b'\r', ..]
    )
}
