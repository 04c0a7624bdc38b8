//! Opens one file safely, and turns its bytes into text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The largest file that is read whole. etcd's data is read by the page and has no limit.
pub(super) const MAX_FILE: u64 = 512 << 20;

/// Something that the scan could not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Unread {
    pub(crate) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    pub(crate) reason: String,
    /// Whether a verdict rests on it, which makes the scan exit 2.
    pub(crate) needed: bool,
}

impl Unread {
    pub(crate) fn new(path: impl Into<String>, reason: impl ToString, needed: bool) -> Self {
        Self {
            path: path.into(),
            line: None,
            reason: reason.to_string(),
            needed,
        }
    }
}

/// Why a file's bytes could not be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Denied,
    TooLarge,
    NotRegular,
    LinkLoop,
    Dangling,
    Binary,
    Other(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::Other(error.to_string()),
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Denied => f.write_str("permission denied; run kdoctor with sudo"),
            Self::TooLarge => write!(f, "larger than the limit of {} MiB", MAX_FILE >> 20),
            Self::NotRegular => {
                f.write_str("not a regular file (a FIFO, socket or device is never opened)")
            }
            Self::LinkLoop => f.write_str("its symbolic links form a loop"),
            Self::Dangling => f.write_str("a link that leads nowhere, or out of the copy"),
            Self::Binary => f.write_str("binary data where text was expected"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

/// A regular file, not yet read.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Disk(PathBuf),
    Memory(Arc<[u8]>),
}

impl Content {
    pub(crate) fn bytes(&self) -> Result<Vec<u8>, Fault> {
        match self {
            Self::Memory(bytes) => Ok(bytes.to_vec()),
            Self::Disk(path) => {
                let file = File::open(path)?;
                let size = file.metadata()?.len();
                if size > MAX_FILE {
                    return Err(Fault::TooLarge);
                }
                read_limited(file, size)
            }
        }
    }

    pub(crate) fn text(&self) -> Result<String, Fault> {
        decode(self.bytes()?)
    }

    /// For a file that is too large to read whole.
    pub(crate) fn open(&self) -> Result<Box<dyn Read + '_>, Fault> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(&bytes[..]),
            Self::Disk(path) => Box::new(File::open(path)?),
        })
    }

    /// The first bytes, enough to tell a format.
    pub(crate) fn head(&self) -> Result<Vec<u8>, Fault> {
        let mut head = Vec::with_capacity(512);
        self.open()?.take(512).read_to_end(&mut head)?;
        Ok(head)
    }

    /// A path given on the command line. A pipe is allowed there, for `<(kubectl get …)`, and nowhere else.
    pub(crate) fn named(path: PathBuf) -> Result<Self, Fault> {
        if fs::metadata(&path)?.is_file() {
            Ok(Self::Disk(path))
        } else if path.starts_with("/dev/fd")
            || path.starts_with("/proc/self/fd")
            || path.starts_with("/dev/stdin")
        {
            Ok(Self::Memory(read_limited(File::open(path)?, 0)?.into()))
        } else {
            Err(Fault::NotRegular)
        }
    }
}

pub(super) fn read_limited(reader: impl Read, expected: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    reader.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE {
        Err(Fault::TooLarge)
    } else {
        Ok(bytes)
    }
}

/// Text in UTF-8 or UTF-16, without its byte order mark. A stray Latin-1 byte does not spoil the rest.
pub(crate) fn decode(mut bytes: Vec<u8>) -> Result<String, Fault> {
    let utf16 = |body: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = body.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
        char::decode_utf16(units)
            .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect::<String>()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => utf16(&bytes[2..], u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(&bytes[2..], u16::from_be_bytes),
        [1..=127, 0, 1..=127, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0, 1..=127, 0, 1..=127, ..] => utf16(&bytes, u16::from_be_bytes),
        _ if memchr::memchr(0, &bytes).is_some() => return Err(Fault::Binary),
        _ => {
            if bytes.starts_with(b"\xef\xbb\xbf") {
                bytes.drain(..3);
            }
            String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
        }
    };
    if text.contains('\0') {
        Err(Fault::Binary)
    } else if memchr::memchr(b'\n', text.as_bytes()).is_none() && text.contains('\r') {
        Ok(text.replace('\r', "\n"))
    } else {
        Ok(text)
    }
}
