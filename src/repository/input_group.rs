//! One input before it is given to a cluster: a node with its exports, or one loose file.

use std::net::IpAddr;

use super::file::RepositoryFile;
use crate::contents::Contents;
use crate::read::Machine;

#[derive(Debug, Default)]
pub(crate) struct InputGroup {
    pub(crate) path: String,
    pub(crate) folder: String,
    pub(crate) machine: Option<(Machine, Contents)>,
    pub(crate) loose: Contents,
    pub(crate) repository: Vec<RepositoryFile>,
    /// Set where the paths of a cluster's inputs would not tell it from the others.
    pub(crate) cluster_name: Option<String>,
}

impl InputGroup {
    pub(super) fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let written = self.repository.iter().flat_map(|file| &file.addresses);
        written.map(|address| address.ip)
    }

    /// The same input for another cluster that shares it. A node is never shared.
    pub(super) fn copy_of_files(&self) -> Self {
        Self {
            path: self.path.clone(),
            folder: self.folder.clone(),
            loose: self.loose.clone(),
            repository: self.repository.clone(),
            ..Self::default()
        }
    }
}
