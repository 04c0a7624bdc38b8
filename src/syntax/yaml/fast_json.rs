//! The fast reader for one JSON object. `fast.rs` says what the fast readers are for.
//!
//! Every function returns `None` to give up, which leaves the text to the general parser.

use super::fast_scalars::{MAX_DEPTH, MAX_KEY_LENGTH, quoted_string};
use super::values::{self, MERGE_KEY};
use crate::syntax::{Scalar, Tree};

/// `text` starts at `base` in its source, and holds only printable ASCII and line feeds.
pub(super) fn parse(text: &str, base: usize) -> Option<Tree> {
    let mut reader = JsonReader { text, base, at: 0 };
    let object = reader.value(0)?;
    if reader.peek().is_some() {
        return None;
    }
    Some(object)
}

struct JsonReader<'a> {
    text: &'a str,
    base: usize,
    /// The offset of the next byte to read.
    at: usize,
}

impl<'a> JsonReader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Skips white space, and returns the byte after it without taking it.
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while *bytes.get(self.at)? <= b' ' {
            self.at += 1;
        }
        Some(bytes[self.at])
    }

    /// Takes the next byte if it is `wanted`, and says whether it was.
    fn take(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    fn value(&mut self, depth: usize) -> Option<Tree> {
        if depth > MAX_DEPTH {
            return None;
        }
        match self.peek()? {
            b'{' => {
                let entries = self.members(b'}', |reader| reader.entry(depth + 1))?;
                Some(Tree::map_where_last_wins(entries))
            }
            b'[' => {
                let items = self.members(b']', |reader| reader.value(depth + 1))?;
                Some(Tree::List(items))
            }
            b'"' => self.string().map(Tree::Scalar),
            _ => self.word(),
        }
    }

    /// Reads from an opening bracket to `closing`, with a comma between each two members.
    fn members<T>(
        &mut self,
        closing: u8,
        read_member: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.at += 1;
        let mut members = Vec::new();
        while !self.take(closing) {
            if !members.is_empty() && !self.take(b',') {
                return None;
            }
            members.push(read_member(self)?);
        }
        Some(members)
    }

    fn entry(&mut self, depth: usize) -> Option<(Scalar, Tree)> {
        if self.peek()? != b'"' {
            return None;
        }
        let key = self.string()?;
        // JSON is read as YAML, which has rules of its own for long keys, for `<<` and for space before the colon.
        let is_ordinary = key.span.range().len() <= MAX_KEY_LENGTH && key.text != MERGE_KEY;
        if !is_ordinary || !self.rest().starts_with(':') {
            return None;
        }
        self.at += 1;
        Some((key, self.value(depth)?))
    }

    fn string(&mut self) -> Option<Scalar> {
        let string = quoted_string(self.rest(), self.base + self.at)?;
        self.at += string.length;
        Some(string.scalar)
    }

    /// A number, `true`, `false` or `null`.
    fn word(&mut self) -> Option<Tree> {
        let rest = self.rest();
        let length = rest.bytes().take_while(|byte| is_in_word(*byte)).count();
        let word = &rest[..length];
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        if !unsigned.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return None;
        }
        let scalar = Scalar::at(self.base + self.at, word);
        self.at += length;
        Some(values::unquoted(scalar))
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-')
}
