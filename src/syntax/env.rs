//! Environment files: `NAME=value`, as systemd and a shell read them.

use super::{Scalar, Tree};

/// A map of the variables. The last of two assignments wins.
pub(crate) fn parse(text: &str) -> Tree {
    let mut entries = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let line_end = text[at..].find('\n').map_or(text.len(), |end| at + end);
        let line = text[at..line_end].trim_start();
        let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
        let start = line_end - line.len();
        at = line_end + 1;
        let Some((name, value)) = line.split_once('=') else {
            continue;
        };
        let name = name.trim_end();
        if name.is_empty()
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            continue;
        }
        let (value, end) = value_at(text, line_end - value.trim_start().len());
        at = at.max(end);
        entries.push((Scalar::at(start, name), Tree::Scalar(value)));
    }
    let mut seen = foldhash::HashSet::default();
    entries.reverse();
    entries.retain(|(name, _)| seen.insert(name.text.clone()));
    entries.reverse();
    Tree::Map(entries)
}

/// The value that starts at `start`, and where the next line does. Quotes and backslashes may span lines.
fn value_at(text: &str, start: usize) -> (Scalar, usize) {
    let mut quote = text[start..]
        .chars()
        .next()
        .filter(|first| matches!(first, '"' | '\''));
    let start = start + usize::from(quote.is_some());
    let mut value = Scalar::at(start, "");
    let mut characters = text[start..]
        .char_indices()
        .map(|(at, character)| (start + at, character))
        .peekable();
    let mut previous = 'x';
    while let Some((mut at, mut character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => {
                quote = None;
                continue;
            }
            (None, '\n') => break,
            (None, '#') if previous.is_whitespace() => break,
            (None | Some('"'), '\\') => {
                characters.next_if(|(_, next)| *next == '\r');
                match characters.next() {
                    Some((_, '\n')) | None => continue,
                    Some(escaped) => (at, character) = escaped,
                }
            }
            _ => {}
        }
        previous = character;
        value.text.push(character);
        if !character.is_whitespace() {
            value.span.end = (at + character.len_utf8()) as u32;
        }
    }
    value.text.truncate(value.text.trim_end().len());
    let end = value.span.end as usize;
    (
        value,
        text[end..].find('\n').map_or(text.len(), |at| end + at + 1),
    )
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
