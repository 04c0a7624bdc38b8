//! What a setting assumes of a node's links: that an interface exists, or that an address is on one's network.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use ipnetwork::IpNetwork;

use super::intervals::{IntervalSet, selected_intervals};
use crate::address::{Host, addresses_in, is_routable, parse_ip};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Contents, Kind, Selected};
use crate::layout::Owner;
use crate::repository::Roster;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};
use std::net::IpAddr;

const ADDRESSES: Parameter = Parameter {
    name: "addresses",
    about: "The addresses that the same file puts on the interface. If they belong on another interface's network, it \
            is broken whatever `if_stale` says.",
};

pub(in crate::rules) const NAMED_INTERFACE: Check = Check {
    about: "An interface that has none of the node's addresses. It may still exist, since a scan sees only interfaces \
            that have one.",
    matches: Some("The interface's name."),
    parameters: &[ADDRESSES],
    reads: &[RuleKey::IfStale],
    other: Some("The interfaces that have the node's addresses."),
    detail: Some("The interface that is named."),
    ..Check::new("named-interface", Run::OnEachNode(named_interface))
};

fn named_interface<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    // Addresses that were given on the command line come without their interfaces.
    let has_names = !node.addresses.is_empty()
        && node
            .addresses
            .iter()
            .all(|address| !address.name.is_empty());
    if !node.is_complete || !has_names {
        return;
    }
    let mut judge = |value: Selected| {
        let name = value.scalar.text.trim();
        if !is_interface_name(name) || node.addresses.iter().any(|address| address.name == name) {
            return;
        }
        let state = if belongs_on_another(rule, node, &value) {
            State::Broken
        } else {
            rule.state_if_stale()
        };
        let mut names: Vec<&str> = node
            .own_addresses()
            .map(|address| address.name.as_str())
            .collect();
        names.dedup();
        let finding = Finding::new(rule, state, Some(id), value.place());
        sink.report(finding.against(names.join(", ")).with_detail(name));
    };
    rule.selectors.each(&node.contents, &mut judge);
    // A DaemonSet that provides the API's address runs on the control planes.
    if node.is_control_plane {
        for workload in cluster.shared.of_kind(Kind::DaemonSet) {
            rule.selectors.each_in(workload, &mut judge);
        }
    }
}

pub(in crate::rules) const SINGLE_ADDRESS: Check = Check {
    about: "Broken when the named interface has several IPv4 addresses.",
    matches: Some("The interface's name."),
    other: Some("Its addresses."),
    detail: Some("The interface."),
    ..Check::new("single-address", Run::OnEachNode(single_address))
};

fn single_address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    rule.selectors.each(&node.contents, &mut |value| {
        let name = value.scalar.text.trim();
        let mut addresses = Vec::new();
        for address in &node.addresses {
            if address.name == name && address.ip.is_ipv4() && is_routable(address.ip) {
                addresses.push(address.ip.to_string());
            }
        }
        if !name.is_empty() && addresses.len() > 1 {
            let finding = Finding::new(rule, State::Broken, Some(id), value.place());
            sink.report(finding.against(addresses.join(", ")).with_detail(name));
        }
    });
}

/// Such a setting may also hold a pattern, a variable or an address. A copied list of addresses may leave out `lo`.
fn is_interface_name(text: &str) -> bool {
    let is_plain = !text.is_empty() && !text.contains(['$', '{', '*']);
    is_plain && parse_ip(text).is_none() && text != "lo"
}

fn belongs_on_another(rule: &Rule, node: &Node, interface: &Selected) -> bool {
    let Some(document) = interface.document else {
        return false;
    };
    let mut addresses = Vec::new();
    rule.with(&ADDRESSES).each_in(document, &mut |value| {
        addresses.extend(addresses_of(&value))
    });
    !addresses.is_empty() && addresses.iter().all(|(ip, _)| node.is_on_link(*ip))
}

const ANNOUNCED: Parameter = Parameter {
    name: "announced",
    about: "The names of the objects whose addresses are announced on the link. The others are left out.",
};

const ALL_ANNOUNCED: Parameter = Parameter {
    name: "all_announced",
    about: "What announces every object's addresses, whatever `announced` names.",
};

pub(in crate::rules) const OFF_LINK: Check = Check {
    about: "Warns of an address that is announced on the link and is on no node's network. A router may still send it \
            there. It is only a note where the nodes' prefixes are unknown. In a repository it is broken, \
            unless something shows that network or a way to route to it.",
    matches: Some("The addresses, networks or `FIRST-LAST` ranges."),
    parameters: &[ANNOUNCED, ALL_ANNOUNCED],
    other: Some("A network that the nodes are on."),
    ..Check::new("off-link", Run::OnCluster(off_link))
};

/// A network that a node is on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NodeNetwork {
    /// An export gives a node's address without its prefix, and the usual one is then assumed.
    is_prefix_known: bool,
    network: IpNetwork,
}

