//! Bytes to one kind of tree with spans. A file per format.

mod align;
pub(crate) mod blocks;
pub(crate) mod env;
mod error;
pub(crate) mod etcd;
pub(crate) mod hosts;
mod path;
mod pieces;
#[cfg(test)]
mod properties;
pub(crate) mod proxy;
pub(crate) mod secrets;
mod simple_json;
mod simple_yaml;
pub(crate) mod toml;
mod tree;
pub(crate) mod unit;
pub(crate) mod words;
pub(crate) mod x509;
pub(crate) mod yaml;

pub(crate) use error::SyntaxError;
pub(crate) use path::{TreePath, matches};
pub(crate) use tree::{Scalar, Tree};

/// Each line without its ending, after the offset at which it starts.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let start = *offset;
        *offset += line.len();
        Some((start, line.trim_end_matches(['\n', '\r'])))
    })
}
