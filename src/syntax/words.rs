//! Command lines: words as a shell or systemd splits them, and the flags among them.
//!
//! Only quoting is understood. Variables, pipes and redirections stay as the words that they are written in. Each word
//! keeps its place in the file, so that a finding can point at one flag of a long command.

use std::ops::Range;

use compact_str::CompactString;

use super::Scalar;
use super::align::Alignment;

/// systemd's way to put a space into a word without quotes.
const ESCAPED_SPACE: &str = r"\x20";

/// Splits at unquoted white space, removing quotes, escapes and comments. `source` is the text that `command` is from.
pub(crate) fn split(source: &str, command: &Scalar) -> Vec<Scalar> {
    let alignment = command.alignment(source);
    let mut words = Vec::new();
    let mut word: Option<PartialWord> = None;
    let mut open_quote = None;
    let mut characters = command.text.char_indices().peekable();
    while let Some((mut at, mut character)) = characters.next() {
        match (open_quote, character) {
            (None, '#') if word.is_none() => {
                // A comment runs to the end of its line.
                while characters.next_if(|(_, next)| *next != '\n').is_some() {}
                continue;
            }
            (None, '"' | '\'') => {
                open_quote = Some(character);
                // The word starts here even if nothing follows, since `""` is an empty argument.
                word.get_or_insert_with(|| PartialWord::starting_at(at + 1));
                continue;
            }
            (Some(quote), _) if quote == character => {
                open_quote = None;
                continue;
            }
            (None, _) if character.is_whitespace() => {
                if let Some(word) = word.take() {
                    words.push(word.finish(&alignment));
                }
                continue;
            }
            (None | Some('"'), '\\') if command.text[at..].starts_with(ESCAPED_SPACE) => {
                // The space takes the place of the escape's last character.
                character = ' ';
                at += ESCAPED_SPACE.len() - 1;
                while characters.next_if(|(next_at, _)| *next_at <= at).is_some() {}
            }
            // A backslash joins two lines, or else makes the next character an ordinary one.
            (None | Some('"'), '\\') => match characters.next() {
                Some((_, '\n' | '\r')) | None => continue,
                Some(escaped) => (at, character) = escaped,
            },
            _ => {}
        }
        word.get_or_insert_with(|| PartialWord::starting_at(at))
            .push(at, character);
    }
    if let Some(word) = word {
        words.push(word.finish(&alignment));
    }
    words
}

/// A word whose end has not come yet.
struct PartialWord {
    text: CompactString,
    /// Where it is in the command.
    range: Range<usize>,
}

impl PartialWord {
    fn starting_at(at: usize) -> Self {
        Self {
            text: CompactString::default(),
            range: at..at,
        }
    }

    fn push(&mut self, at: usize, character: char) {
        self.text.push(character);
        self.range.end = at + character.len_utf8();
    }

    fn finish(self, alignment: &Alignment) -> Scalar {
        Scalar {
            text: self.text,
            span: alignment.span(self.range),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Flag<'a> {
    /// Without its dashes.
    pub(crate) name: &'a str,
    /// The index of the word that holds the value: the flag's own word for `--a=b`, and the next one for `--a b`.
    pub(crate) word: usize,
    /// Where in that word the value is. Empty for a flag that has no value.
    pub(crate) value: Range<usize>,
}

/// Reads `--a=b` and `--a b` alike.
pub(crate) fn flags<'a>(words: &[&'a str]) -> Vec<Flag<'a>> {
    let mut flags = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let undashed = word.trim_start_matches('-');
        if !word.starts_with('-') || undashed.is_empty() {
            continue;
        }
        let mut flag = Flag {
            name: undashed,
            word: index,
            value: word.len()..word.len(),
        };
        if let Some((name, value)) = undashed.split_once('=') {
            flag.name = name;
            flag.value.start = word.len() - value.len();
        } else if let Some(next) = words.get(index + 1)
            && !next.starts_with('-')
        {
            flag.word = index + 1;
            flag.value = 0..next.len();
        }
        flags.push(flag);
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_their_places() {
        let text = "node \\\n\t'--node-ip' \"10.0.0.5\" # --no\n--a=\"b c\"";
        let words = split(text, &Scalar::at(0, text));
        assert_eq!(
            words.iter().map(|w| &*w.text).collect::<Vec<_>>(),
            ["node", "--node-ip", "10.0.0.5", "--a=b c"]
        );
        assert_eq!(&text[words[2].span.range()], "10.0.0.5");
    }

    #[test]
    fn both_spellings_of_a_flag() {
        let flag = |name, word, value| Flag { name, word, value };
        assert_eq!(
            flags(&["etcd", "--a=b", "--c", "d", "-v"]),
            [flag("a", 1, 4..5), flag("c", 3, 0..1), flag("v", 4, 2..2)]
        );
    }
}
