//! Finds a known phrase in an error line.
//!
//! Logs differ in case, quoting, escaping and where they wrap, so all of that is taken out of both before they are
//! compared.

use serde::Deserialize;

/// A part of an error line, in which `*` stands for any text.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub(super) struct Phrase(Vec<String>);

impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self(normalised(&text).split('*').map(String::from).collect())
    }
}

impl Phrase {
    /// The line must be [`normalised`].
    pub(super) fn occurs_in(&self, mut line: &str) -> bool {
        for part in &self.0 {
            // Nearly every phrase is absent, and `contains` says so much faster than a search for its position.
            if !line.contains(part.as_str()) {
                return false;
            }
            if let Some((_, rest)) = line.split_once(part.as_str()) {
                line = rest;
            }
        }
        true
    }

    /// A line without this cannot hold the phrase.
    pub(super) fn longest_part(&self) -> &str {
        let longest = self.0.iter().max_by_key(|part| part.len());
        longest.map_or("", String::as_str)
    }

    pub(super) fn length(&self) -> usize {
        self.0.iter().map(String::len).sum()
    }
}

pub(super) fn any_occurs_in(phrases: &[Phrase], line: &str) -> bool {
    phrases.iter().any(|phrase| phrase.occurs_in(line))
}

pub(super) fn normalised(text: &str) -> String {
    // Talos writes a backslash as `\x5c`, and Go's JSON writes the arrow between two sockets as `-\u003e`.
    let text = text.replace(r"\x5c", "").replace(r"\u003e", ">");
    let text = text
        .to_lowercase()
        .replace(['"', '\'', '`', '\\', '“', '”', '‘', '’'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
