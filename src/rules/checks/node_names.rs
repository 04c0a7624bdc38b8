//! What is tied to a node's name, and a node whose name has changed.

use foldhash::HashSet;

use crate::address::Host;
use crate::cluster::{Node, NodeId};
use crate::rules::inquiry::Inquiry;
use crate::rules::{Finding, Level, Rule, State};

/// An object that may run only on the nodes that it names. One of them is enough.
pub(super) fn named<'r>(inquiry: &mut Inquiry<'_, 'r>, rule: &'r Rule) {
    let cluster = inquiry.cluster;
    let registered = || cluster.nodes.iter().filter_map(|node| Some((node, cluster.object_of(node)?)));
    // A lone worker's Node is part of a list, never the whole.
    let knows_all = registered().nth(1).is_some() || registered().any(|(node, _)| node.is_control_plane);
    let labels = std::cell::LazyCell::new(|| {
        let labels = registered().map(|(_, object)| object.tree.at(&["metadata", "labels", "kubernetes.io/hostname"]));
        labels.map(|label| label.text()).collect::<HashSet<&str>>()
    });
    let exists = |name: &str| cluster.named(name).is_some() || labels.contains(name);
    for document in &cluster.shared.documents {
        let mut names = Vec::new();
        for selector in &rule.selectors {
            selector.each_in(document, &mut |value| names.push((value.scalar.text.clone(), value.place())));
        }
        names.retain(|(name, _)| !name.is_empty() && !name.contains(['$', '{']));
        let present = names.iter().find(|(name, _)| exists(name));
        let Some((name, place)) = present.or(names.first()) else { continue };
        let finding = |state| Finding::new(rule, state, None, place.clone()).about(Host::name(name));
        inquiry.report(match present {
            None if knows_all => finding(rule.if_stale.unwrap_or(State::Broken)).in_case("missing"),
            _ => Finding { level: Level::Note, ..finding(State::Fragile) },
        });
    }
}

/// The name that the node will ask for, against its client certificate, or else against the Node at its address.
pub(super) fn renamed<'r>(inquiry: &mut Inquiry<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (inquiry.cluster, inquiry.cluster.node(id));
    let Some((name, place)) = node.name_override.clone().or_else(|| node.saved_hostname()) else { return };
    let twin = || {
        let is_twin = |other: &&Node| other.machine.is_none() && other.addresses.iter().any(|own| node.has(own.ip));
        let is_cheap = node.object.is_none() && node.is_complete && cluster.nodes.len() <= 256;
        let object = cluster.object_of(is_cheap.then(|| cluster.nodes.iter().find(is_twin))??)?;
        Some((&*object.name, object.place(&Default::default(), "metadata.name")))
    };
    let known = node.certified_name().map(|(known, place)| (known, place.clone())).or_else(twin);
    // A registered name may be the host's with a random id or its domain added.
    let is_same = |known: &str| {
        known.strip_prefix(&*name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.') || rest.len() == 9)
    };
    if let Some((known, evidence)) = known.filter(|(known, _)| !is_same(known)) {
        let finding = Finding::new(rule, State::Fragile, Some(id), place).about(Host::name(&name));
        inquiry.report(finding.against(known).citing([evidence]));
    }
}
