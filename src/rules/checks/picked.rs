//! An address that a program picks for itself. It is in no file of the node, and is a pin all the same.

use std::net::IpAddr;

use foldhash::HashSet;

use crate::address::{Host, is_routable};
use crate::cluster::{Choice, Cluster, Node, NodeId};
use crate::input::Place;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::freshness::Why;
use crate::rules::pin::Pin;
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::Audience;
use crate::rules::{Finding, Role, Rule, reach};

const CONFIGURED: Parameter = Parameter {
    name: "configured",
    about: "The node's settings that give the program an address, so that it picks none.",
};

const PROGRAM: Parameter = Parameter {
    name: "program",
    about: "A value that shows the program on a node. A finding about a pick that nothing has recorded stands there.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "The address that a program picked, if another machine has it too or the others cannot reach it. Where no \
            object records the pick, the default route tells it, and that is at most a warning. With \
            `role = \"identify\"` the program tries the host's name first, and two nodes with one pick are broken.",
    matches: Some("The recorded address: in a Node, or for a control plane in any other object."),
    parameters: &[CONFIGURED, PROGRAM],
    reads: &[RuleKey::ReachedBy, RuleKey::IfStale],
    ..Check::new("picked-address", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut recorded = HashSet::default();
    rule.selectors.each(&cluster.shared, &mut |value| {
        let of_object = value.document.and_then(|object| cluster.node_of(object));
        for (ip, place) in addresses_of(&value) {
            let Some(id) = of_object.or_else(|| control_plane_at(cluster, ip)) else {
                continue;
            };
            recorded.insert(id);
            let pick = Pin::new(Host::Ip(ip), place, Some(id));
            sink.report_all(judge(cluster, rule, id, pick));
        }
    });
    for (id, node) in cluster.each_node() {
        if !recorded.contains(&id)
            && let Some(ip) = cluster.default_address(node)
            && let Some(place) = picks_by_default_route(rule, node)
            && let Some(mut finding) =
                judge(cluster, rule, id, Pin::new(Host::Ip(ip), place, Some(id)))
        {
            finding.at_most_fragile();
            sink.report(finding);
        }
    }
}

fn control_plane_at(cluster: &Cluster, ip: IpAddr) -> Option<NodeId> {
    let (id, _) = cluster.control_planes().find(|(_, node)| node.has(ip))?;
    Some(id)
}

fn judge<'r>(cluster: &Cluster, rule: &'r Rule, id: NodeId, pick: Pin) -> Option<Finding<'r>> {
    let ip = pick.host.ip()?;
    let choice = if is_configured(rule, cluster.node(id)) {
        Choice::Configured
    } else {
        Choice::Picked
    };
    let audience = rule.audience().unwrap_or(Audience::Nodes);
    let mut fault = reach::fault(cluster, audience, id, ip, choice)?;
    // Whoever dials a name that two nodes go by reaches at most one of them.
    if let Some(stale) = fault.stale()
        && let (Why::Ambiguous, Some(other), Some(Role::Identify)) =
            (stale.why, stale.owner, rule.role)
        && let listed = cluster.listed(cluster.node(other), "InternalIP")
        && listed.iter().any(|(known_by, _)| *known_by == ip)
    {
        fault = fault.proven_if(cluster.depends_on(id, ip) && cluster.depends_on(other, ip));
    }
    Some(Finding::of_pin(rule, pick, fault))
}

fn is_configured(rule: &Rule, node: &Node) -> bool {
    let addresses = rule.with(&CONFIGURED).addresses(&node.contents);
    addresses.iter().any(|(ip, _)| is_routable(*ip))
}

/// The program's place on a node where it will go by the default route.
fn picks_by_default_route(rule: &Rule, node: &Node) -> Option<Place> {
    let by_name = node.resolve(&Host::name(&node.name));
    let goes_by_name = rule.role == Some(Role::Identify) && by_name.into_iter().any(is_routable);
    if goes_by_name || is_configured(rule, node) {
        return None;
    }
    let mut place = None;
    rule.with(&PROGRAM).each(&node.contents, &mut |value| {
        place.get_or_insert_with(|| value.place());
    });
    place
}
