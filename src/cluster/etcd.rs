//! etcd as a whole: its size, and which of its members have moved.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::lineage::{self, Lineage};
use super::members::{self, Member};
use super::{Cluster, Node, NodeId};
use crate::address::{Host, is_routable};
use crate::input::Place;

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
    /// More than one if only some members were restored, or one was forced. `members` are those of the first.
    pub(crate) lineages: Vec<Lineage>,
    by_node: HashMap<NodeId, usize>,
}

impl Etcd {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let lineages = lineage::find(cluster);
        let (members, is_exact) = members::read(cluster, lineages.get(1..).unwrap_or_default());
        let by_node = members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((member.node?, index)))
            .collect();
        Self {
            members,
            is_exact,
            lineages,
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
        if !self.is_exact {
            return Vec::new();
        }
        let peers = self
            .member(node)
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
        let Some(etcd) = node.etcd() else {
            return Vec::new();
        };
        let is_by_name = |member: &Member| member.peers.keys().all(|host| host.ip().is_none());
        let advertised = specific(etcd.hosts("initial-advertise-peer-urls"));
        // Nothing reads the advertised URL once there is data, so an address in it may be out of date.
        let is_outdated = advertised
            .iter()
            .all(|host| host.ip().is_some_and(|ip| !node.has(ip)));
        let hosts = match self.etcd.member(id) {
            Some(member) if self.etcd.is_exact || is_by_name(member) => {
                specific(member.peers.keys().cloned().collect())
            }
            _ if is_outdated => specific(etcd.hosts("listen-peer-urls")),
            _ => advertised,
        };
        hosts
            .iter()
            .filter_map(|host| node.after_repair(host))
            .collect()
    }

    pub(super) fn judge_etcd(&mut self) {
        let running = self.each_node().filter(|(_, node)| node.etcd().is_some());
        let running: Vec<NodeId> = running.map(|(id, _)| id).collect();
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
            self.etcd.members[index].is_stale = self.has_moved(&self.etcd.members[index]);
        }
        self.etcd.down = running
            .into_iter()
            .filter(|id| self.is_member_down(*id))
            .collect();
    }

    /// Whether a member's stored peer URL has an address that its node gave up.
    fn has_moved(&self, member: &Member) -> bool {
        member
            .peers
            .keys()
            .filter_map(Host::ip)
            .any(|ip| match member.node {
                Some(id) => self.node(id).former(ip).is_some(),
                None => self.former(ip).is_some() && self.book.owner(ip).is_none(),
            })
    }

    /// Each node's `--initial-cluster` lists only the members before it, so it gives a floor, never a count.
    fn estimate_size(&self, running: &[NodeId]) -> Option<usize> {
        let mut size = 0;
        let mut names = HashSet::default();
        for node in running.iter().map(|id| self.node(*id)) {
            names.insert(&node.name);
            let listed = node
                .etcd()
                .map_or(0, |etcd| etcd.hosts("initial-cluster").len());
            size = size.max(listed).max(names.len());
        }
        let labelled = self
            .nodes
            .iter()
            .filter(|node| node.is_control_plane && node.object.is_some())
            .count();
        if !running.is_empty() {
            size = size.max(labelled);
        }
        (size > 1 || labelled > 0).then_some(size)
    }

    fn is_member_down(&self, id: NodeId) -> bool {
        let node = self.node(id);
        let is_stray = self
            .etcd
            .lineages
            .iter()
            .skip(1)
            .any(|lineage| lineage.holders.contains(&id));
        if is_stray || cannot_bind(node) {
            return true;
        }
        let Some(certificate) = node.peer_certificate() else {
            return false;
        };
        self.etcd.is_shared()
            && !self
                .peer_hosts(id)
                .iter()
                .all(|host| certificate.covers(host))
    }
}

/// Without wildcard and loopback addresses, which lead no peer to a member.
fn specific(mut hosts: Vec<Host>) -> Vec<Host> {
    hosts.retain(|host| host.ip().is_none_or(is_routable) && !host.is_loopback());
    hosts
}

/// Whether the node's etcd listens on an address that the node lacks.
fn cannot_bind(node: &Node) -> bool {
    let Some(etcd) = node.etcd() else {
        return false;
    };
    let listeners = etcd
        .all("listen-peer-urls")
        .chain(etcd.all("listen-client-urls"));
    for (mention, place) in listeners.flat_map(|setting| setting.selected().hosts()) {
        let Some(ip) = mention.host.ip().filter(|ip| is_routable(*ip)) else {
            continue;
        };
        if node.lacks(ip) && !node.allows_nonlocal_bind(ip) && !node.repairs_at_boot(&place, ip) {
            return true;
        }
    }
    false
}
