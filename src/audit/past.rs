//! What `--since` must say of the files that it could not compare.

use foldhash::HashSet;

use super::Audit;
use crate::input::{Uncompared, UnreadCause};

/// Adds them to the files that were not read.
pub(super) fn account(audit: &mut Audit, before: &Audit, uncompared: Vec<Uncompared>) {
    let gives_something_up = audit.rosters().any(|roster| !roster.change.is_empty());
    for Uncompared { unread, is_changed } in uncompared {
        // One that has not changed matters only if it may hold what the others have given up.
        if is_changed || gives_something_up {
            audit.unread.push(unread);
        }
    }

    // A change that spoils a declaring file would otherwise hide whatever else it does there.
    let entries = before.rosters().flat_map(|roster| roster.entries());
    let declaring = entries.filter(|entry| {
        entry.owner.is_of_cluster() && (entry.address.is_certain() || entry.file.is_cluster_file)
    });
    let mut sound: HashSet<&str> = declaring.map(|entry| entry.file.path()).collect();
    for unread in &before.unread {
        sound.remove(unread.path.as_str());
    }
    for unread in &mut audit.unread {
        unread.needed |=
            unread.cause == UnreadCause::Malformed && sound.contains(unread.path.as_str());
    }
}
