//! Every file of a folder or an archive, keys too. A scan never needs that, and a recovery does.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::archive::{self, Unpacked};
use super::file::{Content, Fault};
use super::landmarks::Landmarks;
use super::store::Stored;

const MOST_FILES: usize = 100_000;

/// Each regular file by its path in there, from `/`. One that is compressed by itself comes unpacked.
pub(crate) fn files_in(path: &Path) -> Result<Vec<(PathBuf, Content)>, Fault> {
    if !std::fs::metadata(path)?.is_dir() {
        let Unpacked::Archive(contents) =
            archive::unpack(&Content::named(path.into())?, &Landmarks::default())?
        else {
            return Err(Fault::DamagedArchive);
        };
        let files = contents
            .entries
            .into_iter()
            .filter_map(|(path, stored)| match stored {
                Stored::File(bytes) => Some((path, Content::Memory(bytes))),
                Stored::TooLarge(_) | Stored::Link(_) | Stored::Folder => None,
            });
        return Ok(files.collect());
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(std::io::Error::from)?;
        if files.len() > MOST_FILES {
            return Err(Fault::TooManyEntries(MOST_FILES));
        }
        if entry.path().is_file() {
            let name = entry.file_name().to_string_lossy();
            let mut content = Content::Disk(entry.path().into());
            if archive::is_compressed_name(&name) && !archive::is_archive_name(&name) {
                content = Content::Memory(content.decompressed()?.into());
            }
            let below = entry.path().strip_prefix(path).unwrap_or(entry.path());
            files.push((Path::new("/").join(below), content));
        }
    }
    Ok(files)
}
