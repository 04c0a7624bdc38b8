//! etcd's members as its raft snapshot and write-ahead log give them.
//!
//! The database's own `members` bucket is not enough. etcd 3.5.1 to 3.5.19 write a member there once, when it is added,
//! and never its name, its promotion or a `member update`; at each start they trust the snapshot and the log instead.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::member::{StoredMember, null_as_default};
use super::protobuf::Message;
use super::wal::{ENTRY, Frames, LogError, METADATA, STATE};
use crate::input::Content;

/// No real log has this many changes of members, or as many members. One that does counts as damaged.
const MAX_CHANGES: usize = 100_000;
const MAX_MEMBERS: usize = 256;

/// raft's type of an entry that changes the members, and its types of change.
const MEMBERS_ENTRY: u64 = 1;
const REMOVE: u64 = 1;
const UPDATE: u64 = 2;
const ADD_LEARNER: u64 = 3;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RaftMember {
    name: Option<String>,
    #[serde(rename = "peerURLs", deserialize_with = "null_as_default")]
    peer_urls: Vec<String>,
    is_learner: bool,
    is_promote: bool,
}

#[derive(Clone)]
enum Change {
    Add(RaftMember),
    Promote,
    Remove,
    Update(Vec<String>),
    Name(Option<String>),
}

struct LoggedChange {
    index: u64,
    member: u64,
    change: Change,
}

#[derive(Default)]
pub(crate) struct Membership {
    /// The member whose data this is.
    pub(super) own_id: u64,
    pub(super) cluster_id: u64,
    members: Members,
    /// The committed changes since the snapshot.
    changes: Vec<LoggedChange>,
}

impl Membership {
    /// From the files of `member/snap` and `member/wal`, each by name and in order. `None` if any part is missing,
    /// since a later change may be in that part.
    pub(crate) fn read(
        snapshots: &[(String, Content)],
        logs: &[(String, Content)],
    ) -> Result<Option<Self>, LogError> {
        let start = match snapshots.last() {
            Some((_, snapshot)) => Members::from_snapshot(&snapshot.bytes()?),
            None => Some((Members::default(), 0)),
        };
        let Some((members, known_until)) = start else {
            return Ok(None);
        };
        let Some(files) = files_from(known_until, logs) else {
            return Ok(None);
        };
        Ok(Self::replayed(members, known_until, Log::read(files)?))
    }

    /// Applies the log's committed changes after the entry `known_until`.
    fn replayed(mut members: Members, known_until: u64, mut log: Log) -> Option<Self> {
        let committed = log.committed.unwrap_or(u64::MAX);
        log.changes
            .retain(|logged| logged.index > known_until && logged.index <= committed);
        for logged in &log.changes {
            members.apply(logged);
            if members.0.len() > MAX_MEMBERS {
                return None;
            }
        }
        if members.0.is_empty() {
            return None;
        }
        Some(Self {
            own_id: log.own_id,
            cluster_id: log.cluster_id,
            members,
            changes: log.changes,
        })
    }

    /// The members by the snapshot and the log. A name that those lack is taken from the database's.
    pub(super) fn list(&self, stored: &[StoredMember]) -> Vec<StoredMember> {
        self.members.list(stored)
    }

    /// The database's members, with the changes that come after the entry `applied`.
    pub(super) fn continuing(&self, stored: &[StoredMember], applied: u64) -> Vec<StoredMember> {
        let mut members = Members::default();
        for member in stored {
            let known = RaftMember {
                peer_urls: member.peer_urls.clone(),
                is_learner: member.is_learner,
                ..RaftMember::default()
            };
            members.0.insert(member.id, known);
        }
        for logged in self.changes.iter().filter(|logged| logged.index > applied) {
            members.apply(logged);
        }
        members.list(stored)
    }
}

#[derive(Default)]
struct Members(BTreeMap<u64, RaftMember>);

impl Members {
    /// The members in the JSON of the v2 store, and the snapshot's raft index.
    fn from_snapshot(bytes: &[u8]) -> Option<(Self, u64)> {
        let snapshot = Message::parse(Message::parse(bytes)?.bytes(2))?;
        let store: Value = serde_json::from_slice(snapshot.bytes(1)).ok()?;
        let mut members = Self::default();
        for (id, node) in store
            .pointer("/Root/Children/0/Children/members/Children")?
            .as_object()?
        {
            let part = |name: &str| {
                serde_json::from_str::<RaftMember>(node["Children"][name]["Value"].as_str()?).ok()
            };
            let mut member = part("raftAttributes")?;
            member.name = part("attributes").and_then(|attributes| attributes.name);
            members.0.insert(u64::from_str_radix(id, 16).ok()?, member);
        }
        Some((members, snapshot.message(2).number(2)))
    }

