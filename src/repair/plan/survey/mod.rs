//! Reduces one judged cluster to a [`Situation`]: who moved where, and which files, certificates and objects lag.
//! This is the only part of a repair that reads clusters and findings.

mod certificates;
mod files;
mod findings;
mod lists;
mod members;
mod nodes;
mod questions;
mod results;

pub(in crate::repair) use self::results::{broken, corrected_export};
use super::situation::Situation;
use crate::audit::Judged;
use crate::cluster::{Client, Cluster, Move, NodeId};

/// What the operator has said on the command line, in answer to a plan's questions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answers {
    /// The scan has already applied these.
    pub(crate) moves: Vec<Move>,
    /// Nodes whose host was renamed, and that are no clones.
    pub(crate) renamed: Vec<String>,
    /// The node whose etcd data is to be kept, where the members hold that of several clusters.
    pub(crate) etcd_from: Option<String>,
}

pub(crate) fn survey(judged: &Judged, answers: &Answers) -> Situation {
    let cluster = &judged.cluster;
    let mut situation = Situation {
        cluster: cluster.name.clone(),
        endpoint: endpoint(cluster),
        ..Situation::default()
    };
    let mut by_name: Vec<_> = cluster.each_node().collect();
    by_name.sort_by_key(|(_, node)| &node.name);
    let mut scanned: Vec<NodeId> = Vec::new();
    for (id, node) in by_name {
        if node.machine.is_some() {
            scanned.push(id);
            situation.nodes.push(nodes::state(cluster, id));
        } else {
            situation.unscanned_nodes.push(node.name.to_string());
            for (old, new) in nodes::moves_of(node).iter() {
                situation.other_moves.add(old, new);
            }
        }
    }
    for change in &answers.moves {
        if cluster
            .former(change.old)
            .is_some_and(|(owner, _)| owner.is_none())
        {
            situation.other_moves.add(change.old, change.new);
        }
    }
    members::survey(cluster, answers, &mut situation);
    findings::sort_out(judged, &scanned, &mut situation);
    certificates::add_needs(&mut situation);
    questions::ask(judged, &scanned, answers, &mut situation);
    situation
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
    let configured = cluster.api.endpoints.hosts.first();
    let host = dialled_by(Client::Admin)
        .or(configured)
        .or(dialled_by(Client::Kubelet));
    host.map(ToString::to_string)
}
