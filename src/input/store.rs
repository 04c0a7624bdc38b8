//! Where a folder's bytes are: on disk, or in an archive that was unpacked into memory.
//!
//! A store follows no link. Its paths are relative to its own top, and `root.rs` has resolved them already.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{Content, Fault};

/// An archive's entries by absolute path.
pub(super) type Entries = BTreeMap<PathBuf, Stored>;

/// An entry of an archive.
#[derive(Clone, Debug)]
pub(super) enum Stored {
    File(Arc<[u8]>),
    TooLarge(Arc<[u8]>),
    Link(PathBuf),
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileType {
    File,
    Folder,
    Link,
    /// A FIFO, socket or device.
    Special,
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    /// `None` for the disk.
    archive: Option<Arc<Entries>>,
    top: PathBuf,
}

impl Store {
    pub(super) fn on_disk(top: &Path) -> Self {
        Self {
            archive: None,
            top: top.into(),
        }
    }

    pub(super) fn in_memory(entries: Entries) -> Self {
        Self {
            archive: Some(Arc::new(entries)),
            top: "/".into(),
        }
    }

    pub(super) fn below(&self, folder: impl AsRef<Path>) -> Self {
        Self {
            archive: self.archive.clone(),
            top: self.top.join(folder),
        }
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.archive.is_some()
    }

    pub(super) fn content(&self, file: &Path) -> Option<Content> {
        let path = self.top.join(file);
        let Some(entries) = &self.archive else {
            return Some(Content::Disk(path));
        };
        match entries.get(&path)? {
            Stored::File(bytes) => Some(Content::Memory(bytes.clone())),
            Stored::TooLarge(head) => Some(Content::TooLarge(head.clone())),
            Stored::Link(_) | Stored::Folder => None,
        }
    }

    pub(super) fn link_target(&self, link: &Path) -> Result<PathBuf, Fault> {
        let path = self.top.join(link);
        let Some(entries) = &self.archive else {
            return Ok(fs::read_link(path)?);
        };
        match entries.get(&path) {
            Some(Stored::Link(target)) => Ok(target.clone()),
            _ => Err(Fault::NotRegular),
        }
    }

    /// A folder's entries in no particular order. A missing folder has none.
    pub(super) fn list(&self, folder: &Path) -> Result<Vec<(OsString, FileType)>, Fault> {
        let path = self.top.join(folder);
        match &self.archive {
            Some(entries) => Ok(list_archive(entries, &path)),
            None => list_disk(&path),
        }
    }
}

fn list_disk(folder: &Path) -> Result<Vec<(OsString, FileType)>, Fault> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?,
    };
    let mut listing = Vec::new();
    for entry in entries {
        let entry = entry?;
        let file_type = match entry.file_type() {
            Ok(found) if found.is_file() => FileType::File,
            Ok(found) if found.is_dir() => FileType::Folder,
            Ok(found) if found.is_symlink() => FileType::Link,
            Ok(_) => FileType::Special,
            // On a running node, a file may be deleted while its folder is being listed.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => return Err(error.into()),
        };
        listing.push((entry.file_name(), file_type));
    }
    Ok(listing)
}

fn list_archive(entries: &Entries, folder: &Path) -> Vec<(OsString, FileType)> {
    let mut listing = Vec::new();
    for (path, stored) in entries.range(folder.to_path_buf()..) {
        if !path.starts_with(folder) {
            break;
        }
        if path.parent() == Some(folder)
            && let Some(name) = path.file_name()
        {
            let file_type = match stored {
                Stored::File(_) | Stored::TooLarge(_) => FileType::File,
                Stored::Link(_) => FileType::Link,
                Stored::Folder => FileType::Folder,
            };
            listing.push((name.into(), file_type));
        }
    }
    listing
}
