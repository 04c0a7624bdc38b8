//! Finds the newest value of each key that is of interest.
//!
//! etcd keeps every revision until it is compacted, in the order in which they were written. The walk goes from the
//! newest back, so the first one that it sees of each key is the one that counts.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::bolt::Database;
use super::data::{Bookkeeping, EtcdData, MAX_KEPT, Obstacle, StoredKind, UnreadableKind};
use super::error::EtcdError;
use super::member::StoredMember;
use super::objects::{self, Interest, ObjectKey};
use super::protobuf::Message;
use super::workloads;

/// The API server's default for `--etcd-prefix`.
const DEFAULT_PREFIX: &str = "/registry";

/// Fields of etcd's `KeyValue` message.
const KEY_FIELD: u64 = 1;
const VALUE_FIELD: u64 = 5;

pub(super) struct RevisionWalk<'a> {
    interest: &'a dyn Interest,
    members: Vec<StoredMember>,
    bookkeeping: Bookkeeping,
    newest_revision: u64,
    /// The log's position when the newest revision was read. A running etcd moves on during the walk.
    applied_at_start: u64,
    /// The record that was read last. A walk that a running etcd disturbed goes on below it.
    oldest_read: Option<Vec<u8>>,
    records_read: u64,
    seen_keys: HashSet<Vec<u8>>,
    by_prefix: BTreeMap<String, Registry>,
    bytes_kept: usize,
    /// Each with its key, the newest first.
    workloads: Vec<(String, serde_json::Value)>,
    workload_bytes: usize,
    workload_obstacle: Option<Obstacle>,
}

/// The objects that were found under one prefix, the newest first.
#[derive(Default)]
struct Registry {
    objects: Vec<serde_json::Value>,
    unreadable: BTreeSet<UnreadableKind>,
}

impl<'a> RevisionWalk<'a> {
    pub(super) fn new(interest: &'a dyn Interest) -> Self {
        Self {
            interest,
            members: Vec::new(),
            bookkeeping: Bookkeeping::default(),
            newest_revision: 0,
            applied_at_start: 0,
            oldest_read: None,
            records_read: 0,
            seen_keys: HashSet::default(),
            by_prefix: BTreeMap::new(),
            bytes_kept: 0,
            workloads: Vec::new(),
            workload_bytes: 0,
            workload_obstacle: None,
        }
    }

    pub(super) fn records_read(&self) -> u64 {
        self.records_read
    }

    pub(super) fn resume(
        &mut self,
        database: &Database,
        advance: &dyn Fn(u64),
    ) -> Result<(), EtcdError> {
        let revisions = database.bucket(b"key")?.ok_or(EtcdError::NotEtcd)?;
        self.members = read_members(database)?;
        self.bookkeeping = read_bookkeeping(database)?;
        let below = self.oldest_read.clone();
        if below.is_none() {
            self.applied_at_start = self.bookkeeping.applied;
        }
        database.walk_back(&revisions, below.as_deref(), advance, &mut |key, value| {
            self.record(key, value)
        })
    }

    pub(super) fn finish(self) -> EtcdData {
        let (prefix, mut registry) = choose_registry(self.by_prefix);
        let mut workloads = self.workloads;
        workloads.retain(|(key, _)| {
            prefix
                .as_ref()
                .is_some_and(|prefix| key.starts_with(prefix))
        });
        workloads.sort_by(|(one, _), (other, _)| one.cmp(other));
        let kind = StoredKind::Workload;
        registry.unreadable.extend(
            self.workload_obstacle
                .map(|obstacle| UnreadableKind { kind, obstacle }),
        );
        registry.objects.reverse();
        EtcdData {
            revision: self.newest_revision,
            applied: Some(self.applied_at_start),
            // Client URLs come with a member's first update, so a member without them shows that updates were missed.
            exact: !self.bookkeeping.may_miss_updates()
                && self
                    .members
                    .iter()
                    .all(|member| member.client_urls.is_some()),
            members: self.members,
            bookkeeping: self.bookkeeping,
            objects: registry.objects,
            workloads: Some(workloads.into_iter().map(|(_, object)| object).collect()),
            unreadable: registry.unreadable.into_iter().collect(),
            ..EtcdData::default()
        }
    }

