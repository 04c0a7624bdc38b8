//! A bundle as a .tar.gz.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType;

use super::collect::{Bundle, BundleEntry};

/// A bundle is a map of a cluster's network, so only its owner may read it.
pub(crate) const PRIVATE_FILE: u32 = 0o600;
pub(crate) const PRIVATE_FOLDER: u32 = 0o700;

impl Bundle {
    pub(crate) fn write_archive(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut builder = tar::Builder::new(GzEncoder::new(out, Compression::default()));
        for (path, entry) in &self.entries {
            let mut header = tar::Header::new_gnu();
            let (kind, mode, bytes) = match entry {
                BundleEntry::File(bytes) => (EntryType::Regular, PRIVATE_FILE, &bytes[..]),
                BundleEntry::Folder => (EntryType::Directory, PRIVATE_FOLDER, &[][..]),
                BundleEntry::Link(_) => (EntryType::Symlink, 0o777, &[][..]),
            };
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(self.time);
            header.set_size(bytes.len() as u64);
            match entry {
                BundleEntry::Link(target) => builder.append_link(&mut header, path, target)?,
                _ => builder.append_data(&mut header, path, bytes)?,
            }
        }
        builder.into_inner()?.finish()?;
        Ok(())
    }
}
