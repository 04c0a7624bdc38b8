//! The address by which a node is known, against virtual IPs, add-ons' records and its serving certificates.

use std::net::IpAddr;

use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::layout::ProgramName;
use crate::rules::freshness::{Freshness, Stale, Why, abandoned, own_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Role;
use crate::rules::{Finding, Level, Rule, State};

/// The addresses at which the cluster reaches a node, once it is repaired: those of its Node, else those that it binds
/// or advertises, else its only one.
pub(super) fn listed_addresses(cluster: &Cluster, node: &Node) -> Vec<IpAddr> {
    let mut found: Vec<IpAddr> = cluster
        .listed(node, "InternalIP")
        .into_iter()
        .map(|(ip, _)| ip)
        .collect();
    if found.is_empty() {
        found.extend(
            node.bound
                .iter()
                .map(|(ip, _)| *ip)
                .chain(node.advertised.iter().copied())
                .take(1),
        );
    }
    if found.is_empty() {
        let mut own = node
            .own_addresses()
            .map(|address| address.ip)
            .filter(|ip| !cluster.book.is_virtual(*ip));
        found.extend(own.next().filter(|_| own.next().is_none()));
    }
    found
        .into_iter()
        .filter_map(|ip| node.after_repair(&Host::Ip(ip))?.ip())
        .collect()
}

/// A virtual IP in a place that needs one node's own address.
pub(super) fn virtual_address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    for (node_id, contents) in cluster.contents() {
        rule.each(contents, &mut |value| {
            for (mention, place) in value.addresses() {
                let Some(ip) = mention.host.ip().filter(|ip| cluster.book.is_virtual(*ip)) else {
                    continue;
                };
                let node_id = node_id.or_else(|| cluster.node_of(value.document?));
                let node = node_id
                    .map(|id| cluster.node(id))
                    .filter(|_| rule.role == Some(Role::Identify));
                let uncertified = node
                    .and_then(|node| {
                        node.contents
                            .certificate(ProgramName::Kubelet, "tls-cert-file")
                    })
                    .filter(|file| {
                        file.certificate
                            .as_ref()
                            .is_some_and(|c| !c.covers(&mention.host))
                    });
                let (state, case) = match node {
                    Some(node) if node.is_complete && !node.has(ip) => (State::Broken, "elsewhere"),
                    _ if uncertified.is_some() => (State::Broken, "uncertified"),
                    _ => (State::Fragile, ""),
                };
                let own = node.and_then(|node| cluster.successor(node, ip));
                let finding = Finding::new(rule, state, node_id, place)
                    .about(mention.host)
                    .in_case(case);
                // Saying what it was compared with keeps it from counting as a pin on a stable address.
                let mut finding = finding
                    .against(ip)
                    .citing(uncertified.map(|file| file.place.clone()));
                finding.detail = own.map(|ip| ip.to_string()).unwrap_or_default();
                sink.report(finding);
            }
        });
    }
}

/// An address that an add-on recorded in a Node. One that agrees with the node is no finding. A Node lists one network
/// only, so without the node's own list a difference proves nothing, and on another network it is usually meant.
pub(super) fn recorded<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    rule.each(&cluster.shared, &mut |value| {
        let Some(id) = value
            .document
            .and_then(|object| cluster.node_of(object).or(cluster.named(&object.name)))
        else {
            return;
        };
        let node = cluster.node(id);
        for (mention, place) in value.addresses() {
            let Some(ip) = mention.host.ip().filter(|ip| is_routable(*ip)) else {
                continue;
            };
            sink.claim(&place, &mention.host);
            let is_virtual = cluster.book.is_virtual(ip);
            if !is_virtual && (node.has(ip) || cluster.book.owner(ip) == Some(id))
                || node.addresses.is_empty()
            {
                continue;
            }
            let proven = own_freshness(cluster, Role::Advertise, id, &mention.host).stale();
            let current = cluster.successor(node, ip).filter(|current| *current != ip);
            let Some(stale) = proven.or(current.map(|_| Stale {
                why: Why::Differs,
                owner: Some(id),
                current,
            })) else {
                continue;
            };
            let mut finding = sink.pin(
                rule,
                Some(id),
                mention.host.clone(),
                place,
                Freshness::Stale(stale),
            );
            finding.other = current.map(|ip| ip.to_string()).unwrap_or_default();
            if proven.is_none() && finding.state == State::Broken {
                finding.restate(State::Fragile);
            }
            let is_same_network = mention
                .network()
                .zip(current)
                .is_some_and(|(network, ip)| network.contains(ip));
            if proven.is_none()
                && !is_same_network
                && !is_virtual
                && cluster.book.owner(ip).is_none()
            {
                finding.level = Level::Note;
            }
            sink.report(finding);
        }
    });
}

/// A certificate that names addresses, but not the one by which its node is known. A match names the certificate by
/// its program and setting.
pub(super) fn serving_certificate<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for program in rule
        .selectors
        .iter()
        .flat_map(|selector| selector.programs())
    {
        let Some(file) = node.contents.certificate_of(program, "tls-cert-file") else {
            continue;
        };
        let Some(certificate) = &file.certificate else {
            continue;
        };
        let Some(ip) = listed_addresses(cluster, node).into_iter().next() else {
            continue;
        };
        let named = || {
            certificate
                .names
                .iter()
                .filter_map(Host::ip)
                .filter(|ip| !cluster.is_unremarkable(*ip))
        };
        if certificate.covers(&Host::Ip(ip)) || cluster.book.is_virtual(ip) || !node.has(ip) {
            continue;
        }
        let Some(old) = named()
            .find(|old| node.former(*old).is_some())
            .or_else(|| named().next())
        else {
            continue;
        };
        let finding =
            Finding::new(rule, State::Fragile, Some(id), file.place.clone()).about(Host::Ip(old));
        sink.report(Finding {
            stale: abandoned(cluster, old).stale(),
            ..finding.against(ip)
        });
    }
}
