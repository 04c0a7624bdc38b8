//! Reduces one judged cluster to a `Situation`: who moved where, and which files, certificates and objects lag.

mod findings;
mod members;
mod nodes;

use std::net::IpAddr;

use super::situation::Situation;
use crate::audit::Judged;
use crate::cluster::{Cluster, Move, Node, NodeId};

/// `asked` holds the moves from the command line, which the cluster has already applied.
pub(crate) fn survey(judged: &Judged, asked: &[Move]) -> Situation {
    let cluster = &judged.cluster;
    let (mut scanned, unscanned): (Vec<_>, Vec<_>) = cluster
        .each_node()
        .partition(|(_, node)| node.machine.is_some());
    scanned.sort_by_key(|(_, node)| &node.name);

    let is_ownerless = |change: &&Move| {
        cluster
            .former(change.old)
            .is_some_and(|(owner, _)| owner.is_none())
    };
    let ownerless = asked
        .iter()
        .filter(is_ownerless)
        .map(|change| (change.old, change.new));
    let mut situation = Situation {
        cluster: cluster.name.clone(),
        machines: scanned
            .iter()
            .map(|(_, node)| nodes::machine(cluster, node))
            .collect(),
        other_moves: unscanned
            .iter()
            .flat_map(|(_, node)| moves_of(node))
            .chain(ownerless)
            .collect(),
        endpoint: endpoint(cluster),
        unscanned_nodes: unscanned
            .iter()
            .map(|(_, node)| node.name.to_string())
            .collect(),
        ..Situation::default()
    };
    situation.unscanned_nodes.sort();
    members::survey(cluster, &mut situation);
    let ids: Vec<NodeId> = scanned.iter().map(|(id, _)| *id).collect();
    findings::sort_out(judged, &ids, &mut situation);

    for (old, new) in situation
        .all_moves()
        .iter()
        .filter(|(old, new)| old.is_ipv4() != new.is_ipv4())
    {
        situation.questions.insert(format!(
            "{old} cannot become {new}: a cluster's Services and pods keep the address family that it was built with."
        ));
    }
    for pair in scanned
        .windows(2)
        .filter(|pair| pair[0].1.name == pair[1].1.name)
    {
        situation.questions.insert(format!(
            "Two inputs are node {}. Give only the newer one.",
            pair[0].1.name
        ));
    }
    situation
}

fn moves_of(node: &Node) -> impl Iterator<Item = (IpAddr, IpAddr)> {
    node.formers
        .values()
        .filter_map(|former| Some((former.ip, former.now?)))
}

/// What the cluster really dials outranks what it was configured with.
fn endpoint(cluster: &Cluster) -> Option<String> {
    let dialled_by = |client| {
        cluster
            .api
            .dials
            .iter()
            .find(|dial| dial.client == client)
            .map(|dial| &dial.host)
    };
    let configured = || cluster.api.endpoints.hosts.first();
    dialled_by(crate::cluster::Client::Admin)
        .or_else(configured)
        .or_else(|| dialled_by(crate::cluster::Client::Kubelet))
        .map(ToString::to_string)
}
