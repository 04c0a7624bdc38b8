//! Unpacks a tar or zip archive, or one compressed file, into memory. Nothing is written, so a hostile path or link has
//! nowhere to lead.

use std::ffi::OsString;
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use tar::EntryType;
use tracing::debug;

use super::bundle::EXPORTS_FOLDER;
use super::compression::{self, Compression};
use super::file::{Content, Fault, HEAD_LENGTH, LARGEST_SEARCHED, MAX_FILE};
use super::landmarks::Landmarks;
use super::paths::{base_name, has_other_extension};
use super::store::{Entries, Stored};
use crate::syntax::etcd::is_database;

const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 64;
/// The most that is read of a tar stream, with its headers and the entries that are passed over.
const MAX_STREAM: u64 = 16 * MAX_FILE;
/// tar's long names and attributes are held whole, and no honest one comes near this.
const MAX_HEADER: u64 = 64 << 20;
/// A report gives only this much of a refused entry's name, which a hostile archive can make very long.
const SHOWN_NAME_LENGTH: usize = 200;
/// No certificate in DER is larger.
const LARGEST_BINARY: u64 = 16 << 10;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const ARCHIVE_NAMES: &str = "*.{tar,tgz,txz,tzst,zip,tar.gz,tar.xz,tar.zst}";
const COMPRESSED_NAMES: &str = "*.{gz,xz,zst}";

pub(super) enum Unpacked {
    Archive(ArchiveContents),
    /// It was one compressed file.
    File(Content),
}

#[derive(Default)]
pub(super) struct ArchiveContents {
    pub(super) entries: Entries,
    /// The name of each entry that was left out, and why.
    pub(super) refused: Vec<(String, Fault)>,
    /// The bytes that its files take.
    size: u64,
}

/// Whether a file's first bytes are those of an archive or of compressed data.
pub(super) fn is_packed(head: &[u8]) -> bool {
    is_tar(head)
        || head.starts_with(ZIP_MAGIC)
        || Compression::of(head).is_some()
        || is_packed_otherwise(head)
}

/// bzip2, 7z, RAR and LZ4.
fn is_packed_otherwise(head: &[u8]) -> bool {
    let others: [&[u8]; 3] = [b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18"];
    (head.starts_with(b"BZh") && head.get(4..10) == Some(b"1AY&SY"))
        || others.iter().any(|magic| head.starts_with(magic))
}

fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

pub(super) fn is_archive_name(path: &str) -> bool {
    fast_glob::glob_match(ARCHIVE_NAMES, base_name(path).to_ascii_lowercase())
}

pub(super) fn is_compressed_name(path: &str) -> bool {
    fast_glob::glob_match(COMPRESSED_NAMES, base_name(path).to_ascii_lowercase())
}

pub(super) fn unpack(content: &Content, landmarks: &Landmarks) -> Result<Unpacked, Fault> {
    let head = content.head()?;
    if head.is_empty() {
        return Err(Fault::Empty);
    }
    if is_packed_otherwise(&head) {
        return Err(Fault::UnsupportedPacking);
    }
    if head.starts_with(ZIP_MAGIC) {
        return unpack_zip(content, landmarks).map(Unpacked::Archive);
    }
    let mut stream = compression::open(content)?;
    let inner_head = read_at_most(&mut stream, HEAD_LENGTH as u64)?;
    let whole = Cursor::new(&inner_head).chain(stream);
    if is_tar(&inner_head) {
        unpack_tar(whole, landmarks).map(Unpacked::Archive)
    } else if inner_head.is_empty() {
        Err(Fault::Empty)
    } else if Compression::of(&head).is_some() {
        let bytes = read_within(whole, MAX_FILE)?;
        Ok(Unpacked::File(Content::Memory(bytes.into())))
    } else {
        Err(Fault::DamagedArchive)
    }
}

fn unpack_tar(stream: impl Read, landmarks: &Landmarks) -> Result<ArchiveContents, Fault> {
    let allowance = std::cell::Cell::new(MAX_HEADER);
    let mut archive = tar::Archive::new(Rationed {
        stream,
        allowance: &allowance,
    });
    let mut contents = ArchiveContents::default();
    let mut stream_length = 0u64;
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        stream_length = stream_length.saturating_add(entry.size().max(HEAD_LENGTH as u64));
        if stream_length > MAX_STREAM {
            return Err(Fault::TooLarge);
        }
        allowance.set(allowance.get() + entry.size() + HEADER_ALLOWANCE);
        let name = entry.path().map_err(damaged)?.into_owned();
        if is_passed_over(&name, landmarks) {
            continue;
        }
        let target = entry.link_name().map_err(damaged)?.map(PathBuf::from);
        let stored = match (entry.header().entry_type(), target) {
            (EntryType::XGlobalHeader, _) => continue,
            (EntryType::Directory, _) => Ok(Stored::Folder),
            (EntryType::Symlink, Some(target)) => Ok(Stored::Link(target)),
            (EntryType::Link, Some(target)) => contents.hard_link(&target),
            (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _) => {
                let size = entry.size();
                contents.file(&name, &mut entry, size)?
            }
            _ => Err(Fault::NotRegular),
        };
        contents.add(&name, stored)?;
    }
    // An archive ends in two blocks of zeros, of which the first has been read. A plain one that is cut between two
    // entries shows it in no other way, and the checksum of a compressed one comes after them.
    let rest = io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    if rest == 0 {
        return Err(Fault::DamagedArchive);
    }
    Ok(contents)
}

/// What each entry of a tar archive may take for its header, long name, attributes and padding.
const HEADER_ALLOWANCE: u64 = 4 << 10;

