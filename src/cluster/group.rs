//! Sorts inputs into clusters: by certificate authority, then by folder. Staging is never compared with production.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::layout::{Contents, Document, Kind, Machine};
use crate::syntax::x509::Thumbprint;

/// What is known to belong together: a node with its exports, or one loose file.
#[derive(Debug, Default)]
pub(crate) struct InputGroup {
    pub(crate) path: String,
    pub(crate) folder: String,
    pub(crate) machine: Option<(Machine, Contents)>,
    pub(crate) loose: Contents,
}

impl InputGroup {
    fn documents(&self) -> impl Iterator<Item = &Document> {
        self.machine
            .iter()
            .flat_map(|(_, contents)| &contents.documents)
            .chain(&self.loose.documents)
    }

    fn cas(&self) -> Vec<Thumbprint> {
        match &self.machine {
            Some((machine, _)) if !machine.cas.is_empty() => machine.cas.clone(),
            _ => self
                .loose
                .documents
                .iter()
                .find(|d| !d.cas.is_empty())
                .map(|d| d.cas.clone())
                .unwrap_or_default(),
        }
    }

    /// The objects of which a cluster has only one, each with what tells it from another cluster's.
    fn singletons(&self) -> Vec<(&str, &str)> {
        let is_singleton = |document: &&Document| {
            document.kind == Kind::ConfigMap
                && matches!(
                    &*document.name,
                    "kubeadm-config" | "kube-proxy" | "cluster-info"
                )
        };
        self.documents()
            .filter(is_singleton)
            .map(|map| (&*map.name, map.uid()))
            .filter(|(_, uid)| !uid.is_empty())
            .collect()
    }
}

/// Groups in the order of their first path, so the order of the input does not matter.
pub(crate) fn group(mut units: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    units.sort_by(|a, b| a.path.cmp(&b.path));
    let mut labels = by_authority(&units);
    by_folder(&units, &mut labels);
    let mut groups: BTreeMap<usize, Vec<InputGroup>> = BTreeMap::new();
    for (unit, label) in units.into_iter().zip(labels) {
        groups
            .entry(label.unwrap_or_default())
            .or_default()
            .push(unit);
    }
    let mut groups: Vec<Vec<InputGroup>> = groups
        .into_values()
        .flat_map(without_rivals)
        .flat_map(split)
        .collect();
    groups.sort_by(|a, b| a[0].path.cmp(&b[0].path));
    groups
}

/// Labels each unit that has an authority with the index of the first unit that shares one.
fn by_authority(units: &[InputGroup]) -> Vec<Option<usize>> {
    let mut first: HashMap<Thumbprint, usize> = HashMap::default();
    let label = |(index, unit): (usize, &InputGroup)| {
        let cas = unit.cas();
        let label = cas
            .iter()
            .find_map(|authority| first.get(authority).copied())
            .unwrap_or(index);
        for authority in &cas {
            first.entry(*authority).or_insert(label);
        }
        (!cas.is_empty()).then_some(label)
    };
    units.iter().enumerate().map(label).collect()
}

/// A unit without an authority joins the one cluster in its folder; a loose file also the one cluster below it.
/// Where there are several or none, it stays with the others of its folder.
fn by_folder(units: &[InputGroup], labels: &mut [Option<usize>]) {
    let (mut beside, mut below) = (HashMap::default(), HashMap::default());
    let note =
        |sole: &mut Option<usize>, label: usize| *sole = sole.filter(|known| *known == label);
    for (unit, label) in units
        .iter()
        .zip(&*labels)
        .filter_map(|(unit, label)| Some((unit, (*label)?)))
    {
        note(beside.entry(&*unit.folder).or_insert(Some(label)), label);
        let ancestors = unit
            .folder
            .match_indices('/')
            .map(|(at, _)| &unit.folder[..at]);
        for folder in ancestors.chain([&*unit.folder, ".", ""]) {
            note(below.entry(folder).or_insert(Some(label)), label);
        }
    }
    let mut own: HashMap<&str, usize> = HashMap::default();
    for (index, (unit, label)) in units
        .iter()
        .zip(labels)
        .enumerate()
        .filter(|(_, (_, label))| label.is_none())
    {
        let nearby = beside
            .get(&*unit.folder)
            .or(below.get(&*unit.folder).filter(|_| unit.machine.is_none()));
        *label = Some(
            nearby
                .copied()
                .flatten()
                .unwrap_or_else(|| *own.entry(&unit.folder).or_insert(index)),
        );
    }
}

/// A loose file that is a second version of what a node's bundle holds, and has no uid to show that it is a copy,
/// is as likely another cluster's.
fn without_rivals(mut units: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    let name = |document: &Document| match (&*document.kind, &*document.name) {
        ("ClusterConfiguration", _) | ("ConfigMap", "kubeadm-config") => Some("kubeadm-config"),
        ("ConfigMap", name) => ["kube-proxy", "cluster-info"]
            .into_iter()
            .find(|known| *known == name),
        _ => None,
    };
    let held: HashSet<&str> = units
        .iter()
        .filter(|unit| unit.machine.is_some())
        .flat_map(InputGroup::documents)
        .filter(|document| document.kind == Kind::ConfigMap)
        .filter_map(name)
        .collect();
    let is_rival = |document: &Document| {
        document.uid().is_empty()
            && document.cas.is_empty()
            && name(document).is_some_and(|name| held.contains(name))
    };
    let rivals = units.extract_if(.., |unit| {
        unit.machine.is_none() && unit.documents().any(is_rival)
    });
    let mut groups: Vec<Vec<InputGroup>> = rivals.map(|unit| vec![unit]).collect();
    groups.push(units);
    groups
}

/// Splits a group that holds two different objects of which a cluster has one. The other units go with the part
/// whose path is closest to theirs, or stay apart if that is a tie.
fn split(units: Vec<InputGroup>) -> Vec<Vec<InputGroup>> {
    let mut uids: BTreeMap<&str, BTreeMap<&str, &str>> = BTreeMap::new();
    for unit in &units {
        for (name, uid) in unit.singletons() {
            uids.entry(name)
                .or_default()
                .entry(uid)
                .or_insert(&unit.path);
        }
    }
    let Some((name, parts)) = uids.into_iter().find(|(_, parts)| parts.len() > 1) else {
        return vec![units];
    };
    let mut by_path: Vec<(&str, &str)> = parts.iter().map(|(uid, path)| (*path, *uid)).collect();
    by_path.sort_unstable();
    let part_of = |unit: &InputGroup| {
        let own = unit
            .singletons()
            .into_iter()
            .find(|(found, _)| *found == name)
            .map(|(_, uid)| uid.to_owned());
        own.or_else(|| {
            let at = by_path.partition_point(|(path, _)| *path < &*unit.path);
            let shared = |path: &str| {
                path.split('/')
                    .zip(unit.path.split('/'))
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            let near = &by_path[at.saturating_sub(2)..(at + 2).min(by_path.len())];
            let best = near.iter().map(|(path, _)| shared(path)).max()?;
            let mut closest = near.iter().filter(|(path, _)| shared(path) == best);
            closest
                .next()
                .filter(|_| closest.next().is_none())
                .map(|(_, uid)| (*uid).to_owned())
        })
    };
    let keys: Vec<Option<String>> = units.iter().map(part_of).collect();
    let mut groups: BTreeMap<Option<String>, Vec<InputGroup>> = BTreeMap::new();
    for (unit, key) in units.into_iter().zip(keys) {
        groups.entry(key).or_default().push(unit);
    }
    groups.into_values().collect()
}
