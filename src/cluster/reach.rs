//! Whether an address that a node really has is of any use to the other nodes.
//!
//! Two things can be wrong with it. It is ambiguous if another machine has it too, as every Vagrant machine has
//! 10.0.2.15. It is out of reach if it lies on a network that the others are not on. A scan cannot see routers, so the
//! second is proven only for a bridge that the node made for its own containers.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::successor::prefer;
use super::{Cluster, Node, NodeId, Ranges};
use crate::address::{AddressTable, is_public};
use crate::input::Interface;

/// What stands between a node's address and the other nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Barrier {
    Bridge,
    Nat,
    Vpn,
    OtherNetwork,
}

/// How a program came by its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// A person chose it, and may know of a route that a scan cannot see.
    Configured,
    Picked,
}

#[derive(Debug, Default)]
pub(crate) struct Reach {
    /// The machines that have each shared address, the control planes first.
    sharers: HashMap<IpAddr, Vec<NodeId>>,
    /// The addresses that only one node has.
    unshared: AddressTable<NodeId>,
    /// The networks of the scanned nodes whose Node is in the input.
    listed_links: Ranges,
    on_a_vpn: usize,
    fully_known: usize,
    machines: usize,
}

impl Reach {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let mut reach = Self::default();
        let twins: HashSet<NodeId> = cluster.nodes.iter().filter_map(|node| node.twin).collect();
        let mut holders: HashMap<IpAddr, Vec<NodeId>> = HashMap::default();
        for (id, node) in cluster.each_node() {
            let is_counted_elsewhere =
                twins.contains(&id) || node.replaced_by.is_some() || node.namesake.is_some();
            if is_counted_elsewhere || !cluster.has_machine_of_its_own(node) {
                continue;
            }
            reach.machines += 1;
            reach.fully_known += usize::from(node.is_complete);
            let mut addresses = node.own_addresses();
            reach.on_a_vpn += usize::from(addresses.any(|address| cluster.is_on_vpn(address)));
            for address in cluster.reachable_addresses(node) {
                if let (Some(_), Some(link)) = (node.object, address.link()) {
                    reach.listed_links.insert(link);
                }
                let nodes = holders.entry(address.ip).or_default();
                if nodes.last() != Some(&id) {
                    nodes.push(id);
                }
            }
        }
        let mut unshared = Vec::new();
        for (ip, mut nodes) in holders {
            // A node that moved may have taken another's address, and that one's Node is then merely out of date.
            if nodes.iter().any(|id| !cluster.node(*id).formers.is_empty()) {
                nodes.retain(|id| cluster.node(*id).is_complete);
            }
            if nodes.len() > 1 {
                nodes.sort_by_key(|id| !cluster.node(*id).is_control_plane);
                reach.sharers.insert(ip, nodes);
            } else {
                unshared.extend(nodes.first().map(|id| (ip, *id)));
            }
        }
        reach.unshared = unshared.into_iter().collect();
        reach
    }

    /// The machines that have the address, the control planes first. It is empty unless there are several.
    pub(crate) fn sharers(&self, ip: IpAddr) -> &[NodeId] {
        self.sharers.get(&ip).map_or(&[], Vec::as_slice)
    }

    /// Whether the address is on the network of a scanned node, and the input has the cluster's Nodes too.
    pub(crate) fn has_listed_node_beside(&self, ip: IpAddr) -> bool {
        self.listed_links.contains(ip)
    }

    fn has_neighbour(&self, id: NodeId, address: &Interface) -> bool {
        let Some(link) = address.link() else {
            return false;
        };
        let on_link = self.unshared.inside(link.into());
        on_link.iter().any(|(_, other)| *other != id)
    }
}

impl Cluster {
    /// Several machines put one address on `lo` on purpose, and a virtual IP is meant to change hands.
    fn reachable_addresses<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Interface> {
        let addresses = node.own_addresses();
        addresses.filter(|address| address.name != "lo" && !self.book.is_virtual(address.ip))
    }

    fn is_on_vpn(&self, address: &Interface) -> bool {
        self.conventions.is_vpn_interface(&address.name)
    }

