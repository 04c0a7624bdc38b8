//! Opens one file safely, and turns its bytes into text.
//!
//! Only regular files are opened, because reading a FIFO or a device could block for ever, and no more than
//! [`MAX_FILE`] bytes of one are held in memory.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The largest file that is read whole. etcd's data is read by the page and has no limit.
pub(super) const MAX_FILE: u64 = 512 << 20;

/// A larger file was not written by hand, so only rules read it.
pub(crate) const LARGEST_SEARCHED: u64 = 8 << 20;

/// Enough of a file's start to tell a tar archive or a database by its magic number.
pub(super) const HEAD_LENGTH: usize = 512;

/// Why a file's bytes could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("permission denied; run kdoctor with sudo")]
    Denied,
    #[error("larger than the limit of {} MiB", MAX_FILE >> 20)]
    TooLarge,
    #[error("it holds more than the limit of {0} entries")]
    TooManyEntries(usize),
    #[error("not a regular file (a FIFO, socket or device is never opened)")]
    NotRegular,
    #[error("its symbolic links form a loop")]
    LinkLoop,
    #[error("a link that leads nowhere, or out of the copy")]
    Dangling,
    #[error("binary data where text was expected, or UTF-16 without a byte order mark")]
    Binary,
    #[error("it is empty")]
    Empty,
    #[error("a zip archive that is encrypted, or packed by a method other than deflate; unpack it")]
    UnsupportedZip,
    #[error(
        "packed in a way that kdoctor does not read; unpack it, or use gzip, xz, Zstandard or zip"
    )]
    UnsupportedPacking,
    #[error("not an archive, or a damaged or truncated one")]
    DamagedArchive,
    #[error("its path leads out of the archive")]
    PathLeavesArchive,
    #[error("a hard link that leads out of the archive")]
    LinkLeavesArchive,
    #[error("an archive inside an archive; unpack the outer one")]
    NestedArchive,
    #[error("folders are nested too deeply: the limit is {0} levels")]
    TooDeep(usize),
    /// What the operating system said. An `io::Error` cannot be cloned, and a folder's fault is remembered.
    #[error("{0}")]
    System(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::System(error.to_string()),
        }
    }
}

/// A regular file, not yet read.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Disk(PathBuf),
    Memory(Arc<[u8]>),
    /// The first bytes of an archive's entry that was not worth keeping.
    TooLarge(Arc<[u8]>),
}

impl Content {
    /// A path given on the command line. A pipe is allowed there, for `<(kubectl get …)`, and nowhere else.
    pub(crate) fn named(path: PathBuf) -> Result<Self, Fault> {
        if fs::metadata(&path)?.is_file() {
            Ok(Self::Disk(path))
        } else if is_inherited_pipe(&path) {
            Self::from_stream(File::open(path)?)
        } else {
            Err(Fault::NotRegular)
        }
    }

    pub(crate) fn from_stream(stream: impl Read) -> Result<Self, Fault> {
        Ok(Self::Memory(read_limited(stream, 0)?.into()))
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>, Fault> {
        self.bytes_up_to(MAX_FILE)
    }

    pub(crate) fn decompressed(&self) -> Result<Vec<u8>, Fault> {
        read_limited(super::compression::open(self)?, 0)
    }

    fn bytes_up_to(&self, limit: u64) -> Result<Vec<u8>, Fault> {
        match self {
            Self::Memory(bytes) if bytes.len() as u64 > limit => Err(Fault::TooLarge),
            Self::TooLarge(_) => Err(Fault::TooLarge),
            Self::Memory(bytes) => Ok(bytes.to_vec()),
            Self::Disk(path) => {
                let file = File::open(path)?;
                let size = file.metadata()?.len();
                if size > limit {
                    return Err(Fault::TooLarge);
                }
                read_limited(file, size)
            }
        }
    }

    pub(crate) fn text(&self) -> Result<String, Fault> {
        decode(self.bytes()?)
    }

    /// Fails as too large if the file has more bytes than `limit`.
    pub(crate) fn text_up_to(&self, limit: u64) -> Result<String, Fault> {
        decode(self.bytes_up_to(limit)?)
    }

    /// A stream of the bytes, for a file that is too large to read whole.
    pub(crate) fn open(&self) -> Result<Box<dyn Read + '_>, Fault> {
        Ok(match self {
            Self::Memory(bytes) | Self::TooLarge(bytes) => Box::new(&bytes[..]),
            Self::Disk(path) => Box::new(File::open(path)?),
        })
    }

    /// The first bytes, enough to tell a format.
    pub(crate) fn head(&self) -> Result<Vec<u8>, Fault> {
        let mut head = Vec::with_capacity(HEAD_LENGTH);
        let mut start = self.open()?.take(HEAD_LENGTH as u64);
        start.read_to_end(&mut head)?;
        Ok(head)
    }
}

fn is_inherited_pipe(path: &Path) -> bool {
    ["/dev/fd", "/proc/self/fd", "/dev/stdin"]
        .iter()
        .any(|start| path.starts_with(start))
}

pub(super) fn read_limited(reader: impl Read, expected_size: u64) -> Result<Vec<u8>, Fault> {
    // The extra byte lets the read see the end of the file without growing the buffer.
    let mut bytes = Vec::with_capacity(expected_size as usize + 1);
    reader.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE {
        return Err(Fault::TooLarge);
    }
    Ok(bytes)
}

/// Text in UTF-8, or in UTF-16 with the byte order mark that PowerShell's `>` writes. A stray Latin-1 byte, as in a
/// comment, does not spoil the rest.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String, Fault> {
    let (decoded, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let text = if matches!(decoded, Cow::Borrowed(same) if same.len() == bytes.len()) {
        // A copy would double the memory that a large export takes.
        String::from_utf8(bytes).map_err(|_| Fault::Binary)?
    } else {
        decoded.into_owned()
    };
    if text.contains('\0') {
        return Err(Fault::Binary);
    }
    if !text.contains('\n') && text.contains('\r') {
        return Ok(text.replace('\r', "\n"));
    }
    Ok(text)
}
