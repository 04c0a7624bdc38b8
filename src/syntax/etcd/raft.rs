//! etcd's members as its raft snapshot and write-ahead log give them.
//!
//! The database's own `members` bucket is not enough. etcd 3.5.16 writes a member there once, when it is added, and
//! never its name, its promotion or a `member update`; at each start it trusts the snapshot and the log instead.

use std::collections::BTreeMap;
use std::io::{BufReader, ErrorKind, Read};

use serde::Deserialize;
use serde_json::Value;

use super::member::StoredMember;
use super::protobuf::Message;
use crate::input::Content;

/// Far above etcd's own limit on a request.
const MAX_RECORD: u64 = 32 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RaftMember {
    name: Option<String>,
    #[serde(rename = "peerURLs", deserialize_with = "null_as_empty")]
    peer_urls: Vec<String>,
    is_learner: bool,
    is_promote: bool,
}

/// Go writes an empty list as `null`, as in every promotion.
fn null_as_empty<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

enum Change {
    Add(RaftMember),
    Remove,
    Update(RaftMember),
    Name(Option<String>),
}

#[derive(Default)]
pub(crate) struct Membership {
    /// The member whose data this is.
    pub(super) own_id: u64,
    members: BTreeMap<u64, RaftMember>,
}

impl Membership {
    /// From the files of `member/snap` and `member/wal`, each by name and in order. `None` if any part is missing or
    /// damaged, since a later change may be in that part.
    pub(crate) fn read(
        snapshots: &[(String, Content)],
        logs: &[(String, Content)],
    ) -> Option<Self> {
        let mut membership = Self::default();
        let known_until = match snapshots.last() {
            Some((_, snapshot)) => membership.snapshot(&snapshot.bytes().ok()?)?,
            None => 0,
        };
        // A log is named `SEQUENCE-FIRST_INDEX.wal`.
        let number =
            |name: &str, part| u64::from_str_radix(name.split(['-', '.']).nth(part)?, 16).ok();
        let first = logs
            .iter()
            .rposition(|(name, _)| number(name, 1).is_some_and(|index| index <= known_until))?;
        let mut log = Log::default();
        for (offset, (name, content)) in (0..).zip(&logs[first..]) {
            if number(name, 0)? != number(&logs[first].0, 0)?.checked_add(offset)? {
                return None;
            }
            log.read(content)?;
        }
        let is_due = |index: u64| {
            index > known_until && log.committed.is_none_or(|committed| index <= committed)
        };
        for (_, id, change) in std::mem::take(&mut log.changes)
            .into_iter()
            .filter(|(index, ..)| is_due(*index))
        {
            membership.apply(id, change);
        }
        membership.own_id = log.own_id;
        (!membership.members.is_empty()).then_some(membership)
    }

    /// Takes the members from the JSON of the v2 store, and returns the snapshot's raft index.
    fn snapshot(&mut self, bytes: &[u8]) -> Option<u64> {
        let snapshot = Message::parse(Message::parse(bytes)?.bytes(2))?;
        let store: Value = serde_json::from_slice(snapshot.bytes(1)).ok()?;
        for (id, node) in store
            .pointer("/Root/Children/0/Children/members/Children")?
            .as_object()?
        {
            let part = |name: &str| {
                serde_json::from_str::<RaftMember>(node["Children"][name]["Value"].as_str()?).ok()
            };
            let name = part("attributes").and_then(|attributes| attributes.name);
            self.members.insert(
                u64::from_str_radix(id, 16).ok()?,
                RaftMember {
                    name,
                    ..part("raftAttributes")?
                },
            );
        }
        Some(snapshot.message(2).number(2))
    }

    /// The log also holds the changes that etcd then refused, such as an update to a URL that is another member's.
    fn apply(&mut self, id: u64, change: Change) {
        let is_taken = |new: &RaftMember| {
            let mut others = self.members.iter().filter(|(other, _)| **other != id);
            others.any(|(_, other)| {
                other
                    .peer_urls
                    .iter()
                    .any(|url| new.peer_urls.contains(url))
            })
        };
        let is_refused = matches!(&change, Change::Add(new) | Change::Update(new) if !new.is_promote && is_taken(new));
        let is_full = self.members.len() >= 256;
        match (change, self.members.get_mut(&id)) {
            _ if is_refused => {}
            (Change::Add(new), Some(known)) => known.is_learner &= !new.is_promote,
            (Change::Add(new), None) if !new.is_promote && !is_full => {
                drop(self.members.insert(id, new))
            }
            (Change::Remove, _) => drop(self.members.remove(&id)),
            (Change::Update(new), Some(known)) => known.peer_urls = new.peer_urls,
            (Change::Name(name), Some(known)) => known.name = name,
            _ => {}
        }
    }

