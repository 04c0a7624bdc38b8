//! etcd's own data: the members, and the newest revision of the objects that rules need.

mod bolt;
mod member;
mod objects;
mod protobuf;
mod raft;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input::{Content, progress_bar};
use bolt::{Bucket, Damage, Database};

pub(crate) use bolt::is_database;
pub(crate) use member::StoredMember;
pub(crate) use raft::Membership;

/// How often a read that a running etcd disturbed is taken up again without getting any further.
const ATTEMPTS: usize = 50;

/// All that a scan takes from a database. It holds no secret, so a bundle stores it in the database's place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EtcdData {
    pub(crate) revision: u64,
    /// As `etcdctl member list -w json` gives them.
    pub(crate) members: Vec<StoredMember>,
    /// Whether the members are known to be up to date; see [`Membership`].
    pub(crate) exact: bool,
    /// The member whose data this is, if its log was read.
    pub(crate) own_id: Option<u64>,
    pub(crate) objects: Vec<Value>,
    /// The kinds of object that are encrypted at rest or damaged, and so were not read.
    pub(crate) unreadable: Vec<String>,
}

impl EtcdData {
    pub(crate) fn with_membership(self, membership: Option<Membership>) -> Self {
        let Some(membership) = membership else {
            return self;
        };
        Self {
            members: membership.list(&self.members),
            exact: true,
            own_id: Some(membership.own_id),
            ..self
        }
    }
}

pub(crate) fn read(content: &Content) -> Result<EtcdData, String> {
    let mut database = Database::open(content).map_err(|damage| damage.to_string())?;
    let mut reader = Reader::default();
    let progress = progress_bar("reading etcd's data", database.size(), 256 << 20);
    let mut stalled = 0;
    loop {
        let before = reader.oldest_read.clone();
        let Err(damage) = reader.resume(&database, &|bytes| progress.inc(bytes)) else {
            break;
        };
        // etcd holds no lock against plain reads, and reuses freed pages. Only a file that is not changing is damaged.
        stalled = if reader.oldest_read == before {
            stalled + 1
        } else {
            0
        };
        let transaction = database.transaction();
        database = Database::open(content).map_err(|damage| damage.to_string())?;
        if database.transaction() == transaction {
            return Err(damage.to_string());
        } else if stalled > ATTEMPTS {
            return Err("it changes faster than it can be read; scan a snapshot, or use --kubectl --no-etcd".into());
        }
    }
    reader.data.objects.reverse();
    reader.data.unreadable.sort();
    Ok(reader.data)
}

/// Walks the revisions from the newest back, so the first one seen of each key is the one that counts.
#[derive(Default)]
struct Reader {
    data: EtcdData,
    seen: HashSet<Vec<u8>>,
    oldest_read: Option<Vec<u8>>,
}

impl Reader {
    fn resume(&mut self, database: &Database, progress: &dyn Fn(u64)) -> Result<(), Damage> {
        let not_etcd = || Damage::Other("a bbolt database, but not etcd's".into());
        let revisions: Bucket = database.bucket(b"key")?.ok_or_else(not_etcd)?;
        let mut members = Vec::new();
        if let Some(bucket) = database.bucket(b"members")? {
            database.walk_back(&bucket, None, &|_| {}, &mut |_, value| {
                members.push(StoredMember::from_record(value).ok_or(Damage::Record)?);
                Ok(())
            })?;
        }
        members.reverse();
        // Client URLs come with a member's first update, so they show that this version of etcd stores updates.
        self.data.exact = members.iter().all(|member| member.client_urls.is_some());
        self.data.members = members;
        let below = self.oldest_read.clone();
        database.walk_back(&revisions, below.as_deref(), progress, &mut |key, value| {
            self.revision(key, value)
        })
    }

    /// The key is the revision: eight bytes, `_`, eight more, and a `t` for a deletion.
    fn revision(&mut self, key: &[u8], value: &[u8]) -> Result<(), Damage> {
        let (Some(main), Some(b'_'), 17 | 18) = (key.first_chunk::<8>(), key.get(8), key.len())
        else {
            return Err(Damage::Record);
        };
        let record = protobuf::Message::parse(value).ok_or(Damage::Record)?;
        let revision = u64::from_be_bytes(*main);
        let name = record.bytes(1);
        if let Some(kind) = objects::wanted(name)
            && self.seen.insert(name.to_vec())
            && key.len() == 17
        {
            match objects::decode(kind, record.bytes(5), revision) {
                Ok(object) => self.data.objects.extend(object),
                Err(why) => {
                    let note = format!("{kind} objects are {why}");
                    if !self.data.unreadable.contains(&note) {
                        self.data.unreadable.push(note);
                    }
                }
            }
        }
        self.data.revision = self.data.revision.max(revision);
        key.clone_into(self.oldest_read.get_or_insert_default());
        Ok(())
    }
}