/// A stream that fails once its allowance is used up. The allowance grows with each entry that is accepted.
struct Rationed<'a, R> {
    stream: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or(io::ErrorKind::InvalidData)?);
        Ok(length)
    }
}

fn unpack_zip(content: &Content, landmarks: &Landmarks) -> Result<ArchiveContents, Fault> {
    let mut archive = zip::ZipArchive::new(Cursor::new(content.bytes()?)).map_err(damaged)?;
    let mut contents = ArchiveContents::default();
    for position in 0..archive.len() {
        let mut entry = archive.by_index(position).map_err(|error| match error {
            zip::result::ZipError::Io(_) | zip::result::ZipError::InvalidArchive(_) => {
                Fault::DamagedArchive
            }
            _ => Fault::UnsupportedZip,
        })?;
        // Some programs on Windows write their own separator.
        let name = PathBuf::from(entry.name().map_err(damaged)?.replace('\\', "/"));
        if is_passed_over(&name, landmarks) {
            continue;
        }
        let stored = if entry.is_dir() {
            Ok(Stored::Folder)
        } else if entry.is_symlink() {
            let target = read_within(&mut entry, HEADER_ALLOWANCE)?;
            Ok(Stored::Link(OsString::from_vec(target).into()))
        } else {
            let size = entry.size();
            contents.file(&name, &mut entry, size)?
        };
        contents.add(&name, stored)?;
    }
    Ok(contents)
}

fn is_passed_over(name: &Path, landmarks: &Landmarks) -> bool {
    // macOS stores each file's attributes in a second file beside it.
    let is_attributes = name
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
    let is_passed_over = is_attributes || landmarks.is_bulk(name);
    if is_passed_over {
        debug!(path = ?name, "not unpacked: it is no configuration");
    }
    is_passed_over
}

/// Whether it is binary, and neither etcd's nor packed nor text in UTF-16.
fn is_of_no_use(name: &Path, head: &[u8]) -> bool {
    let is_etcds = is_database(head)
        || name
            .extension()
            .is_some_and(|end| end == "wal" || end == "snap")
        || name.ends_with("db");
    head.contains(&0)
        && !is_etcds
        && !is_packed(head)
        && encoding_rs::Encoding::for_bom(head).is_none()
}

fn is_only_searched(name: &Path, head: &[u8]) -> bool {
    !head.contains(&0)
        && !is_packed(head)
        && has_other_extension(&name.file_name().unwrap_or_default().to_string_lossy())
        && !name.iter().any(|folder| folder == EXPORTS_FOLDER)
}

/// A decoder's own words may quote the archive's bytes, so they are not passed on.
fn damaged(_: impl std::error::Error) -> Fault {
    Fault::DamagedArchive
}

fn read_at_most(stream: impl Read, length: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    stream
        .take(length)
        .read_to_end(&mut bytes)
        .map_err(damaged)?;
    Ok(bytes)
}

fn read_within(stream: impl Read, limit: u64) -> Result<Vec<u8>, Fault> {
    let bytes = read_at_most(stream, limit + 1)?;
    if bytes.len() as u64 > limit {
        return Err(Fault::TooLarge);
    }
    Ok(bytes)
}

/// An entry, or why it alone is left out.
type Admitted = Result<Stored, Fault>;

impl ArchiveContents {
    /// A compressed export is decompressed here, so that it counts against the limit for the whole archive.
    fn file(&mut self, name: &Path, mut stream: impl Read, size: u64) -> Result<Admitted, Fault> {
        let head = read_at_most(&mut stream, HEAD_LENGTH as u64)?;
        // Of a program or an image, no reader needs more than to see that it is binary.
        if size > LARGEST_BINARY && is_of_no_use(name, &head) {
            return Ok(Ok(Stored::File(head.into())));
        }
        // Nor of a table or a log, than that it is too large to be searched.
        if size > LARGEST_SEARCHED && is_only_searched(name, &head) {
            return Ok(Ok(Stored::TooLarge(head.into())));
        }
        if size > MAX_FILE - self.size {
            return Err(Fault::TooLarge);
        }
        let mut bytes = read_within(Cursor::new(head).chain(stream), size)?;
        if bytes.len() as u64 != size {
            return Err(Fault::DamagedArchive);
        }
        let name = name.to_string_lossy();
        if is_compressed_name(&name) && !is_archive_name(&name) {
            let compressed = Content::Memory(bytes.into());
            bytes = match read_within(compression::open(&compressed)?, MAX_FILE - self.size) {
                Ok(bytes) => bytes,
                Err(Fault::TooLarge) => return Err(Fault::TooLarge),
                Err(fault) => return Ok(Err(fault)),
            };
        }
        self.size += bytes.len() as u64;
        Ok(Ok(Stored::File(bytes.into())))
    }

    fn add(&mut self, name: &Path, stored: Admitted) -> Result<(), Fault> {
        if self.entries.len() + self.refused.len() > MAX_ENTRIES {
            return Err(Fault::TooManyEntries(MAX_ENTRIES));
        }
        match (confine(name), stored) {
            (Ok(path), Ok(stored)) => insert(&mut self.entries, &path, stored),
            (Err(fault), _) | (_, Err(fault)) => {
                let name = name.to_string_lossy();
                let shown = name.chars().take(SHOWN_NAME_LENGTH).collect();
                self.refused.push((shown, fault));
            }
        }
        Ok(())
    }

    fn hard_link(&self, target: &Path) -> Admitted {
        let original = confine(target)
            .ok()
            .and_then(|path| self.entries.get(&path));
        original.cloned().ok_or(Fault::LinkLeavesArchive)
    }
}

/// Adds an entry and the folders above it, which an archive need not list.
pub(super) fn insert(entries: &mut Entries, path: &Path, stored: Stored) {
    let path = Path::new("/").join(path);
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
