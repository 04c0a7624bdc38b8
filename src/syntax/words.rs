//! Command lines: words as a shell or systemd splits them, and the flags among them.

use std::ops::Range;

use compact_str::CompactString;

use super::Scalar;

/// Splits at unquoted white space, removing quotes, escapes and comments.
pub(crate) fn split(source: &str, scalar: &Scalar) -> Vec<Scalar> {
    let alignment = scalar.alignment(source);
    let mut words = Vec::new();
    let mut word: Option<(CompactString, Range<usize>)> = None;
    let mut finish = |word: &mut Option<(CompactString, Range<usize>)>| {
        words.extend(word.take().map(|(text, range)| Scalar {
            text,
            span: alignment.span(range),
        }));
    };
    let (mut quote, mut characters) = (None, scalar.text.char_indices().peekable());
    while let Some((mut at, mut character)) = characters.next() {
        match (quote, character) {
            (None, '#') if word.is_none() => {
                while characters.next_if(|(_, next)| *next != '\n').is_some() {}
                continue;
            }
            (None, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_with(|| (CompactString::default(), at + 1..at + 1));
                continue;
            }
            (Some(open), _) if open == character => {
                quote = None;
                continue;
            }
            (None, _) if character.is_whitespace() => {
                finish(&mut word);
                continue;
            }
            // systemd's way to put a space into a word, which `k0s install` uses.
            (None | Some('"'), '\\') if scalar.text[at..].starts_with(r"\x20") => {
                (at, character) = (at + 3, ' ');
                characters.nth(2);
            }
            (None | Some('"'), '\\') => match characters.next() {
                Some((_, '\n' | '\r')) | None => continue,
                Some(escaped) => (at, character) = escaped,
            },
            _ => {}
        }
        let (text, range) = word.get_or_insert_with(|| (CompactString::default(), at..at));
        text.push(character);
        range.end = at + character.len_utf8();
    }
    finish(&mut word);
    words
}

/// A flag's name without dashes, the index of the word that holds its value, and where in that word the value is.
/// A flag with no value has an empty range.
pub(crate) type Flag<'a> = (&'a str, usize, Range<usize>);

/// Reads `--a=b` and `--a b` alike.
pub(crate) fn flags<'a>(words: &[&'a str]) -> Vec<Flag<'a>> {
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let name = word.trim_start_matches('-');
        if name.len() == word.len() || name.is_empty() {
            continue;
        }
        found.push(
            match (
                name.split_once('='),
                words.get(index + 1).filter(|next| !next.starts_with('-')),
            ) {
                (Some((name, value)), _) => (name, index, word.len() - value.len()..word.len()),
                (None, Some(next)) => (name, index + 1, 0..next.len()),
                (None, None) => (name, index, word.len()..word.len()),
            },
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_their_places() {
        let text = "k3s \\\n\t'--node-ip' \"10.0.0.5\" # --no\n--a=\"b c\"";
        let words = split(text, &Scalar::at(0, text));
        assert_eq!(
            words.iter().map(|w| &*w.text).collect::<Vec<_>>(),
            ["k3s", "--node-ip", "10.0.0.5", "--a=b c"]
        );
        assert_eq!(&text[words[2].span.range()], "10.0.0.5");
    }

    #[test]
    fn both_spellings_of_a_flag() {
        assert_eq!(
            flags(&["etcd", "--a=b", "--c", "d", "-v"]),
            [("a", 1, 4..5), ("c", 3, 0..1), ("v", 4, 2..2)]
        );
    }
}
