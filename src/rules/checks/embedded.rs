//! The peer URL of an etcd that a distribution embeds. Such a server refuses to start unless the URL is its own.

use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;
use crate::rules::freshness::{Freshness, Stale, Why, own_freshness, stored_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Role;
use crate::rules::{MissingInput, Rule};

/// The member list has the last word. Without one, the rule's matches show the URL as of the last start.
pub(super) fn peers<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    for member in &cluster.etcd.members {
        member
            .peers
            .iter()
            .for_each(|(host, places)| judge(sink, rule, member.node, host, places));
    }
    if !cluster.etcd.members.is_empty() {
        return;
    }
    for (id, node) in cluster.each_node() {
        if node.machine.is_some() && node.is_control_plane && rule.is_given(&node.contents) {
            sink.need(rule, MissingInput::Datastore);
        }
        let mut found = Vec::new();
        rule.each(&node.contents, &mut |value| found.extend(value.hosts()));
        if let Some(object) = cluster.object_of(node) {
            rule.selectors.iter().for_each(|selector| {
                selector.each_in(object, &mut |value| found.extend(value.hosts()))
            });
        }
        found
            .into_iter()
            .for_each(|(mention, place)| judge(sink, rule, Some(id), &mention.host, &[place]));
    }
}

fn judge<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    host: &Host,
    places: &[Place],
) {
    let cluster = sink.cluster;
    let Some((ip, first)) = host.ip().filter(|ip| is_routable(*ip)).zip(places.first()) else {
        return;
    };
    let is_exact = cluster.etcd.is_exact && !cluster.etcd.members.is_empty();
    let mut freshness = stored_freshness(cluster, node_id, ip, MissingInput::Datastore);
    let configured = node_id
        .and_then(|id| configured(cluster, rule, id))
        .filter(|(other, _)| other != host);
    let differs = configured.filter(|_| is_exact && freshness.stale().is_none());
    if let Some((other, _)) = &differs {
        freshness = Freshness::Stale(Stale {
            why: Why::Differs,
            owner: node_id,
            current: other.ip(),
        });
    }
    let mut finding = sink.pin(rule, node_id, host.clone(), first.clone(), freshness);
    finding.locations = places.to_vec();
    if let Some((other, place)) = differs {
        finding = finding.against(other).citing([place]);
    }
    sink.report(finding);
}

/// The address that the server will expect in the URL: the first that its settings give it, unless that one is stale.
fn configured(cluster: &Cluster, rule: &Rule, id: NodeId) -> Option<(Host, Place)> {
    let mut found = Vec::new();
    for selector in &rule.running_values {
        selector.each(&cluster.node(id).contents, &mut |value| {
            found.extend(value.addresses())
        });
    }
    let (mention, place) = found.into_iter().next()?;
    let is_stale = own_freshness(cluster, Role::Bind, id, &mention.host)
        .stale()
        .is_some();
    (!is_stale && mention.host.ip().is_some_and(is_routable)).then_some((mention.host, place))
}
