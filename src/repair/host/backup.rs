//! A repair's backup folder, and the only way in which a repair changes a file that is not its own.
//!
//! ```text
//! journal.json   what the repair is to do, and how far it has got
//! kubernetes/    /etc/kubernetes, whole
//! files/         each file as it was before its first change
//! changes/       for each of those, digests of what the repair put there
//! etcd/          etcd's data, on a control plane
//! objects/       what the repair changed in the cluster itself, as it was
//! ```

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::disk::Disk;
use crate::repair::error::{RepairError, Result};

pub(in crate::repair) const BACKUPS: &str = "/var/backups";

pub(in crate::repair) fn folder_of(plan: &str) -> String {
    format!("{BACKUPS}/kdoctor-{plan}")
}

pub(in crate::repair) struct Backup<'a> {
    pub(in crate::repair) disk: Disk<'a>,
    pub(in crate::repair) folder: String,
}

/// Each state that a file has had during the repair, from its original. `None` means that it was not there.
#[derive(Default, Serialize, Deserialize)]
struct Versions(Vec<Option<String>>);

impl Backup<'_> {
    pub(in crate::repair) fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub(in crate::repair) fn replace(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.note_change(path, Some(bytes))?;
        self.disk.write(path, bytes)
    }

    pub(in crate::repair) fn remove(&self, path: &str) -> Result<()> {
        self.note_change(path, None)?;
        self.disk.remove(path)
    }

    /// An undo after an upgrade would otherwise bring back the manifests of the older release.
    pub(in crate::repair) fn require_unchanged(&self, path: &str) -> Result<()> {
        let Versions(versions) = self.versions(path)?;
        let present = version(self.disk.read_if_present(path)?.as_deref());
        if versions.is_empty() || present.is_none() || versions.contains(&present) {
            return Ok(());
        }
        Err(RepairError::ChangedSinceRepair(
            path.to_owned(),
            self.original(path),
        ))
    }

    /// Says whether the repair had changed the file.
    pub(in crate::repair) fn put_back(&self, path: &str) -> Result<bool> {
        let original = self.original(path);
        match self.versions(path)?.0.first() {
            None => return Ok(false),
            Some(None) => self.disk.remove(path)?,
            Some(Some(_)) => {
                let bytes = self.disk.read(&original)?;
                self.disk.write_like(path, &bytes, &original)?;
            }
        }
        self.disk.tidy_beside(path)?;
        Ok(true)
    }

    fn note_change(&self, path: &str, new: Option<&[u8]>) -> Result<()> {
        let mut versions = self.versions(path)?;
        if versions.0.is_empty() {
            let old = self.disk.read_if_present(path)?;
            if let Some(bytes) = &old {
                self.disk.write_like(&self.original(path), bytes, path)?;
            }
            versions.0.push(version(old.as_deref()));
        }
        versions.0.push(version(new));
        self.disk.write_json(&self.changes(path), &versions)
    }

    fn versions(&self, path: &str) -> Result<Versions> {
        let noted = self.disk.read_json(&self.changes(path))?;
        Ok(noted.unwrap_or_default())
    }

    fn original(&self, path: &str) -> String {
        self.path(&format!("files{path}"))
    }

    fn changes(&self, path: &str) -> String {
        self.path(&format!("changes{path}"))
    }
}

fn version(content: Option<&[u8]>) -> Option<String> {
    content.map(|bytes| hex(&Sha256::digest(bytes)))
}

pub(in crate::repair) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
