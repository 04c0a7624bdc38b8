//! Undoes gzip, xz and Zstandard. A stream's first bytes say which it is, whatever its file is called.

use std::io::{self, BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use super::file::{Content, Fault};

/// An xz stream says how much memory it wants. `xz -9` asks for 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Xz,
    Zstandard,
}

impl Compression {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstandard),
            _ => None,
        }
    }
}

/// The file's bytes, decompressed if they are compressed.
pub(super) fn open(content: &Content) -> Result<Box<dyn Read + '_>, Fault> {
    let stream = BufReader::new(content.open()?);
    Ok(match Compression::of(&content.head()?) {
        None => Box::new(stream),
        Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(stream)),
        Some(Compression::Xz) => Box::new(XzReader::new_mem_limit(stream, true, MAX_XZ_MEMORY_KIB)),
        Some(Compression::Zstandard) => Box::new(ZstandardFrames::NotInFrame(stream)),
    })
}

/// Reads every frame of a stream and checks its checksum. The crate's own reader stops after the first, and checks none.
enum ZstandardFrames<R: BufRead> {
    NotInFrame(R),
    InFrame(Box<StreamingDecoder<R, FrameDecoder>>),
    Ended,
}

impl<R: BufRead> Read for ZstandardFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            match std::mem::replace(self, Self::Ended) {
                Self::Ended => break,
                Self::NotInFrame(mut stream) => {
                    if !stream.fill_buf()?.is_empty() {
                        let frame = StreamingDecoder::new(stream).map_err(io::Error::other)?;
                        *self = Self::InFrame(Box::new(frame));
                    }
                }
                Self::InFrame(mut frame) => {
                    let length = frame.read(buffer)?;
                    if length > 0 {
                        *self = Self::InFrame(frame);
                        return Ok(length);
                    }
                    let (stream, decoder) = frame.into_parts();
                    let stated = decoder.get_checksum_from_data();
                    if stated.is_some() && stated != decoder.get_calculated_checksum() {
                        return Err(io::ErrorKind::InvalidData.into());
                    }
                    *self = Self::NotInFrame(stream);
                }
            }
        }
        Ok(0)
    }
}
