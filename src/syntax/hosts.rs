//! `/etc/hosts`, and other files of words on lines.

use super::{Scalar, Tree, lines};

/// The words of each line that has any, without comments.
pub(crate) fn rows(text: &str) -> impl Iterator<Item = Vec<Scalar>> {
    let row = |(offset, line): (usize, &str)| {
        let content = line.split('#').next().unwrap_or_default();
        let word = |word: &str| {
            Scalar::at(
                offset + (word.as_ptr() as usize - line.as_ptr() as usize),
                word,
            )
        };
        content.split_whitespace().map(word).collect::<Vec<_>>()
    };
    lines(text).map(row).filter(|words| !words.is_empty())
}

/// A list of `{address, names}`.
pub(crate) fn parse(text: &str) -> Tree {
    let entry = |mut words: Vec<Scalar>| {
        Tree::map([
            ("address", Tree::Scalar(words.remove(0))),
            ("names", Tree::list(words)),
        ])
    };
    Tree::List(rows(text).map(entry).collect())
}
