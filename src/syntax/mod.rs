//! Parsers: each reads one format of file into the same kind of [`Tree`].
//!
//! Every string in a tree remembers the bytes that it came from, so a finding can name its line and column. Since all
//! formats give the same tree, one [`TreePath`] in a rule can point into YAML, a systemd unit or an environment file.
//! Nothing here knows where files lie or which program reads them; layouts say that.

mod align;
pub(crate) mod blocks;
mod braces;
pub(crate) mod env;
mod error;
pub(crate) mod etcd;
pub(crate) mod hosts;
pub(crate) mod inventory;
pub(crate) mod mask;
mod path;
pub(crate) mod proxy;
pub(crate) mod secrets;
pub(crate) mod toml;
mod tree;
pub(crate) mod unit;
pub(crate) mod words;
pub(crate) mod x509;
pub(crate) mod yaml;

pub(crate) use error::SyntaxError;
pub(crate) use path::{TreePath, TreePathError, matches};
pub(crate) use tree::{Scalar, Tree};

/// The offset at which each line starts, and the line without its ending.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let start = *offset;
        *offset += line.len();
        Some((start, line.trim_end_matches(['\n', '\r'])))
    })
}

/// The offset of the next line feed from `at` on, or of the end of the text.
pub(crate) fn end_of_line(text: &str, at: usize) -> usize {
    text[at..]
        .find('\n')
        .map_or(text.len(), |length| at + length)
}

/// Whether only indentation lies between the last line break and the end of `before`.
pub(crate) fn is_at_line_start(before: &str) -> bool {
    let before_indent = before.trim_end_matches([' ', '\t']);
    before_indent.is_empty() || before_indent.ends_with('\n')
}
