//! Which nodes hold one and the same history of etcd.
//!
//! A restore founds a new cluster, and `--force-new-cluster` takes a member out of its own while it keeps the id. Either
//! way the two sides refuse each other, and their revisions cannot be compared.

use std::cmp::Reverse;

use super::{Cluster, NodeId};
use crate::contents::{Kind, MemberList};

#[derive(Debug)]
pub(crate) struct Lineage {
    pub(crate) holders: Vec<NodeId>,
    /// How many voting members its own list has.
    voters: usize,
    /// Those of them whose data is not in the input, and may be the same.
    unseen: usize,
}

impl Lineage {
    /// Whether enough of its members may hold its data for it to have taken writes.
    pub(crate) fn can_serve(&self) -> bool {
        self.holders.len() + self.unseen > self.voters / 2
    }
}

type DataCopy<'a> = (NodeId, &'a MemberList);

/// The lineage that most nodes hold comes first.
pub(super) fn find(cluster: &Cluster) -> Vec<Lineage> {
    let mut copies: Vec<DataCopy> = Vec::new();
    for (id, node) in cluster.each_node() {
        let mut lists = node
            .contents
            .of_kind(Kind::EtcdMembers)
            .filter_map(|document| document.member_list.as_deref());
        if let Some(list) = lists.find(|list| !list.is_from_etcdctl && !list.members.is_empty())
            && node.etcd().is_some()
        {
            copies.push((id, list));
        }
    }
    let mut lineages = Vec::new();
    for of_one_cluster in grouped(&copies, is_same_cluster) {
        let sides = grouped(&of_one_cluster, know_each_other);
        let mut serving = sides
            .iter()
            .map(|side| lineage(cluster, side, &copies))
            .filter(Lineage::can_serve);
        // A member that was removed while it was off has an older list too, but it cannot have gone on without the rest.
        if serving.nth(1).is_some() {
            lineages.extend(sides.iter().map(|side| lineage(cluster, side, &copies)));
        } else {
            lineages.push(lineage(cluster, &of_one_cluster, &copies));
        }
    }
    lineages.sort_by_key(|lineage| Reverse((lineage.holders.len(), lineage.voters)));
    lineages
}

/// Two copies are in one group if a chain of related ones joins them.
fn grouped<'a>(
    copies: &[DataCopy<'a>],
    are_related: fn(&MemberList, &MemberList) -> bool,
) -> Vec<Vec<DataCopy<'a>>> {
    let mut groups: Vec<Vec<DataCopy>> = Vec::new();
    for copy in copies {
        let joins =
            |group: &mut Vec<DataCopy>| group.iter().any(|(_, other)| are_related(copy.1, other));
        let mut joined: Vec<DataCopy> = groups.extract_if(.., joins).flatten().collect();
        joined.push(*copy);
        groups.push(joined);
    }
    groups.sort_by_key(|group| group[0].0);
    groups
}

fn lineage(cluster: &Cluster, side: &[DataCopy], all: &[DataCopy]) -> Lineage {
    let mut voters = Vec::new();
    for (_, list) in side {
        let listed: Vec<_> = list
            .members
            .iter()
            .filter(|member| !member.is_learner || !list.is_exact)
            .collect();
        if listed.len() > voters.len() {
            voters = listed;
        }
    }
    let unseen = voters.iter().filter(|member| {
        let is_its_copy = |(id, list): &DataCopy| {
            list.own_id == Some(member.id) || cluster.node(*id).member_name() == Some(&member.name)
        };
        !all.iter().any(is_its_copy)
    });
    Lineage {
        holders: side.iter().map(|(id, _)| *id).collect(),
        unseen: unseen.count(),
        voters: voters.len(),
    }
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

/// A member that was forced has removed all the others from its list.
fn know_each_other(one: &MemberList, other: &MemberList) -> bool {
    let lists = |list: &MemberList, id: Option<u64>| {
        id.is_none_or(|id| list.members.iter().any(|member| member.id == id))
    };
    lists(one, other.own_id) && lists(other, one.own_id)
}