    /// Whether a node is proven to depend on an address that it lists. A Node may outlast its machine, and so shows that
    /// only while it is Ready, or for an address that no machine hands on to the next.
    pub(crate) fn depends_on(&self, id: NodeId, ip: IpAddr) -> bool {
        let node = self.node(id);
        // Nodes at different sites may have one private address, and be reached by their external ones.
        let external = self.listed(node, "ExternalIP");
        if external.iter().any(|(other, _)| *other != ip) {
            return false;
        }
        let by_default = self.conventions.is_nat_address(ip);
        node.is_complete || node.is_ready.unwrap_or(by_default)
    }

    /// The node's address on the network that the cluster uses, if only one of this family can be that.
    pub(crate) fn address_in_cluster(&self, id: NodeId, like: IpAddr) -> Option<IpAddr> {
        Some(self.interface_in_cluster(id, like)?.0.ip)
    }

    /// The second part says whether anything shows that the cluster uses it.
    fn interface_in_cluster(&self, id: NodeId, like: IpAddr) -> Option<(&Interface, bool)> {
        let node = self.node(id);
        let mut candidates: Vec<&Interface> = self.reachable_addresses(node).collect();
        candidates.retain(|address| {
            address.ip.is_ipv4() == like.is_ipv4()
                && self.reach.sharers(address.ip).is_empty()
                && !self.conventions.is_nat_address(address.ip)
        });
        let has_neighbours = prefer(&mut candidates, |address| {
            self.reach.has_neighbour(id, address)
        });
        let is_configured = prefer(&mut candidates, |address| {
            node.advertised.contains(&address.ip) || node.bound.contains_key(&address.ip)
        });
        let leads_to_api = prefer(&mut candidates, |address| {
            let mut dialled = self
                .api
                .dials_of(Some(id))
                .filter_map(|dial| dial.host.ip());
            dialled.any(|ip| address.is_on_link(ip))
        });
        prefer(&mut candidates, |address| !self.is_on_vpn(address));
        match candidates[..] {
            [only] => Some((only, has_neighbours || is_configured || leads_to_api)),
            _ => None,
        }
    }

    /// What keeps the other nodes from one of this node's addresses, as far as its interfaces show.
    pub(crate) fn barrier(&self, id: NodeId, ip: IpAddr, choice: Choice) -> Option<Barrier> {
        let (node, reach) = (self.node(id), &self.reach);
        let address = node.addresses.iter().find(|address| address.ip == ip)?;
        if !node.is_complete || self.book.is_virtual(ip) || reach.has_neighbour(id, address) {
            return None;
        }
        let (usual, is_confirmed) = self.interface_in_cluster(id, ip)?;
        if usual.name == address.name {
            return None;
        }
        let has_neighbours = reach.has_neighbour(id, usual);
        if node.internal_interfaces.contains(&address.name) {
            // A single address on a dummy interface is there to be announced by a routing protocol.
            let is_network = address
                .link()
                .is_some_and(|link| link.network() != link.broadcast());
            return (is_network && has_neighbours).then_some(Barrier::Bridge);
        }
        if self.conventions.is_nat_address(ip) {
            return Some(Barrier::Nat);
        }
        let is_suspect = match choice {
            Choice::Picked => is_confirmed && (has_neighbours || reach.machines == 1),
            // A Node lists one network only, so it takes a second scanned machine to show that it lacks this one.
            Choice::Configured => has_neighbours && reach.fully_known > 1 && !is_public(ip),
        };
        if !is_suspect {
            None
        } else if !self.is_on_vpn(address) {
            Some(Barrier::OtherNetwork)
        } else {
            (reach.on_a_vpn == 1).then_some(Barrier::Vpn)
        }
    }

    /// The address that a program takes when it is given none: the first on the default route's interface.
    pub(crate) fn default_address(&self, node: &Node) -> Option<IpAddr> {
        let route = node
            .machine
            .as_ref()?
            .info
            .default_routes
            .iter()
            .flatten()
            .next();
        let mut addresses = node.own_addresses();
        let first = addresses.find(|address| match route {
            Some(route) => address.name == route.interface && address.ip.is_ipv6() == route.ipv6,
            // An older bundle has no routes, but a NAT adapter is there to be the way out.
            None => self.conventions.is_nat_address(address.ip),
        })?;
        Some(first.ip)
    }
}
