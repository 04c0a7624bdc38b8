//! Sorts the inputs into clusters, so that staging is never compared with production.
//!
//! Inputs that trust one CA are one cluster. An input that names no CA goes by its folder. A cluster is then split
//! again if it holds two of something that a cluster has only one of.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tracing::debug;

use super::node_objects::kubeadm_map;
use crate::layout::{Contents, Document, Kind, KubeadmMap, Machine};
use crate::syntax::x509::Thumbprint;

/// What is known to belong together before any grouping: a node with its exports, or one loose file.
#[derive(Debug, Default)]
pub(crate) struct InputGroup {
    pub(crate) path: String,
    pub(crate) folder: String,
    pub(crate) machine: Option<(Machine, Contents)>,
    pub(crate) loose: Contents,
}

impl InputGroup {
    fn documents(&self) -> impl Iterator<Item = &Document> {
        let on_node = self
            .machine
            .iter()
            .flat_map(|(_, contents)| &contents.documents);
        on_node.chain(&self.loose.documents)
    }

    /// The CAs that it trusts for the API. The node's own count before those of an export beside it.
    fn cas(&self) -> &[Thumbprint] {
        if let Some((machine, _)) = &self.machine
            && !machine.cas.is_empty()
        {
            return &machine.cas;
        }
        let naming_one = self
            .loose
            .documents
            .iter()
            .find(|document| !document.cas.is_empty());
        naming_one.map_or(&[], |document| &document.cas)
    }

    /// Its copies of kubeadm's ConfigMaps, each with the uid that tells it from another cluster's.
    fn kubeadm_maps(&self) -> impl Iterator<Item = (KubeadmMap, &str)> {
        let maps = self
            .documents()
            .filter_map(|document| Some((kubeadm_map(document)?, document.uid())));
        maps.filter(|(_, uid)| !uid.is_empty())
    }
}

/// A cluster while it is being put together, known by the position of its first input.
type ClusterKey = usize;

/// The inputs of each cluster. Both are sorted by path, so the order on the command line does not matter.
pub(crate) fn group(mut inputs: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    let keys = by_folder(&inputs, &by_ca(&inputs));
    let mut by_key: BTreeMap<ClusterKey, Vec<InputGroup>> = BTreeMap::new();
    for (input, key) in inputs.into_iter().zip(keys) {
        by_key.entry(key).or_default().push(input);
    }
    let mut clusters: Vec<Vec<InputGroup>> = by_key
        .into_values()
        .flat_map(set_rivals_apart)
        .flat_map(split)
        .collect();
    clusters.sort_by(|a, b| a[0].path.cmp(&b[0].path));
    for cluster in &clusters {
        debug!(first = ?cluster[0].path, inputs = cluster.len(), "grouped inputs into a cluster");
    }
    clusters
}

/// The cluster of each input that names a CA. During a rotation an input trusts two, and sharing either is enough.
fn by_ca(inputs: &[InputGroup]) -> Vec<Option<ClusterKey>> {
    let mut known: HashMap<Thumbprint, ClusterKey> = HashMap::default();
    let mut keys = Vec::with_capacity(inputs.len());
    for (position, input) in inputs.iter().enumerate() {
        let cas = input.cas();
        if cas.is_empty() {
            keys.push(None);
            continue;
        }
        let key = cas
            .iter()
            .find_map(|ca| known.get(ca).copied())
            .unwrap_or(position);
        for ca in cas {
            known.entry(*ca).or_insert(key);
        }
        debug!(path = ?input.path, with = ?inputs[key].path, "grouped by its CA");
        keys.push(Some(key));
    }
    keys
}

/// The clusters that a folder holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occupants {
    One(ClusterKey),
    Several,
}

fn note_occupant<'a>(folders: &mut HashMap<&'a str, Occupants>, folder: &'a str, key: ClusterKey) {
    let occupants = folders.entry(folder).or_insert(Occupants::One(key));
    if *occupants != Occupants::One(key) {
        *occupants = Occupants::Several;
    }
}

