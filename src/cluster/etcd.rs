//! etcd as a whole: its size, and whether enough of its members can reach each other.

use std::net::IpAddr;

use foldhash::HashMap;
use serde::Serialize;

use super::members::{self, Member};
use super::{Cluster, Node, NodeId};
use crate::address::{Host, is_routable};
use crate::input::Place;
use crate::layout::ProgramName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Quorum {
    Kept,
    Lost,
    Unknown,
}

#[derive(Debug, Default)]
pub(crate) struct Etcd {
    /// Empty if neither etcd's data nor a member list was read.
    pub(crate) members: Vec<Member>,
    /// False if they come from a database that may not have taken a later `member update`.
    pub(crate) is_exact: bool,
    /// How many members there are; `None` if that is unknown and may be one.
    pub(crate) size: Option<usize>,
    /// The nodes whose member cannot start or cannot be trusted by its peers.
    pub(crate) down: Vec<NodeId>,
    /// `None` where no etcd was seen.
    pub(crate) quorum: Option<Quorum>,
    by_node: HashMap<NodeId, usize>,
}

impl Etcd {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let (members, is_exact) = members::read(cluster);
        let by_node = members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((member.node?, index)))
            .collect();
        Self {
            members,
            is_exact,
            by_node,
            ..Self::default()
        }
    }

    pub(crate) fn member(&self, node: NodeId) -> Option<&Member> {
        self.by_node.get(&node).map(|index| &self.members[*index])
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.size.is_some_and(|size| size > 1)
    }

    pub(super) fn stored_addresses(&self, node: NodeId) -> Vec<(IpAddr, Place)> {
        let peers = self
            .member(node)
            .filter(|_| self.is_exact)
            .into_iter()
            .flat_map(|member| &member.peers);
        peers
            .filter_map(|(host, places)| Some((host.ip()?, places.first()?.clone())))
            .collect()
    }
}

impl Cluster {
    /// The hosts by which peers reach a node's member, once it is repaired.
    pub(crate) fn peer_hosts(&self, id: NodeId) -> Vec<Host> {
        let node = self.node(id);
        let Some(etcd) = node.contents.program(ProgramName::Etcd) else {
            return Vec::new();
        };
        let specific = |hosts: Vec<Host>| {
            hosts
                .into_iter()
                .filter(|host| host.ip().is_none_or(is_routable))
                .collect::<Vec<_>>()
        };
        let is_trusted = |member: &&Member| {
            self.etcd.is_exact || member.peers.iter().all(|(host, _)| host.ip().is_none())
        };
        let stored = self
            .etcd
            .member(id)
            .filter(is_trusted)
            .map(|member| member.peers.iter().map(|(host, _)| host.clone()).collect());
        let (advertised, listening) = (
            specific(etcd.hosts("initial-advertise-peer-urls")),
            specific(etcd.hosts("listen-peer-urls")),
        );
        // Nothing reads the advertised URL once there is data, so an address in it may be out of date.
        let is_doubtful = advertised
            .iter()
            .all(|host| host.ip().is_some_and(|ip| !node.has(ip)));
        let mut hosts =
            specific(stored.unwrap_or(if is_doubtful { listening } else { advertised }));
        hosts.retain(|host| !host.is_loopback());
        hosts
            .iter()
            .filter_map(|host| node.after_repair(host))
            .collect()
    }

    pub(super) fn judge_etcd(&mut self) {
        let runs_etcd = |node: &Node| node.contents.program(ProgramName::Etcd).is_some();
        let running: Vec<NodeId> = self
            .each_node()
            .filter(|(_, node)| runs_etcd(node))
            .map(|(id, _)| id)
            .collect();
        let voters = self
            .etcd
            .members
            .iter()
            .filter(|member| !member.is_learner)
            .count();
        self.etcd.size = if voters > 0 {
            Some(voters)
        } else {
            self.estimate_size(&running)
        };
        for index in 0..self.etcd.members.len() {
            let member = &self.etcd.members[index];
            let is_stale = |ip: IpAddr| match member.node {
                Some(id) => self.node(id).former(ip).is_some(),
                None => self.former(ip).is_some() && self.book.owner(ip).is_none(),
            };
            self.etcd.members[index].is_stale = member
                .peers
                .iter()
                .filter_map(|(host, _)| host.ip())
                .any(is_stale);
        }
        self.etcd.down = running
            .iter()
            .copied()
            .filter(|id| self.is_member_down(*id))
            .collect();
        if running.is_empty() && voters == 0 {
            return;
        }
        let size = self.etcd.size.unwrap_or(1);
        let majority = size / 2 + 1;
        let is_down = |id: &NodeId| self.etcd.down.binary_search(id).is_ok();
        let is_learner = |id: &NodeId| {
            self.etcd
                .member(*id)
                .is_some_and(|member| member.is_learner)
        };
        let unscanned_moved = self
            .etcd
            .members
            .iter()
            .filter(|m| m.is_stale && m.node.is_none_or(|id| !runs_etcd(self.node(id))))
            .count();
        let failed = self.etcd.down.iter().filter(|id| !is_learner(id)).count() + unscanned_moved;
        let proven = running
            .iter()
            .filter(|id| self.node(**id).is_complete && !is_down(id) && !is_learner(id))
            .count();
        // Members reach each other if either side can dial the other, so one right URL is enough to gather them.
        let is_dialable = self
            .etcd
            .members
            .iter()
            .any(|member| !member.is_stale && !member.node.as_ref().is_some_and(is_down));
        self.etcd.quorum = Some(
            if size.saturating_sub(failed) < majority || (voters > 1 && !is_dialable) {
                Quorum::Lost
            } else if proven >= majority {
                Quorum::Kept
            } else {
                Quorum::Unknown
            },
        );
    }

    /// Each node's `--initial-cluster` lists only the members before it, so it gives a floor, never a count.
    fn estimate_size(&self, running: &[NodeId]) -> Option<usize> {
        let listed = running
            .iter()
            .filter_map(|id| self.node(*id).contents.program(ProgramName::Etcd))
            .map(|etcd| etcd.hosts("initial-cluster").len());
        let names: foldhash::HashSet<&str> =
            running.iter().map(|id| &*self.node(*id).name).collect();
        let labelled = self
            .nodes
            .iter()
            .filter(|node| node.is_control_plane && node.object.is_some())
            .count();
        let size = listed
            .max()
            .unwrap_or(0)
            .max(names.len())
            .max(if running.is_empty() { 0 } else { labelled });
        (size > 1 || labelled > 0).then_some(size)
    }

    fn is_member_down(&self, id: NodeId) -> bool {
        let node = self.node(id);
        let Some(etcd) = node.contents.program(ProgramName::Etcd) else {
            return false;
        };
        let listeners = ["listen-peer-urls", "listen-client-urls"]
            .into_iter()
            .flat_map(|name| etcd.all(name));
        let cannot_bind = listeners
            .flat_map(|setting| setting.selected().hosts())
            .any(|(mention, place)| {
                let is_gone = |ip| {
                    is_routable(ip)
                        && node.lacks(ip)
                        && !node.allows_nonlocal_bind(ip)
                        && !node.repairs_at_boot(&place, ip)
                };
                mention.host.ip().is_some_and(is_gone)
            });
        let certificate = node
            .contents
            .certificate(ProgramName::Etcd, "peer-cert-file")
            .and_then(|file| file.certificate.as_ref());
        let is_distrusted = certificate.is_some_and(|certificate| {
            self.peer_hosts(id)
                .iter()
                .any(|host| !certificate.covers(host))
        });
        cannot_bind || (is_distrusted && self.etcd.is_shared())
    }
}
