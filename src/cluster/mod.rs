//! What is true: clusters, their nodes, the address book, etcd's members and who dials the API. Rules never feed it.

mod api;
mod assemble;
mod book;
mod etcd;
mod group;
mod history;
mod node;

use std::net::IpAddr;

pub(crate) use api::{Api, Dial};
pub(crate) use book::{AddressBook, Declared, Stability};
pub(crate) use etcd::{Etcd, Quorum};
pub(crate) use group::{Unit, group};
pub(crate) use node::{Former, Node, NodeId};

use crate::layout::{Document, Holdings};

/// One address that changes to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) old: IpAddr,
    pub(crate) new: IpAddr,
}

#[derive(Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) name: String,
    /// Scanned nodes first, then those that only an export names.
    pub(crate) nodes: Vec<Node>,
    /// Objects, and loose files that belong to no node.
    pub(crate) shared: Holdings,
    pub(crate) book: AddressBook,
    pub(crate) etcd: Etcd,
    pub(crate) api: Api,
}

impl Cluster {
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    pub(crate) fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    /// The cluster's own holdings, then each node's.
    pub(crate) fn holdings(&self) -> impl Iterator<Item = (Option<NodeId>, &Holdings)> {
        std::iter::once((None, &self.shared)).chain(self.each_node().map(|(id, node)| (Some(id), &node.holdings)))
    }

    /// One of kubeadm's ConfigMaps, if there is exactly one of that name.
    pub(crate) fn config_map(&self, name: &str) -> Option<&Document> {
        let is_system = |map: &Document| matches!(&*map.namespace, "" | "kube-system" | "kube-public");
        let mut found = self.shared.documents.iter().filter(|map| map.is("ConfigMap", name) && is_system(map));
        found.next().filter(|_| found.next().is_none())
    }

    /// The node's Node object.
    pub(crate) fn object_of(&self, node: &Node) -> Option<&Document> {
        node.object.map(|index| &self.shared.documents[index])
    }
}
