//! Sorts the inputs into clusters, so that staging is never compared with production.
//!
//! Inputs that trust one CA are one cluster. An input that names no CA joins the node or the CA in its folder, and what
//! is left is a repository or a dump, which `repository::clusters` sorts. A cluster is then split again if it holds two of something
//! that a cluster has only one of.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tracing::debug;

use super::node_objects::kubeadm_map;
use crate::contents::{Document, Kind, KubeadmMap};
use crate::input::Unread;
use crate::repository::{InputGroup, clusters};
use crate::syntax::x509::Thumbprint;

impl InputGroup {
    fn has_nodes(&self) -> bool {
        self.machine.is_some() || self.loose.of_kind(Kind::Node).next().is_some()
    }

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
///
/// A limit that keeps clusters from being told apart is added to `unread`.
pub(crate) fn group(mut inputs: Vec<InputGroup>, unread: &mut Vec<Unread>) -> Vec<Vec<InputGroup>> {
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    let keys = by_folder(&inputs, &by_ca(&inputs));
    let mut by_key: BTreeMap<ClusterKey, Vec<InputGroup>> = BTreeMap::new();
    for (input, key) in inputs.into_iter().zip(keys) {
        by_key.entry(key).or_default().push(input);
    }
    let (mut clusters, mut strays) = (Vec::new(), Vec::new());
    for cluster in by_key.into_values() {
        if cluster
            .iter()
            .any(|input| input.machine.is_some() || !input.cas().is_empty())
        {
            clusters.push(cluster);
        } else {
            strays.extend(cluster);
        }
    }
    strays.sort_by(|a, b| a.path.cmp(&b.path));
    place_strays(strays, &mut clusters, unread);
    let mut clusters: Vec<Vec<InputGroup>> = clusters
        .into_iter()
        .flat_map(set_rivals_apart)
        .flat_map(split)
        .collect();
    clusters.sort_by(|a, b| a[0].path.cmp(&b[0].path));
    for cluster in &clusters {
        debug!(first = ?cluster[0].path, inputs = cluster.len(), "grouped inputs into a cluster");
    }
    clusters
}

/// Sorts the inputs into the clusters that the configuration names. `homes` gives the positions among `names` of those
/// whose paths cover an input. A loose file that none covers is shared by all.
pub(crate) fn group_as_named(
    mut inputs: Vec<InputGroup>,
    names: &[&str],
    homes: impl Fn(&str) -> Vec<usize>,
    unread: &mut Vec<Unread>,
) -> Vec<Vec<InputGroup>> {
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    let mut clusters: Vec<Vec<InputGroup>> = names.iter().map(|_| Vec::new()).collect();
    let mut other_nodes = Vec::new();
    for input in inputs {
        let own = homes(&input.path);
        if !own.is_empty() {
            clusters::give(input, &own, &mut clusters);
        } else if input.has_nodes() {
            other_nodes.push(input);
        } else {
            clusters::give(input, &Vec::from_iter(0..names.len()), &mut clusters);
        }
    }
    for (name, cluster) in names.iter().zip(&mut clusters) {
        for input in cluster {
            input.cluster_name = Some((*name).into());
        }
    }
    clusters.retain(|cluster| !cluster.is_empty());
    clusters.extend(group(other_nodes, unread));
    clusters
}

/// Adds the inputs that have neither a node nor a CA in their folder.
///
/// A dump names its CA in one folder and keeps its objects in others, so such an input joins the nearest dump. It
/// joins no scanned node: a repository beside a bundle may be another cluster's, and would be judged by the wrong nodes.
fn place_strays(
    strays: Vec<InputGroup>,
    clusters: &mut Vec<Vec<InputGroup>>,
    unread: &mut Vec<Unread>,
) {
    let strays = clusters::split_maps(strays);
    let declared = match clusters::find(&strays) {
        Ok(declared) => declared,
        // Judged as one cluster, they would seem to contradict each other.
        Err(limit) => return unread.push(limit),
    };
    let have_nodes = strays.iter().any(InputGroup::has_nodes);
    let mut dumps = Vec::new();
    for (position, cluster) in clusters.iter().enumerate() {
        let is_apart =
            |input: &InputGroup| input.machine.is_some() || (have_nodes && input.has_nodes());
        if !cluster.iter().any(is_apart) {
            dumps.push(CandidateCluster {
                path: cluster[0].path.clone(),
                id: position,
            });
        }
    }
    if declared.len() > 1 && dumps.len() < declared.len() {
        debug!(
            clusters = declared.len(),
            "split by the files that declare a cluster"
        );
        clusters.extend(clusters::share_out(strays, &declared));
        return;
    }
    let mut rest = Vec::new();
    for input in strays {
        match closest(&dumps, &input.path) {
            Some(position) => clusters[position].push(input),
            None => rest.push(input),
        }
    }
    if !rest.is_empty() {
        clusters.push(rest);
    }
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

/// One of several clusters that an input may belong to.
struct CandidateCluster<Id> {
    /// The path of the first input that is known to be this cluster's.
    path: String,
    id: Id,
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
fn conflicting_map(inputs: &[InputGroup]) -> Option<(KubeadmMap, Vec<CandidateCluster<&str>>)> {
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
    let mut parts: Vec<_> = by_uid
        .into_iter()
        .map(|(uid, path)| CandidateCluster {
            path: path.into(),
            id: uid,
        })
        .collect();
    parts.sort_by(|a, b| a.path.cmp(&b.path));
    Some((which, parts))
}

/// The part whose path shares the most folders with this one, or `None` at a tie.
fn closest<Id: Copy>(parts: &[CandidateCluster<Id>], path: &str) -> Option<Id> {
    let nearness = |part: &CandidateCluster<Id>| clusters::shared_folders(&part.path, path);
    // The parts are sorted, so the closest is a neighbour. A second one on each side is enough to see a tie.
    let at = parts.partition_point(|part| part.path.as_str() < path);
    let near = &parts[at.saturating_sub(2)..parts.len().min(at + 2)];
    let most = near.iter().map(nearness).max()?;
    let closest: Vec<_> = near.iter().filter(|part| nearness(part) == most).collect();
    match closest[..] {
        [only] => Some(only.id),
        _ => None,
    }
}
