//! The files around etcd's database, `member/snap/db`: its raft snapshots, its log, and a bundle's extract of it.

use std::path::{Path, PathBuf};

use tracing::debug;

use crate::input::{Content, Lookup, Root, Unread};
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
pub(super) fn membership(
    root: &Root,
    database: &Path,
    log: Option<&Path>,
) -> Result<Option<Membership>, Unread> {
    let Some(folder) = database.parent() else {
        return Ok(None);
    };
    let log = log.map_or_else(|| folder.with_file_name("wal"), Path::to_path_buf);
    let logs = files_in(root, &log, "wal")?;
    let membership =
        Membership::read(&files_in(root, folder, "snap")?, &logs).map_err(|error| {
            let reason = format!("etcd's log cannot be read to its end: {error}");
            Unread::malformed(root.display(&log), reason)
        })?;
    debug!(
        path = root.display(&log),
        is_whole = membership.is_some(),
        "read etcd's log"
    );
    Ok(membership)
}

/// The files of a folder that have an extension, by name and in order.
fn files_in(root: &Root, folder: &Path, extension: &str) -> Result<Vec<(String, Content)>, Unread> {
    let unread = |path: &Path, fault| Unread::of_fault(root.display(path), &fault, true);
    let mut files = Vec::new();
    for path in root.list(folder).map_err(|fault| unread(folder, fault))? {
        if path.extension().is_none_or(|end| end != extension) {
            continue;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match root.lookup(&path) {
            Lookup::File(content) => files.push((name.into_owned(), content)),
            Lookup::Unreadable(fault) => return Err(unread(&path, fault)),
            Lookup::Folder | Lookup::Missing => {}
        }
    }
    Ok(files)
}
