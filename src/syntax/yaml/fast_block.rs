//! The fast reader for YAML in block style. `fast.rs` says what the fast readers are for.
//!
//! It goes a line at a time, and follows the structure by columns: a map or list goes on while lines start in its
//! column, and ends at a line that starts further left. Every function returns `None` to give up, which leaves the
//! text to the general parser.

use memchr::{memchr, memchr_iter};

use super::fast_scalars::{MAX_DEPTH, MAX_KEY_LENGTH, quoted_string};
use super::values;
use crate::input::Span;
use crate::syntax::{Scalar, Tree};

/// The column at the end of a document. It lies left of every real one, so it ends every open map and list.
const OUTSIDE: isize = -1;

/// The documents of `text`, which starts at `base` in its source and holds only printable ASCII and line feeds.
pub(super) fn parse(text: &str, base: usize) -> Option<Vec<Tree>> {
    if !text.ends_with('\n') {
        return None;
    }
    let mut reader = BlockReader {
        text,
        base,
        at: 0,
        column: OUTSIDE,
        line_end: 0,
    };
    reader.go_to_content(0);
    let mut documents = Vec::new();
    loop {
        if reader.column != OUTSIDE {
            documents.push(reader.node(OUTSIDE, 0)?);
        }
        // A document must take every line up to the next marker or the end of the text.
        if reader.column != OUTSIDE {
            return None;
        }
        match reader.rest() {
            "" => return Some(documents),
            "---" => reader.next_line(),
            _ => return None,
        }
    }
}

struct BlockReader<'a> {
    text: &'a str,
    base: usize,
    /// The offset of the next thing to read.
    at: usize,
    /// The column of `at`, from 0.
    column: isize,
    /// The offset of the line feed after `at`.
    line_end: usize,
}

