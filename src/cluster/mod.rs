//! What is true of each cluster: its nodes, who owns each address, etcd's members and who dials the API.
//!
//! The work has three steps. [`group`] sorts the inputs into clusters, [`Cluster::gather`] gives each file to its
//! node, and [`Cluster::conclude`] works out the rest. Rules only read the result and never feed it, so a user's
//! rule cannot change what another rule sees.

mod api;
mod assemble;
mod book;
mod copies;
mod dials;
mod etcd;
mod facts;
mod formers;
mod group;
mod history;
mod hosts_file;
mod identity;
mod lineage;
mod members;
mod memory;
mod moves;
mod names;
mod node;
mod node_objects;
mod reach;
mod repair_mark;
pub(crate) mod routes;
mod sans;
mod services;
mod stability;
mod subnets;
mod successor;
mod workloads;

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

pub(crate) use self::repair_mark::RepairMark;
pub(crate) use api::Api;
pub(crate) use book::{AddressBook, Declared, Ranges};
pub(crate) use dials::{Client, Dial};
pub(crate) use etcd::Etcd;
pub(crate) use group::{group, group_as_named};
pub(crate) use hosts_file::HostsLine;
pub(crate) use lineage::Lineage;
pub(crate) use members::{Member, member_place};
pub(crate) use memory::RememberedMove;
pub(crate) use moves::{GivenMove, InvalidMove, Move, RangeMove};
pub(crate) use node::{Former, Node, NodeId};
pub(crate) use reach::{Barrier, Choice, Reach};
pub(crate) use sans::Sans;
pub(crate) use services::Services;
pub(crate) use stability::Stability;

use crate::contents::{Contents, Document, Kind, KubeadmMap};
use crate::input::LiveReport;
use crate::layout::Conventions;
use crate::repository::Roster;

#[derive(Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) name: String,
    /// Scanned nodes come first, then those that only an export names.
    pub(crate) nodes: Vec<Node>,
    /// The cluster's objects, and the loose files that belong to no node.
    pub(crate) shared: Contents,
    pub(crate) book: AddressBook,
    pub(crate) roster: Roster,
    pub(crate) etcd: Etcd,
    pub(crate) api: Api,
    pub(crate) reach: Reach,
    pub(crate) services: Services,
    pub(crate) conventions: Arc<Conventions>,
    by_name: HashMap<CompactString, NodeId>,
    /// Where each of kubeadm's ConfigMaps is among the shared documents. A repository may hold several of one name.
    kubeadm_maps: HashMap<KubeadmMap, Vec<usize>>,
}

impl Cluster {
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    pub(crate) fn take_live_report(&mut self, id: NodeId, report: LiveReport) {
        if let Some(machine) = &mut self.nodes[id.0].machine {
            machine.info.live = Some(report);
        }
    }

    pub(crate) fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.map(|(index, node)| (NodeId(index), node))
    }

    /// The nodes that run an API server.
    pub(crate) fn control_planes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.api.servers.iter().map(|id| (*id, self.node(*id)))
    }

    /// The control plane, if the input shows exactly one.
    pub(crate) fn only_control_plane(&self) -> Option<&Node> {
        match self.api.servers[..] {
            [only] => Some(self.node(only)),
            _ => None,
        }
    }

    /// The shared contents, which have no node, and then each node's.
    pub(crate) fn contents(&self) -> impl Iterator<Item = (Option<NodeId>, &Contents)> {
        let of_nodes = self
            .each_node()
            .map(|(id, node)| (Some(id), &node.contents));
        std::iter::once((None, &self.shared)).chain(of_nodes)
    }

    /// One of kubeadm's ConfigMaps. Of two with one name neither counts, since nothing says which is in use.
    pub(crate) fn config_map(&self, which: KubeadmMap) -> Option<&Document> {
        match self.kubeadm_maps.get(&which)?[..] {
            [only] => Some(&self.shared.documents[only]),
            _ => None,
        }
    }

    pub(crate) fn named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The node that a document describes, if the document is a Node.
    pub(crate) fn node_of(&self, object: &Document) -> Option<NodeId> {
        if object.kind == Kind::Node {
            self.named(&object.name)
        } else {
            None
        }
    }

    /// The Node object that has the node's name.
    pub(crate) fn object_of(&self, node: &Node) -> Option<&Document> {
        node.object.map(|index| &self.shared.documents[index])
    }

    /// For a node that has no Node of its own name, the Node at its address. That is what a renamed host looks like.
    pub(crate) fn twin_of(&self, node: &Node) -> Option<&Document> {
        self.object_of(self.node(node.twin?))
    }
}
