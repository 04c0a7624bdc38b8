//! Counts each object once, however many exports and databases hold it.

use foldhash::{HashMap, HashSet};

use crate::layout::{Contents, Document, Kind};
use crate::syntax::Tree;

/// Copies of one object count once: the newest, and at a tie the one that has line numbers.
/// The pods of one workload count once too, and not at all when the workload is there.
pub(super) fn keep_newest(shared: &mut Contents) {
    let rank = |document: &Document| {
        let version: u64 = document
            .tree
            .at(&["metadata", "resourceVersion"])
            .text()
            .parse()
            .unwrap_or(0);
        (version, !document.source.text.is_empty())
    };
    let mut best: HashMap<&str, usize> = HashMap::default();
    let mut workloads: HashSet<(&str, &str)> = HashSet::default();
    for (index, document) in shared
        .documents
        .iter()
        .enumerate()
        .filter(|(_, document)| !document.uid().is_empty())
    {
        let known = best.entry(document.uid()).or_insert(index);
        if rank(document) > rank(&shared.documents[*known]) {
            *known = index;
        }
        if matches!(
            &*document.kind,
            "Deployment" | "DaemonSet" | "StatefulSet" | "Job"
        ) {
            workloads.insert((&document.namespace, &document.name));
        }
    }
    let mut keep = Vec::with_capacity(shared.documents.len());
    for (index, document) in shared.documents.iter().enumerate() {
        let is_copy = best
            .get(document.uid())
            .is_some_and(|best| *best != index && shared.documents[*best].label == document.label);
        keep.push(
            !is_copy
                && workload_of(document)
                    .is_none_or(|name| workloads.insert((&document.namespace, name))),
        );
    }
    let identity = |document: &Document| document.place(&Tree::Null, "").identity();
    let dropped = shared
        .documents
        .iter()
        .zip(&keep)
        .filter(|(document, keep)| !**keep && !document.program.is_empty());
    let dropped: HashSet<_> = dropped.map(|(document, _)| identity(document)).collect();
    shared.programs.retain(|program| {
        program
            .pod
            .as_ref()
            .is_none_or(|pod| !dropped.contains(&pod.identity()))
    });
    let mut keep = keep.into_iter();
    shared.documents.retain(|_| keep.next().unwrap_or(true));
}

fn workload_of(pod: &Document) -> Option<&str> {
    let owner = pod
        .tree
        .at(&["metadata", "ownerReferences"])
        .items()
        .first()
        .filter(|_| pod.kind == Kind::Pod)?;
    match (owner.get("kind").text(), owner.get("name").text()) {
        ("ReplicaSet", name) => Some(
            name.rsplit_once('-')
                .map_or(name, |(deployment, _)| deployment),
        ),
        ("DaemonSet" | "StatefulSet" | "Job", name) => Some(name),
        _ => None,
    }
}
