//! What discovery finds: nodes, and files that belong to no node's root.

use super::bundle::BundleInfo;
use super::file::Content;
use super::interfaces::Interface;
use super::root::Root;
use super::unread::Unread;

#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub(crate) nodes: Vec<NodeInput>,
    pub(crate) files: Vec<LooseFile>,
    pub(crate) unread: Vec<Unread>,
    /// How many paths the configuration excluded.
    pub(crate) excluded: usize,
}

/// A node's file system, with what is known about the node besides.
#[derive(Debug)]
pub(crate) struct NodeInput {
    pub(crate) root: Root,
    /// The bundle or folder, as reports give it.
    pub(crate) path: String,
    /// The folder that holds it; empty when it was named on the command line.
    pub(crate) folder: String,
    pub(crate) info: BundleInfo,
    /// The complete list of its addresses, if known.
    pub(crate) interfaces: Option<Vec<Interface>>,
    /// A bundle's files outside `root/`.
    pub(crate) attached: Vec<LooseFile>,
}

/// An export, a manifest in a repository, a snapshot, or any other file that is not in a node's root.
#[derive(Debug)]
pub(crate) struct LooseFile {
    pub(crate) content: Content,
    /// As reports give it.
    pub(crate) path: String,
    /// Its path below the folder that was named on the command line.
    pub(crate) local: String,
    /// The folder whose cluster it probably belongs to.
    pub(crate) folder: String,
    /// It was named on the command line or kept in `exports/`, so the scan fails if it cannot be read.
    pub(crate) needed: bool,
    /// kubectl gave it in this scan, with every object of each kind in it.
    pub(crate) has_whole_lists: bool,
    pub(crate) origin: FileOrigin,
    /// It was found in a folder that git keeps.
    pub(crate) is_in_repository: bool,
}

/// What its place and its name say of a loose file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileOrigin {
    /// It is in `exports/`, so it came from a cluster and people did not write it.
    Export,
    /// It was named on the command line, or its name is one of configuration.
    Configuration,
    /// Any other text, such as a script. It is not parsed, and only searched for addresses.
    Other,
}

impl Inputs {
    pub(super) fn absorb(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        self.files.extend(other.files);
        self.unread.extend(other.unread);
        self.excluded += other.excluded;
    }
}

impl From<Unread> for Inputs {
    fn from(unread: Unread) -> Self {
        Self {
            unread: vec![unread],
            ..Self::default()
        }
    }
}

impl From<LooseFile> for Inputs {
    fn from(file: LooseFile) -> Self {
        Self {
            files: vec![file],
            ..Self::default()
        }
    }
}

impl LooseFile {
    /// A file that the user asked for by name.
    pub(super) fn named(content: Content, path: &str, local: &str) -> Self {
        Self {
            content,
            path: path.into(),
            local: local.into(),
            folder: String::new(),
            needed: true,
            has_whole_lists: false,
            origin: FileOrigin::Configuration,
            is_in_repository: false,
        }
    }
}
