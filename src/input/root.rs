//! A node's file system: this machine's, a copy on disk, or an archive in memory.
//!
//! Links are resolved here, one component at a time, so that none leads out of a copy. Each folder is listed once,
//! which makes the many lookups of absent files free.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::{Content, Fault};

const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 8;

/// An entry of an archive.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    File(Arc<[u8]>),
    Link(PathBuf),
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    File,
    Folder,
    Link,
    Special,
}

type Listing = Result<Arc<[(OsString, Kind)]>, Fault>;

#[derive(Debug)]
enum Store {
    Disk(PathBuf),
    Memory(Arc<BTreeMap<PathBuf, Stored>>, PathBuf),
}

#[derive(Debug)]
pub(crate) enum Lookup {
    File(Content),
    Folder,
    /// Not in the input. That proves it absent only if its folder was listed in full.
    Missing,
    Unreadable(Fault),
}

#[derive(Debug)]
pub(crate) struct Root {
    store: Store,
    /// Where the store sits on the node: `/`, or `/etc/kubernetes` for a copy of that folder.
    mount: PathBuf,
    /// What reports put before a path.
    label: String,
    listings: RefCell<HashMap<OsString, Listing>>,
}

impl Root {
    pub(super) fn on_disk(base: PathBuf, mount: &str, label: String) -> Self {
        Self {
            store: Store::Disk(base),
            mount: mount.into(),
            label,
            listings: RefCell::default(),
        }
    }

    pub(super) fn in_memory(
        entries: Arc<BTreeMap<PathBuf, Stored>>,
        base: PathBuf,
        mount: &str,
        label: String,
    ) -> Self {
        Self {
            store: Store::Memory(entries, base),
            mount: mount.into(),
            label,
            listings: RefCell::default(),
        }
    }

