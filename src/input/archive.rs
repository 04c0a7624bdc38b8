//! Unpacks a tar archive into memory. Nothing is written, so a hostile path or link has nowhere to lead.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::file::MAX_FILE;
use super::root::Stored;
use super::{Content, Fault};

const MAX_ENTRIES: usize = 500_000;
const MAX_COMPONENTS: usize = 64;

pub(super) type Entries = BTreeMap<PathBuf, Stored>;

pub(super) fn is_archive(head: &[u8]) -> bool {
    head.starts_with(b"\x1f\x8b") || head.get(257..262) == Some(b"ustar")
}

/// The entries by absolute path, and the names of those that were refused.
pub(super) fn unpack(content: &Content) -> Result<(Entries, Vec<(String, Fault)>), Fault> {
    let packed = content.open()?;
    let stream = if content.head()?.starts_with(b"\x1f\x8b") {
        Box::new(MultiGzDecoder::new(packed))
    } else {
        packed
    };
    let damaged = |_| Fault::Other("not a tar archive, or a damaged or truncated one".into());
    let mut archive = tar::Archive::new(stream.take(MAX_FILE + (64 << 20)));
    let (mut entries, mut refused, mut total) = (Entries::new(), Vec::new(), 0u64);
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        total = total.saturating_add(entry.size());
        if total > MAX_FILE || entries.len() + refused.len() > MAX_ENTRIES {
            return Err(Fault::TooLarge);
        }
        let name = entry.path().map_err(damaged)?.into_owned();
        let mut refuse =
            |fault| refused.push((name.to_string_lossy().chars().take(200).collect(), fault));
        let Some(path) = inside(&name) else {
            refuse(Fault::Other("its path leads out of the archive".into()));
            continue;
        };
        let target = entry
            .link_name()
            .map_err(damaged)?
            .map(|target| target.into_owned());
        let stored = match (entry.header().entry_type(), target) {
            (EntryType::Directory, _) => Stored::Folder,
            (EntryType::Symlink, Some(target)) => Stored::Link(target),
            (EntryType::Link, Some(target)) => {
                match inside(&target).and_then(|target| entries.get(&target)) {
                    Some(original) => original.clone(),
                    None => {
                        refuse(Fault::Other(
                            "a hard link that leads out of the archive".into(),
                        ));
                        continue;
                    }
                }
            }
            (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _) => {
                let mut bytes = Vec::new();
                if entry.read_to_end(&mut bytes).map_err(damaged)? as u64 != entry.size() {
                    return Err(damaged(std::io::ErrorKind::UnexpectedEof.into()));
                }
                Stored::File(bytes.into())
            }
            (EntryType::XGlobalHeader, _) => continue,
            _ => {
                refuse(Fault::NotRegular);
                continue;
            }
        };
        insert(&mut entries, path, stored);
    }
    // The checksum of a gzip stream comes after the last entry.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).map_err(damaged)?;
    Ok((entries, refused))
}

pub(super) fn insert(entries: &mut Entries, path: PathBuf, stored: Stored) {
    for folder in path.ancestors().skip(1) {
        if entries.contains_key(folder) {
            break;
        }
        entries.insert(folder.into(), Stored::Folder);
    }
    entries.insert(path, stored);
}

fn inside(name: &Path) -> Option<PathBuf> {
    let mut path = PathBuf::from("/");
    for (depth, component) in name.components().enumerate() {
        match component {
            Component::Normal(part) if depth < MAX_COMPONENTS => path.push(part),
            Component::CurDir | Component::RootDir => {}
            _ => return None,
        }
    }
    Some(path)
}
