//! Reads a folder as it was at a git revision, and says which of its files cannot be compared with the present.

use std::fs;
use std::path::Path;

use memchr::memmem;

use super::archive;
use super::git::{self, Blob, GitError, TreeEntry};
use super::store::{Entries, Stored};
use super::unread::{Unread, UnreadCause};

/// What sops, Ansible's vault and git-crypt write.
const ENCRYPTED: [&[u8]; 3] = [b"ENC[AES256_GCM,", b"$ANSIBLE_VAULT;", b"\0GITCRYPT\0"];

pub(crate) struct Uncompared {
    pub(crate) unread: Unread,
    /// False only if it is known to be as it was.
    pub(crate) is_changed: bool,
}

#[derive(Default)]
pub(super) struct PastFolder {
    pub(super) entries: Entries,
    /// Their paths are below the folder.
    pub(super) uncompared: Vec<Uncompared>,
}

impl PastFolder {
    /// The regular files that `is_wanted` by their path below `folder`, also those of its submodules.
    pub(super) fn read(
        folder: &Path,
        revision: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self, GitError> {
        let mut listed = git::tree_at(folder, revision)?;
        listed.retain(|entry| is_wanted(&entry.path.to_string_lossy()));
        let (submodules, files): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|entry| entry.is_submodule);

        let mut past = Self::default();
        let filters = git::filters(folder, &files)?;
        for (file, blob) in files.iter().zip(git::blobs(folder, &files)?) {
            let stored = match blob {
                Blob::Bytes(bytes) => Some(bytes),
                Blob::TooLarge => None,
                Blob::Missing => {
                    // What a sparse checkout leaves out is absent from both sides, so the rest can still be compared.
                    let is_needed = folder.join(&file.path).exists();
                    let reason = "this clone lacks its past; fetch it without a filter";
                    past.name(&file.path, reason, true, is_needed);
                    continue;
                }
            };
            let bytes = match filters.get(&file.path).map(String::as_str) {
                // To undo this filter is to fetch.
                Some("lfs") => {
                    let reason = "Git LFS holds its past, so it was not compared";
                    past.name(&file.path, reason, false, false);
                    continue;
                }
                Some(_) => git::filtered(folder, revision, &file.path)?.or(stored),
                None => stored,
            };
            let Some(bytes) = bytes else { continue };
            if ENCRYPTED
                .iter()
                .any(|mark| memmem::find(&bytes, mark).is_some())
                && let Ok(present) = fs::read(folder.join(&file.path))
            {
                let reason = "what is encrypted in it was not compared";
                past.name(&file.path, reason, present != bytes, false);
            }
            archive::insert(&mut past.entries, &file.path, Stored::File(bytes.into()));
        }
        for submodule in &submodules {
            past.add_submodule(folder, submodule, is_wanted)?;
        }
        Ok(past)
    }

    fn add_submodule(
        &mut self,
        folder: &Path,
        submodule: &TreeEntry,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<(), GitError> {
        let (path, checkout) = (&submodule.path, folder.join(&submodule.path));
        if !checkout.join(".git").exists() {
            if checkout.exists() {
                self.name(path, "a submodule that is not checked out", true, false);
            }
            return Ok(());
        }
        let inner = match Self::read(&checkout, &submodule.id, is_wanted) {
            Err(GitError::UnknownRevision(_)) => {
                let reason = "this submodule lacks its earlier commit; fetch its history";
                self.name(path, reason, true, true);
                return Ok(());
            }
            inner => inner?,
        };
        for (below, stored) in inner.entries {
            let below = below.strip_prefix("/").unwrap_or(&below);
            archive::insert(&mut self.entries, &path.join(below), stored);
        }
        for mut file in inner.uncompared {
            file.unread.path = format!("{}/{}", path.display(), file.unread.path);
            self.uncompared.push(file);
        }
        Ok(())
    }

    fn name(&mut self, path: &Path, reason: &str, is_changed: bool, is_needed: bool) {
        let path = path.to_string_lossy();
        let unread = Unread::new(path, UnreadCause::Undecoded, reason, is_needed);
        self.uncompared.push(Uncompared { unread, is_changed });
    }
}
