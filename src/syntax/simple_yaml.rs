//! A short cut for the YAML that kubectl and kubeadm write: block style, in ASCII, with no anchors or tags.
//!
//! It reads a line at a time, which is several times as fast as the general parser. At anything else, and at any
//! mistake, it gives up and leaves the whole text to that parser. The fuzzer holds the two to the same tree.

use memchr::{memchr, memchr_iter};

use super::yaml::{distinct, is_null, quoted};
use super::{Scalar, Tree, simple_json};
use crate::input::Span;

/// Well within the general parser's limits, so that only it need enforce them.
const MAX_TEXT: usize = 1 << 20;
pub(super) const MAX_DEPTH: usize = 40;
pub(super) const MAX_KEY: usize = 512;
/// The column at the end of a document.
const END: isize = -1;

/// The documents of a text that starts at `base` in its source.
pub(super) fn parse(text: &str, base: usize) -> Option<Vec<Tree>> {
    let is_plain = |chunk: &[u8]| {
        chunk.iter().fold(true, |all, byte| {
            all & (matches!(byte, b' '..=b'~') | (*byte == b'\n'))
        })
    };
    if text.len() > MAX_TEXT || !text.as_bytes().chunks(256).all(is_plain) {
        return None;
    } else if text.starts_with('{') {
        return simple_json::parse(text, base).map(|object| vec![object]);
    } else if !text.ends_with('\n') {
        return None;
    }
    let mut reader = Reader {
        text,
        base,
        at: 0,
        line_end: 0,
        column: END,
    };
    let mut documents = Vec::new();
    reader.go_to(0);
    loop {
        if reader.column != END {
            documents.push(reader.node(END, 0)?);
        }
        match reader.rest() {
            _ if reader.column != END => return None,
            "" => return Some(documents),
            "---" => reader.next_line(),
            _ => return None,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    base: usize,
    /// The next thing to read, its column, and the end of its line.
    at: usize,
    column: isize,
    line_end: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..self.line_end]
    }

    /// Moves to the first content at or after the start of a line.
    fn go_to(&mut self, mut start: usize) {
        while let Some(length) = memchr(b'\n', &self.text.as_bytes()[start..]) {
            let line = &self.text[start..start + length];
            let indent = spaces(line);
            if !matches!(line.as_bytes().get(indent), None | Some(b'#')) {
                let is_marker = line.starts_with("---") || line.starts_with("...");
                (self.at, self.line_end) = (start + indent, start + length);
                self.column = if is_marker { END } else { indent as isize };
                return;
            }
            start += length + 1;
        }
        (self.at, self.line_end, self.column) = (start, start, END);
    }

    fn next_line(&mut self) {
        self.go_to(self.line_end + 1);
    }

    /// Steps over some bytes and the spaces after them. True if nothing but a comment is left on the line.
    fn step(&mut self, length: usize) -> bool {
        let gap = spaces(&self.rest()[length..]);
        self.at += length + gap;
        self.column += (length + gap) as isize;
        self.rest().is_empty() || gap > 0 && self.rest().starts_with('#')
    }

    fn is_item(&self) -> bool {
        matches!(self.rest().as_bytes(), [b'-'] | [b'-', b' ', ..])
    }

    fn node(&mut self, parent: isize, depth: usize) -> Option<Tree> {
        let column = self.column;
        if depth > MAX_DEPTH {
            None
        } else if self.is_item() {
            self.list(column, depth)
        } else if key_length(self.rest()).is_some() {
            self.map(column, depth)
        } else if parent == END {
            None
        } else {
            self.value(parent)
        }
    }

    fn list(&mut self, column: isize, depth: usize) -> Option<Tree> {
        let mut items = Vec::new();
        while self.column == column && self.is_item() {
            if self.step(1) {
                self.next_line();
            }
            items.push(if self.column > column {
                self.node(column, depth + 1)?
            } else {
                Tree::Null
            });
        }
        (self.column <= column).then_some(Tree::List(items))
    }

    fn map(&mut self, column: isize, depth: usize) -> Option<Tree> {
        let mut entries = Vec::with_capacity(if depth < 3 { 8 } else { 4 });
        while self.column == column {
            let key = Some(&self.rest()[..key_length(self.rest())?]).filter(|key| !is_null(key))?;
            let name = Scalar::at(self.base + self.at, key);
            let value = if self.step(key.len() + 1) {
                self.next_line();
                let is_below = self.column > column || self.column == column && self.is_item();
                if is_below {
                    self.node(column, depth + 1)?
                } else {
                    Tree::Null
                }
            } else {
                self.value(column)?
            };
            entries.push((name, value));
        }
        (self.column < column).then(|| distinct(entries, Vec::new()))
    }

    fn value(&mut self, parent: isize) -> Option<Tree> {
        let (value, length) = match self.rest().as_bytes() {
            [b'{', b'}', ..] => (Tree::Map(Vec::new()), 2),
            [b'[', b']', ..] => (Tree::List(Vec::new()), 2),
            [b'"' | b'\'', ..] => in_quotes(self.rest(), self.base + self.at)?,
            [b'|'] => return self.literal(parent, "\n"),
            [b'|', b'-'] => return self.literal(parent, ""),
            _ => return self.plain(parent),
        };
        self.step(length).then(|| self.next_line())?;
        (self.column <= parent).then_some(value)
    }

    fn plain(&mut self, parent: isize) -> Option<Tree> {
        let mut scalar = Scalar::at(self.base + self.at, "");
        loop {
            let (line, next) = (self.rest(), self.line_end + 1);
            let comment = memchr_iter(b'#', line.as_bytes()).find(|at| line[..*at].ends_with(' '));
            let words = line[..comment.unwrap_or(line.len())].trim_ascii_end();
            if !starts_plain(words) || colon(words).is_some() {
                return None;
            }
            scalar.text.push_str(words);
            scalar.span.end = (self.base + self.at + words.len()) as u32;
            self.next_line();
            if self.column <= parent {
                return Some(if is_null(&scalar.text) {
                    Tree::Null
                } else {
                    Tree::Scalar(scalar)
                });
            } else if comment.is_some() || self.at != next + self.column as usize {
                return None;
            }
            scalar.text.push(' ');
        }
    }

    fn literal(&mut self, parent: isize, ending: &str) -> Option<Tree> {
        let first = self.line_end + 1;
        let indent =
            Some(spaces(&self.text[first..])).filter(|indent| *indent as isize > parent)?;
        let (mut content, mut next, mut end) = (String::new(), first, first);
        for line in self.text[first..].split_terminator('\n') {
            match spaces(line) {
                _ if line.is_empty() => {}
                blank if blank == line.len() => return None,
                shallow if shallow < indent => break,
                _ => {
                    content.push_str(&line[indent..]);
                    end = next + line.len();
                }
            }
            content.push('\n');
            next += line.len() + 1;
        }
        content.truncate(content.trim_end_matches('\n').len());
        content.push_str(ending);
        self.go_to(next);
        let span = Span::new(self.base + first + indent, self.base + end);
        (end > first && self.column <= parent).then(|| {
            Tree::Scalar(Scalar {
                text: content.into(),
                span,
            })
        })
    }
}

