//! Finds the sections of a text that parse by themselves, and the type of the list in each.
//!
//! What people save is not always one YAML stream. `kubectl cluster-info dump` prints lists one after another with
//! containers' logs between them, `jq -c` prints an object on each line, and `>>` joins two lists with no marker. The
//! items of a list from the API also lack a `kind`, which the list gives only once, and in YAML after them. All of this
//! shows in a text's outline, which is much cheaper to read than the text.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

use super::pieces::closing_quote;
use crate::syntax::{Scalar, SyntaxError, Tree};

const LOG_START: &str = "==== START logs for container ";
const LOG_END: &str = "==== END logs for container ";

#[derive(Default)]
pub(super) struct DumpSection<'a> {
    pub(super) range: Range<usize>,
    pub(super) head: ListHead<'a>,
    /// The outline shows that the section is not whole, though it may parse.
    pub(super) error: Option<SyntaxError>,
}

/// The top-level keys that make a document a list.
#[derive(Clone, Copy, Default)]
pub(super) struct ListHead<'a> {
    kind: Option<&'a str>,
    api_version: Option<&'a str>,
    has_items: bool,
}

impl<'a> ListHead<'a> {
    pub(super) fn new(kind: &'a str, api_version: &'a str) -> Self {
        Self {
            kind: Some(kind),
            api_version: Some(api_version),
            has_items: true,
        }
    }

    fn note(&mut self, key: &str, value: &'a str) {
        match key {
            "kind" => self.kind = Some(value),
            "apiVersion" => self.api_version = Some(value),
            "items" => self.has_items = true,
            _ => {}
        }
    }

    /// Makes an item of a `NodeList` a `Node`, unless it says what it is.
    pub(super) fn give_type(&self, item: &mut Tree) {
        let (Some(list_kind), Some(api_version)) = (self.kind, self.api_version) else {
            return;
        };
        let kind = list_kind.strip_suffix("List").unwrap_or("");
        let is_untyped = item.get("kind").is_null() && !item.at(&["metadata", "name"]).is_null();
        if kind.is_empty() || !is_untyped {
            return;
        }
        for (key, value) in [("kind", kind), ("apiVersion", api_version)] {
            item.remove(key);
            if let Tree::Map(entries) = item {
                entries.push((Scalar::unplaced(key), Tree::Scalar(Scalar::unplaced(value))));
            }
        }
    }
}

pub(super) fn split(text: &str) -> Vec<DumpSection<'_>> {
    let mut sections = Vec::new();
    let mut start = 0;
    loop {
        let log = find_line(text, start, LOG_START);
        let range = start..log.unwrap_or(text.len());
        match json_values(text, range.clone()) {
            Some(values) => sections.extend(values),
            None => yaml_lists(text, range, &mut sections),
        }
        let Some(log) = log else {
            return sections;
        };
        // A log need not end in a line break, so its closing mark may stand anywhere in a line.
        let Some(length) = memmem::find(&text.as_bytes()[log..], LOG_END.as_bytes()) else {
            let reason = "it is cut short: it ends within a container's log";
            sections.push(DumpSection {
                error: Some(SyntaxError::incomplete(text.len(), reason)),
                ..DumpSection::default()
            });
            return sections;
        };
        start = next_line(text, log + length);
    }
}

/// The first line from `from` on that starts so.
fn find_line(text: &str, from: usize, start: &str) -> Option<usize> {
    memmem::find_iter(&text.as_bytes()[from..], start)
        .map(|at| from + at)
        .find(|at| *at == 0 || text[..*at].ends_with('\n'))
}

fn next_line(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length + 1)
}

