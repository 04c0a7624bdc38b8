//! What is true: clusters, their nodes, the address book, etcd's members and who dials the API. Rules never feed it.

mod api;
mod assemble;
mod book;
mod copies;
mod etcd;
mod facts;
mod group;
mod history;
mod members;
mod node;

use std::net::IpAddr;

pub(crate) use api::{Api, Dial};
pub(crate) use book::{AddressBook, Declared, Stability};
pub(crate) use etcd::{Etcd, Quorum};
pub(crate) use group::{InputGroup, group};
pub(crate) use members::member_name;
pub(crate) use node::{Former, Node, NodeId};

use crate::address::parse_ip;
use crate::layout::{Contents, Conventions, Document, Kind, KubeadmMap};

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
    pub(crate) shared: Contents,
    pub(crate) book: AddressBook,
    pub(crate) etcd: Etcd,
    pub(crate) api: Api,
    pub(crate) conventions: std::sync::Arc<Conventions>,
    by_name: foldhash::HashMap<compact_str::CompactString, usize>,
}

impl Cluster {
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    pub(crate) fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (NodeId(index), node))
    }

    /// The cluster's own contents, then each node's.
    pub(crate) fn contents(&self) -> impl Iterator<Item = (Option<NodeId>, &Contents)> {
        std::iter::once((None, &self.shared)).chain(
            self.each_node()
                .map(|(id, node)| (Some(id), &node.contents)),
        )
    }

    /// One of kubeadm's ConfigMaps, if there is exactly one of that name.
    pub(crate) fn config_map(&self, which: KubeadmMap) -> Option<&Document> {
        let is_system =
            |map: &Document| matches!(&*map.namespace, "" | "kube-system" | "kube-public");
        let mut found = self
            .shared
            .documents
            .iter()
            .filter(|map| map.is(Kind::ConfigMap, which.name()) && is_system(map));
        found.next().filter(|_| found.next().is_none())
    }

    pub(crate) fn named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).map(|index| NodeId(*index))
    }

    /// The node that a Node object describes.
    pub(crate) fn node_of(&self, object: &Document) -> Option<NodeId> {
        if object.kind == Kind::Node {
            self.named(&object.name)
        } else {
            None
        }
    }

    /// For a node without a Node of its own name, the one at its address. The search is left out in a large cluster.
    pub(crate) fn twin_of(&self, node: &Node) -> Option<&Document> {
        if node.object.is_some() || !node.is_complete || self.nodes.len() > 256 {
            return None;
        }
        let is_twin = |other: &&Node| {
            other.machine.is_none() && other.addresses.iter().any(|own| node.has(own.ip))
        };
        self.object_of(self.nodes.iter().find(is_twin)?)
    }

    /// The node's Node object.
    pub(crate) fn object_of(&self, node: &Node) -> Option<&Document> {
        node.object.map(|index| &self.shared.documents[index])
    }
}

impl std::str::FromStr for Move {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ends = text
            .split_once('=')
            .and_then(|(old, new)| Some((parse_ip(old)?, parse_ip(new)?)));
        match ends.ok_or("expected OLD=NEW, two IP addresses")? {
            (old, new) if old == new => Err("the two addresses are the same".into()),
            (old, new) => Ok(Self { old, new }),
        }
    }
}
