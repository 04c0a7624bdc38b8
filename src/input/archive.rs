//! Unpacks a tar archive into memory. Nothing is written, so a hostile path or link has nowhere to lead.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::file::{Content, Fault, MAX_FILE};
use super::store::{Entries, Stored};

const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 64;
/// Room for tar's own headers and padding, on top of the files' bytes.
const MAX_OVERHEAD: u64 = 64 << 20;
/// A report gives only this much of a refused entry's name, which a hostile archive can make very long.
const SHOWN_NAME_LENGTH: usize = 200;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

#[derive(Default)]
pub(super) struct Unpacked {
    pub(super) entries: Entries,
    /// The name of each entry that was left out, and why.
    pub(super) refused: Vec<(String, Fault)>,
}

pub(super) fn is_archive(head: &[u8]) -> bool {
    head.starts_with(GZIP_MAGIC) || head.get(257..262) == Some(b"ustar")
}

pub(super) fn is_archive_name(path: &str) -> bool {
    [".tar", ".tgz", ".tar.gz"]
        .iter()
        .any(|end| path.ends_with(end))
}

pub(super) fn unpack(content: &Content) -> Result<Unpacked, Fault> {
    let mut stream = content.open()?;
    if content.head()?.starts_with(GZIP_MAGIC) {
        stream = Box::new(MultiGzDecoder::new(stream));
    }
    let mut archive = tar::Archive::new(stream.take(MAX_FILE + MAX_OVERHEAD));
    let mut unpacked = Unpacked::default();
    let mut total_size = 0u64;
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        total_size = total_size.saturating_add(entry.size());
        if total_size > MAX_FILE {
            return Err(Fault::TooLarge);
        }
        if unpacked.entries.len() + unpacked.refused.len() > MAX_ENTRIES {
            return Err(Fault::TooManyEntries(MAX_ENTRIES));
        }
        unpacked.add(entry).map_err(damaged)?;
    }
    // The checksum of a gzip stream comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(unpacked)
}

/// The tar crate's own words may quote the archive's bytes, so they are not passed on.
fn damaged(_: io::Error) -> Fault {
    Fault::DamagedArchive
}

impl Unpacked {
    fn add(&mut self, mut entry: tar::Entry<impl Read>) -> io::Result<()> {
        let name = entry.path()?.into_owned();
        let path = match confine(&name) {
            Ok(path) => path,
            Err(fault) => {
                self.refuse(&name, fault);
                return Ok(());
            }
        };
        let target = entry.link_name()?.map(|target| target.into_owned());
        let stored = match (entry.header().entry_type(), target) {
            (EntryType::XGlobalHeader, _) => return Ok(()),
            (EntryType::Directory, _) => Ok(Stored::Folder),
            (EntryType::Symlink, Some(target)) => Ok(Stored::Link(target)),
            (EntryType::Link, Some(target)) => self.hard_link(&target),
            (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _) => {
                let mut bytes = Vec::new();
                if entry.read_to_end(&mut bytes)? as u64 != entry.size() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Ok(Stored::File(bytes.into()))
            }
            _ => Err(Fault::NotRegular),
        };
        match stored {
            Ok(stored) => insert(&mut self.entries, path, stored),
            Err(fault) => self.refuse(&name, fault),
        }
        Ok(())
    }

    fn hard_link(&self, target: &Path) -> Result<Stored, Fault> {
        let original = confine(target)
            .ok()
            .and_then(|path| self.entries.get(&path));
        original.cloned().ok_or(Fault::LinkLeavesArchive)
    }

    fn refuse(&mut self, name: &Path, fault: Fault) {
        let name = name.to_string_lossy();
        let shown = name.chars().take(SHOWN_NAME_LENGTH).collect();
        self.refused.push((shown, fault));
    }
}

/// Adds an entry and the folders above it, which an archive need not list.
pub(super) fn insert(entries: &mut Entries, path: PathBuf, stored: Stored) {
    for folder in path.ancestors().skip(1) {
        if entries.contains_key(folder) {
            break;
        }
        entries.insert(folder.into(), Stored::Folder);
    }
    entries.insert(path, stored);
}

/// An entry's name as an absolute path within the archive.
fn confine(name: &Path) -> Result<PathBuf, Fault> {
    let mut path = PathBuf::from("/");
    for (depth, component) in name.components().enumerate() {
        match component {
            Component::Normal(_) if depth >= MAX_DEPTH => return Err(Fault::TooDeep(MAX_DEPTH)),
            Component::Normal(part) => path.push(part),
            Component::CurDir | Component::RootDir => {}
            Component::ParentDir | Component::Prefix(_) => return Err(Fault::PathLeavesArchive),
        }
    }
    Ok(path)
}