/// One section for each value, if the range holds nothing but JSON objects and arrays. The last may lack its end, which
/// the parser then reports.
fn json_values(text: &str, range: Range<usize>) -> Option<Vec<DumpSection<'_>>> {
    let bytes = &text.as_bytes()[..range.end];
    let mut sections = Vec::new();
    let mut section = DumpSection::default();
    let mut depth = 0usize;
    let mut key = "";
    let mut at = range.start;
    while at < bytes.len() {
        match bytes[at] {
            b'{' | b'[' => {
                if depth == 0 {
                    section.range = at..range.end;
                }
                depth += 1;
            }
            byte if byte.is_ascii_whitespace() => {}
            // This is YAML, where a bracket may stand in single quotes or in a comment.
            byte if depth == 0 || matches!(byte, b'\'' | b'#') => return None,
            b'}' | b']' => {
                depth -= 1;
                if depth == 0 {
                    section.range.end = at + 1;
                    sections.push(std::mem::take(&mut section));
                }
            }
            b'"' => {
                let Some(end) = closing_quote(bytes, at + 1) else {
                    break;
                };
                let string = &text[at + 1..end];
                if depth == 1 && bytes[end + 1..].trim_ascii_start().starts_with(b":") {
                    key = string;
                } else if depth == 1 {
                    section.head.note(key, string);
                }
                at = end;
            }
            _ => {}
        }
        at += 1;
    }
    if depth > 0 {
        sections.push(section);
    }
    Some(sections)
}

/// Gives each list a section of its own. A text without a list stays whole.
fn yaml_lists<'a>(text: &'a str, range: Range<usize>, sections: &mut Vec<DumpSection<'a>>) {
    let mut section = DumpSection {
        range: range.clone(),
        ..DumpSection::default()
    };
    if find_line(&text[..range.end], range.start, "items:").is_none() {
        sections.push(section);
        return;
    }
    for (offset, line) in unindented_lines(text, range.clone()) {
        if line.starts_with("- ") {
            continue;
        }
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let key = unquoted(key);
        let head = section.head;
        let has_started = head.has_items || head.kind.is_some() || head.api_version.is_some();
        let is_repeated = match key {
            "apiVersion" => head.api_version.is_some(),
            "kind" => head.kind.is_some(),
            _ => false,
        };
        let is_marker = line.split_whitespace().next() == Some("---");
        if (is_marker && has_started) || (is_repeated && head.has_items) {
            let next = DumpSection {
                range: offset..range.end,
                ..DumpSection::default()
            };
            section.range.end = offset;
            sections.push(std::mem::replace(&mut section, next).finished());
        }
        // With `2>&1`, kubectl's complaint about one kind lands beside the others' objects, and parses as a key.
        if key.starts_with("Error from server") {
            let reason = "it holds an error from kubectl in place of some objects";
            section.error = Some(SyntaxError::incomplete(offset, reason));
        }
        section.head.note(key, unquoted(value));
    }
    sections.push(section.finished());
}

impl DumpSection<'_> {
    /// kubectl sorts keys, so a list's `kind` follows its items. Without it, the rest is sound YAML that lacks objects.
    fn finished(mut self) -> Self {
        let head = self.head;
        if head.has_items && head.api_version.is_some() && head.kind.is_none() {
            let reason = "it is cut short: its list of objects lacks the `kind` that ends it";
            self.error = Some(SyntaxError::incomplete(self.range.end, reason));
        }
        self
    }
}

fn unindented_lines(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let text = &text[..range.end];
    let line_feeds = memchr_iter(b'\n', &text.as_bytes()[range.clone()]);
    let starts = line_feeds.map(move |at| range.start + at + 1);
    std::iter::once(range.start)
        .chain(starts)
        .filter(|start| {
            text.as_bytes()
                .get(*start)
                .is_some_and(|byte| *byte != b' ')
        })
        .map(|start| (start, &text[start..next_line(text, start)]))
}

/// A key or a one-word value, without quotes or a comment.
fn unquoted(written: &str) -> &str {
    let (word, _comment) = written.split_once(" #").unwrap_or((written, ""));
    word.trim().trim_matches(['"', '\''])
}
