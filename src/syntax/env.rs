//! Environment files: `NAME=value`, as systemd and a shell read them.
//!
//! The tree is a map of the variables. Nothing is expanded or run, and a line that assigns nothing is skipped, so a
//! shell script can be read for its assignments too.

use super::{Scalar, Tree, end_of_line};

/// The last of two assignments to one name wins.
pub(crate) fn parse(text: &str) -> Tree {
    let mut entries = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let line_end = end_of_line(text, at);
        let line = text[at..line_end].trim_start();
        let assignment = line.strip_prefix("export ").unwrap_or(line).trim_start();
        at = line_end + 1;
        let Some((name, rest)) = assignment.split_once('=') else {
            continue;
        };
        let name = name.trim_end();
        if !is_variable_name(name) {
            continue;
        }
        let name = Scalar::at(line_end - assignment.len(), name);
        let value = value_at(text, line_end - rest.trim_start().len());
        // Quotes and backslashes may carry a value over several lines.
        at = at.max(end_of_line(text, value.span.end as usize) + 1);
        entries.push((name, Tree::Scalar(value)));
    }
    Tree::map_where_last_wins(entries)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The value that starts at `start`, without its quotes and escapes, and without a comment after it.
fn value_at(text: &str, mut start: usize) -> Scalar {
    let mut open_quote = None;
    if let Some(quote @ ('"' | '\'')) = text[start..].chars().next() {
        open_quote = Some(quote);
        start += 1;
    }
    let mut value = Scalar::at(start, "");
    let mut characters = text[start..].char_indices().peekable();
    while let Some((mut at, mut character)) = characters.next() {
        match (open_quote, character) {
            (Some(quote), _) if quote == character => {
                open_quote = None;
                continue;
            }
            (None, '\n') => break,
            (None, '#') if value.text.ends_with(char::is_whitespace) => break,
            // A backslash joins two lines, or else makes the next character an ordinary one.
            (None | Some('"'), '\\') => {
                characters.next_if(|(_, next)| *next == '\r');
                match characters.next() {
                    Some((_, '\n')) | None => continue,
                    Some(escaped) => (at, character) = escaped,
                }
            }
            _ => {}
        }
        value.text.push(character);
        if !character.is_whitespace() {
            value.span.end = (start + at + character.len_utf8()) as u32;
        }
    }
    value.text.truncate(value.text.trim_end().len());
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_quotes_continuations_and_comments() {
        let tree = parse("# A=0\nexport A=1 # one\r\nB=\"--x \\\n --y\"\nC='a#b'\nA = 2\nD=\n");
        let values: Vec<_> = ["A", "B", "C", "D"]
            .iter()
            .map(|name| tree.get(name).text())
            .collect();
        assert_eq!(values, ["2", "--x  --y", "a#b", ""]);
    }
}
