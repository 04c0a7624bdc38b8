//! What a setting assumes of a node's links: that an interface exists, or that an address is on one's network.

use foldhash::HashSet;
use ipnetwork::IpNetwork;

use super::ranges::each_interval;
use crate::address::{Host, Interval, is_routable, parse_ip};
use crate::cluster::NodeId;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Level, Rule, State};

/// More networks than the nodes of a cluster that announces addresses by ARP are on; it keeps the work linear.
const MAX_LINKS: usize = 256;

/// An interface that has no address may still exist. That it is the wrong one is proven when an address that the
/// rule's `running` values put on it belongs on another interface's network.
pub(super) fn named_interface<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    if !node.is_complete
        || node.addresses.is_empty()
        || node.addresses.iter().any(|address| address.name.is_empty())
    {
        return;
    }
    rule.each(&node.contents, &mut |value| {
        let name = value.scalar.text.trim();
        let is_plain = !name.is_empty()
            && !name.contains(['$', '{', '*'])
            && parse_ip(name).is_none()
            && name != "lo";
        if !is_plain || node.addresses.iter().any(|address| address.name == name) {
            return;
        }
        let mut served = Vec::new();
        for selector in &rule.running_values {
            value.document.inspect(|document| {
                selector.each_in(document, &mut |v| served.extend(v.addresses()))
            });
        }
        let belongs_elsewhere = !served.is_empty()
            && served
                .iter()
                .all(|(mention, _)| mention.host.ip().is_some_and(|ip| node.is_on_link(ip)));
        let state = if belongs_elsewhere {
            State::Broken
        } else {
            rule.if_stale.unwrap_or(State::Broken)
        };
        let mut names: Vec<&str> = node
            .own_addresses()
            .map(|address| &*address.name)
            .take(16)
            .collect();
        names.dedup();
        let finding = Finding::new(rule, state, Some(id), value.place()).against(names.join(", "));
        sink.report(Finding {
            detail: name.into(),
            ..finding
        });
    });
}

/// An address that is announced on the link, and is on no node's network. A router may still send it there, so this
/// is no proof. Where only an export gives the nodes' addresses, their prefixes are a guess and it is only a note.
pub(super) fn off_link<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let links = std::cell::LazyCell::new(|| {
        let addresses = cluster.nodes.iter().flat_map(|node| node.own_addresses());
        let networks = addresses
            .filter(|address| !cluster.book.is_virtual(address.ip))
            .filter_map(|address| {
                let prefix = address
                    .prefix
                    .unwrap_or(if address.ip.is_ipv4() { 24 } else { 64 });
                Some((
                    IpNetwork::new(IpNetwork::new(address.ip, prefix).ok()?.network(), prefix)
                        .ok()?,
                    address.prefix.is_some(),
                ))
            });
        let mut links: Vec<(IpNetwork, bool)> =
            networks.collect::<HashSet<_>>().into_iter().collect();
        links.sort_unstable();
        links
    });
    for (node_id, contents) in cluster.contents() {
        each_interval(&rule.selectors, contents, &mut |interval, place| {
            let of_family = || {
                links
                    .iter()
                    .filter(|(link, _)| link.is_ipv4() == interval.first.is_ipv4())
            };
            if links.len() > MAX_LINKS
                || of_family().any(|(link, _)| Interval::from(*link).overlaps(interval))
            {
                return;
            }
            let Some((link, is_known)) = of_family().max_by_key(|(_, is_known)| *is_known) else {
                return;
            };
            if is_routable(interval.first) {
                let finding = Finding::new(rule, State::Fragile, node_id, place)
                    .about(Host::Ip(interval.first));
                let level = if *is_known {
                    Level::Warning
                } else {
                    Level::Note
                };
                sink.report(Finding {
                    level,
                    ..finding.against(link)
                });
            }
        });
    }
}