    fn apply(&mut self, logged: &LoggedChange) {
        if self.refuses(logged) {
            return;
        }
        match (logged.change.clone(), self.0.get_mut(&logged.member)) {
            (Change::Add(new), None) => {
                self.0.insert(logged.member, new);
            }
            (Change::Remove, Some(_)) => {
                self.0.remove(&logged.member);
            }
            (Change::Promote, Some(known)) => known.is_learner = false,
            (Change::Update(urls), Some(known)) => known.peer_urls = urls,
            (Change::Name(name), Some(known)) => known.name = name,
            _ => {}
        }
    }

    /// The log also holds the changes that etcd then refused: a URL that is another member's, and a second learner, as
    /// when two control planes join at once.
    fn refuses(&self, logged: &LoggedChange) -> bool {
        let (urls, is_learner) = match &logged.change {
            Change::Add(new) => (&new.peer_urls, new.is_learner),
            Change::Update(urls) => (urls, false),
            _ => return false,
        };
        let mut others = self.0.iter().filter(|(id, _)| **id != logged.member);
        others.any(|(_, other)| {
            is_learner && other.is_learner || other.peer_urls.iter().any(|url| urls.contains(url))
        })
    }

    fn list(&self, stored: &[StoredMember]) -> Vec<StoredMember> {
        let mut list = Vec::new();
        for (&id, member) in &self.0 {
            let stored_name = || stored.iter().find(|stored| stored.id == id)?.name.clone();
            list.push(StoredMember {
                id,
                name: member.name.clone().or_else(stored_name),
                peer_urls: member.peer_urls.clone(),
                client_urls: None,
                is_learner: member.is_learner,
            });
        }
        list
    }
}

#[derive(Default)]
struct Log {
    own_id: u64,
    cluster_id: u64,
    committed: Option<u64>,
    changes: Vec<LoggedChange>,
}

/// The two numbers of a file named `SEQUENCE-FIRST_INDEX.wal`.
fn sequence_and_index(name: &str) -> Option<(u64, u64)> {
    let mut numbers = name
        .split(['-', '.'])
        .map(|part| u64::from_str_radix(part, 16).ok());
    numbers.next()?.zip(numbers.next()?)
}

/// The log's files from the one that holds the entry `index`. `None` if there is a gap in them.
fn files_from(index: u64, files: &[(String, Content)]) -> Option<&[(String, Content)]> {
    let first = files
        .iter()
        .rposition(|(name, _)| sequence_and_index(name).is_some_and(|(_, first)| first <= index))?;
    let (first_sequence, _) = sequence_and_index(&files[first].0)?;
    for (offset, (name, _)) in (0..).zip(&files[first..]) {
        if sequence_and_index(name)?.0 != first_sequence.checked_add(offset)? {
            return None;
        }
    }
    Some(&files[first..])
}

impl Log {
    fn read(files: &[(String, Content)]) -> Result<Self, LogError> {
        let mut log = Self::default();
        for (position, (_, content)) in files.iter().enumerate() {
            let is_last = position + 1 == files.len();
            Frames::new(content.open()?).each_sound_record(is_last, |record| log.take(record))?;
        }
        Ok(log)
    }

    fn take(&mut self, record: Message) -> Option<()> {
        let data = Message::parse(record.bytes(3))?;
        match record.number(1) {
            METADATA => (self.own_id, self.cluster_id) = (data.number(1), data.number(2)),
            ENTRY => self.entry(data)?,
            STATE => self.committed = Some(data.number(3)),
            _ => {}
        }
        Some(())
    }

    fn entry(&mut self, entry: Message) -> Option<()> {
        let (index, body) = (entry.number(3), entry.message(4));
        // A new leader overwrites the entries that were never committed.
        while self.changes.last().is_some_and(|last| last.index >= index) {
            self.changes.pop();
        }
        let details = || serde_json::from_slice::<RaftMember>(body.bytes(4)).ok();
        if entry.number(1) == MEMBERS_ENTRY {
            let change = match body.number(2) {
                REMOVE => Change::Remove,
                UPDATE => Change::Update(details()?.peer_urls),
                _ if details()?.is_promote => Change::Promote,
                kind => Change::Add(RaftMember {
                    is_learner: kind == ADD_LEARNER,
                    ..details()?
                }),
            };
            self.changes.push(LoggedChange {
                index,
                member: body.number(3),
                change,
            });
        } else if let Some(member) = member_that_publishes(body.bytes(3)) {
            self.changes.push(LoggedChange {
                index,
                member,
                change: Change::Name(details()?.name),
            });
        }
        (self.changes.len() < MAX_CHANGES).then_some(())
    }
}

