//! A file that was read, and exact places in it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use compact_str::CompactString;

/// Bytes between two checkpoints of a source's index.
const STRIDE: usize = 512;

/// A byte range of a source's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// The size limit on files keeps every offset within 32 bits.
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Both start at 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

#[derive(Debug)]
pub(crate) struct Source {
    /// The path given on the command line plus the path below it.
    pub(crate) path: String,
    /// The absolute path on the node, or for a loose file the path below the scanned folder.
    pub(crate) local: String,
    /// Empty for a binary or missing file, whose every place is line 1.
    pub(crate) text: String,
    checkpoints: OnceLock<Vec<Position>>,
}

impl Source {
    pub(crate) fn new(path: String, local: String, text: String) -> Arc<Self> {
        Arc::new(Self {
            path,
            local,
            text,
            checkpoints: OnceLock::new(),
        })
    }

    pub(crate) fn file_name(&self) -> &str {
        self.local.rsplit('/').next().unwrap_or_default()
    }

    /// Checkpoints keep this cheap even when the whole file is one line.
    pub(crate) fn position(&self, offset: u32) -> Position {
        const START: Position = Position { line: 1, column: 1 };
        let bytes = self.text.as_bytes();
        let offset = (offset as usize).min(bytes.len());
        if offset < 8 * STRIDE {
            return advance(START, &bytes[..offset]);
        }
        let checkpoints = self.checkpoints.get_or_init(|| {
            let ends = bytes.chunks(STRIDE).scan(START, |at, chunk| {
                *at = advance(*at, chunk);
                Some(*at)
            });
            std::iter::once(START).chain(ends).collect()
        });
        advance(
            checkpoints[offset / STRIDE],
            &bytes[offset - offset % STRIDE..offset],
        )
    }
}

fn advance(from: Position, bytes: &[u8]) -> Position {
    let characters =
        |bytes: &[u8]| bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count() as u32;
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => Position {
            line: from.line + memchr::memchr_iter(b'\n', bytes).count() as u32,
            column: 1 + characters(&bytes[last + 1..]),
        },
        None => Position {
            line: from.line,
            column: from.column + characters(bytes),
        },
    }
}

/// Where a value is.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) source: Arc<Source>,
    pub(crate) span: Span,
    /// Such as `Pod kube-system/etcd`.
    pub(crate) object: Option<Arc<str>>,
    /// Such as `--listen-peer-urls` or `clusters[].cluster.server`.
    pub(crate) field: CompactString,
}

impl Place {
    /// The file as a whole.
    pub(crate) fn file(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            span: Span::default(),
            object: None,
            field: CompactString::default(),
        }
    }

    pub(crate) fn start(&self) -> Position {
        self.source.position(self.span.start)
    }

    /// Equal for two places that are the same spot. In a binary file only the object tells spots apart.
    pub(crate) fn identity(&self) -> (usize, u32, Option<Arc<str>>) {
        let object = self.object.clone().filter(|_| self.source.text.is_empty());
        (Arc::as_ptr(&self.source) as usize, self.span.start, object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_across_checkpoints() {
        let text = format!("a\r\n{}x", "é".repeat(5000));
        let source = Source::new(String::new(), String::new(), text.clone());
        assert_eq!(
            source.position(text.len() as u32 - 1),
            Position {
                line: 2,
                column: 5001
            }
        );
    }
}