    /// Whether the input reaches this path at all.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.mount)
    }

    /// The path as reports give it.
    pub(crate) fn display(&self, path: &Path) -> String {
        let below = path
            .strip_prefix(&self.mount)
            .unwrap_or(path)
            .to_string_lossy();
        match self.label.as_str() {
            "." => below.into_owned(),
            label => format!(
                "{}/{}",
                label.trim_end_matches('/'),
                below.trim_start_matches('/')
            ),
        }
    }

    pub(crate) fn exists(&self, path: impl AsRef<Path>) -> bool {
        match self.resolve(path.as_ref()) {
            Ok(found) => found.is_some(),
            Err(fault) => !matches!(fault, Fault::Denied | Fault::Dangling),
        }
    }

    pub(crate) fn lookup(&self, path: &Path) -> Lookup {
        match self.resolve(path) {
            Ok(None) => Lookup::Missing,
            Ok(Some((_, Kind::Folder))) => Lookup::Folder,
            Ok(Some((real, Kind::File))) => match &self.store {
                Store::Disk(base) => Lookup::File(Content::Disk(self.stored_at(base, &real))),
                Store::Memory(entries, base) => match entries.get(&self.stored_at(base, &real)) {
                    Some(Stored::File(bytes)) => Lookup::File(Content::Memory(bytes.clone())),
                    _ => Lookup::Missing,
                },
            },
            Ok(Some(_)) => Lookup::Unreadable(Fault::NotRegular),
            Err(fault) => Lookup::Unreadable(fault),
        }
    }

    /// The path with every link followed, if something is there.
    pub(crate) fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path).ok().flatten().map(|(real, _)| real)
    }

    /// Whether the folder has an entry of this name, even a link that leads nowhere.
    pub(crate) fn is_listed(&self, path: &Path) -> bool {
        let names = path.parent().and_then(|folder| self.list(folder).ok());
        names.is_some_and(|names| names.iter().any(|entry| entry == path))
    }

    /// A folder's entries in byte order. A missing folder has none.
    pub(crate) fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, Fault> {
        match self.resolve(folder)? {
            Some((real, Kind::Folder)) => Ok(self
                .listing(&real)?
                .iter()
                .map(|(name, _)| folder.join(name))
                .collect()),
            _ => Ok(Vec::new()),
        }
    }

    /// The paths that match a pattern with `*`, `{a,b}` and `**`. A folder that cannot be listed is returned itself,
    /// so that reading it reports the fault.
    pub(crate) fn expand(&self, pattern: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        match pattern
            .find(['*', '{', '?'])
            .and_then(|at| pattern[..at].rfind('/'))
        {
            Some(slash) => {
                let parts: Vec<&str> = pattern[slash + 1..].split('/').collect();
                self.descend(Path::new(&pattern[..=slash]), &parts, 0, &mut found);
            }
            None if !matches!(self.resolve(Path::new(pattern)), Ok(None)) => {
                found.push(pattern.into())
            }
            None => {}
        }
        found
    }

    fn descend(&self, folder: &Path, parts: &[&str], depth: usize, found: &mut Vec<PathBuf>) {
        let Some((part, rest)) = parts.split_first() else {
            return found.push(folder.into());
        };
        let listing = match self.resolve(folder) {
            Ok(Some((real, Kind::Folder))) => self.listing(&real),
            Ok(_) | Err(Fault::Dangling) => return,
            Err(fault) => Err(fault),
        };
        let Ok(listing) = listing else {
            return found.push(folder.into());
        };
        for (name, kind) in listing
            .iter()
            .filter(|(name, _)| !name.as_bytes().starts_with(b".") || part.starts_with('.'))
        {
            if *part != "**" {
                if fast_glob::glob_match(part, name.as_bytes()) {
                    self.descend(&folder.join(name), rest, depth, found);
                }
            } else if *kind != Kind::Folder {
                found.push(folder.join(name));
            } else if depth < MAX_DEPTH {
                self.descend(&folder.join(name), parts, depth + 1, found);
            }
        }
    }

    fn resolve(&self, path: &Path) -> Result<Option<(PathBuf, Kind)>, Fault> {
        let mut links = 0;
        self.walk(PathBuf::from("/"), path, &mut links)
    }

    fn walk(
        &self,
        mut at: PathBuf,
        path: &Path,
        links: &mut usize,
    ) -> Result<Option<(PathBuf, Kind)>, Fault> {
        let mut kind = Kind::Folder;
        let mut components = path.components();
        while let Some(component) = components.next() {
            match component {
                _ if kind != Kind::Folder => return Ok(None),
                Component::RootDir => at = PathBuf::from("/"),
                Component::ParentDir => drop(at.pop()),
                Component::Normal(name) => {
                    let Some(found) = self.kind_of(&at, name)? else {
                        return Ok(None);
                    };
                    kind = found;
                    if kind == Kind::Link {
                        *links += 1;
                        if *links > MAX_LINKS {
                            return Err(Fault::LinkLoop);
                        }
                        let target = self.link_target(&at.join(name))?;
                        let end = match self.walk(at, &target, links) {
                            Ok(None) | Err(Fault::Dangling) if components.next().is_some() => {
                                return Ok(None);
                            }
                            other => other?.ok_or(Fault::Dangling)?,
                        };
                        (at, kind) = end;
                    } else {
                        at.push(name);
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(Some((at, kind)))
    }

    fn kind_of(&self, folder: &Path, name: &OsStr) -> Result<Option<Kind>, Fault> {
        let listing = self.listing(folder)?;
        Ok(listing
            .binary_search_by(|(entry, _)| entry.as_os_str().cmp(name))
            .ok()
            .map(|at| listing[at].1))
    }

    fn listing(&self, folder: &Path) -> Listing {
        if let Some(known) = self.listings.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let listing = self.read_folder(folder).map(|mut entries| {
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            entries.into()
        });
        self.listings
            .borrow_mut()
            .insert(folder.into(), listing.clone());
        listing
    }

    fn read_folder(&self, folder: &Path) -> Result<Vec<(OsString, Kind)>, Fault> {
        if !self.covers(folder) {
            let next = self
                .mount
                .strip_prefix(folder)
                .ok()
                .and_then(|rest| rest.iter().next());
            return Ok(next
                .map(|name| (name.into(), Kind::Folder))
                .into_iter()
                .collect());
        }
        match &self.store {
            Store::Disk(base) => {
                let entries = match fs::read_dir(self.stored_at(base, folder)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
                    other => other?,
                };
                let describe = |entry: fs::DirEntry| {
                    let kind = match entry.file_type().ok()? {
                        found if found.is_file() => Kind::File,
                        found if found.is_dir() => Kind::Folder,
                        found if found.is_symlink() => Kind::Link,
                        _ => Kind::Special,
                    };
                    Some((entry.file_name(), kind))
                };
                Ok(entries.flatten().filter_map(describe).collect())
            }
            Store::Memory(entries, base) => {
                let folder = self.stored_at(base, folder);
                let below = entries
                    .range(folder.clone()..)
                    .take_while(|(path, _)| path.starts_with(&folder));
                let describe = |(path, stored): (&PathBuf, &Stored)| {
                    let kind = match stored {
                        Stored::File(_) => Kind::File,
                        Stored::Link(_) => Kind::Link,
                        Stored::Folder => Kind::Folder,
                    };
                    Some((
                        path.file_name()
                            .filter(|_| path.parent() == Some(&folder))?
                            .into(),
                        kind,
                    ))
                };
                Ok(below.filter_map(describe).collect())
            }
        }
    }

    fn link_target(&self, link: &Path) -> Result<PathBuf, Fault> {
        match &self.store {
            Store::Disk(base) => Ok(fs::read_link(self.stored_at(base, link))?),
            Store::Memory(entries, base) => match entries.get(&self.stored_at(base, link)) {
                Some(Stored::Link(target)) => Ok(target.clone()),
                _ => Err(Fault::NotRegular),
            },
        }
    }

    fn stored_at(&self, base: &Path, path: &Path) -> PathBuf {
        base.join(path.strip_prefix(&self.mount).unwrap_or(path))
    }
}