    /// As `etcdctl member list -w json` gives them. etcd 3.6 logs a name in another form, and has it in its database.
    pub(super) fn list(&self, stored: &[StoredMember]) -> Vec<StoredMember> {
        let describe = |(id, member): (&u64, &RaftMember)| {
            let stored_name = || stored.iter().find(|stored| stored.id == *id)?.name.clone();
            StoredMember {
                id: *id,
                name: member.name.clone().or_else(stored_name),
                peer_urls: member.peer_urls.clone(),
                client_urls: None,
                is_learner: member.is_learner,
            }
        };
        self.members.iter().map(describe).collect()
    }
}

#[derive(Default)]
struct Log {
    own_id: u64,
    committed: Option<u64>,
    /// Each after its raft index and its member.
    changes: Vec<(u64, u64, Change)>,
}

impl Log {
    /// A frame is its length, then a record padded to eight bytes. The unused end of a log is zeros.
    fn read(&mut self, content: &Content) -> Option<()> {
        let mut file = BufReader::with_capacity(256 << 10, content.open().ok()?);
        let (mut frame, mut bytes) = ([0; 8], Vec::new());
        loop {
            match file.read_exact(&mut frame) {
                Err(error) => return (error.kind() == ErrorKind::UnexpectedEof).then_some(()),
                Ok(()) if frame == [0; 8] => return Some(()),
                Ok(()) => {}
            }
            let length = Some(u64::from_le_bytes(frame) & !(0xff << 56))
                .filter(|length| *length <= MAX_RECORD)? as usize;
            bytes.resize(length + usize::from(frame[7] & 7), 0);
            file.read_exact(&mut bytes).ok()?;
            let record = Message::parse(&bytes[..length])?;
            let data = Message::parse(record.bytes(3))?;
            match record.number(1) {
                1 => self.own_id = data.number(1),
                2 => self.entry(data)?,
                3 => self.committed = Some(data.number(3)),
                _ => {}
            }
        }
    }

    fn entry(&mut self, entry: Message) -> Option<()> {
        let (index, body) = (entry.number(3), entry.message(4));
        // A new leader overwrites the entries that were never committed.
        while self
            .changes
            .pop_if(|(earlier, ..)| *earlier >= index)
            .is_some()
        {}
        let member = || serde_json::from_slice::<RaftMember>(body.bytes(4)).ok();
        if entry.number(1) == 1 {
            let change = match body.number(2) {
                1 => Change::Remove,
                2 => Change::Update(member()?),
                _ => Change::Add(member()?),
            };
            self.changes.push((index, body.number(3), change));
        } else if let Some(id) = body
            .bytes(3)
            .strip_prefix(b"/0/members/")
            .and_then(|rest| rest.strip_suffix(b"/attributes"))
        {
            let id = u64::from_str_radix(std::str::from_utf8(id).ok()?, 16).ok()?;
            self.changes.push((index, id, Change::Name(member()?.name)));
        }
        (self.changes.len() < 100_000).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::protobuf::encode::{bytes, number};
    use super::*;
    use serde_json::json;

    fn log(name: &str, records: &[(u64, Vec<u8>)]) -> (String, Content) {
        let mut file = Vec::new();
        for (kind, data) in records {
            let record = [number(1, *kind), bytes(3, data)].concat();
            let padding = record.len().next_multiple_of(8) - record.len();
            let mark = if padding > 0 {
                (0x80 | padding as u64) << 56
            } else {
                0
            };
            file.extend(
                [
                    &(record.len() as u64 | mark).to_le_bytes()[..],
                    &record,
                    &vec![0; padding],
                ]
                .concat(),
            );
        }
        (
            name.into(),
            Content::Memory([file, vec![0; 64]].concat().into()),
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
            .members
            .into_values()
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
        let membership = Membership::read(&[], &[log("0-0.wal", &records)]);
        assert_eq!(membership.as_ref().unwrap().own_id, 7);
        assert_eq!(hosts(membership), ["https://c:2380", "https://b:2380"]);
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
            hosts(Membership::read(&[], &[log("0-0.wal", &records)])),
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
            hosts(Membership::read(&snapshots, std::slice::from_ref(&first))),
            ["https://a:2380"]
        );
        let later = |name| [first.clone(), log(name, &[change(40, 2, 7, "b")])];
        assert_eq!(
            hosts(Membership::read(&snapshots, &later("4-20.wal"))),
            ["https://b:2380"]
        );
        assert!(Membership::read(&snapshots, &later("5-20.wal")).is_none());
        assert!(Membership::read(&[], &later("4-20.wal")).is_none());
    }
}
