//! Counts each object once, however many exports and databases hold it.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::contents::{Contents, Document, Kind};

/// What tells an object from its copies. It has hashes for texts, so that no packed object need stay unpacked.
struct Identity {
    uid: Option<u64>,
    label: u64,
    /// The newer copy wins, and at a tie the one that has lines to point at.
    rank: (Option<u64>, bool),
    is_workload: bool,
    /// Its own namespace and name, or those of the workload that made it.
    workload: Option<u64>,
}

impl Identity {
    fn of(object: &Document) -> Self {
        let is_workload = is_workload(&object.kind);
        let workload = workload_of(object).or(is_workload.then_some(&object.name));
        Self {
            uid: Some(object.uid()).filter(|uid| !uid.is_empty()).map(hash),
            label: hash(&object.label),
            rank: (object.version(), object.source.has_text()),
            is_workload,
            workload: workload.map(|name| hash((&object.namespace, name))),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Drops the older copies of each object. The pods of one workload count once too, and not at all when the workload
/// itself is there, since that is what a person would edit.
pub(super) fn keep_newest(shared: &mut Contents) {
    let mut objects: Vec<Identity> = shared.documents.iter().map(Identity::of).collect();
    let packed = shared.packed.par_iter();
    objects.par_extend(packed.map(|object| Identity::of(&object.unpack())));
    let is_kept = which_to_keep(&objects);

    let mut dropped_pods = HashSet::default();
    for (document, is_kept) in shared.documents.iter().zip(&is_kept) {
        if !is_kept && !document.program.is_empty() {
            dropped_pods.insert(document.name_place().identity());
        }
    }
    shared.programs.retain(|program| match &program.pod {
        Some(pod) => !dropped_pods.contains(&pod.identity()),
        None => true,
    });

    let mut is_kept = is_kept.into_iter();
    shared.documents.retain(|_| is_kept.next() == Some(true));
    shared.packed.retain(|_| is_kept.next() == Some(true));
}

fn which_to_keep(objects: &[Identity]) -> Vec<bool> {
    let mut newest: HashMap<u64, usize> = HashMap::default();
    let mut workloads: HashSet<u64> = HashSet::default();
    for (index, object) in objects.iter().enumerate() {
        let Some(uid) = object.uid else { continue };
        let best = newest.entry(uid).or_insert(index);
        if object.rank > objects[*best].rank {
            *best = index;
        }
        workloads.extend(object.workload.filter(|_| object.is_workload));
    }

    let mut is_kept = Vec::with_capacity(objects.len());
    for (index, object) in objects.iter().enumerate() {
        // Someone who copies a manifest to make another object may leave the uid in it.
        let best = object.uid.and_then(|uid| newest.get(&uid));
        let is_older_copy =
            best.is_some_and(|&best| best != index && objects[best].label == object.label);
        let made_by = object.workload.filter(|_| !object.is_workload);
        is_kept.push(!is_older_copy && made_by.is_none_or(|workload| workloads.insert(workload)));
    }
    is_kept
}

fn is_workload(kind: &str) -> bool {
    let workloads = [
        Kind::Deployment,
        Kind::DaemonSet,
        Kind::StatefulSet,
        Kind::Job,
    ];
    workloads.iter().any(|workload| workload.name() == kind)
}

/// The name of the workload that made a pod.
fn workload_of(pod: &Document) -> Option<&str> {
    if pod.kind != Kind::Pod {
        return None;
    }
    let owner = pod
        .tree
        .at(&["metadata", "ownerReferences"])
        .items()
        .first()?;
    let (kind, name) = (owner.get("kind").text(), owner.get("name").text());
    if kind == Kind::ReplicaSet.name() {
        // A Deployment names each of its ReplicaSets after itself, with a hash added.
        return Some(
            name.rsplit_once('-')
                .map_or(name, |(deployment, _)| deployment),
        );
    }
    is_workload(kind).then_some(name)
}
