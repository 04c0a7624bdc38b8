//! What every reader of a file needs to know about the scan that it is part of.

use crate::input::{Exclusion, Progress};
use crate::layout::{Layouts, WantedObjects};

pub(crate) struct Reading<'a> {
    pub(crate) layouts: &'a Layouts,
    /// The objects to take from etcd's data.
    pub(crate) wanted: &'a WantedObjects<'a>,
    /// Whether to read a node's etcd data.
    pub(crate) etcd: bool,
    /// Whether to keep what was read, for a bundle.
    pub(crate) keeps_files: bool,
    pub(crate) excluded: Exclusion<'a>,
    pub(crate) progress: Progress,
}
