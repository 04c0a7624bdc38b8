//! A node's addresses against the cluster's ranges, by address family.

use std::net::IpAddr;

use crate::address::Host;
use crate::cluster::NodeId;
use crate::input::Place;
use crate::layout::{Contents, Selector};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

/// The addresses of the first selector that finds any.
fn first_list(selectors: &[Selector], contents: &Contents) -> Vec<(IpAddr, Place)> {
    let list = |selector: &Selector| {
        let mut found = Vec::new();
        selector.each(contents, &mut |value| found.extend(value.addresses()));
        found
            .into_iter()
            .filter_map(|(mention, place)| Some((mention.host.ip()?, place)))
            .take(16)
            .collect::<Vec<_>>()
    };
    selectors
        .iter()
        .map(list)
        .find(|list| !list.is_empty())
        .unwrap_or_default()
}

fn mismatch<'r>(
    rule: &'r Rule,
    id: NodeId,
    address: &(IpAddr, Place),
    range: &(IpAddr, Place),
) -> Finding<'r> {
    let family = if range.0.is_ipv4() { "IPv4" } else { "IPv6" };
    let finding =
        Finding::new(rule, State::Broken, Some(id), address.1.clone()).about(Host::Ip(address.0));
    Finding {
        detail: range.1.field.to_string(),
        ..finding.against(family).citing([range.1.clone()])
    }
}

/// The first address must be of the first range's family.
pub(super) fn order<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let contents = &sink.cluster.node(id).contents;
    let (addresses, ranges) = (
        first_list(&rule.selectors, contents),
        first_list(&rule.running_values, contents),
    );
    if let Some((address, range)) = addresses.first().zip(ranges.first())
        && address.0.is_ipv4() != range.0.is_ipv4()
        && !address.0.is_unspecified()
    {
        sink.report(mismatch(rule, id, address, range));
    }
}

/// Each range needs an address of its family. A node that names no ranges gets them from a control plane.
pub(super) fn coverage<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let cluster = sink.cluster;
    let addresses = first_list(&rule.selectors, &cluster.node(id).contents);
    let Some(first) = addresses.first() else {
        return;
    };
    let sources = std::iter::once(&id).chain(cluster.api.servers.first());
    let mut lists = sources.map(|id| first_list(&rule.running_values, &cluster.node(*id).contents));
    let ranges = lists.find(|ranges| !ranges.is_empty()).unwrap_or_default();
    if let Some(range) = ranges.iter().find(|(range, _)| {
        addresses
            .iter()
            .all(|(ip, _)| ip.is_ipv4() != range.is_ipv4())
    }) {
        sink.report(mismatch(rule, id, first, range));
    }
}
