//! The peer URLs that etcd stores for its members, and what it listens on.

use crate::address::{Host, is_routable};
use crate::cluster::{NodeId, Quorum, member_name};
use crate::input::Place;
use crate::layout::Kind;
use crate::rules::freshness::{Freshness, stored_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, MissingInput, Rule, State, When};

pub(super) fn stored_peers<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let (cluster, etcd) = (sink.cluster, &sink.cluster.etcd);
    if etcd.members.is_empty() && etcd.is_shared() {
        sink.need(rule, MissingInput::Members);
    }
    let stale_members = etcd.members.iter().filter(|member| member.is_stale).count();
    for member in &etcd.members {
        for (host, places) in &member.peers {
            let Some((ip, first)) = host.ip().filter(|ip| is_routable(*ip)).zip(places.first())
            else {
                continue;
            };
            let freshness = stored_freshness(cluster, member.node, ip, MissingInput::Members);
            let mut finding = sink.pin(rule, member.node, host.clone(), first.clone(), freshness);
            finding.detail = member.name.to_string();
            finding.locations.clone_from(places);
            // One member with a wrong URL still serves, since it dials the others. Two such cannot reach each other.
            let is_cut_off = stale_members > 1
                || etcd.quorum == Some(Quorum::Lost)
                || member.node.is_some_and(|id| etcd.down.contains(&id));
            if !etcd.is_shared() {
                finding.when = &[When::Join];
            }
            if finding.state == State::Broken && !etcd.is_shared() {
                finding.restate(State::Harmless);
                finding.case = "alone";
            } else if finding.state == State::Broken && !is_cut_off {
                finding.restate(State::Fragile);
                finding.case = "serving";
            }
            sink.report(finding);
        }
    }
}

/// A restore sets new peer URLs, so those in a snapshot break nothing by themselves.
pub(super) fn snapshot_peers<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    for (node_id, contents) in sink.cluster.contents() {
        for snapshot in contents.of_kind(Kind::EtcdSnapshot) {
            for member in snapshot.tree.get("members").items() {
                let urls = member
                    .get("peerURLs")
                    .items()
                    .iter()
                    .filter_map(|url| snapshot.value(url, "peerURLs"));
                for (mention, place) in urls
                    .flat_map(|url| url.hosts())
                    .filter(|(url, _)| url.host.ip().is_some_and(is_routable))
                {
                    let name = member_name(member);
                    let place = Place {
                        object: Some(format!("etcd member {name}").into()),
                        ..place
                    };
                    let finding = sink.pin(rule, node_id, mention.host, place, Freshness::Current);
                    sink.report(Finding {
                        detail: name.to_string(),
                        ..finding
                    });
                }
            }
        }
    }
}

pub(super) fn wildcard_listener<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    rule.each(&node.contents, &mut |value| {
        for (mention, place) in value.addresses() {
            let Some(wildcard) = mention
                .host
                .ip()
                .filter(|ip| ip.is_unspecified() && node.is_complete)
            else {
                continue;
            };
            let mut networks: Vec<&crate::input::Interface> = Vec::new();
            for address in node
                .own_addresses()
                .filter(|address| !cluster.book.is_virtual(address.ip))
                .take(64)
            {
                let is_dual_stack = |known: &&crate::input::Interface| {
                    known.name == address.name && known.ip.is_ipv4() != address.ip.is_ipv4()
                };
                if !networks
                    .iter()
                    .any(|known| known.is_on_link(address.ip) || is_dual_stack(known))
                {
                    networks.push(address);
                }
            }
            if networks.len() > 1 {
                let addresses: Vec<String> = networks
                    .iter()
                    .map(|address| address.ip.to_string())
                    .collect();
                let finding =
                    Finding::new(rule, State::Fragile, Some(id), place).about(Host::Ip(wildcard));
                sink.report(finding.against(addresses.join(", ")));
            }
        }
    });
}
