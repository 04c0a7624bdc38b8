//! Two machines that act as one Node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::address::Host;
use crate::cluster::{Node, NodeId};
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    about: "Two scanned machines with different addresses that have one node's name. It is broken when their host names \
            differ too. Otherwise they may be one machine before and after a move, and it is a warning.",
    other: Some("The other machine's host name and address."),
    detail: Some("This machine's host name and address."),
    ..Check::new("one-identity", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let cluster = sink.cluster;
    let Some(first) = cluster.node(id).namesake else {
        return;
    };
    // The original is the one whose host still has the node's name.
    let is_original =
        |id: NodeId| cluster.node(id).hostname().as_ref() == Some(&cluster.node(id).name);
    let (copy_id, original_id) = if is_original(id) && !is_original(first) {
        (first, id)
    } else {
        (id, first)
    };
    let (copy, original) = (cluster.node(copy_id), cluster.node(original_id));
    let Some((name, certificate)) = copy.certified_name() else {
        return;
    };
    if addresses(copy) == addresses(original) {
        return;
    }
    let state = if copy.hostname() == original.hostname() {
        State::Fragile
    } else {
        State::Broken
    };
    let evidence = original.certified_name().map(|(_, place)| place.clone());
    let mut finding = Finding::new(rule, state, Some(copy_id), certificate.clone());
    finding
        .locations
        .extend(copy.name_override.iter().map(|(_, place)| place.clone()));
    let finding = finding.about(Host::name(name)).citing(evidence);
    sink.report(
        finding
            .against(describe(original))
            .with_detail(describe(copy)),
    );
}

fn addresses(node: &Node) -> BTreeSet<IpAddr> {
    node.own_addresses().map(|address| address.ip).collect()
}

fn describe(node: &Node) -> String {
    let host = node.hostname().unwrap_or_else(|| node.name.clone());
    match node.own_addresses().next() {
        Some(address) => format!("{host} at {}", address.ip),
        None => host.into(),
    }
}
