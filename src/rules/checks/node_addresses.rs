//! The address by which a node is known, and a virtual IP in its place.

use std::net::IpAddr;

use crate::address::Host;
use crate::cluster::{Cluster, Node};
use crate::contents::ProgramName;
use crate::rules::check::{Check, Run};
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::{Case, Finding, Role, Rule, State};

/// The addresses at which the cluster reaches a node, once it is repaired.
pub(in crate::rules) fn known_addresses(cluster: &Cluster, node: &Node) -> Vec<IpAddr> {
    let listed = cluster.listed(node, "InternalIP");
    let mut found: Vec<IpAddr> = listed.into_iter().map(|(ip, _)| ip).collect();
    if found.is_empty() {
        found.extend(likely_address(cluster, node));
    }
    found
        .into_iter()
        .filter_map(|ip| node.after_repair(&Host::Ip(ip))?.ip())
        .collect()
}

/// Without its Node, a node is known by what it binds or advertises, or else by the only address that it has.
fn likely_address(cluster: &Cluster, node: &Node) -> Option<IpAddr> {
    if let Some(configured) = node.bound.keys().chain(&node.advertised).next() {
        return Some(*configured);
    }
    let mut own = node
        .own_addresses()
        .filter(|address| !cluster.book.is_virtual(address.ip));
    match (own.next(), own.next()) {
        (Some(only), None) => Some(only.ip),
        _ => None,
    }
}

pub(in crate::rules) const VIRTUAL: Check = Check {
    about: "Warns of a virtual IP in a place that needs one node's own address. With `role = \"identify\"` the node is \
            known by that place, and the two cases below are broken.",
    matches: Some("The addresses."),
    cases: &[
        (
            Case::Elsewhere,
            "The node does not hold the virtual IP now.",
        ),
        (Case::Uncertified, "The kubelet's certificate lacks it."),
    ],
    other: Some("The virtual IP."),
    detail: Some("The node's own address."),
    ..Check::new("virtual-address", Run::OnCluster(virtual_address))
};

fn virtual_address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    for (node_id, contents) in cluster.contents() {
        rule.selectors.each(contents, &mut |value| {
            for (ip, place) in addresses_of(&value) {
                if !cluster.book.is_virtual(ip) {
                    continue;
                }
                let node_id = node_id.or_else(|| cluster.node_of(value.document?));
                // Saying what it was compared with keeps it from counting as a pin on a stable address.
                let mut finding = Finding::new(rule, State::Fragile, node_id, place)
                    .about(Host::Ip(ip))
                    .against(ip);
                if let (Some(Role::Identify), Some(id)) = (rule.role, node_id) {
                    finding = as_nodes_identity(cluster, cluster.node(id), ip, finding);
                }
                sink.report(finding);
            }
        });
    }
}

fn as_nodes_identity<'r>(
    cluster: &Cluster,
    node: &Node,
    ip: IpAddr,
    mut finding: Finding<'r>,
) -> Finding<'r> {
    if let Some(file) = node
        .contents
        .certificate(ProgramName::Kubelet, "tls-cert-file")
        && let Some(certificate) = &file.certificate
        && !certificate.covers(&Host::Ip(ip))
    {
        finding.set_state(State::Broken);
        finding = finding
            .in_case(Case::Uncertified)
            .citing([file.place.clone()]);
    }
    if node.is_complete && !node.has(ip) {
        finding.set_state(State::Broken);
        finding.case = Case::Elsewhere;
    }
    match cluster.successor(node, ip) {
        Some(own) => finding.with_detail(own),
        None => finding,
    }
}
