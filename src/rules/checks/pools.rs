//! A pool of addresses for Services that holds a node's own address.

use std::cell::LazyCell;

use ipnetwork::IpNetwork;

use super::intervals::selected_intervals;
use super::node_addresses::known_addresses;
use crate::address::{AddressTable, Host};
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

const ASSIGNED: Parameter = Parameter {
    name: "assigned",
    about: "The addresses that Services were given.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A pool that holds a node's address. Some give a lone node's address out on purpose, so it is broken only \
            when a wider pool has given it to a Service, for which another node may answer.",
    matches: Some("The pool's addresses, networks or `FIRST-LAST` ranges."),
    parameters: &[ASSIGNED],
    other: Some("The node."),
    ..Check::new("pool-overlap", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let nodes = LazyCell::new(|| nodes_by_address(cluster));
    let clashes = LazyCell::new(|| given_to_services(cluster, rule, &nodes));
    for (node_id, contents) in cluster.contents() {
        for (pool, place) in selected_intervals(&rule.selectors, contents) {
            let Some((first_ip, first_node)) = nodes.inside(pool).first() else {
                continue;
            };
            let may_be_on_purpose = pool.is_single() || cluster.nodes.len() == 1;
            let (state, ip, owner, evidence) = match clashes.inside(pool).first() {
                Some((ip, (owner, service))) if !may_be_on_purpose => {
                    (State::Broken, ip, owner, Some(service.clone()))
                }
                _ => (State::Fragile, first_ip, first_node, None),
            };
            let finding = Finding::new(rule, state, node_id, place).about(Host::Ip(*ip));
            sink.report(finding.against(&cluster.node(*owner).name).citing(evidence));
        }
    }
}

/// An announcer may put a pool's address on an interface, so only the addresses by which a node is known count.
fn nodes_by_address(cluster: &Cluster) -> AddressTable<NodeId> {
    let mut entries = Vec::new();
    for (id, node) in cluster.each_node() {
        entries.extend(
            known_addresses(cluster, node)
                .into_iter()
                .map(|ip| (ip, id)),
        );
    }
    entries.into_iter().collect()
}

/// The nodes' addresses that a Service has too, each with the node and the Service's place.
fn given_to_services(
    cluster: &Cluster,
    rule: &Rule,
    nodes: &AddressTable<NodeId>,
) -> AddressTable<(NodeId, Place)> {
    let mut entries = Vec::new();
    for (ip, place) in rule.with(&ASSIGNED).addresses(&cluster.shared) {
        if let Some((_, id)) = nodes.inside(IpNetwork::from(ip).into()).first() {
            entries.push((ip, (*id, place)));
        }
    }
    entries.into_iter().collect()
}
