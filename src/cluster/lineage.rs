//! Which nodes hold the data of one and the same etcd cluster.
//!
//! A restore founds a new cluster. If only some members went through it, they and the others refuse each other, and
//! their revisions cannot be compared: the advised way to restore adds a thousand million.

use std::cmp::Reverse;

use super::{Cluster, NodeId};
use crate::contents::{Kind, MemberList, ProgramName};

#[derive(Debug)]
pub(crate) struct Lineage {
    pub(crate) holders: Vec<NodeId>,
    /// How many voting members its own list has.
    voters: usize,
}

impl Lineage {
    /// Whether enough of its members hold its data for it to have taken writes.
    pub(crate) fn can_serve(&self) -> bool {
        self.holders.len() > self.voters / 2
    }
}

/// The lineage that most nodes hold comes first.
pub(super) fn find(cluster: &Cluster) -> Vec<Lineage> {
    let mut found: Vec<(&MemberList, Lineage)> = Vec::new();
    for (id, node) in cluster.each_node() {
        let mut lists = node
            .contents
            .of_kind(Kind::EtcdMembers)
            .filter_map(|document| document.member_list.as_deref());
        let Some(list) = lists.find(|list| !list.is_from_etcdctl && !list.members.is_empty())
        else {
            continue;
        };
        if node.contents.program(ProgramName::Etcd).is_none() {
            continue;
        }
        let voters = list
            .members
            .iter()
            .filter(|member| !member.is_learner || !list.is_exact)
            .count();
        match found
            .iter_mut()
            .find(|(known, _)| is_same_cluster(known, list))
        {
            Some((_, lineage)) => {
                lineage.holders.push(id);
                lineage.voters = lineage.voters.max(voters);
            }
            None => found.push((
                list,
                Lineage {
                    holders: vec![id],
                    voters,
                },
            )),
        }
    }
    let mut lineages: Vec<Lineage> = found.into_iter().map(|(_, lineage)| lineage).collect();
    lineages.sort_by_key(|lineage| Reverse((lineage.holders.len(), lineage.voters)));
    lineages
}

/// The cluster's id is in the log. Without that, a restore shows in the members' ids, which it makes anew.
fn is_same_cluster(one: &MemberList, other: &MemberList) -> bool {
    if let (Some(one), Some(other)) = (one.cluster_id, other.cluster_id) {
        return one == other;
    }
    one.members
        .iter()
        .any(|member| other.members.iter().any(|known| known.id == member.id))
}