struct NodeNetworks {
    all: IntervalSet,
    ipv4_example: Option<NodeNetwork>,
    ipv6_example: Option<NodeNetwork>,
}

impl NodeNetworks {
    fn of(cluster: &Cluster) -> Self {
        let mut found = BTreeSet::new();
        for address in cluster.nodes.iter().flat_map(Node::own_addresses) {
            let usual_prefix = if address.ip.is_ipv4() { 24 } else { 64 };
            let prefix = address.prefix.unwrap_or(usual_prefix);
            if !cluster.book.is_virtual(address.ip)
                && let Ok(link) = IpNetwork::new(address.ip, prefix)
                && let Ok(network) = IpNetwork::new(link.network(), prefix)
            {
                found.insert(NodeNetwork {
                    is_prefix_known: address.prefix.is_some(),
                    network,
                });
            }
        }
        for entry in cluster
            .roster
            .entries()
            .filter(|entry| entry.owner.is_node() && entry.address.is_certain())
        {
            found.insert(NodeNetwork {
                is_prefix_known: entry.address.prefix.is_some(),
                network: entry.address.network(),
            });
        }
        // Those whose prefix is known sort last, and make the better example.
        Self {
            all: found.iter().map(|found| found.network.into()).collect(),
            ipv4_example: found.iter().rfind(|found| found.network.is_ipv4()).copied(),
            ipv6_example: found.iter().rfind(|found| found.network.is_ipv6()).copied(),
        }
    }
}

/// `None` if everything is announced.
fn announced_names(rule: &Rule, contents: &Contents) -> Option<BTreeSet<String>> {
    if rule.with(&ANNOUNCED).is_empty() || rule.with(&ALL_ANNOUNCED).finds_any(contents) {
        return None;
    }
    let mut names = BTreeSet::new();
    rule.with(&ANNOUNCED).each(contents, &mut |name| {
        names.insert(name.scalar.text.to_string());
    });
    Some(names)
}

fn off_link<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let networks = LazyCell::new(|| NodeNetworks::of(cluster));
    for (node_id, contents) in cluster.contents() {
        let announced = announced_names(rule, contents);
        for (interval, place) in selected_intervals(&rule.selectors, contents) {
            let name = place
                .object
                .as_deref()
                .and_then(|label| label.rsplit([' ', '/']).next());
            if let (Some(announced), Some(name)) = (&announced, name)
                && !announced.contains(name)
            {
                continue;
            }
            if !is_routable(interval.first) || networks.all.overlaps(interval) {
                continue;
            }
            let example = if interval.first.is_ipv4() {
                networks.ipv4_example
            } else {
                networks.ipv6_example
            };
            let Some(example) = example else { continue };
            // In `10.0.0.9/24` the address is what is announced.
            let written = place
                .source
                .text
                .get(place.span.range())
                .and_then(|text| addresses_in(text).next());
            let address = written.map_or(Host::Ip(interval.first), |mention| mention.host);
            // An address that has moved is judged where it is now.
            let moved_to = address.ip().and_then(|ip| cluster.former(ip)?.1.now);
            if moved_to.is_some_and(|now| networks.all.overlaps(IpNetwork::from(now).into())) {
                continue;
            }
            let finding = Finding::new(rule, State::Fragile, node_id, place)
                .about(address)
                .against(example.network);
            sink.report(if cluster.nodes.is_empty() {
                in_repository(finding, &cluster.roster, interval.first)
            } else {
                finding.only_a_note_if(!example.is_prefix_known)
            });
        }
    }
}

/// A repository need not declare all of its nodes' networks. So it takes their prefixes, or a pool that is far from
/// them, and no other sign that the pool's network exists.
fn in_repository<'r>(mut finding: Finding<'r>, roster: &Roster, pool: IpAddr) -> Finding<'r> {
    let is_within = |ip, bits: u8| {
        IpNetwork::new(pool, if pool.is_ipv4() { bits } else { bits * 2 + 16 })
            .is_ok_and(|near| near.contains(ip))
    };
    let mut addresses = roster.files.iter().flat_map(|file| &file.addresses);
    let has_other_sign = addresses.any(|address| {
        let is_of_site = address
            .owner()
            .is_some_and(|owner| owner.is_machine() || owner == Owner::Network);
        is_of_site && !address.is_remark && is_within(address.ip, 24)
    });
    let mut nodes = roster.entries().filter(|entry| entry.owner.is_node());
    let may_be_near =
        nodes.any(|entry| entry.address.prefix.is_none() && is_within(entry.address.ip, 16));
    if has_other_sign || may_be_near {
        return finding.only_a_note();
    }
    // A lone machine that is called a node does not show where the cluster is.
    let lists_cluster = roster.entries().any(|entry| {
        entry.owner == Owner::ControlPlane || (entry.owner.is_node() && entry.file.is_cluster_file)
    });
    if lists_cluster
        && !roster
            .files
            .iter()
            .any(|file| file.source.text.contains("BGP"))
    {
        finding.set_state(State::Broken);
    }
    finding
}
