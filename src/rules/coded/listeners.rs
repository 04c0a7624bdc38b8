//! A listener on every address, against the networks that can reach it.

use foldhash::HashMap;

use crate::address::Host;
use crate::cluster::{Cluster, Node, NodeId, Ranges};
use crate::input::Interface;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const WILDCARD: Check = Check {
    about: "Warns of a listener on `0.0.0.0` or `::` when the node is on several networks.",
    matches: Some("The listen addresses."),
    other: Some("The node's address on each network."),
    ..Check::new("wildcard-listener", Run::OnEachNode(wildcard))
};

fn wildcard<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let mut wildcards = rule.selectors.addresses(&node.contents);
    wildcards.retain(|(ip, _)| ip.is_unspecified());
    if wildcards.is_empty() || !node.is_complete {
        return;
    }
    let networks = one_address_per_network(cluster, node);
    if networks.len() < 2 {
        return;
    }
    let addresses: Vec<String> = networks
        .iter()
        .map(|address| address.ip.to_string())
        .collect();
    for (ip, place) in wildcards {
        let finding = Finding::new(rule, State::Fragile, Some(id), place);
        sink.report(finding.about(Host::Ip(ip)).against(addresses.join(", ")));
    }
}

/// The IPv4 and the IPv6 address of one interface count as one network.
fn one_address_per_network<'n>(cluster: &Cluster, node: &'n Node) -> Vec<&'n Interface> {
    let mut found = Vec::new();
    let mut links = Ranges::default();
    let mut first_is_ipv4: HashMap<&str, bool> = HashMap::default();
    for address in node.own_addresses() {
        let is_second_family =
            first_is_ipv4.get(address.name.as_str()) == Some(&address.ip.is_ipv6());
        if is_second_family || links.contains(address.ip) || cluster.book.is_virtual(address.ip) {
            continue;
        }
        first_is_ipv4.insert(&address.name, address.ip.is_ipv4());
        if let Some(link) = address.link() {
            links.insert(link);
        }
        found.push(address);
    }
    found
}
