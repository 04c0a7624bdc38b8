//! What is tied to a node's name, and a node whose name has changed.

use std::cell::LazyCell;

use foldhash::HashSet;

use crate::address::{Host, is_routable};
use crate::cluster::NodeId;
use crate::input::{FETCHED_OBJECTS, Place};
use crate::layout::Contents;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Level, Rule, State};

/// An object that may run only on the nodes that it names. One of them is enough. An export may hold only some of the
/// Nodes, so a name that it lacks is proven missing only by a whole list, or by a Node of that name with another label.
pub(super) fn named<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let registered = || {
        cluster
            .nodes
            .iter()
            .filter_map(|node| Some((node, cluster.object_of(node)?)))
    };
    let knows_all = LazyCell::new(|| {
        registered().any(|(_, object)| object.source.path == FETCHED_OBJECTS)
            || is_counted(rule, &cluster.shared, registered().count())
    });
    // A lone worker's Node is hardly ever the whole list.
    let may_know_all =
        registered().nth(1).is_some() || registered().any(|(node, _)| node.is_control_plane);
    let labels = LazyCell::new(|| {
        let labels = registered().map(|(node, object)| {
            let label = object
                .tree
                .at(&["metadata", "labels", "kubernetes.io/hostname"])
                .text();
            if label.is_empty() { &*node.name } else { label }
        });
        labels.collect::<HashSet<&str>>()
    });
    let is_registered = |name: &str| {
        cluster
            .named(name)
            .is_some_and(|id| cluster.node(id).object.is_some())
    };
    let exists = |name: &str, place: &Place| match place.field.ends_with("nodeName") {
        true => cluster.named(name).is_some(),
        false => labels.contains(name) || cluster.named(name).is_some() && !is_registered(name),
    };
    for document in &cluster.shared.documents {
        let mut names = Vec::new();
        for selector in &rule.selectors {
            selector.each_in(document, &mut |value| {
                names.push((value.scalar.text.clone(), value.place()))
            });
        }
        names.retain(|(name, _)| !name.is_empty() && !name.contains(['$', '{']));
        let present = names.iter().find(|(name, place)| exists(name, place));
        let Some((name, place)) = present.or(names.first()) else {
            continue;
        };
        let finding =
            |state| Finding::new(rule, state, None, place.clone()).about(Host::name(name));
        let is_relabelled = || names.iter().all(|(name, _)| is_registered(name));
        sink.report(match present {
            None if *knows_all || is_relabelled() => {
                finding(rule.if_stale.unwrap_or(State::Broken)).in_case("missing")
            }
            None if may_know_all => finding(State::Fragile).in_case("unlisted"),
            _ => Finding {
                level: Level::Note,
                ..finding(State::Fragile)
            },
        });
    }
}

/// Whether one of the rule's `running` values, the scheduler's `0/N …`, counts as many Nodes as the input has.
fn is_counted(rule: &Rule, contents: &Contents, nodes: usize) -> bool {
    let (count, mut found) = (format!("0/{nodes} "), false);
    for selector in &rule.running_values {
        selector.each(contents, &mut |value| {
            found |= value.scalar.text.starts_with(&count)
        });
    }
    found && nodes > 0
}

/// Lines in a hosts list that is written from the Nodes, but that are no Node's. A name without a dot may be that of a
/// Node which was not exported.
pub(super) fn added_hosts<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    rule.each(&cluster.shared, &mut |value| {
        for (mention, place) in value.addresses() {
            let rest = value.scalar.text[mention.range.end..]
                .split_ascii_whitespace()
                .next();
            let is_added =
                rest.is_some_and(|name| name.contains('.') && cluster.named(name).is_none());
            if is_added
                && mention
                    .host
                    .ip()
                    .is_some_and(|ip| is_routable(ip) && cluster.book.owner(ip).is_none())
            {
                let finding = Finding::new(rule, State::Fragile, None, place).about(mention.host);
                sink.report(Finding {
                    level: Level::Note,
                    ..finding
                });
            }
        }
    });
}

/// The name that the node will ask for, against its client certificate, or else against the Node at its address.
pub(super) fn renamed<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some((name, place)) = node.name_override.clone().or_else(|| node.saved_hostname()) else {
        return;
    };
    let twin = || {
        cluster
            .twin_of(node)
            .map(|object| (&*object.name, object.name_place()))
    };
    let known = node
        .certified_name()
        .map(|(known, place)| (known, place.clone()))
        .or_else(twin);
    // A registered name may be the host's with a random id or its domain added.
    let is_same = |known: &str| {
        known
            .strip_prefix(&*name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.') || rest.len() == 9)
    };
    if let Some((known, evidence)) = known.filter(|(known, _)| !is_same(known)) {
        let finding = Finding::new(rule, State::Fragile, Some(id), place).about(Host::name(&name));
        sink.report(finding.against(known).citing([evidence]));
    }
}
