//! What `--recover` is given: a control plane's /etc/kubernetes and a snapshot of etcd, wherever they are in a folder or
//! an archive.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::error::{RepairError, Result};
use super::host::disk::Disk;
use crate::input::{Content, Fault, files_in};
use crate::syntax::etcd::is_database;

const KUBERNETES: &str = "/etc/kubernetes";
/// The old kubelet's identity, the copies that kubeadm leaves at an upgrade, and a file of the kubelet's package.
const LEFT_OUT: [&str; 4] = [
    "kubelet.conf",
    "bootstrap-kubelet.conf",
    "tmp",
    "manifests/.kubelet-keep",
];
/// `etcdctl snapshot save` puts a hash of this length after the database's pages.
const HASH_LENGTH: u64 = 32;

pub(super) struct SavedCluster {
    /// By their paths on the node.
    pub(super) files: BTreeMap<String, Vec<u8>>,
    pub(super) snapshot: Content,
    pub(super) snapshot_bytes: u64,
}

/// A copy of the database's own file has none.
pub(super) fn has_hash(snapshot_bytes: u64) -> bool {
    snapshot_bytes % 512 == HASH_LENGTH
}

impl SavedCluster {
    pub(super) fn read(disk: Disk, path: &str) -> Result<Self> {
        let unusable = |reason: String| RepairError::UnusableBackup(path.to_owned(), reason);
        let unreadable = |fault: Fault| match fault {
            Fault::TooLarge => unusable(format!("{fault}. Unpack it, and give the folder")),
            _ => unusable(fault.to_string()),
        };
        let all = files_in(&disk.at(path)).map_err(unreadable)?;
        let has = |wanted: PathBuf| all.iter().any(|(path, _)| *path == wanted);
        let manifests = all
            .iter()
            .filter(|(path, _)| path.ends_with("manifests/kube-apiserver.yaml"));
        let tops = manifests
            .filter_map(|(path, _)| path.ancestors().nth(2))
            .filter(|top| has(top.join("pki/ca.crt")));
        let top = only(
            tops.collect(),
            "copy of a control plane's /etc/kubernetes, with manifests/ and pki/",
        )
        .map_err(unusable)?;
        let is_left_out =
            |path: &Path| LEFT_OUT.iter().any(|name| path.starts_with(top.join(name)));

        let (mut files, mut snapshots) = (BTreeMap::new(), BTreeMap::new());
        for (path, content) in all.iter().filter(|(path, _)| !is_left_out(path)) {
            if content.head().is_ok_and(|head| is_database(&head)) {
                snapshots.insert(path.as_path(), content);
            } else if let Ok(below) = path.strip_prefix(top) {
                files.insert(
                    format!("{KUBERNETES}/{}", below.display()),
                    content.bytes().map_err(unreadable)?,
                );
            }
        }
        let snapshot =
            only(snapshots.keys().copied().collect(), "snapshot of etcd").map_err(unusable)?;
        let snapshot = snapshots[snapshot].clone();
        let snapshot_bytes = match &snapshot {
            Content::Disk(file) => file
                .metadata()
                .map_err(|error| unreadable(error.into()))?
                .len(),
            other => other.bytes().map_err(unreadable)?.len() as u64,
        };
        Ok(Self {
            files,
            snapshot,
            snapshot_bytes,
        })
    }
}

fn only<'a>(found: Vec<&'a Path>, what: &str) -> std::result::Result<&'a Path, String> {
    match found[..] {
        [one] => Ok(one),
        [] => Err(format!("it has no {what}")),
        [first, second, ..] => Err(format!(
            "it has more than one {what}, such as .{} and .{}. Give a folder with only the one to use",
            first.display(),
            second.display()
        )),
    }
}
