//! Whether enough of etcd's voters are in touch, by the links between them.

use serde::Serialize;

use super::answer::{Answer, LinkState, Reason};
use super::calls::MOST_SERVERS;
use super::{Link, Links};
use crate::cluster::{Cluster, NodeId};
use crate::layout::Service;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Quorum {
    Kept,
    Lost,
    Unknown,
}

#[derive(Clone, Copy)]
struct Voter {
    node: Option<NodeId>,
    starts: LinkState,
}

impl Links<'_> {
    /// `None` where no etcd was seen.
    pub(crate) fn quorum(&self, cluster: &Cluster) -> Option<Quorum> {
        self.count_votes(cluster, &|answer| answer.state)
    }

    /// Whether a majority may be in touch where its members are. A restore cures no other fault, so no other counts.
    pub(crate) fn may_meet(&self, cluster: &Cluster) -> bool {
        let by_address = |answer: &Answer| match answer.reason {
            Reason::Stale
            | Reason::CannotBind
            | Reason::Diverged
            | Reason::NoSan
            | Reason::NotScanned => answer.state,
            Reason::SourceAddress if answer.state == LinkState::Failed => answer.state,
            _ => LinkState::Proven,
        };
        self.count_votes(cluster, &by_address) == Some(Quorum::Kept)
    }

    fn count_votes(
        &self,
        cluster: &Cluster,
        state_of: &dyn Fn(&Answer) -> LinkState,
    ) -> Option<Quorum> {
        let worst = |answers: &[Answer]| {
            answers
                .iter()
                .map(state_of)
                .min()
                .unwrap_or(LinkState::Proven)
        };
        let voters = self.voters(cluster, &worst);
        if voters.len() > MOST_SERVERS {
            return Some(Quorum::Unknown);
        }
        let links: Vec<&Link> = self
            .all
            .iter()
            .filter(|link| link.layout.server == Service::EtcdPeer)
            .collect();
        let one_way = |from: Voter, to: Voter| {
            let link = links
                .iter()
                .find(|link| link.from == from.node && link.to == to.node && to.node.is_some());
            link.map_or(LinkState::Unknown, |link| worst(&link.answers))
        };

        // Members are in touch if either can dial the other, and a leader needs only its own links.
        let best_majority = voters.iter().enumerate().map(|(position, &leader)| {
            let mut followers = Vec::new();
            for (other, &voter) in voters.iter().enumerate() {
                let link = if other == position {
                    LinkState::Proven
                } else {
                    one_way(leader, voter).max(one_way(voter, leader))
                };
                followers.push(link.min(leader.starts).min(voter.starts));
            }
            followers.sort_by(|a, b| b.cmp(a));
            followers[voters.len() / 2]
        });
        Some(match best_majority.max()? {
            LinkState::Failed => Quorum::Lost,
            LinkState::Unknown => Quorum::Unknown,
            LinkState::Proven => Quorum::Kept,
        })
    }

    fn voters(&self, cluster: &Cluster, worst: &dyn Fn(&[Answer]) -> LinkState) -> Vec<Voter> {
        let scanned = |id: NodeId| {
            let (_, answers) = self.members.iter().find(|(node, _)| *node == id)?;
            let is_known = if cluster.node(id).is_complete {
                LinkState::Proven
            } else {
                LinkState::Unknown
            };
            Some(worst(answers).min(is_known))
        };
        let mut voters = Vec::new();
        for member in cluster
            .etcd
            .members
            .iter()
            .filter(|member| !member.is_learner)
        {
            // A member whose files were not read cannot have started, if its node lost the address that it binds.
            let unread = if member.is_stale {
                LinkState::Failed
            } else {
                LinkState::Unknown
            };
            let starts = member.node.and_then(scanned).unwrap_or(unread);
            let has_started = if member.has_started {
                LinkState::Proven
            } else {
                LinkState::Unknown
            };
            voters.push(Voter {
                node: member.node,
                starts: starts.min(has_started),
            });
        }
        if voters.is_empty() {
            for (id, _) in &self.members {
                voters.push(Voter {
                    node: Some(*id),
                    starts: scanned(*id).unwrap_or(LinkState::Unknown),
                });
            }
            let unseen = Voter {
                node: None,
                starts: LinkState::Unknown,
            };
            voters.resize(voters.len().max(cluster.etcd.size.unwrap_or(0)), unseen);
        }
        voters
    }
}
