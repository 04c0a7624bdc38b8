//! Does an address lead from the client's node to the server's?
//!
//! A scan sees no router. Two nodes on one network are proven to meet. Between networks it takes a connection that the
//! kernel lists, or for the way back to a node that has one, a route.

use std::net::IpAddr;

use ipnetwork::IpNetwork;

use super::answer::{Answer, Reason};
use super::judge::{Hop, Judge};
use crate::address::is_public;
use crate::cluster::{Node, NodeId};
use crate::contents::KubeadmMap;
use crate::input::Interface;
use crate::layout::Service;

impl Judge<'_, '_> {
    pub(super) fn way_to_node(&self, hop: Hop, to: NodeId, ip: IpAddr) -> Option<Answer> {
        let Some((from, client)) = hop.from.zip(self.scanned_client(hop)) else {
            return Some(Reason::NotScanned.unknown());
        };
        let server = self.scene.node(to);
        if let Some(answer) = without_a_way(client, ip) {
            return Some(answer);
        }
        if let Some(answer) = bridge_in_the_way(client, server, ip) {
            return Some(answer);
        }
        if interface_towards(client, ip).is_some() {
            return Some(Reason::OnLink.proven());
        }
        if self.scene.is_connected(from, ip, None) {
            return Some(Reason::Connected.proven());
        }

        let source = self.source_address(client, ip);
        let is_across = source.is_some_and(|source| is_public(source) != is_public(ip));
        let is_between_members = hop.call.layout.server == Service::EtcdPeer;
        if is_between_members
            && let Some(shared) = server
                .own_addresses()
                .find(|own| interface_towards(client, own.ip).is_some())
        {
            let detail = format!(
                "{} is dialled at {ip}, though the two share the network of {}",
                server.name, shared.ip
            );
            return Some(Reason::Across.unknown().with(detail));
        }
        if let Some(source) = source.filter(|_| is_across && (is_between_members || !is_public(ip)))
        {
            return Some(Reason::Across.unknown().with(format!(
                "of {source} and {ip}, one is public and one private"
            )));
        }
        if !is_public(ip) && (self.outside.contains(&from) || self.outside.contains(&to)) {
            return Some(Reason::Behind.unknown().with(ip));
        }
        // The node's own way to the API needs a connection, and shows that the two networks are joined.
        let is_way_back = hop.target.meant.is_some() && !is_between_members && server.has(ip);
        Some(if is_way_back {
            Reason::Routed.proven()
        } else {
            Reason::OffLink.unknown().with(ip)
        })
    }

    fn scanned_client(&self, hop: Hop) -> Option<&Node> {
        Some(self.scene.node(hop.from?)).filter(|node| node.is_complete)
    }

    /// The address that a node's calls to another come from.
    pub(super) fn source_address(&self, client: &Node, to: IpAddr) -> Option<IpAddr> {
        let cluster = self.scene.cluster;
        let mut own = client
            .own_addresses()
            .filter(|own| !cluster.book.is_virtual(own.ip));
        let on_link = own.find(|own| is_beside(own, to)).map(|own| own.ip);
        on_link.or_else(|| {
            cluster
                .default_address(client)
                .filter(|own| own.is_ipv4() == to.is_ipv4())
        })
    }

    pub(super) fn way_to_virtual(&self, hop: Hop, ip: IpAddr) -> Option<Answer> {
        let cluster = self.scene.cluster;
        let Some(client) = self.scanned_client(hop) else {
            return Some(Reason::NotScanned.unknown());
        };
        // The address itself is on its holder's interface, with a network that only that node may be on.
        let is_beside_it = |node: &Node| {
            node.own_addresses()
                .any(|own| !cluster.book.is_virtual(own.ip) && is_beside(own, ip))
        };
        if let Some(answer) = without_a_way(client, ip) {
            Some(answer)
        } else if is_beside_it(client) {
            Some(Reason::Virtual.proven())
        } else if !client.has(ip) && self.is_connected(hop, ip) {
            Some(Reason::Connected.proven())
        } else if cluster.book.is_declared_virtual(ip) {
            Some(Reason::Declared.proven())
        } else if cluster.nodes.iter().any(is_beside_it) {
            Some(Reason::OffLink.unknown().with(ip))
        } else {
            Some(Reason::VirtualOffLink.unknown().with(ip))
        }
    }

