//! The address that a network add-on picked for a node, and recorded for the other nodes to send its pods' traffic to.

use std::net::IpAddr;

use foldhash::HashMap;

use crate::address::{Host, Mention, is_routable};
use crate::cluster::{Choice, Cluster, NodeId};
use crate::input::Place;
use crate::rules::check::{Check, JUDGES_PINS, Run};
use crate::rules::freshness::{Freshness, Why, own_freshness};
use crate::rules::pin::Pin;
use crate::rules::sink::FindingSink;
use crate::rules::spec::Audience;
use crate::rules::{Finding, Role, Rule, State, reach};

pub(in crate::rules) const RECORDED: Check = Check {
    about: "An address that an add-on recorded for a node, where it is not that node's. A Node lists one network only, so \
            without the node's own list a difference is at most a warning. One that two nodes have, or that is on a \
            container bridge, is broken whatever `if_stale` says, since the add-on will pick it again.",
    matches: Some("The address, in a Node or in an object that has its node's name."),
    reads: JUDGES_PINS,
    other: Some("The node's address."),
    ..Check::new("recorded-address", Run::OnCluster(recorded))
};

fn recorded<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut records = Vec::new();
    let mut nodes_at: HashMap<IpAddr, Vec<NodeId>> = HashMap::default();
    rule.selectors.each(&cluster.shared, &mut |value| {
        let Some(id) = value
            .document
            .and_then(|object| cluster.named(&object.name))
        else {
            return;
        };
        for (mention, place) in value.addresses() {
            sink.claim(&place, &mention.host);
            if let Some(ip) = mention.host.ip() {
                nodes_at.entry(ip).or_default().push(id);
                records.push((id, ip, mention, place));
            }
        }
    });
    for (id, ip, mention, place) in records {
        if let Some(fault) = fault(cluster, id, ip, &nodes_at[&ip]) {
            let mut finding = Finding::of_pin(rule, Pin::new(mention.host, place, Some(id)), fault);
            if finding.stale.is_some_and(|stale| stale.is_proven) {
                finding.set_state(State::Broken);
            }
            sink.report(finding);
        } else if let Some(finding) = judge_record(cluster, rule, id, &mention, place) {
            sink.report(finding);
        }
    }
}

/// What is wrong with an address that the node has, or may have. `recorded_for` holds every node with this record.
fn fault(cluster: &Cluster, id: NodeId, ip: IpAddr, recorded_for: &[NodeId]) -> Option<Freshness> {
    let may_have_it = |id: NodeId| {
        let node = cluster.node(id);
        !node.lacks(ip) && node.replaced_by.is_none() && node.is_ready != Some(false)
    };
    if !is_routable(ip) || !may_have_it(id) || cluster.book.is_virtual(ip) {
        return None;
    }
    if let Some(other) = recorded_for
        .iter()
        .find(|other| **other != id && may_have_it(**other))
    {
        let current = cluster.address_in_cluster(id, ip);
        // The node whose own address it is has recorded the right one.
        if current == Some(ip) {
            return None;
        }
        return Some(Freshness::stale_because(
            Why::Ambiguous,
            Some(*other),
            current,
        ));
    }
    // An add-on that follows the kubelet is as right as that is, which has a finding of its own.
    let mut known_by = cluster.listed(cluster.node(id), "InternalIP").into_iter();
    if known_by.any(|(own, _)| own == ip) {
        return None;
    }
    reach::fault(cluster, Audience::Nodes, id, ip, Choice::Picked)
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
        finding.other = current.map(|ip| ip.to_string().into());
        return Some(finding);
    }

    let current = current?;
    let differs = Freshness::stale_because(Why::Differs, Some(id), Some(current));
    let mut finding = Finding::of_pin(rule, pin, differs).against(current);
    finding.at_most_fragile();
    finding.may_stop = true;
    // An address on another network that nothing else has is usually a second network, and meant.
    let is_same_network = record
        .network()
        .is_some_and(|network| network.contains(current));
    let is_likely_meant = !is_same_network && !is_virtual && owner.is_none();
    Some(finding.only_a_note_if(is_likely_meant))
}
