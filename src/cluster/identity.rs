//! Which Nodes are one machine, and which machines are one Node.
//!
//! A renamed host leaves its first Node behind, and a clone brings its original's name along. Neither is a second
//! owner of an address, so this is settled before anything is called ambiguous.

use std::net::IpAddr;

use foldhash::HashMap;

use super::{Cluster, Node, NodeId};

/// The port of a real kubelet. Virtual ones share their host's address, each on another port.
const KUBELET_PORT: &str = "10250";

impl Cluster {
    /// Pairs each scanned machine with an earlier one that goes by the same name.
    pub(super) fn find_namesakes(&mut self) {
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            if let Some(first) = self.named(&node.name)
                && first.0 != index
                && node.is_complete
                && self.node(first).is_complete
            {
                self.nodes[index].namesake = Some(first);
            }
        }
    }

    /// Pairs each scanned node that has no Node of its own name with the Node at its address.
    pub(super) fn find_twins(&mut self) {
        let mut only_exported: HashMap<IpAddr, NodeId> = HashMap::default();
        for (id, node) in self.each_node().filter(|(_, node)| node.machine.is_none()) {
            for ip in self.telling_addresses(node) {
                only_exported.entry(ip).or_insert(id);
            }
        }
        for node in &mut self.nodes {
            if node.object.is_none() && node.is_complete {
                let at_its_addresses = node
                    .addresses
                    .iter()
                    .filter_map(|own| only_exported.get(&own.ip));
                node.twin = at_its_addresses.min().copied();
            }
        }
    }

    /// Pairs each Node that is down with the live one that has its machine or its address.
    pub(super) fn find_replaced_nodes(&mut self) {
        let mut by_machine = HashMap::default();
        let (mut by_address, mut scanned_at) = (HashMap::default(), HashMap::default());
        for (id, node) in self.each_node() {
            let is_live = node.machine.is_some() || node.is_ready == Some(true);
            if is_live && node.object.is_some() {
                by_machine.extend(self.machine_ids(node).map(|ids| (ids, id)));
                for ip in self.telling_addresses(node) {
                    by_address.insert(ip, id);
                    if node.is_complete {
                        scanned_at.insert(ip, id);
                    }
                }
            }
        }
        let mut pairs = Vec::new();
        for (id, node) in self.each_node() {
            if node.machine.is_some() {
                continue;
            }
            let of_machine = self.machine_ids(node).and_then(|ids| by_machine.get(&ids));
            let at_address = self
                .telling_addresses(node)
                .find_map(|ip| by_address.get(&ip));
            let live = match node.is_ready {
                // It shows Ready for a while after its machine has come back under another name.
                Some(true) => self
                    .telling_addresses(node)
                    .find_map(|ip| scanned_at.get(&ip))
                    .filter(|live| self.is_one_machine(node, self.node(**live))),
                Some(false) => of_machine.or(at_address),
                None if of_machine == at_address => of_machine,
                None => None,
            };
            pairs.extend(live.map(|live| (id, *live)));
        }
        for (id, live) in pairs {
            self.nodes[id.0].replaced_by = Some(live);
        }
    }

    /// The addresses that tell one machine from another, which the one that NAT gives to all does not.
    fn telling_addresses<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = IpAddr> {
        let addresses = node.own_addresses().map(|address| address.ip);
        addresses.filter(|ip| !self.conventions.is_nat_address(*ip))
    }

    /// Clones share the first of these and containers the second, so only both together name a machine.
    fn machine_ids(&self, node: &Node) -> Option<[&str; 2]> {
        let info = self.object_of(node)?.tree.at(&["status", "nodeInfo"]);
        let ids = ["machineID", "systemUUID"].map(|key| info.get(key).text());
        (!ids.contains(&"")).then_some(ids)
    }

    fn is_one_machine(&self, one: &Node, other: &Node) -> bool {
        let (Some(one), Some(other)) = (self.object_of(one), self.object_of(other)) else {
            return false;
        };
        let [one, other] = [one, other].map(|object| object.tree.at(&["status", "nodeInfo"]));
        let is_same = |key| one.get(key).text() == other.get(key).text();
        !one.get("machineID").text().is_empty() && is_same("machineID") && is_same("systemUUID")
    }

    pub(super) fn has_machine_of_its_own(&self, node: &Node) -> bool {
        let Some(object) = self.object_of(node) else {
            return !node.addresses.is_empty();
        };
        let port = ["status", "daemonEndpoints", "kubeletEndpoint", "Port"];
        node.is_complete || matches!(object.tree.at(&port).text(), "" | KUBELET_PORT)
    }
}