    /// To an address that no node has: a balancer's, a server's behind NAT, or nobody's.
    pub(super) fn way_to_stranger(&self, hop: Hop, ip: IpAddr) -> Answer {
        let client = self.scanned_client(hop);
        if let Some(answer) = client.and_then(|client| without_a_way(client, ip)) {
            return answer;
        }
        let is_connected = |id| self.scene.is_connected(id, ip, Some(hop.port));
        // What one node reaches, another on its network does too.
        let is_neighbour = |node: &Node| {
            client.is_none_or(|client| {
                node.own_addresses()
                    .any(|own| interface_towards(client, own.ip).is_some())
            })
        };
        let mut nodes = self.scene.cluster.each_node();
        if self.is_connected(hop, ip)
            || nodes.any(|(id, node)| is_connected(id) && is_neighbour(node))
        {
            Reason::Connected.proven()
        } else if self.has_answered_kubectl(hop.host) {
            Reason::AnsweredKubectl.proven()
        } else {
            Reason::Unseen.unknown().with(ip)
        }
    }

    /// The `kubernetes` Service is only a rule in each node's kernel. A packet must have a route before the rule sees
    /// it, and must not be taken for a pod's.
    pub(super) fn way_to_service(&self, hop: Hop) -> Vec<Answer> {
        let (Some(id), Some(ip)) = (hop.from, hop.host.ip()) else {
            return Vec::new();
        };
        let (cluster, node) = (self.scene.cluster, self.scene.node(id));
        let mut answers = vec![match without_a_way(node, ip) {
            // Without kube-proxy, the address may be replaced before any route is looked up.
            Some(_) if cluster.config_map(KubeadmMap::KubeProxy).is_none() => {
                Reason::NoRoute.unknown().with(ip)
            }
            Some(answer) => answer,
            None => Reason::Routed.proven(),
        }];

        let listed = cluster
            .listed(node, "InternalIP")
            .into_iter()
            .map(|(ip, _)| ip);
        let mut known_by = node
            .advertised
            .iter()
            .copied()
            .chain(listed)
            .chain(cluster.default_address(node));
        let overlap = known_by.find_map(|ip| {
            let range = cluster.book.range_over(ip).filter(|_| node.has(ip))?;
            // The other nodes route a Node's own range to its pods, and a Service's address to its backends.
            let is_taken = range.is_a_nodes || cluster.services.have(ip);
            let detail = format!(
                "the {} range {} covers {}'s address {ip}",
                range.purpose, range.network, node.name
            );
            let answer = Reason::RangeOverNodes
                .failed_if(is_taken && cluster.nodes.len() > 1)
                .with(detail);
            Some(match range.place {
                Some(place) => answer.at(None, place),
                None => answer,
            })
        });
        answers.extend(overlap);
        answers.extend(self.service_in_certificate(ip));
        answers
    }
}

/// Where no prefix was given, the usual one is assumed.
fn is_beside(own: &Interface, ip: IpAddr) -> bool {
    let prefix = own.prefix.unwrap_or(if own.ip.is_ipv4() { 24 } else { 64 });
    IpNetwork::new(own.ip, prefix).is_ok_and(|link| link.contains(ip))
}

fn interface_towards(node: &Node, ip: IpAddr) -> Option<&Interface> {
    node.own_addresses().find(|own| is_beside(own, ip))
}

/// Whether the node's routes refuse the address, or have none for it.
fn without_a_way(node: &Node, ip: IpAddr) -> Option<Answer> {
    let info = &node.machine.as_ref()?.info;
    if node.has(ip) {
        return None;
    }
    // The routes are those of today, and `--move` supposes other addresses.
    let link = node
        .addresses
        .iter()
        .filter(|own| is_beside(own, ip))
        .map(|own| own.prefix.unwrap_or(0))
        .max();
    let Some(routes) = &info.routes else {
        let has_default = info
            .default_routes
            .as_ref()?
            .iter()
            .any(|route| route.ipv6 == ip.is_ipv6());
        return (!has_default && link.is_none()).then(|| Reason::NoRoute.unknown().with(ip));
    };
    let matching = routes.iter().filter(|route| route.to.contains(ip));
    let choices = matching
        .map(|route| (route.to.prefix(), !route.rejects))
        .chain(link.map(|prefix| (prefix, true)));
    let has_way = choices.max().is_some_and(|(_, leads_on)| leads_on);
    (!has_way).then(|| Reason::NoRoute.failed().with(ip))
}

/// Docker's bridge, for one, takes its whole network, whoever else is on that.
fn bridge_in_the_way(client: &Node, server: &Node, ip: IpAddr) -> Option<Answer> {
    let closest = client
        .addresses
        .iter()
        .filter(|own| own.is_on_link(ip))
        .max_by_key(|own| own.prefix)?;
    if client
        .own_addresses()
        .any(|own| own.is_on_link(ip) && own.prefix >= closest.prefix)
    {
        return None;
    }
    // A server that is on the very same network may be a container on that bridge.
    let network = |address: &Interface| address.link().map(|link| (link.network(), link.prefix()));
    let theirs = network(server.addresses.iter().find(|own| own.ip == ip)?)?;
    (network(closest) != Some(theirs)).then(|| Reason::Bridge.failed().with(ip))
}
