//! The address by which a node is known, against virtual IPs and against what network add-ons recorded.

use std::net::IpAddr;

use super::definition::JUDGES_PINS;
use super::{Check, Run};
use crate::address::{Host, Mention, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;
use crate::layout::ProgramName;
use crate::rules::freshness::{Freshness, Why, own_freshness};
use crate::rules::pin::Pin;
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::{Case, Finding, Role, Rule, State};

/// The addresses at which the cluster reaches a node, once it is repaired.
pub(super) fn known_addresses(cluster: &Cluster, node: &Node) -> Vec<IpAddr> {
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

pub(super) const VIRTUAL: Check = Check {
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

pub(super) const RECORDED: Check = Check {
    about: "An address that an add-on recorded for a node, where it is not that node's. A Node lists one network only, so \
            without the node's own list a difference is at most a warning.",
    matches: Some("The address, in a Node or in an object that has its node's name."),
    reads: JUDGES_PINS,
    other: Some("The node's address."),
    ..Check::new("recorded-address", Run::OnCluster(recorded))
};

fn recorded<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    rule.selectors.each(&cluster.shared, &mut |value| {
        let Some(id) = value
            .document
            .and_then(|object| cluster.named(&object.name))
        else {
            return;
        };
        for (mention, place) in value.addresses() {
            sink.claim(&place, &mention.host);
            if let Some(finding) = judge_record(cluster, rule, id, &mention, place) {
                sink.report(finding);
            }
        }
    });
}

fn judge_record<'r>(
    cluster: &Cluster,
    rule: &'r Rule,
    id: NodeId,
    record: &Mention,
    place: Place,
) -> Option<Finding<'r>> {
    let node = cluster.node(id);
    let ip = record.host.ip()?;
    let (is_virtual, owner) = (cluster.book.is_virtual(ip), cluster.book.owner(ip));
    let is_nodes_own = !is_virtual && (node.has(ip) || owner == Some(id));
    if !is_routable(ip) || is_nodes_own || node.addresses.is_empty() {
        return None;
    }
    let pin = Pin::new(Host::Ip(ip), place, Some(id));
    let current = cluster.successor(node, ip).filter(|current| *current != ip);
    let freshness = own_freshness(cluster, Role::Advertise, id, &record.host);
    if freshness.is_stale() {
        let mut finding = Finding::of_pin(rule, pin, freshness);
        finding.other = current.map(|ip| ip.to_string());
        return Some(finding);
    }

    let current = current?;
    let differs = Freshness::stale_because(Why::Differs, Some(id), Some(current));
    let mut finding = Finding::of_pin(rule, pin, differs).against(current);
    finding.at_most_fragile();
    // An address on another network that nothing else has is usually a second network, and meant.
    let is_same_network = record
        .network()
        .is_some_and(|network| network.contains(current));
    let is_likely_meant = !is_same_network && !is_virtual && owner.is_none();
    Some(if is_likely_meant {
        finding.only_a_note()
    } else {
        finding
    })
}
