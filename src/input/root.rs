//! A node's file system: this machine's, a copy on disk, or an archive in memory.
//!
//! Links are resolved here, one component at a time, so that none leads out of a copy. Each folder is listed once,
//! which makes the many lookups of absent files free.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::file::{Content, Fault};
use super::store::{FileType, Store};

/// Linux also gives up after this many links in one path.
const MAX_LINKS: usize = 40;
const LONGEST_TARGET: u64 = 4096;

/// A folder's entries in byte order.
type Listing = Arc<[(OsString, FileType)]>;

/// A path with every link followed and what is there, or `None` if nothing is.
type Resolved = Option<(PathBuf, FileType)>;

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
    /// Where the store sits on the node. That is `/`, unless only one folder was copied.
    mount: PathBuf,
    /// What reports put before a path.
    label: String,
    listings: RefCell<HashMap<OsString, Result<Listing, Fault>>>,
}

impl Root {
    pub(super) fn new(store: Store, mount: &str, label: String) -> Self {
        Self {
            store,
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
        let below = self.in_store(path).to_string_lossy();
        if self.label == "." {
            return below.into_owned();
        }
        let label = self.label.trim_end_matches('/');
        format!("{label}/{}", below.trim_start_matches('/'))
    }

    /// Whether something is known to be there, even if it cannot be read.
    pub(crate) fn exists(&self, path: impl AsRef<Path>) -> bool {
        match self.resolve(path.as_ref()) {
            Ok(found) => found.is_some(),
            Err(fault) => !matches!(fault, Fault::Denied | Fault::Dangling),
        }
    }

    pub(crate) fn lookup(&self, path: &Path) -> Lookup {
        match self.resolve(path) {
            Ok(None) => Lookup::Missing,
            Ok(Some((_, FileType::Folder))) => Lookup::Folder,
            Ok(Some((real, FileType::File))) => match self.store.content(self.in_store(&real)) {
                Some(content) => Lookup::File(content),
                None => Lookup::Missing,
            },
            Ok(Some(_)) => Lookup::Unreadable(Fault::NotRegular),
            Err(fault) => Lookup::Unreadable(fault),
        }
    }

    /// The path with every link followed, if something is there.
    pub(crate) fn real_path(&self, path: &Path) -> Option<PathBuf> {
        match self.resolve(path) {
            Ok(Some((real, _))) => Some(real),
            Ok(None) | Err(_) => None,
        }
    }

    /// For an entry of a folder that was reached by no link.
    pub(super) fn is_link(&self, path: &Path) -> bool {
        let entry = path.parent().zip(path.file_name());
        entry.is_some_and(|(folder, name)| self.type_of(folder, name) == Ok(Some(FileType::Link)))
    }

    /// Whether its folder has an entry of this name, even a link that leads nowhere.
    pub(crate) fn is_listed(&self, path: &Path) -> bool {
        let Some(folder) = path.parent() else {
            return false;
        };
        self.list(folder)
            .is_ok_and(|entries| entries.iter().any(|entry| entry == path))
    }

    /// A folder's entries in byte order. A missing folder has none.
    pub(crate) fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, Fault> {
        let Some(listing) = self.listing_through_links(folder)? else {
            return Ok(Vec::new());
        };
        Ok(listing.iter().map(|(name, _)| folder.join(name)).collect())
    }

    /// The paths that match a pattern with `*`, `{a,b}` and `**`. A folder that cannot be listed is returned itself,
    /// so that reading it reports the fault.
    pub(crate) fn expand(&self, pattern: &str) -> Vec<PathBuf> {
        let first_wildcard = pattern.find(['*', '{', '?']);
        let Some(slash) = first_wildcard.and_then(|at| pattern[..at].rfind('/')) else {
            return match self.resolve(Path::new(pattern)) {
                Ok(None) => Vec::new(),
                Ok(Some(_)) | Err(_) => vec![pattern.into()],
            };
        };
        let parts: Vec<&str> = pattern[slash + 1..].split('/').collect();
        let mut found = Vec::new();
        self.descend(Path::new(&pattern[..=slash]), &parts, &mut found);
        found
    }

    /// Adds the paths below `folder` that match the remaining parts of a pattern.
    fn descend(&self, folder: &Path, parts: &[&str], found: &mut Vec<PathBuf>) {
        let Some((&part, rest)) = parts.split_first() else {
            found.push(folder.into());
            return;
        };
        let listing = match self.listing_through_links(folder) {
            Ok(Some(listing)) => listing,
            Ok(None) | Err(Fault::Dangling) => return,
            Err(_) => {
                found.push(folder.into());
                return;
            }
        };
        if part == "**" && !rest.is_empty() {
            self.descend(folder, rest, found);
        }
        for (name, file_type) in listing.iter() {
            // As in a shell, a wildcard does not match a hidden name.
            if name.as_bytes().starts_with(b".") && !part.starts_with('.') {
                continue;
            }
            if part != "**" {
                if fast_glob::glob_match(part, name.as_bytes()) {
                    self.descend(&folder.join(name), rest, found);
                }
            } else if *file_type == FileType::Folder {
                // `**` follows no link, so it cannot go round in a circle.
                self.descend(&folder.join(name), parts, found);
            } else if rest.is_empty() {
                found.push(folder.join(name));
            }
        }
    }

    fn resolve(&self, path: &Path) -> Result<Resolved, Fault> {
        self.walk(PathBuf::from("/"), path, &mut 0)
    }

    /// Follows `path` from the folder `at`. An absolute link starts again at the top of the copy.
    fn walk(&self, mut at: PathBuf, path: &Path, links: &mut usize) -> Result<Resolved, Fault> {
        let mut file_type = FileType::Folder;
        let mut components = path.components();
        while let Some(component) = components.next() {
            if file_type != FileType::Folder {
                return Ok(None);
            }
            let name = match component {
                Component::Normal(name) => name,
                Component::RootDir => {
                    at = PathBuf::from("/");
                    continue;
                }
                Component::ParentDir => {
                    at.pop();
                    continue;
                }
                Component::CurDir | Component::Prefix(_) => continue,
            };
            match self.type_of(&at, name)? {
                None => return Ok(None),
                Some(FileType::File) if components.clone().next().is_some() => {
                    at.push(name);
                    let Some(target) = self.follow_flattened(&at, links) else {
                        return Ok(None);
                    };
                    (at, file_type) = target;
                }
                Some(FileType::Link) => match self.follow_link(at, name, links) {
                    // Only a link at the end of the path dangles. What would be below one is simply missing.
                    Err(Fault::Dangling) if components.next().is_some() => return Ok(None),
                    target => (at, file_type) = target?,
                },
                Some(other) => {
                    at.push(name);
                    file_type = other;
                }
            }
        }
        Ok(Some((at, file_type)))
    }

    fn follow_link(
        &self,
        folder: PathBuf,
        name: &OsStr,
        links: &mut usize,
    ) -> Result<(PathBuf, FileType), Fault> {
        *links += 1;
        if *links > MAX_LINKS {
            return Err(Fault::LinkLoop);
        }
        let target = self.store.link_target(self.in_store(&folder.join(name)))?;
        self.walk(folder, &target, links)?.ok_or(Fault::Dangling)
    }

    /// What a file leads to if it was a link. Without links, git and some archivers save one as a file that holds its
    /// target. This costs a read, so it is asked only of a file that makes no sense as it is.
    pub(crate) fn flattened_link(&self, file: &Path) -> Option<PathBuf> {
        let (file, file_type) = self.resolve(file).ok()??;
        // To open a named pipe is to wait for ever.
        if file_type != FileType::File {
            return None;
        }
        Some(self.follow_flattened(&file, &mut 0)?.0)
    }

    fn follow_flattened(&self, file: &Path, links: &mut usize) -> Resolved {
        *links += 1;
        let content = self.store.content(self.in_store(file))?;
        let target = content.text_up_to(LONGEST_TARGET).ok()?;
        if target.is_empty() || *links > MAX_LINKS {
            return None;
        }
        self.walk(file.parent()?.into(), Path::new(&target), links)
            .ok()?
    }

    fn type_of(&self, folder: &Path, name: &OsStr) -> Result<Option<FileType>, Fault> {
        let listing = self.listing(folder)?;
        let position = listing.binary_search_by(|(entry, _)| entry.as_os_str().cmp(name));
        Ok(position.ok().map(|position| listing[position].1))
    }

    /// `None` if there is no folder at this path.
    fn listing_through_links(&self, folder: &Path) -> Result<Option<Listing>, Fault> {
        match self.resolve(folder)? {
            Some((real, FileType::Folder)) => self.listing(&real).map(Some),
            _ => Ok(None),
        }
    }

    fn listing(&self, folder: &Path) -> Result<Listing, Fault> {
        if let Some(known) = self.listings.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let listing = self.read_folder(folder);
        let mut listings = self.listings.borrow_mut();
        listings.insert(folder.into(), listing.clone());
        listing
    }

    fn read_folder(&self, folder: &Path) -> Result<Listing, Fault> {
        if self.covers(folder) {
            let mut entries = self.store.list(self.in_store(folder))?;
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            return Ok(entries.into());
        }
        // Above the copied folder there are only the folders that lead to it.
        let mut entries = Vec::new();
        if let Ok(rest) = self.mount.strip_prefix(folder)
            && let Some(name) = rest.iter().next()
        {
            entries.push((name.into(), FileType::Folder));
        }
        Ok(entries.into())
    }

    fn in_store<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.mount).unwrap_or(path)
    }
}
