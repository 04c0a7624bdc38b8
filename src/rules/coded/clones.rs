//! Two machines that act as one Node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::address::Host;
use crate::cluster::{Node, NodeId};
use crate::input::Place;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    about: "Two scanned machines with different addresses that have one node's name. It is broken when their host names \
            or their roles differ too. Otherwise they may be one machine before and after a move, and it is a warning.",
    other: Some("The other machine's host name and address."),
    detail: Some("This machine's host name and address."),
    ..Check::new("one-identity", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let cluster = sink.cluster;
    let Some(first) = cluster.node(id).namesake else {
        return;
    };
    // The original is the one whose host still has the node's name, and of two such the control plane.
    let rank = |id: NodeId| {
        let node = cluster.node(id);
        (
            node.hostname().as_ref() == Some(&node.name),
            node.is_control_plane,
        )
    };
    let (copy_id, original_id) = if rank(id) > rank(first) {
        (first, id)
    } else {
        (id, first)
    };
    let (copy, original) = (cluster.node(copy_id), cluster.node(original_id));
    if addresses(copy) == addresses(original) {
        return;
    }
    let Some(place) = place_of_name(copy) else {
        return;
    };
    let may_be_one = copy.hostname() == original.hostname()
        && copy.is_control_plane == original.is_control_plane;
    let state = State::broken_if(!may_be_one);
    let mut finding = Finding::new(rule, state, Some(copy_id), place);
    if copy.certified_name().is_some() {
        let overrides = copy.name_override.iter();
        finding
            .locations
            .extend(overrides.map(|(_, place)| place.clone()));
    }
    let finding = finding
        .about(Host::name(&copy.name))
        .citing(place_of_name(original));
    sink.report(
        finding
            .against(describe(original))
            .with_detail(describe(copy)),
    );
}

/// A machine that the cluster has refused never got its certificate.
fn place_of_name(node: &Node) -> Option<Place> {
    if let Some((_, certificate)) = node.certified_name() {
        return Some(certificate.clone());
    }
    let (_, place) = node
        .name_override
        .clone()
        .or_else(|| node.saved_hostname())?;
    Some(place)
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
