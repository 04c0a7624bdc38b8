//! What the command line asks of a scan.

use std::path::PathBuf;

use crate::cluster::GivenMove;
use crate::input::{Fetched, GitError, Interface, Progress};
use crate::links::InvalidDay;

/// What to scan, and what to assume.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) paths: Vec<PathBuf>,
    /// The bundles that `--node` fetched.
    pub(crate) fetched: Vec<Fetched>,
    pub(crate) addresses: Vec<Interface>,
    pub(crate) hostname: Option<String>,
    pub(crate) moves: Vec<GivenMove>,
    /// Nodes' old and new names.
    pub(crate) renames: Vec<(String, String)>,
    /// The pod and Service ranges that stay, for an object that is scanned without its cluster.
    pub(crate) own_ranges: Vec<ipnetwork::IpNetwork>,
    /// A git revision to compare the declarations with.
    pub(crate) since: Option<String>,
    /// In a git repository, only the files in its index count.
    pub(crate) only_tracked: bool,
    pub(crate) kubectl: bool,
    pub(crate) skips_etcd: bool,
    pub(crate) progress: Progress,
}

/// The options do not fit the input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AuditError {
    #[error("--address and --hostname describe one node, and the input holds {0}")]
    NotOneNode(usize),
    #[error(transparent)]
    Day(#[from] InvalidDay),
    #[error("the links could not be tested: {0}")]
    Live(String),
    #[error(transparent)]
    Git(#[from] GitError),
}
