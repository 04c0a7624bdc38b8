//! Counts each object once, however many exports and databases hold it.

use foldhash::{HashMap, HashSet};

use crate::contents::{Contents, Document, Kind};

/// Drops the older copies of each object. The pods of one workload count once too, and not at all when the workload
/// itself is there, since that is what a person would edit.
pub(super) fn keep_newest(shared: &mut Contents) {
    let is_kept = which_to_keep(&shared.documents);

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
}

fn which_to_keep(documents: &[Document]) -> Vec<bool> {
    let mut newest: HashMap<&str, usize> = HashMap::default();
    let mut workloads: HashSet<(&str, &str)> = HashSet::default();
    for (index, document) in documents.iter().enumerate() {
        if document.uid().is_empty() {
            continue;
        }
        let best = newest.entry(document.uid()).or_insert(index);
        if rank(document) > rank(&documents[*best]) {
            *best = index;
        }
        if is_workload(&document.kind) {
            workloads.insert((&document.namespace, &document.name));
        }
    }

    let mut is_kept = Vec::with_capacity(documents.len());
    for (index, document) in documents.iter().enumerate() {
        // Someone who copies a manifest to make another object may leave the uid in it.
        let is_older_copy = newest
            .get(document.uid())
            .is_some_and(|&best| best != index && documents[best].label == document.label);
        if is_older_copy {
            is_kept.push(false);
        } else if let Some(workload) = workload_of(document) {
            let is_first_of_workload = workloads.insert((&document.namespace, workload));
            is_kept.push(is_first_of_workload);
        } else {
            is_kept.push(true);
        }
    }
    is_kept
}

/// The newer copy wins, and at a tie the one that has lines to point at.
fn rank(document: &Document) -> (Option<u64>, bool) {
    (document.version(), document.source.has_text())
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
