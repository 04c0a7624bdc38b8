//! Networks from which a program must pick its node's address, and a node that has no address in them.

use std::cell::LazyCell;
use std::net::IpAddr;

use super::intervals::{IntervalSet, intervals_in};
use crate::address::{AddressTable, Interval};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::Contents;
use crate::input::Place;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

const STATIC_ADDRESSES: Parameter = Parameter {
    name: "static_addresses",
    about: "The addresses that the node's own configuration gives it.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A filter that admits none of a node's addresses. One in a node's own files is held to that node, and any \
            other to all. It is broken only when the node's addresses are all known.",
    matches: Some("The filter's networks. One after `!` excludes what the earlier ones admit."),
    parameters: &[STATIC_ADDRESSES],
    reads: &[RuleKey::IfStale],
    other: Some("The node."),
    detail: Some("Its address."),
    ..Check::new("address-filter", Run::OnCluster(run))
};

struct AddressFilter {
    networks: IntervalSet,
    /// Its entries in order, each with whether it admits or excludes.
    entries: Vec<(Interval, bool)>,
    /// The place of the first network.
    place: Place,
}

impl AddressFilter {
    fn admits(&self, ip: IpAddr) -> bool {
        let last = self
            .entries
            .iter()
            .rfind(|(network, _)| network.contains(ip));
        last.is_some_and(|(_, admits)| *admits)
    }

    fn refuses(&self, node: &Node) -> bool {
        !node.addresses.iter().any(|address| self.admits(address.ip))
    }

    fn admits_any(&self, nodes: &AddressTable<NodeId>) -> bool {
        self.networks
            .intervals()
            .iter()
            .any(|network| !nodes.inside(*network).is_empty())
    }

    fn first_refused<'c>(
        &self,
        cluster: &'c Cluster,
        nodes: &AddressTable<NodeId>,
    ) -> Option<&'c Node> {
        let mut with_an_address_outside = nodes
            .outside(self.networks.intervals())
            .map(|(_, id)| cluster.node(*id));
        with_an_address_outside.find(|node| self.refuses(node))
    }

    /// `configured` holds the node's static addresses, where the filter is in the same files.
    fn finding<'r>(
        &self,
        rule: &'r Rule,
        state: State,
        node_id: Option<NodeId>,
        node: &Node,
        configured: &[IpAddr],
    ) -> Finding<'r> {
        let finding = Finding::new(rule, state, node_id, self.place.clone()).against(&node.name);
        match first_address(node).or(configured.first().copied()) {
            Some(ip) => finding.with_detail(ip),
            None => finding,
        }
    }
}

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let nodes = LazyCell::new(|| nodes_by_address(cluster));
    for filter in filters(rule, &cluster.shared) {
        sink.report_all(for_every_node(cluster, rule, &filter, &nodes));
    }
    for (id, node) in cluster.each_node() {
        for filter in filters(rule, &node.contents) {
            sink.report_all(for_one_node(cluster, rule, &filter, id, &nodes));
        }
    }
}

fn for_every_node<'r>(
    cluster: &Cluster,
    rule: &'r Rule,
    filter: &AddressFilter,
    nodes: &AddressTable<NodeId>,
) -> Option<Finding<'r>> {
    let node = filter.first_refused(cluster, nodes)?;
    if node.is_complete {
        return Some(filter.finding(rule, rule.state_if_stale(), None, node, &[]));
    }
    // A Node lists one network only. A filter that admits no Node at all is most likely meant for a second one.
    let finding = filter.finding(rule, State::Fragile, None, node, &[]);
    Some(finding.only_a_note_if(!filter.admits_any(nodes)))
}

fn for_one_node<'r>(
    cluster: &Cluster,
    rule: &'r Rule,
    filter: &AddressFilter,
    id: NodeId,
    nodes: &AddressTable<NodeId>,
) -> Option<Finding<'r>> {
    let node = cluster.node(id);
    let configured = rule.with(&STATIC_ADDRESSES).addresses(&node.contents);
    let configured: Vec<IpAddr> = configured.into_iter().map(|(ip, _)| ip).collect();
    if configured.iter().any(|ip| filter.admits(*ip)) {
        return None;
    }
    // A file that does not say which node it is for may be meant for only some of them.
    if node.addresses.is_empty() && configured.is_empty() {
        if filter.admits_any(nodes) {
            return None;
        }
        let refused = filter.first_refused(cluster, nodes)?;
        return Some(filter.finding(rule, State::Fragile, Some(id), refused, &[]));
    }
    if !filter.refuses(node) {
        return None;
    }
    // A Node lists one network only, so it proves nothing unless the static configuration agrees with it.
    let is_proven =
        node.is_complete || first_address(node).is_some_and(|ip| configured.contains(&ip));
    let state = if is_proven {
        rule.state_if_stale()
    } else {
        State::Fragile
    };
    Some(filter.finding(rule, state, Some(id), node, &configured))
}

fn first_address(node: &Node) -> Option<IpAddr> {
    node.own_addresses().next().map(|address| address.ip)
}

fn nodes_by_address(cluster: &Cluster) -> AddressTable<NodeId> {
    let mut entries = Vec::new();
    for (id, node) in cluster.each_node().filter(|(_, node)| node.has_kubelet()) {
        for address in node.own_addresses() {
            if !cluster.book.is_virtual(address.ip) {
                entries.push((address.ip, id));
            }
        }
    }
    entries.into_iter().collect()
}

/// The networks in one field of one object are one filter.
fn filters(rule: &Rule, contents: &Contents) -> Vec<AddressFilter> {
    let mut entries: Vec<(Interval, bool, Place)> = Vec::new();
    rule.selectors.each(contents, &mut |value| {
        let admits = !value.scalar.text.starts_with('!');
        for (network, place) in intervals_in(&value) {
            entries.push((network, admits, place));
        }
    });
    let mut filters = Vec::new();
    for list in entries.chunk_by(|(_, _, a), (_, _, b)| is_same_field(a, b)) {
        let admitted = list.iter().filter(|(_, admits, _)| *admits);
        // A list of exclusions alone starts from every address, and so is not judged.
        if let Some((_, _, place)) = admitted.clone().next() {
            filters.push(AddressFilter {
                networks: admitted.map(|(network, _, _)| *network).collect(),
                entries: list
                    .iter()
                    .map(|(network, admits, _)| (*network, *admits))
                    .collect(),
                place: place.clone(),
            });
        }
    }
    filters
}

fn is_same_field(a: &Place, b: &Place) -> bool {
    a.source.path == b.source.path && a.object == b.object && a.field == b.field
}
