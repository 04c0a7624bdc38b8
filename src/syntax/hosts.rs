//! `/etc/hosts`, and other files that are rows of words with `#` comments, such as `/etc/fstab`.

use super::{Scalar, Tree, lines};

/// A list of `{address, names}`.
pub(crate) fn parse(text: &str) -> Tree {
    let mut entries = Vec::new();
    for mut words in rows(text) {
        let address = words.remove(0);
        entries.push(Tree::map([
            ("address", Tree::Scalar(address)),
            ("names", Tree::list(words)),
        ]));
    }
    Tree::List(entries)
}

/// The words of each line, without comments. No row is empty.
pub(crate) fn rows(text: &str) -> impl Iterator<Item = Vec<Scalar>> {
    lines(text)
        .map(|(offset, line)| words_of(offset, line))
        .filter(|words| !words.is_empty())
}

fn words_of(line_offset: usize, line: &str) -> Vec<Scalar> {
    let content = line.split_once('#').map_or(line, |(content, _)| content);
    let mut words = Vec::new();
    for word in content.split_whitespace() {
        // A word is a slice of the line, so their addresses in memory differ by its offset.
        let offset_in_line = word.as_ptr().addr() - line.as_ptr().addr();
        words.push(Scalar::at(line_offset + offset_in_line, word));
    }
    words
}
