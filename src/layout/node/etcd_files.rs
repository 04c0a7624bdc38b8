//! The files around etcd's database, `member/snap/db`: its raft snapshots, its log, and a bundle's extract of it.

use std::path::{Path, PathBuf};

use tracing::debug;

use crate::input::{Content, Lookup, Root};
use crate::syntax::etcd::Membership;

/// Where a bundle keeps what was taken from the database. The database itself holds every Secret.
pub(super) fn extract_path(database: &Path) -> PathBuf {
    format!("{}.kdoctor.json", database.display()).into()
}

/// The database's path, or its extract's if there is only that.
pub(super) fn stored_at(root: &Root, database: &Path) -> PathBuf {
    let extract = extract_path(database);
    if !root.exists(database) && root.exists(&extract) {
        extract
    } else {
        database.into()
    }
}

/// The members that the snapshots and the log give. `None` leaves the database's own list, marked as not exact.
pub(super) fn membership(root: &Root, database: &Path, log: Option<&Path>) -> Option<Membership> {
    let snapshots = database.parent()?;
    let log = log.map_or_else(|| snapshots.with_file_name("wal"), Path::to_path_buf);
    let membership = Membership::read(
        &files_in(root, snapshots, "snap")?,
        &files_in(root, &log, "wal")?,
    );
    debug!(
        path = root.display(&log),
        is_whole = membership.is_some(),
        "read etcd's log"
    );
    membership
}

/// The files of a folder that have an extension, by name and in order. `None` if one of them cannot be read.
fn files_in(root: &Root, folder: &Path, extension: &str) -> Option<Vec<(String, Content)>> {
    let mut files = Vec::new();
    for path in root.list(folder).ok()? {
        if path.extension().is_some_and(|end| end == extension) {
            let Lookup::File(content) = root.lookup(&path) else {
                return None;
            };
            files.push((path.file_name()?.to_str()?.to_owned(), content));
        }
    }
    Some(files)
}
