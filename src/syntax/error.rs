//! The one error that every parser returns.

/// Why a text could not be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct SyntaxError {
    /// In bytes, from the start of the text.
    pub(crate) offset: usize,
    /// Never quotes a node's file, which may hold a secret.
    pub(crate) reason: String,
    kind: SyntaxErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SyntaxErrorKind {
    Malformed,
    Incomplete,
    Limit,
}

impl SyntaxError {
    /// The text breaks the rules of its format.
    pub(crate) fn new(offset: usize, reason: impl Into<String>) -> Self {
        Self {
            offset,
            reason: reason.into(),
            kind: SyntaxErrorKind::Malformed,
        }
    }

    /// The text follows the rules of its format, but shows that a part of it is missing.
    pub(crate) fn incomplete(offset: usize, reason: impl Into<String>) -> Self {
        Self {
            kind: SyntaxErrorKind::Incomplete,
            ..Self::new(offset, reason)
        }
    }

    pub(crate) fn is_incomplete(&self) -> bool {
        self.kind == SyntaxErrorKind::Incomplete
    }

    /// The text may well be sound, but it is larger or deeper than kdoctor reads.
    pub(crate) fn limit(offset: usize, reason: impl Into<String>) -> Self {
        Self {
            offset,
            reason: reason.into(),
            kind: SyntaxErrorKind::Limit,
        }
    }

    /// The limit on how deep lists, maps or blocks may lie inside one another was passed.
    pub(super) fn too_deep(offset: usize, max_depth: usize) -> Self {
        let reason = format!("nested deeper than the limit of {max_depth} levels");
        Self::limit(offset, reason)
    }

    /// Whether reading stopped at one of kdoctor's own limits, and not at a mistake in the text.
    pub(crate) fn is_limit(&self) -> bool {
        self.kind == SyntaxErrorKind::Limit
    }

    /// The error as `path:line: reason`, given the text that it was found in.
    pub(crate) fn located(&self, path: &str, text: &str) -> String {
        let before = text.bytes().take(self.offset);
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        format!("{path}:{line}: {}", self.reason)
    }
}
