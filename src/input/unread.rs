//! The account of what a scan could not read.
//!
//! Reports and bundles give the reason as a sentence. Exit codes and verdicts never look at that sentence: they ask
//! [`Unread::cause`] and [`Unread::needed`].

use serde::{Deserialize, Serialize};

use super::file::Fault;

/// A file, or a kind of object, that the scan could not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Unread {
    pub(crate) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    pub(crate) reason: String,
    /// Whether the scan cannot do without it, and so exits 2.
    pub(crate) needed: bool,
    #[serde(skip)]
    pub(crate) cause: UnreadCause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnreadCause {
    /// This user may not read it.
    Denied,
    /// It is larger or deeper than one of kdoctor's limits.
    Limit,
    /// It is a template, which is not expected to parse.
    Template,
    /// It is too large to have been written by hand, so it was not searched as a repository's file is.
    Bulk,
    /// Its bytes were read, and are not what its format requires.
    Malformed,
    /// The file was read, but some of the objects in it are encrypted or do not decode.
    Undecoded,
    /// The tool that gathered it has hidden or replaced its addresses.
    Redacted,
    /// kubectl did not give these objects.
    NotFetched,
    /// An extension of the API did not say which kinds it serves. Built-in and custom kinds are not affected.
    ExtensionDown,
    /// Its bytes could not be had for another reason.
    #[default]
    Unavailable,
}

impl From<&Fault> for UnreadCause {
    fn from(fault: &Fault) -> Self {
        match fault {
            Fault::Denied => Self::Denied,
            Fault::TooLarge
            | Fault::TooManyEntries(_)
            | Fault::TooDeep(_)
            | Fault::NestedArchive => Self::Limit,
            Fault::Binary | Fault::Empty | Fault::DamagedArchive => Self::Malformed,
            _ => Self::Unavailable,
        }
    }
}

impl Unread {
    pub(crate) fn new(
        path: impl Into<String>,
        cause: UnreadCause,
        reason: impl ToString,
        needed: bool,
    ) -> Self {
        Self {
            path: path.into(),
            line: None,
            reason: reason.to_string(),
            needed,
            cause,
        }
    }

    /// A file that the scan cannot do without, and that is not what its format requires.
    pub(crate) fn malformed(path: impl Into<String>, reason: impl ToString) -> Self {
        Self::new(path, UnreadCause::Malformed, reason, true)
    }

    pub(crate) fn of_fault(path: impl Into<String>, fault: &Fault, needed: bool) -> Self {
        Self::new(path, fault.into(), fault, needed)
    }

    /// Whether what it holds could turn a `yes` into a `no`.
    pub(crate) fn leaves_verdicts_open(&self) -> bool {
        !matches!(
            self.cause,
            UnreadCause::Template | UnreadCause::Bulk | UnreadCause::ExtensionDown
        )
    }

    /// This entry of a bundle's `bundle.json`, under the path that reports give it.
    pub(super) fn carried_as(&self, path: String) -> Self {
        // The format stores only the sentence. A missing permission is the one cause that a later scan acts on.
        let was_denied = self.reason == Fault::Denied.to_string();
        let cause = if was_denied {
            UnreadCause::Denied
        } else {
            UnreadCause::Unavailable
        };
        Self {
            path,
            cause,
            ..self.clone()
        }
    }
}