    /// A record's key is its revision: eight bytes, `_`, eight more, and then a `t` if it is a deletion.
    fn record(&mut self, record_key: &[u8], value: &[u8]) -> Result<(), EtcdError> {
        let Some((revision, [b'_', rest @ ..])) = record_key.split_first_chunk::<8>() else {
            return Err(EtcdError::DamagedRecord);
        };
        let is_deletion = match rest.len() {
            8 => false,
            9 => true,
            _ => return Err(EtcdError::DamagedRecord),
        };
        let revision = u64::from_be_bytes(*revision);
        let record = Message::parse(value).ok_or(EtcdError::DamagedRecord)?;
        let key = record.bytes(KEY_FIELD);
        let object = ObjectKey::parse(key);
        let workload = str::from_utf8(key)
            .ok()
            .filter(|key| workloads::is_workload_key(key));
        let is_of_interest = object.is_some() || workload.is_some();
        if is_of_interest && self.seen_keys.insert(key.to_vec()) && !is_deletion {
            let stored = record.bytes(VALUE_FIELD);
            if let Some(object) = object {
                self.object(&object, stored, revision);
            }
            if let Some(key) = workload {
                self.workload(key, stored, revision);
            }
        }
        self.newest_revision = self.newest_revision.max(revision);
        record_key.clone_into(self.oldest_read.get_or_insert_default());
        self.records_read += 1;
        Ok(())
    }

    fn workload(&mut self, key: &str, stored: &[u8], revision: u64) {
        match workloads::decode(stored, revision) {
            Ok(Some(_)) if self.workload_bytes > MAX_KEPT => {
                self.workload_obstacle = Some(Obstacle::TooMany)
            }
            Ok(Some(object)) => {
                self.workload_bytes += object.to_string().len();
                self.workloads.push((key.to_owned(), object));
            }
            Ok(None) => {}
            Err(obstacle) => self.workload_obstacle = Some(obstacle),
        }
    }

    /// Takes in an object's newest value.
    fn object(&mut self, key: &ObjectKey, stored: &[u8], revision: u64) {
        let Some(filter) = self.interest.in_object(key.kind, key.namespace, key.name) else {
            return;
        };
        let registry = self.by_prefix.entry(key.prefix.into()).or_default();
        let decoded = if self.bytes_kept > MAX_KEPT {
            Err(Obstacle::TooMany)
        } else {
            objects::decode(key.kind, stored, revision, &filter)
        };
        match decoded {
            Ok(Some(object)) => {
                self.bytes_kept += object.to_string().len();
                registry.objects.push(object);
            }
            Ok(None) => {}
            Err(obstacle) => {
                let kind = key.kind;
                registry
                    .unreadable
                    .insert(UnreadableKind { kind, obstacle });
            }
        }
    }
}

fn read_bookkeeping(database: &Database) -> Result<Bookkeeping, EtcdError> {
    let version = value_of(database, b"cluster", b"clusterVersion")?;
    let version = String::from_utf8_lossy(&version);
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    let applied = value_of(database, b"meta", b"consistent_index")?;
    Ok(Bookkeeping {
        version: numbers.next().zip(numbers.next()),
        applied: applied
            .first_chunk()
            .map_or(0, |bytes| u64::from_be_bytes(*bytes)),
    })
}

/// For a small bucket. The value is empty if the key is not there.
fn value_of(database: &Database, bucket: &[u8], wanted: &[u8]) -> Result<Vec<u8>, EtcdError> {
    match database.bucket(bucket)? {
        Some(bucket) => Ok(database.value(&bucket, wanted)?.unwrap_or_default()),
        None => Ok(Vec::new()),
    }
}

