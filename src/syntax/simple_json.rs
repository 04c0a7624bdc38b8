//! The same short cut as `simple_yaml`, for one JSON object in ASCII.

use super::simple_yaml::{MAX_DEPTH, MAX_KEY, in_quotes};
use super::yaml::{distinct, is_null};
use super::{Scalar, Tree};

/// `text` starts at `base` in its source, and holds only printable characters and line feeds.
pub(super) fn parse(text: &str, base: usize) -> Option<Tree> {
    let mut reader = Reader { text, base, at: 0 };
    reader.value(0).filter(|_| reader.peek().is_none())
}

struct Reader<'a> {
    text: &'a str,
    base: usize,
    at: usize,
}

impl Reader<'_> {
    /// Moves to the next byte that is not blank.
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        self.at += bytes[self.at..]
            .iter()
            .take_while(|byte| **byte <= b' ')
            .count();
        bytes.get(self.at).copied()
    }

    fn takes(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    fn value(&mut self, depth: usize) -> Option<Tree> {
        match self.peek().filter(|_| depth <= MAX_DEPTH)? {
            b'{' => Some(distinct(
                self.members(b'}', |reader| reader.entry(depth + 1))?,
                Vec::new(),
            )),
            b'[' => self
                .members(b']', |reader| reader.value(depth + 1))
                .map(Tree::List),
            b'"' => self.string(),
            _ => {
                let rest = &self.text[self.at..];
                let word = &rest[..rest
                    .bytes()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b".+-".contains(byte))
                    .count()];
                let scalar = Scalar::at(self.base + self.at, word);
                self.at += word.len();
                let is_word = word
                    .strip_prefix('-')
                    .unwrap_or(word)
                    .starts_with(|c: char| c.is_ascii_alphanumeric());
                is_word.then_some(if is_null(word) {
                    Tree::Null
                } else {
                    Tree::Scalar(scalar)
                })
            }
        }
    }

    fn members<T>(&mut self, end: u8, member: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.at += 1;
        let mut members = Vec::new();
        while !self.takes(end) {
            if !members.is_empty() && !self.takes(b',') {
                return None;
            }
            members.push(member(self)?);
        }
        Some(members)
    }

    fn entry(&mut self, depth: usize) -> Option<(Scalar, Tree)> {
        let Tree::Scalar(key) = (self.peek()? == b'"').then(|| self.string())?? else {
            return None;
        };
        let is_key = self.text[self.at..].starts_with(':')
            && key.span.range().len() <= MAX_KEY
            && key.text != "<<";
        (is_key && self.takes(b':')).then(|| Some((key, self.value(depth)?)))?
    }

    fn string(&mut self) -> Option<Tree> {
        let (value, length) = in_quotes(&self.text[self.at..], self.base + self.at)?;
        self.at += length;
        Some(value)
    }
}