/// The quoted string at the start of a text, and its length, if it ends on its line. The general parser decodes escapes.
pub(super) fn in_quotes(text: &str, start: usize) -> Option<(Tree, usize)> {
    let (bytes, mut end, mut is_escaped) = (text.as_bytes(), 1, false);
    let (quote, escape) = if bytes[0] == b'"' {
        (b'"', b'\\')
    } else {
        (b'\'', b'\'')
    };
    loop {
        end += bytes
            .get(end..)?
            .iter()
            .position(|byte| [quote, escape, b'\n'].contains(byte))?;
        match bytes[end..] {
            [b'\n', ..] | [b'\\', b'\n', ..] => return None,
            [b'\\', ..] | [b'\'', b'\'', ..] => (end, is_escaped) = (end + 2, true),
            _ => break,
        }
    }
    let value = if is_escaped {
        quoted(&text[..=end], start)?
    } else {
        Tree::Scalar(Scalar::at(start + 1, &text[1..end]))
    };
    Some((value, end + 1))
}

fn spaces(text: &str) -> usize {
    text.bytes().take_while(|byte| *byte == b' ').count()
}

fn starts_plain(text: &str) -> bool {
    match text.as_bytes() {
        [b'-', next, ..] => *next != b' ',
        [first, ..] => {
            first.is_ascii_alphanumeric() || matches!(first, b'/' | b'.' | b'_' | b'$' | b'(')
        }
        [] => false,
    }
}

/// The first colon that ends a key.
fn colon(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    (0..bytes.len())
        .find(|at| bytes[*at] == b':' && bytes.get(at + 1).is_none_or(|next| *next == b' '))
}

fn key_length(line: &str) -> Option<usize> {
    let key = &line[..colon(Some(line).filter(|line| starts_plain(line))?)?];
    (key.len() <= MAX_KEY && !key.bytes().any(|byte| byte == b' ')).then_some(key.len())
}
