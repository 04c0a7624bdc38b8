//! The cluster's objects that name a moved address. A repair patches those whose rule allows it, and gives the operator
//! the commands for the others.

use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::HashMap;

use crate::cluster::{Cluster, GivenMove, Move};
use crate::contents::{Document, Kind, KubeadmMap};
use crate::input::{Place, lies_in_exports};
use crate::quote::{file_name, word, words};
use crate::repair::action::ObjectName;
use crate::repair::plan::input::RepairInput;
use crate::rules::Finding;

/// The objects that came from the API or from etcd, by their labels. A manifest in a repository is none of them.
pub(super) struct LiveObjects<'a>(HashMap<&'a str, &'a Document>);

impl<'a> LiveObjects<'a> {
    pub(super) fn of(cluster: &'a Cluster) -> Self {
        let live = cluster
            .shared
            .documents
            .iter()
            .filter(|object| !object.uid().is_empty() || lies_in_exports(&object.source.path));
        Self(
            live.filter_map(|object| Some((object.label.as_deref()?, object)))
                .collect(),
        )
    }

    pub(super) fn at(&self, place: &Place) -> Option<&'a Document> {
        let object = *self.0.get(place.object.as_deref()?)?;
        let is_a_kind = object.kind.chars().all(|c| c.is_ascii_alphanumeric());
        (is_a_kind && object.source.id == place.source.id).then_some(object)
    }
}

/// Whether a step corrects this place in one of kubeadm's ConfigMaps.
pub(super) fn take_configmap(
    cluster: &Cluster,
    place: &Place,
    change: Move,
    input: &mut RepairInput,
) -> bool {
    let is_here = |map: &KubeadmMap| {
        cluster
            .config_map(*map)
            .is_some_and(|found| found.label == place.object)
    };
    let Some(map) = KubeadmMap::IN_ORDER.into_iter().find(is_here) else {
        return false;
    };
    let moves = input.configmaps.entry(map).or_default();
    // The edit gets the ranges whole.
    if place.field.contains("nodePortAddresses") {
        return true;
    }
    moves.add(change.old, change.new);
    if map != KubeadmMap::KubeadmConfig {
        input.endpoint_moves.add(change.old, change.new);
    }
    true
}

/// Whether a step patches this place in any other object.
pub(super) fn take_workload(
    cluster: &Cluster,
    object: &Document,
    finding: &Finding,
    change: Move,
    input: &mut RepairInput,
) -> bool {
    if !may_patch(finding, object) || input.is_unattended {
        return false;
    }
    // The object is scanned again when it is patched, and a range in it is stale only if that scan knows the subnet.
    let given = match cluster.book.range_move_of(change.old) {
        Some(range) if range.apply(change.old) == Some(change.new) => GivenMove::Range(range),
        _ => GivenMove::Address(change),
    };
    input
        .workloads
        .entry(name_of(object))
        .or_default()
        .insert(given);
    true
}

pub(super) fn may_patch(finding: &Finding, object: &Document) -> bool {
    finding.may_be_patched() && !is_immutable(object)
}

fn is_immutable(object: &Document) -> bool {
    object.kind == Kind::Pod || object.kind == Kind::Job
}

pub(super) fn name_of(object: &Document) -> ObjectName {
    let mut resource = object.kind.to_lowercase().to_string();
    if let Some((group, _version)) = object.tree.get("apiVersion").text().split_once('/') {
        resource = format!("{resource}.{group}");
    }
    ObjectName {
        resource,
        namespace: object.namespace.to_string(),
        name: object.name.to_string(),
    }
}

/// What the operator runs for an object that no step patches. `moves` are all that it needs.
pub(super) fn commands(object: &Document, moves: &BTreeSet<Move>) -> Vec<String> {
    let name = name_of(object);
    let kubectl = |verb| format!("kubectl {}", words(name.words(verb)));
    // A node's own programs write its addresses.
    if is_immutable(object) || object.kind.ends_with(Kind::Node.name()) {
        return Vec::new();
    }
    if object.kind != Kind::PersistentVolume {
        return vec![kubectl("edit")];
    }
    // Retain keeps the data when the volume goes. The copy still names its claim, which binds to it again.
    let copy = format!("pv-{}.json", file_name(&name.name));
    let script: Vec<String> = moves
        .iter()
        .map(|change| substitution(change.old, change.new))
        .collect();
    vec![
        format!(
            r#"{} -p '{{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}' &&"#,
            kubectl("patch")
        ),
        format!(
            "{} -o json | sed {} >{copy} &&",
            kubectl("get"),
            word(&script.join("; "))
        ),
        format!("{} --wait=false &&", kubectl("delete")),
        format!(
            r#"{{ {} -p '{{"metadata":{{"finalizers":null}}}}'; kubectl create -f {copy}; }}"#,
            kubectl("patch")
        ),
    ]
}

fn substitution(old: IpAddr, new: IpAddr) -> String {
    format!(r"s/\b{}\b/{new}/g", old.to_string().replace('.', r"\."))
}