impl<'a> BlockReader<'a> {
    /// What is left of the current line.
    fn rest(&self) -> &'a str {
        &self.text[self.at..self.line_end]
    }

    /// Moves to the first word at or after the start of a line, past blank lines and comments.
    fn go_to_content(&mut self, mut line_start: usize) {
        while let Some(length) = memchr(b'\n', &self.text.as_bytes()[line_start..]) {
            let line = &self.text[line_start..line_start + length];
            let indent = leading_spaces(line);
            let has_content = !matches!(line.as_bytes().get(indent), None | Some(b'#'));
            if has_content {
                let is_marker = line.starts_with("---") || line.starts_with("...");
                self.at = line_start + indent;
                self.line_end = line_start + length;
                self.column = if is_marker { OUTSIDE } else { indent as isize };
                return;
            }
            line_start += length + 1;
        }
        self.at = line_start;
        self.line_end = line_start;
        self.column = OUTSIDE;
    }

    fn next_line(&mut self) {
        self.go_to_content(self.line_end + 1);
    }

    /// Steps over `length` bytes and the spaces after them, and says whether that leaves at most a comment on the line.
    fn step_ends_line(&mut self, length: usize) -> bool {
        let gap = leading_spaces(&self.rest()[length..]);
        self.at += length + gap;
        self.column += (length + gap) as isize;
        self.rest().is_empty() || (gap > 0 && self.rest().starts_with('#'))
    }

    fn is_at_list_item(&self) -> bool {
        matches!(self.rest().as_bytes(), [b'-'] | [b'-', b' ', ..])
    }

    /// Whatever starts here, inside a map or list in the column `parent`.
    fn node(&mut self, parent: isize, depth: usize) -> Option<Tree> {
        if depth > MAX_DEPTH {
            None
        } else if self.is_at_list_item() {
            self.list(depth)
        } else if leading_key(self.rest()).is_some() {
            self.map(depth)
        } else if parent == OUTSIDE {
            // A document that is one scalar is left to the general parser.
            None
        } else {
            self.value(parent)
        }
    }

    fn list(&mut self, depth: usize) -> Option<Tree> {
        let column = self.column;
        let mut items = Vec::new();
        while self.column == column && self.is_at_list_item() {
            if self.step_ends_line("-".len()) {
                self.next_line();
            }
            if self.column > column {
                items.push(self.node(column, depth + 1)?);
            } else {
                items.push(Tree::Null);
            }
        }
        if self.column > column {
            return None;
        }
        Some(Tree::List(items))
    }

    fn map(&mut self, depth: usize) -> Option<Tree> {
        let column = self.column;
        // The maps near the top of an object, such as `metadata` and `spec`, tend to have the most keys.
        let mut entries = Vec::with_capacity(if depth < 3 { 8 } else { 4 });
        while self.column == column {
            let name = leading_key(self.rest())?;
            if values::is_null(name) {
                return None;
            }
            let key = Scalar::at(self.base + self.at, name);
            let value = if self.step_ends_line(name.len() + ":".len()) {
                self.value_below_key(column, depth)?
            } else {
                self.value(column)?
            };
            entries.push((key, value));
        }
        if self.column > column {
            return None;
        }
        Some(Tree::map_where_last_wins(entries))
    }

    fn value_below_key(&mut self, key_column: isize, depth: usize) -> Option<Tree> {
        self.next_line();
        // A list may start in the same column as its key, which is how kubectl writes it.
        let has_value =
            self.column > key_column || (self.column == key_column && self.is_at_list_item());
        if has_value {
            self.node(key_column, depth + 1)
        } else {
            Some(Tree::Null)
        }
    }

    /// A scalar, `{}` or `[]`.
    fn value(&mut self, parent: isize) -> Option<Tree> {
        let (value, length) = match self.rest().as_bytes() {
            [b'{', b'}', ..] => (Tree::Map(Vec::new()), 2),
            [b'[', b']', ..] => (Tree::List(Vec::new()), 2),
            [b'"' | b'\'', ..] => {
                let string = quoted_string(self.rest(), self.base + self.at)?;
                (Tree::Scalar(string.scalar), string.length)
            }
            [b'|'] => return self.literal_block(parent, "\n"),
            [b'|', b'-'] => return self.literal_block(parent, ""),
            _ => return self.unquoted(parent),
        };
        if !self.step_ends_line(length) {
            return None;
        }
        self.next_line();
        if self.column > parent {
            return None;
        }
        Some(value)
    }

    /// A scalar without quotes. It may go on over more lines, which are joined by spaces.
    fn unquoted(&mut self, parent: isize) -> Option<Tree> {
        let mut words = plain_words(self.rest())?;
        let mut scalar = Scalar::at(self.base + self.at, words);
        loop {
            let may_have_comment = words.len() < self.rest().len();
            let following_line = self.line_end + 1;
            self.next_line();
            if self.column <= parent {
                return Some(values::unquoted(scalar));
            }
            // A comment or a blank line inside a scalar has rules of its own.
            let skipped_a_line = self.at != following_line + self.column as usize;
            if may_have_comment || skipped_a_line {
                return None;
            }
            words = plain_words(self.rest())?;
            scalar.text.push(' ');
            scalar.text.push_str(words);
            scalar.span.end = (self.base + self.at + words.len()) as u32;
        }
    }

    /// The lines below a `|` or `|-`. `ending` is what the value ends in: a line feed or nothing.
    fn literal_block(&mut self, parent: isize, ending: &str) -> Option<Tree> {
        let first_line = self.line_end + 1;
        let indent = leading_spaces(&self.text[first_line..]);
        if indent as isize <= parent {
            return None;
        }
        let mut content = String::new();
        let mut content_end = first_line;
        let mut line_start = first_line;
        for line in self.text[first_line..].split_terminator('\n') {
            if !line.is_empty() {
                let spaces = leading_spaces(line);
                // Whether a line of only spaces is content depends on how many there are.
                if spaces == line.len() {
                    return None;
                }
                if spaces < indent {
                    break;
                }
                content.push_str(&line[indent..]);
                content_end = line_start + line.len();
            }
            content.push('\n');
            line_start += line.len() + 1;
        }
        self.go_to_content(line_start);
        if content_end == first_line || self.column > parent {
            return None;
        }
        content.truncate(content.trim_end_matches('\n').len());
        content.push_str(ending);
        Some(Tree::Scalar(Scalar {
            text: content.into(),
            span: Span::new(self.base + first_line + indent, self.base + content_end),
        }))
    }
}

fn leading_spaces(text: &str) -> usize {
    text.bytes().take_while(|byte| *byte == b' ').count()
}

/// A line of a scalar without quotes, up to any comment. `None` if it is no such line, or holds a key.
fn plain_words(line: &str) -> Option<&str> {
    let bytes = line.as_bytes();
    let mut end = line.len();
    // A `#` starts a comment only after a space, and a colon ends a key only before one, unlike in `https://a:1`.
    for space in memchr_iter(b' ', bytes) {
        if bytes[..space].ends_with(b":") {
            return None;
        }
        if bytes.get(space + 1) == Some(&b'#') {
            end = space;
            break;
        }
    }
    let words = line[..end].trim_ascii_end();
    (starts_like_a_word(words) && !words.ends_with(':')).then_some(words)
}

/// Whether the first character is one that has no special meaning in YAML, as `&`, `*` and `!` have.
fn starts_like_a_word(text: &str) -> bool {
    match text.as_bytes() {
        [b'-', next, ..] => *next != b' ',
        [first, ..] => {
            first.is_ascii_alphanumeric() || matches!(first, b'/' | b'.' | b'_' | b'$' | b'(')
        }
        [] => false,
    }
}

/// The key that a line starts with, if it is a single word without quotes.
fn leading_key(line: &str) -> Option<&str> {
    let word_end = line.bytes().position(|byte| byte == b' ');
    let key = line[..word_end.unwrap_or(line.len())].strip_suffix(':')?;
    (starts_like_a_word(line) && key.len() <= MAX_KEY_LENGTH).then_some(key)
}