fn read_members(database: &Database) -> Result<Vec<StoredMember>, EtcdError> {
    let mut members = Vec::new();
    if let Some(bucket) = database.bucket(b"members")? {
        database.walk_back(&bucket, None, &|_| {}, &mut |_, value| {
            members.push(StoredMember::from_record(value).ok_or(EtcdError::DamagedRecord)?);
            Ok(())
        })?;
    }
    members.reverse();
    Ok(members)
}

/// Picks the API server's prefix, which a snapshot does not record.
///
/// A longer prefix below another is a false one: `/registry/pods/minions/a` is a Pod in the namespace `minions`.
fn choose_registry(mut by_prefix: BTreeMap<String, Registry>) -> (Option<String>, Registry) {
    if let Some(registry) = by_prefix.remove(DEFAULT_PREFIX) {
        return (Some(format!("{DEFAULT_PREFIX}/")), registry);
    }
    let Some((shortest, registry)) = by_prefix.pop_first() else {
        return (None, Registry::default());
    };
    let below_it = format!("{shortest}/");
    if by_prefix.keys().all(|other| other.starts_with(&below_it)) {
        return (Some(below_it), registry);
    }
    let obstacle = Obstacle::SeveralClusters;
    let kinds = [StoredKind::ConfigMap, StoredKind::Node];
    let registry = Registry {
        objects: Vec::new(),
        unreadable: kinds.map(|kind| UnreadableKind { kind, obstacle }).into(),
    };
    (None, registry)
}

#[cfg(test)]
mod tests {
    use super::super::objects::EntryFilter;
    use super::super::protobuf::encode::bytes;
    use super::*;

    struct Everything;

    impl Interest for Everything {
        fn in_object(&self, _: StoredKind, _: &str, _: &str) -> Option<EntryFilter<'_>> {
            Some(Box::new(|_, _, _| true))
        }
    }

    /// Walks one Node under each key, named after its key.
    fn walk(keys: &[&str]) -> EtcdData {
        let mut walk = RevisionWalk::new(&Everything);
        for key in keys {
            let node = bytes(1, &bytes(1, key.as_bytes()));
            let stored = [b"k8s\0".to_vec(), bytes(2, &node)].concat();
            let record = [
                bytes(KEY_FIELD, key.as_bytes()),
                bytes(VALUE_FIELD, &stored),
            ]
            .concat();
            walk.record(b"\0\0\0\0\0\0\0\x01_\0\0\0\0\0\0\0\0", &record)
                .unwrap();
        }
        walk.finish()
    }

    #[test]
    fn objects_are_found_under_any_prefix() {
        for prefix in ["/registry", "/clusters/blue", "/kubernetes.io"] {
            let node = format!("{prefix}/minions/cp1");
            let data = walk(&[&format!("{prefix}/pods/minions/web"), &node]);
            assert_eq!(data.objects.len(), 1);
            assert_eq!(data.objects[0]["metadata"]["name"], node);
        }
    }

    #[test]
    fn client_urls_that_3_4_wrote_do_not_prove_that_3_5_stored_updates() {
        let is_exact = |version| {
            let mut walk = RevisionWalk::new(&Everything);
            let record =
                br#"{"id":1,"peerURLs":["https://a:2380"],"clientURLs":["https://a:2379"]}"#;
            walk.members.extend(StoredMember::from_record(record));
            walk.bookkeeping.version = Some(version);
            walk.finish().exact
        };
        assert_eq!([(3, 4), (3, 5), (3, 6)].map(is_exact), [true, false, true]);
    }

    #[test]
    fn two_clusters_in_one_database_are_not_mixed() {
        let data = walk(&["/blue/minions/a", "/green/minions/b"]);
        assert!(data.objects.is_empty());
        assert_eq!(data.unreadable[0].obstacle, Obstacle::SeveralClusters);
    }
}
