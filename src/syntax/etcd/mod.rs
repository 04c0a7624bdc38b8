//! etcd's own data: the members, and the newest revision of the objects that rules need.
//!
//! This is how a scan sees a cluster's objects while its API server is down. `bolt` walks the database file,
//! `revisions` finds the newest value of each key in it, and `objects` decodes those that the caller has an
//! [`Interest`] in. `workloads` takes the addresses out of the others.
//! `raft` reads the log beside the database, which knows the members better. `api` is for asking an etcd that runs.

mod api;
mod bolt;
mod data;
mod error;
mod member;
mod objects;
mod page;
mod protobuf;
mod raft;
mod revisions;
mod wal;
mod workloads;

use self::bolt::Database;
use self::revisions::RevisionWalk;
use crate::input::{Content, Progress, Task};

pub(crate) use api::{EtcdReply, EtcdRequest, LiveMember};
pub(crate) use bolt::is_database;
pub(crate) use data::{EtcdData, StoredKind};
pub(crate) use error::EtcdError;
pub(crate) use member::StoredMember;
pub(crate) use objects::{EntryFilter, Interest, SERVICE_ACCOUNT_TOKEN, Section};
pub(crate) use raft::Membership;
#[cfg(test)]
pub(crate) use wal::written;
pub(crate) use wal::{LogEnd, LogError, LogTail, MemberUpdate};

#[cfg(any(test, fuzzing))]
pub(crate) use workloads::is_decodable;

/// How often a read that a running etcd disturbed is taken up again without getting any further.
const MAX_STALLED_ATTEMPTS: usize = 50;

/// Reads a database or a snapshot. It takes no lock, so etcd may be running.
pub(crate) fn read(
    content: &Content,
    interest: &dyn Interest,
    progress: Progress,
) -> Result<EtcdData, EtcdError> {
    let mut database = Database::open(content)?;
    let advance = progress.begin(Task::EtcdData, database.size());
    let mut walk = RevisionWalk::new(interest);
    let mut stalled_attempts = 0;
    loop {
        let read_before = walk.records_read();
        let Err(error) = walk.resume(&database, &advance) else {
            return Ok(walk.finish());
        };
        // A running etcd reuses freed pages, which looks like damage. Only a file that is not changing is damaged.
        let transaction = database.transaction();
        database = Database::open(content)?;
        if database.transaction() == transaction {
            return Err(error);
        }
        if walk.records_read() == read_before {
            stalled_attempts += 1;
        } else {
            stalled_attempts = 0;
        }
        if stalled_attempts > MAX_STALLED_ATTEMPTS {
            return Err(EtcdError::ChangesTooFast);
        }
    }
}
