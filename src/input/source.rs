//! A file that was read, and exact places in it.
//!
//! A place holds byte offsets. Lines and columns are worked out only for the few places that reach a report.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use compact_str::CompactString;

use super::paths::base_name;

/// Bytes between two checkpoints of a source's index.
const STRIDE: usize = 512;
const START: Position = Position { line: 1, column: 1 };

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

/// What a scan has of a file. Without text, every place in it is at line 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceForm {
    Text,
    /// Text that kubectl gave in this scan, with every object of each kind in it. A saved export may hold only some.
    WholeLists,
    /// etcd's data, or a certificate in DER.
    Binary,
    /// The file is missing or unreadable, or only its existence matters.
    Unopened,
}

/// Tells one file that was read from every other. A path cannot: two nodes have the same paths, and `--since` reads
/// each twice. Files are read in parallel, so nothing that reaches a report may depend on the order of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceId(usize);

static NEXT_ID: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) id: SourceId,
    /// The path given on the command line plus the path below it.
    pub(crate) path: String,
    /// The absolute path on the node, or for a loose file the path below the scanned folder.
    pub(crate) local: String,
    /// Ask [`Self::has_text`] before showing a line of it.
    pub(crate) text: String,
    pub(crate) form: SourceForm,
    /// The position of every [`STRIDE`]th byte.
    checkpoints: OnceLock<Vec<Position>>,
}

impl Source {
    pub(crate) fn new(path: String, local: String, form: SourceForm, text: String) -> Arc<Self> {
        Arc::new(Self {
            id: SourceId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            path,
            local,
            text,
            form,
            checkpoints: OnceLock::new(),
        })
    }

    pub(crate) fn has_text(&self) -> bool {
        matches!(self.form, SourceForm::Text | SourceForm::WholeLists)
    }

    /// Whether an object that it lacks, of a kind that it holds, is proven not to exist.
    pub(crate) fn has_whole_lists(&self) -> bool {
        self.form == SourceForm::WholeLists
    }

    /// Whether it was read from a node's file system, so that `local` is its path there.
    pub(crate) fn is_on_node(&self) -> bool {
        self.local.starts_with('/')
    }

    pub(crate) fn file_name(&self) -> &str {
        base_name(&self.local)
    }

    /// Checkpoints keep this cheap even when the whole file is one line.
    pub(crate) fn position(&self, offset: u32) -> Position {
        let bytes = self.text.as_bytes();
        let offset = (offset as usize).min(bytes.len());
        if offset < 8 * STRIDE {
            return advance(START, &bytes[..offset]);
        }
        let checkpoints = self.checkpoints.get_or_init(|| checkpoints(bytes));
        let since_checkpoint = &bytes[offset - offset % STRIDE..offset];
        advance(checkpoints[offset / STRIDE], since_checkpoint)
    }
}

fn checkpoints(bytes: &[u8]) -> Vec<Position> {
    let mut position = START;
    let mut all = vec![position];
    for chunk in bytes.chunks(STRIDE) {
        position = advance(position, chunk);
        all.push(position);
    }
    all
}

/// The position after `bytes`, which start at `from`.
fn advance(from: Position, bytes: &[u8]) -> Position {
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => Position {
            line: from.line + memchr::memchr_iter(b'\n', bytes).count() as u32,
            column: 1 + count_characters(&bytes[last + 1..]),
        },
        None => Position {
            line: from.line,
            column: from.column + count_characters(bytes),
        },
    }
}

/// Counts the bytes that start a UTF-8 character, as a checkpoint may lie in the middle of one.
fn count_characters(bytes: &[u8]) -> u32 {
    bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count() as u32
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
    pub(crate) fn identity(&self) -> (SourceId, u32, Option<Arc<str>>) {
        let object = if self.source.has_text() {
            None
        } else {
            self.object.clone()
        };
        (self.source.id, self.span.start, object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_across_checkpoints() {
        let text = format!("a\r\n{}x", "é".repeat(5000));
        let source = Source::new(String::new(), String::new(), SourceForm::Text, text.clone());
        assert_eq!(
            source.position(text.len() as u32 - 1),
            Position {
                line: 2,
                column: 5001
            }
        );
    }
}
