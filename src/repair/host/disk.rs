//! The node's files. Each change is one rename, and is on the disk before the next begins, so that a power cut
//! leaves either the old file or the new one.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink,
};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::backup::hex;
use super::system::System;
use crate::repair::error::{RepairError, Result};

/// Paths are as the node itself has them.
#[derive(Clone, Copy)]
pub(in crate::repair) struct Disk<'a>(pub(in crate::repair) &'a dyn System);

impl Disk<'_> {
    pub(in crate::repair) fn at(self, path: &str) -> PathBuf {
        self.0.root().join(path.trim_start_matches('/'))
    }

    pub(in crate::repair) fn exists(self, path: &str) -> bool {
        self.at(path).exists()
    }

    pub(in crate::repair) fn read(self, path: &str) -> Result<Vec<u8>> {
        fs::read(self.at(path)).map_err(cannot("read", path))
    }

    pub(in crate::repair) fn read_if_present(self, path: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.at(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(cannot("read", path)),
        }
    }

    pub(in crate::repair) fn read_json<T: DeserializeOwned>(self, path: &str) -> Result<Option<T>> {
        let Some(bytes) = self.read_if_present(path)? else {
            return Ok(None);
        };
        let what = path.to_owned();
        serde_json::from_slice(&bytes).map_err(|source| RepairError::Damaged { what, source })
    }

    /// The names in a folder, sorted. A folder that is not there has none.
    pub(in crate::repair) fn list(self, folder: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if self.exists(folder) {
            for entry in fs::read_dir(self.at(folder)).map_err(cannot("list", folder))? {
                let name = entry.map_err(cannot("list", folder))?.file_name();
                names.push(name.to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    /// The SHA-256, in hexadecimal.
    pub(in crate::repair) fn digest(self, path: &str) -> Result<String> {
        let mut digest = Sha256::new();
        let mut file = io::BufReader::new(File::open(self.at(path)).map_err(cannot("read", path))?);
        loop {
            let chunk = io::BufRead::fill_buf(&mut file).map_err(cannot("read", path))?;
            let length = chunk.len();
            if length == 0 {
                return Ok(hex(&digest.finalize()));
            }
            digest.update(chunk);
            io::BufRead::consume(&mut file, length);
        }
    }

    /// Only root may enter it, as backups hold keys and Secrets.
    pub(in crate::repair) fn create_folder(self, path: &str) -> Result<()> {
        if self.exists(path) {
            return Ok(());
        }
        self.create_folder(parent(path))?;
        let created = fs::DirBuilder::new().mode(0o700).create(self.at(path));
        created
            .and_then(|()| sync_parent(&self.at(path)))
            .map_err(cannot("create", path))
    }

    /// Keeps the owner, mode and labels of a file that exists, and writes through a link. A new file is private.
    pub(in crate::repair) fn write(self, path: &str, bytes: &[u8]) -> Result<()> {
        self.write_like(path, bytes, path)
    }

    pub(in crate::repair) fn write_json(self, path: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec_pretty(value).map_err(io::Error::from);
        self.write(path, &json.map_err(cannot("write", path))?)
    }

    /// The file gets the owner, mode and labels of `model`, if that exists.
    pub(in crate::repair) fn write_like(self, path: &str, bytes: &[u8], model: &str) -> Result<()> {
        self.create_folder(parent(path))?;
        let target = fs::canonicalize(self.at(path)).unwrap_or_else(|_| self.at(path));
        // The kubelet would run any file in its manifests folder whose name does not start with a dot.
        let partial = target.with_file_name(".kdoctor.partial");
        if partial.is_symlink() || partial.exists() {
            self.0.remove(&partial).map_err(cannot("write", path))?;
        }
        write_new(&partial, bytes, &self.at(model)).map_err(cannot("write", path))?;
        let written = match self.0.rename(&partial, &target) {
            // In a container /etc/hosts is a mount, which can only be written in place.
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                fs::write(&target, bytes).and_then(|()| self.0.remove(&partial))
            }
            renamed => renamed,
        };
        written
            .and_then(|()| sync_parent(&target))
            .map_err(cannot("write", path))
    }

    /// A private file that is too large for memory. It gets its name only if all of it came.
    pub(in crate::repair) fn write_stream(
        self,
        path: &str,
        bytes: &mut dyn io::Read,
        length: u64,
    ) -> Result<()> {
        let partial = format!("{path}.partial");
        self.create_folder(parent(path))?;
        self.remove(&partial)?;
        let mut file = create_private(&self.at(&partial)).map_err(cannot("write", path))?;
        if io::copy(bytes, &mut file).map_err(cannot("write", path))? < length {
            self.remove(&partial)?;
            return Err(cannot("write", path)(io::ErrorKind::UnexpectedEof.into()));
        }
        file.sync_all().map_err(cannot("write", path))?;
        self.rename(&partial, path)
    }

    /// A file that is no secret, in a folder that is none either.
    pub(in crate::repair) fn install(self, path: &str, bytes: &[u8], mode: u32) -> Result<()> {
        fs::create_dir_all(self.at(parent(path))).map_err(cannot("create", path))?;
        self.write(path, bytes)?;
        fs::set_permissions(self.at(path), fs::Permissions::from_mode(mode))
            .map_err(cannot("write", path))
    }

    /// Removes what an interrupted [`Self::write`] left beside a file.
    pub(in crate::repair) fn tidy_beside(self, path: &str) -> Result<()> {
        self.remove(&format!("{}/.kdoctor.partial", parent(path)))
    }

    pub(in crate::repair) fn rename(self, from: &str, to: &str) -> Result<()> {
        let renamed = self.0.rename(&self.at(from), &self.at(to));
        renamed
            .and_then(|()| sync_parent(&self.at(to)))
            .map_err(cannot("move", from))
    }

    pub(in crate::repair) fn rename_if_present(self, from: &str, to: &str) -> Result<()> {
        if self.exists(from) {
            self.rename(from, to)?;
        }
        Ok(())
    }

    pub(in crate::repair) fn exchange(self, one: &str, other: &str) -> Result<()> {
        let exchanged = self.0.exchange(&self.at(one), &self.at(other));
        exchanged
            .and_then(|()| sync_parent(&self.at(one)))
            .map_err(cannot("move", one))
    }

    /// What is not there is as good as removed.
    pub(in crate::repair) fn remove(self, path: &str) -> Result<()> {
        match self.0.remove(&self.at(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed
                .and_then(|()| sync_parent(&self.at(path)))
                .map_err(cannot("remove", path)),
        }
    }

    /// Copies a file or a folder with its owners and modes. The copy gets its name only when it is whole.
    pub(in crate::repair) fn copy(
        self,
        from: &str,
        to: &str,
        left_out: Option<&str>,
    ) -> Result<()> {
        let partial = format!("{to}.partial");
        self.create_folder(parent(to))?;
        self.remove(&partial)?;
        let left_out = left_out.map(|path| self.at(path));
        copy_tree(&self.at(from), &self.at(&partial), left_out.as_deref())
            .map_err(cannot("copy", from))?;
        self.rename(&partial, to)
    }

    /// Gives all that is below `path` to the owner of `model`, and makes sure that it is on the disk.
    pub(in crate::repair) fn adopt(self, path: &str, model: &str) -> Result<()> {
        let owner = fs::metadata(self.at(model)).map_err(cannot("read", model))?;
        adopt_tree(&self.at(path), &owner).map_err(cannot("write", path))
    }

    /// A name beside `path` that nothing has yet, such as `member.undone.2`.
    pub(in crate::repair) fn unused_name(self, path: &str) -> String {
        let mut number = 1;
        while self.exists(&format!("{path}.{number}")) {
            number += 1;
        }
        format!("{path}.{number}")
    }

    /// The bytes in all files below a folder.
    pub(in crate::repair) fn size(self, folder: &str) -> Result<u64> {
        let mut size = 0;
        for entry in WalkDir::new(self.at(folder)) {
            let metadata = entry.and_then(|entry| entry.metadata());
            size += metadata
                .map_err(|error| cannot("read", folder)(error.into()))?
                .len();
        }
        Ok(size)
    }

    /// The disk that holds `folder`, or will hold it, and the bytes that are free on it.
    pub(in crate::repair) fn free_space(self, folder: &str) -> Result<(u64, u64)> {
        let mut existing = folder;
        while !self.exists(existing) {
            existing = parent(existing);
        }
        self.0
            .free_space(&self.at(existing))
            .map_err(cannot("measure", folder))
    }

    pub(in crate::repair) fn modified(self, path: &str) -> Option<SystemTime> {
        fs::metadata(self.at(path))
            .and_then(|file| file.modified())
            .ok()
    }

    /// Makes an empty private file, unless there is one.
    pub(in crate::repair) fn touch(self, path: &str) -> Result<()> {
        self.create_folder(parent(path))?;
        let opened = OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.at(path));
        opened.map(drop).map_err(cannot("create", path))
    }

    /// Refuses a file that could not be replaced, as on a disk that is mounted read-only.
    pub(in crate::repair) fn require_writable(self, path: &str) -> Result<()> {
        let tested = if self.exists(path) {
            path
        } else {
            parent(path)
        };
        rustix::fs::access(self.at(tested), rustix::fs::Access::WRITE_OK)
            .map_err(|error| cannot("write", path)(error.into()))
    }

    /// Locks a file or folder until the result is dropped. `None` means that another process has locked it.
    pub(in crate::repair) fn lock(self, path: &str) -> Result<Option<Lock>> {
        let file = File::open(self.at(path)).map_err(cannot("lock", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot("lock", path)(error)),
        }
    }
}

pub(in crate::repair) struct Lock(File);

impl Drop for Lock {
    /// Closing the file is not enough while a program that is just starting still shares it.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

pub(in crate::repair) fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        None | Some(("", _)) => "/",
        Some((folder, _)) => folder,
    }
}

fn cannot(verb: &'static str, path: &str) -> impl FnOnce(io::Error) -> RepairError {
    let path = path.to_owned();
    move |source| RepairError::Disk { verb, path, source }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

fn write_new(path: &Path, bytes: &[u8], model: &Path) -> io::Result<()> {
    let mut file = create_private(path)?;
    file.write_all(bytes)?;
    if model.exists() {
        imitate(&file, model)?;
    }
    file.sync_all()
}

fn imitate(file: &File, model: &Path) -> io::Result<()> {
    let metadata = fs::metadata(model)?;
    fchown(file, Some(metadata.uid()), Some(metadata.gid()))?;
    file.set_permissions(metadata.permissions())?;
    // These hold SELinux's label and access lists. Like `cp -a`, go on where the file system has none.
    for name in xattr::list_deref(model).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get_deref(model, &name) {
            xattr::FileExt::set_xattr(file, &name, &value).ok();
        }
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path, left_out: Option<&Path>) -> io::Result<()> {
    if from.is_file() {
        fs::copy(from, to)?;
    } else {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let (source, copy, kind) =
                (entry.path(), to.join(entry.file_name()), entry.file_type()?);
            if kind.is_symlink() {
                symlink(fs::read_link(source)?, copy)?;
            } else if (kind.is_file() || kind.is_dir()) && left_out != Some(&source) {
                copy_tree(&source, &copy, left_out)?;
            }
        }
    }
    let copy = File::open(to)?;
    imitate(&copy, from)?;
    copy.sync_all()
}

fn adopt_tree(top: &Path, owner: &Metadata) -> io::Result<()> {
    for entry in WalkDir::new(top) {
        let path = entry?.into_path();
        lchown(&path, Some(owner.uid()), Some(owner.gid()))?;
        File::open(path)?.sync_all()?;
    }
    Ok(())
}