/// At each start a member publishes its name, by a write to this key of the v2 store.
fn member_that_publishes(key: &[u8]) -> Option<u64> {
    let id = key
        .strip_prefix(b"/0/members/")?
        .strip_suffix(b"/attributes")?;
    u64::from_str_radix(std::str::from_utf8(id).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::super::protobuf::encode::{bytes, number};
    use serde_json::json;

    use super::super::{EtcdData, wal};
    use super::*;

    fn read(snapshots: &[(String, Content)], logs: &[(String, Content)]) -> Option<Membership> {
        Membership::read(snapshots, logs).unwrap()
    }

    fn log(name: &str, records: &[(u64, Vec<u8>)]) -> (String, Content) {
        (
            name.into(),
            Content::Memory(wal::written::file(records).into()),
        )
    }

    fn change(index: u64, kind: u64, id: u64, host: &str) -> (u64, Vec<u8>) {
        let context = format!(r#"{{"peerURLs":["https://{host}:2380"]}}"#);
        let body = [number(2, kind), number(3, id), bytes(4, context.as_bytes())].concat();
        (
            2,
            [number(1, 1), number(3, index), bytes(4, &body)].concat(),
        )
    }

    fn hosts(membership: Option<Membership>) -> Vec<String> {
        membership
            .unwrap()
            .list(&[])
            .into_iter()
            .flat_map(|member| member.peer_urls)
            .collect()
    }

    #[test]
    fn only_committed_and_accepted_changes_count() {
        let records = [
            (1, number(1, 7)),
            change(1, 0, 7, "a"),
            change(2, 0, 8, "b"),
            change(3, 2, 7, "c"),
            change(4, 2, 8, "c"),
            change(5, 2, 8, "overwritten"),
            (2, number(3, 5)),
            (3, number(3, 5)),
            change(6, 2, 8, "uncommitted"),
        ];
        let membership = read(&[], &[log("0-0.wal", &records)]);
        assert_eq!(membership.as_ref().unwrap().own_id, 7);
        assert_eq!(hosts(membership), ["https://c:2380", "https://b:2380"]);
    }

    #[test]
    fn a_second_learner_is_refused_until_the_first_is_promoted() {
        let promotion = [number(3, 8), bytes(4, br#"{"isPromote":true}"#)].concat();
        let promotion = (
            2,
            [number(1, 1), number(3, 4), bytes(4, &promotion)].concat(),
        );
        let records = [
            change(1, 0, 7, "a"),
            change(2, 3, 8, "b"),
            change(3, 3, 9, "c"),
            promotion,
            change(5, 3, 10, "c"),
        ];
        let members = read(&[], &[log("0-0.wal", &records)]).unwrap().list(&[]);
        let found: Vec<_> = members
            .iter()
            .map(|member| (member.id, member.is_learner))
            .collect();
        assert_eq!(found, [(7, false), (8, false), (10, true)]);
    }

    #[test]
    fn from_3_6_an_update_that_the_database_missed_is_lost() {
        let url = |version, applied| {
            let mut data = EtcdData::default();
            data.members.extend(StoredMember::from_record(
                br#"{"id":7,"peerURLs":["https://old:2380"]}"#,
            ));
            (data.bookkeeping.version, data.bookkeeping.applied) = (Some(version), applied);
            let records = [change(1, 0, 7, "old"), change(2, 2, 7, "new")];
            let data = data.with_membership(read(&[], &[log("0-0.wal", &records)]));
            data.members[0].peer_urls[0].clone()
        };
        assert_eq!(url((3, 5), 9), "https://new:2380");
        assert_eq!(url((3, 6), 9), "https://old:2380");
        // An entry that the database has not reached is still to be applied.
        assert_eq!(url((3, 6), 1), "https://new:2380");
    }

    #[test]
    fn a_promotion_has_no_urls() {
        let promotion = [
            number(3, 7),
            bytes(4, br#"{"id":7,"peerURLs":null,"isPromote":true}"#),
        ]
        .concat();
        let promotion = (
            2,
            [number(1, 1), number(3, 2), bytes(4, &promotion)].concat(),
        );
        let records = [change(1, 3, 7, "a"), promotion, change(3, 2, 7, "b")];
        assert_eq!(
            hosts(read(&[], &[log("0-0.wal", &records)])),
            ["https://b:2380"]
        );
    }

    #[test]
    fn the_log_continues_a_snapshot_and_a_gap_gives_no_answer() {
        let member = json!({"Children": {"raftAttributes": {"Value": r#"{"peerURLs":["https://a:2380"]}"#}}});
        let store = json!({"Root": {"Children": {"0": {"Children": {"members": {"Children": {"7": member}}}}}}});
        let snapshot = bytes(
            2,
            &[
                bytes(1, store.to_string().as_bytes()),
                bytes(2, &number(2, 20)),
            ]
            .concat(),
        );
        let snapshots = [(String::new(), Content::Memory(snapshot.into()))];
        let first = log("3-10.wal", &[change(19, 2, 7, "older")]);
        assert_eq!(
            hosts(read(&snapshots, std::slice::from_ref(&first))),
            ["https://a:2380"]
        );
        let later = |name| [first.clone(), log(name, &[change(40, 2, 7, "b")])];
        assert_eq!(
            hosts(read(&snapshots, &later("4-20.wal"))),
            ["https://b:2380"]
        );
        assert!(read(&snapshots, &later("5-20.wal")).is_none());
        assert!(read(&[], &later("4-20.wal")).is_none());
    }
}
