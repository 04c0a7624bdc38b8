//! What is tied to a node's name, and a name that is tied to an address.

use std::cell::LazyCell;
use std::net::IpAddr;

use compact_str::CompactString;
use foldhash::HashSet;

use crate::address::{Host, parse_ip};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;
use crate::repository::since::short_name;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Case, Finding, Rule, State};

const SCHEDULER_MESSAGES: Parameter = Parameter {
    name: "scheduler_messages",
    about: "Messages that start with `0/N`. One that counts as many Nodes as the input has proves that it has them all.",
};

pub(in crate::rules) const NAMED_NODES: Check = Check {
    about: "An object that may run only on the nodes that it names. It is broken when none of them is proven to exist, \
            and the input is proven to hold every Node.",
    matches: Some(
        "The names. A field that ends in `nodeName` is a Node's name, and any other its hostname label.",
    ),
    parameters: &[SCHEDULER_MESSAGES],
    reads: &[RuleKey::IfStale],
    other: Some("The node's new name."),
    cases: &[
        (Case::Missing, "No Node has any of the names."),
        (
            Case::Name,
            "`--since` or `--move` gives the node another name.",
        ),
        (
            Case::Unlisted,
            "No Node in the input has one, but the input may lack some.",
        ),
    ],
    ..Check::new("named-nodes", Run::OnCluster(named_nodes))
};

/// What the input shows of the cluster's Node objects.
struct NodeList<'c> {
    cluster: &'c Cluster,
    hostname_labels: HashSet<&'c str>,
    is_proven_whole: bool,
    may_be_whole: bool,
}

impl<'c> NodeList<'c> {
    fn of(cluster: &'c Cluster, rule: &Rule) -> Self {
        let mut list = Self {
            cluster,
            hostname_labels: HashSet::default(),
            is_proven_whole: false,
            may_be_whole: false,
        };
        let mut count = 0;
        for node in &cluster.nodes {
            let Some(object) = cluster.object_of(node) else {
                continue;
            };
            count += 1;
            let label = object
                .tree
                .at(&["metadata", "labels", "kubernetes.io/hostname"])
                .text();
            list.hostname_labels
                .insert(if label.is_empty() { &node.name } else { label });
            list.is_proven_whole |= object.source.has_whole_lists();
            // A lone worker's Node is hardly ever the whole list.
            list.may_be_whole |= count > 1 || node.is_control_plane;
        }
        let counted = format!("0/{count} ");
        rule.with(&SCHEDULER_MESSAGES)
            .each(&cluster.shared, &mut |message| {
                list.is_proven_whole |= count > 0 && message.scalar.text.starts_with(&counted);
            });
        list
    }

    fn has_object(&self, name: &str) -> bool {
        self.cluster
            .named(name)
            .is_some_and(|id| self.cluster.node(id).object.is_some())
    }

    fn has(&self, name: &str, place: &Place) -> bool {
        let is_a_node = self.cluster.named(name).is_some();
        if place.field.ends_with("nodeName") {
            return is_a_node;
        }
        // Without its Node object, a node is taken to have the label that the kubelet gives it.
        self.hostname_labels.contains(name) || (is_a_node && !self.has_object(name))
    }
}

fn named_nodes<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let nodes = LazyCell::new(|| NodeList::of(cluster, rule));
    for document in &cluster.shared.documents {
        let mut names: Vec<(CompactString, Place)> = Vec::new();
        rule.selectors.each_in(document, &mut |value| {
            let name = &value.scalar.text;
            if !name.is_empty() && !name.contains(['$', '{']) {
                names.push((name.clone(), value.place()));
            }
        });
        let given_up = |name: &CompactString| cluster.roster.change.names.get(short_name(name));
        if let Some((name, place)) = names
            .first()
            .filter(|_| names.iter().all(|(name, _)| given_up(name).is_some()))
        {
            let finding =
                Finding::new(rule, State::Broken, None, place.clone()).about(Host::name(name));
            sink.report(match given_up(name) {
                Some(Some(new)) => finding.in_case(Case::Name).against(new),
                _ => finding.in_case(Case::Missing),
            });
            continue;
        }
        let present = names.iter().find(|(name, place)| nodes.has(name, place));
        let Some((name, place)) = present.or(names.first()) else {
            continue;
        };
        let finding =
            |state| Finding::new(rule, state, None, place.clone()).about(Host::name(name));
        // A Node of that name with another label proves as much as a whole list.
        let is_relabelled = names.iter().all(|(name, _)| nodes.has_object(name));
        if present.is_none() && (nodes.is_proven_whole || is_relabelled) {
            sink.report(finding(rule.state_if_stale()).in_case(Case::Missing));
        } else if present.is_none() && nodes.may_be_whole {
            sink.report(finding(State::Fragile).in_case(Case::Unlisted));
        } else {
            sink.report(finding(State::Fragile).only_a_note());
        }
    }
}

pub(in crate::rules) const NAMED_AFTER_ADDRESS: Check = Check {
    about: "Warns of a node's name such as `10.0.0.5`, or `ip-10-0-0-5` where that is or was its address.",
    ..Check::new("named-after-address", Run::OnEachNode(named_after_address))
};

fn named_after_address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    if let Some(ip) = address_in_name(node)
        && let Some(place) = place_of_name(cluster, node)
    {
        sink.report(Finding::new(rule, State::Fragile, Some(id), place).about(Host::Ip(ip)));
    }
}

fn address_in_name(node: &Node) -> Option<IpAddr> {
    if let Some(ip) = parse_ip(&node.name) {
        return Some(ip);
    }
    let parts: Vec<&str> = node.name.split(['-', '.']).collect();
    let mut spelled = parts
        .windows(4)
        .filter_map(|four| parse_ip(&four.join(".")));
    spelled.find(|ip| node.has_or_had(*ip) || node.advertised.contains(ip))
}

/// A place that a person can edit comes before the certificate and the Node.
fn place_of_name(cluster: &Cluster, node: &Node) -> Option<Place> {
    if let Some((name, place)) = node.name_override.clone().or_else(|| node.saved_hostname())
        && name == node.name
    {
        return Some(place);
    }
    if let Some((_, certificate)) = node.certified_name() {
        return Some(certificate.clone());
    }
    Some(cluster.object_of(node)?.name_place())
}