/// An input without a CA joins the one cluster in its folder, and a loose file also the one cluster below it. Where
/// there are several or none, it stays with the other such inputs of its folder.
fn by_folder(inputs: &[InputGroup], by_ca: &[Option<ClusterKey>]) -> Vec<ClusterKey> {
    let mut inside = HashMap::default();
    let mut below = HashMap::default();
    for (input, key) in inputs.iter().zip(by_ca) {
        let Some(key) = *key else { continue };
        let folder = input.folder.as_str();
        note_occupant(&mut inside, folder, key);
        let ancestors = folder.match_indices('/').map(|(at, _)| &folder[..at]);
        for ancestor in ancestors.chain([folder, ".", ""]) {
            note_occupant(&mut below, ancestor, key);
        }
    }

    let mut without_ca: HashMap<&str, ClusterKey> = HashMap::default();
    let mut keys = Vec::with_capacity(inputs.len());
    for (position, input) in inputs.iter().enumerate() {
        if let Some(key) = by_ca[position] {
            keys.push(key);
            continue;
        }
        let folder = input.folder.as_str();
        let mut occupants = inside.get(folder);
        if occupants.is_none() && input.machine.is_none() {
            occupants = below.get(folder);
        }
        let key = match occupants {
            Some(Occupants::One(key)) => *key,
            Some(Occupants::Several) | None => *without_ca.entry(folder).or_insert(position),
        };
        debug!(path = ?input.path, with = ?inputs[key].path, "grouped by its folder, as it names no CA");
        keys.push(key);
    }
    keys
}

/// Sets apart each loose file that is a second version of a ConfigMap in a node's bundle. Without a uid or a CA to
/// show that it is a copy, it is as likely another cluster's.
fn set_rivals_apart(mut inputs: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    let bundles = inputs.iter().filter(|input| input.machine.is_some());
    let in_bundles: HashSet<KubeadmMap> = bundles
        .flat_map(InputGroup::documents)
        .filter_map(kubeadm_map)
        .collect();
    let is_rival = |document: &Document| {
        let stands_for = if document.kind == Kind::ClusterConfiguration {
            Some(KubeadmMap::KubeadmConfig)
        } else {
            kubeadm_map(document)
        };
        let is_anonymous = document.uid().is_empty() && document.cas.is_empty();
        is_anonymous && stands_for.is_some_and(|map| in_bundles.contains(&map))
    };

    let mut clusters = Vec::new();
    for rival in inputs.extract_if(.., |input| {
        input.machine.is_none() && input.documents().any(is_rival)
    }) {
        debug!(path = ?rival.path, "set apart, as a bundle holds another version of it");
        clusters.push(vec![rival]);
    }
    clusters.push(inputs);
    clusters
}

/// One of the clusters that a group is split into.
struct Part<'a> {
    /// The path of the first input that holds this cluster's ConfigMap.
    path: &'a str,
    uid: &'a str,
}

/// Splits a group that holds one of kubeadm's ConfigMaps under two uids, and so holds two clusters.
fn split(inputs: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    let Some((which, parts)) = conflicting_map(&inputs) else {
        return vec![inputs];
    };
    debug!(
        config_map = which.name(),
        clusters = parts.len(),
        "split by the uid of a ConfigMap"
    );
    let mut uids = Vec::with_capacity(inputs.len());
    for input in &inputs {
        let own = input.kubeadm_maps().find(|(map, _)| *map == which);
        let uid = own
            .map(|(_, uid)| uid)
            .or_else(|| closest(&parts, &input.path));
        uids.push(uid.map(str::to_owned));
    }
    let mut clusters: BTreeMap<Option<String>, Vec<InputGroup>> = BTreeMap::new();
    for (input, uid) in inputs.into_iter().zip(uids) {
        clusters.entry(uid).or_default().push(input);
    }
    clusters.into_values().collect()
}

/// The first ConfigMap that has several uids, with a part for each, sorted by path.
fn conflicting_map(inputs: &[InputGroup]) -> Option<(KubeadmMap, Vec<Part<'_>>)> {
    let mut paths: BTreeMap<KubeadmMap, BTreeMap<&str, &str>> = BTreeMap::new();
    for input in inputs {
        for (which, uid) in input.kubeadm_maps() {
            paths
                .entry(which)
                .or_default()
                .entry(uid)
                .or_insert(&input.path);
        }
    }
    let (which, by_uid) = paths.into_iter().find(|(_, by_uid)| by_uid.len() > 1)?;
    let mut parts: Vec<Part> = by_uid
        .into_iter()
        .map(|(uid, path)| Part { path, uid })
        .collect();
    parts.sort_by_key(|part| part.path);
    Some((which, parts))
}

/// The uid of the part whose path shares the most folders with this one, or `None` at a tie.
fn closest<'a>(parts: &[Part<'a>], path: &str) -> Option<&'a str> {
    let shared_folders = |part: &Part| {
        let pairs = part.path.split('/').zip(path.split('/'));
        pairs.take_while(|(a, b)| a == b).count()
    };
    // The parts are sorted, so the closest is a neighbour. A second one on each side is enough to see a tie.
    let at = parts.partition_point(|part| part.path < path);
    let near = &parts[at.saturating_sub(2)..parts.len().min(at + 2)];
    let most = near.iter().map(shared_folders).max()?;
    let closest: Vec<&Part> = near
        .iter()
        .filter(|part| shared_folders(part) == most)
        .collect();
    match closest[..] {
        [only] => Some(only.uid),
        _ => None,
    }
}
