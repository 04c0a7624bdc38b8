//! Which clusters an unread file may belong to. Their verdicts cannot be `yes`, and the others' are left alone.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::cluster::Cluster;
use crate::input::{Unread, UnreadCause};
use crate::repository::InputGroup;

/// The path of every input, with the cluster that it went into.
#[derive(Default)]
pub(super) struct InputPaths {
    owners: HashMap<PathBuf, Home>,
    /// The clusters that hold what kubectl gave.
    fetched: HashSet<usize>,
}

#[derive(Clone, Copy)]
struct Home {
    cluster: usize,
    is_node: bool,
}

impl InputPaths {
    pub(super) fn of(by_cluster: &[Vec<InputGroup>]) -> Self {
        let mut paths = Self::default();
        for (cluster, inputs) in by_cluster.iter().enumerate() {
            for input in inputs {
                let is_node = input.machine.is_some();
                paths
                    .owners
                    .insert(as_path(&input.path).into(), Home { cluster, is_node });
                if input.loose.sources().any(|source| source.has_whole_lists()) {
                    paths.fetched.insert(cluster);
                }
            }
        }
        paths
    }

    /// For each cluster, whether something that may be its own was not read.
    pub(super) fn have_unread(&self, clusters: &[Cluster], unread: &[Unread]) -> Vec<bool> {
        let mut is_affected = vec![false; clusters.len()];
        // Until the clusters get their final names, each is called by the path that its inputs share.
        let mut by_shared_path: HashMap<&Path, Vec<usize>> = HashMap::default();
        for (position, cluster) in clusters.iter().enumerate() {
            by_shared_path
                .entry(as_path(&cluster.name))
                .or_default()
                .push(position);
        }
        for file in unread.iter().filter(|file| file.leaves_verdicts_open()) {
            let is_not_fetched = file.cause == UnreadCause::NotFetched;
            if clusters.len() == 1 || (is_not_fetched && self.fetched.is_empty()) {
                return vec![true; clusters.len()];
            }
            let affected = if is_not_fetched {
                self.fetched.iter().copied().collect()
            } else {
                self.clusters_around(Path::new(&file.path), &by_shared_path)
            };
            for position in affected {
                is_affected[position] = true;
            }
        }
        is_affected
    }

    /// A node's file is that node's cluster's alone. Any other may also be of each cluster in whose folder it lies.
    fn clusters_around(
        &self,
        file: &Path,
        by_shared_path: &HashMap<&Path, Vec<usize>>,
    ) -> Vec<usize> {
        let mut clusters = Vec::new();
        if let Some(owner) = file.ancestors().find_map(|path| self.owners.get(path)) {
            clusters.push(owner.cluster);
            if owner.is_node {
                return clusters;
            }
        }
        // The empty path is that of a cluster whose inputs share no folder, and so it is above every file.
        for folder in file.ancestors().chain([Path::new("")]) {
            clusters.extend(by_shared_path.get(folder).into_iter().flatten());
        }
        clusters
    }
}

/// Reports give the files of `.` without that prefix.
fn as_path(reported: &str) -> &Path {
    Path::new(if reported == "." { "" } else { reported })
}
