//! Bytes to one kind of tree with spans. A file per format.

mod align;
pub(crate) mod blocks;
pub(crate) mod env;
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

pub(crate) use path::{TreePath, matches};
pub(crate) use tree::{Scalar, Tree};

/// Why a text does not parse. The reason never quotes the text, which may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SyntaxError {
    pub(crate) offset: usize,
    pub(crate) reason: String,
}

impl SyntaxError {
    pub(crate) fn new(offset: usize, reason: impl Into<String>) -> Self {
        Self {
            offset,
            reason: reason.into(),
        }
    }
}

/// Each line without its ending, after the offset at which it starts.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let start = *offset;
        *offset += line.len();
        Some((start, line.trim_end_matches(['\n', '\r'])))
    })
}
