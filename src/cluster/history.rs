//! Applies `--move` to what the nodes' files show of their past, and works out who owns each address then.

use std::net::IpAddr;

use foldhash::HashMap;

use super::{Cluster, Former, GivenMove, Move, Node, NodeId};
use crate::address::{Host, parse_ip};
use crate::input::{Interface, Place};

impl Cluster {
    pub(super) fn work_out_history(&mut self, given: &[GivenMove]) {
        let present = self.present_holders();
        for index in 0..self.nodes.len() {
            self.nodes[index].formers = self.observed_formers(NodeId(index), &present);
        }
        self.index_owners();
        let moves = self.single_moves(given);
        self.book.moved_ranges = given.iter().filter_map(|change| change.range()).collect();

        // Every move is matched to its node before any is applied, so that a swap works.
        let movers: Vec<Option<NodeId>> = moves.iter().map(|change| self.mover(change)).collect();
        for (change, mover) in moves.iter().zip(&movers) {
            if let Some(id) = mover {
                give_up(&mut self.nodes[id.0], change);
            }
        }
        for (change, mover) in moves.iter().zip(&movers) {
            match mover {
                Some(id) => arrive(&mut self.nodes[id.0], change),
                None => {
                    let moved = Former {
                        ip: change.old,
                        now: Some(change.new),
                        evidence: None,
                        is_planned: true,
                        is_still_held: false,
                        is_certain: true,
                    };
                    self.book.moved.insert(change.old, moved);
                    // A virtual IP goes from whichever node holds it just now.
                    for node in &mut self.nodes {
                        node.addresses.retain(|address| address.ip != change.old);
                    }
                }
            }
        }
        self.index_owners();
    }

    /// The node that a move is about, whether it has happened yet or not.
    fn mover(&self, change: &Move) -> Option<NodeId> {
        for (id, node) in self.each_node() {
            if node.former(change.old).is_some() && node.has(change.new) {
                return Some(id);
            }
        }
        if self.book.is_virtual(change.old) {
            return None;
        }
        let had_it = self.book.formers.get(&change.old).copied();
        let has_new = self
            .book
            .owner(change.new)
            .filter(|id| self.node(*id).is_complete);
        self.book.owner(change.old).or(had_it).or(has_new)
    }

    /// Interfaces outrank exports, which outrank what a node's files claim.
    fn index_owners(&mut self) {
        let mut claims: Vec<(IpAddr, NodeId)> = Vec::new();
        let (complete, others): (Vec<_>, Vec<_>) =
            self.each_node().partition(|(_, node)| node.is_complete);
        for (id, node) in complete.into_iter().chain(others) {
            claims.extend(node.own_addresses().map(|address| (address.ip, id)));
            let bound = node.bound.keys().filter(|ip| node.has(**ip));
            claims.extend(bound.map(|ip| (*ip, id)));
        }
        let mut formers = HashMap::default();
        for (id, node) in self.each_node() {
            claims.extend(self.claimed_by(node).into_iter().map(|ip| (ip, id)));
            for ip in node.formers.keys() {
                formers.entry(*ip).or_insert(id);
            }
        }
        let mut owners = HashMap::default();
        for (ip, id) in claims {
            if !self.book.is_virtual(ip) && self.node(id).former(ip).is_none() {
                owners.entry(ip).or_insert(id);
            }
        }
        (self.book.owners, self.book.formers) = (owners, formers);
    }

    /// The addresses that lead to a node by its own account, though no interface shows them.
    fn claimed_by(&self, node: &Node) -> Vec<IpAddr> {
        let mut claimed = Vec::new();
        if !node.is_complete {
            claimed.extend(node.bound.keys());
        }
        let has_all_it_binds = node.bound.keys().all(|ip| node.has(*ip));
        for &ip in &node.advertised {
            let is_certified = node
                .api_certificate()
                .is_none_or(|certificate| certificate.covers(&Host::Ip(ip)));
            let is_behind_nat = !node.is_on_link(ip) && has_all_it_binds && is_certified;
            if !node.is_complete || is_behind_nat {
                claimed.push(ip);
            }
        }
        for (ip, _) in self.listed(node, "ExternalIP") {
            claimed.push(ip);
        }
        claimed
    }

    /// The addresses of one type in the node's Node object.
    pub(crate) fn listed(&self, node: &Node, kind: &str) -> Vec<(IpAddr, Place)> {
        let Some(object) = self.object_of(node) else {
            return Vec::new();
        };
        let mut listed = Vec::new();
        for entry in object.tree.at(&["status", "addresses"]).items() {
            let address = entry.get("address");
            if entry.get("type").text() == kind
                && let Some(ip) = parse_ip(address.text())
            {
                listed.push((ip, object.place(address, "status.addresses")));
            }
        }
        listed
    }
}

/// Takes the old address from a node that is not yet known to have lost it, and gives it the new one.
fn give_up(node: &mut Node, change: &Move) {
    if node.former(change.old).is_some() {
        return;
    }
    let position = node
        .addresses
        .iter()
        .position(|address| address.ip == change.old);
    let lost = position.map(|position| node.addresses.remove(position));
    let is_planned = !node.has(change.new);
    let is_still_held = lost.is_some() && !is_planned;
    if is_planned {
        node.addresses.push(match lost {
            Some(lost) if lost.ip.is_ipv4() == change.new.is_ipv4() => Interface {
                ip: change.new,
                ..lost
            },
            _ => Interface::unnamed(change.new),
        });
    }
    let former = Former {
        ip: change.old,
        now: None,
        evidence: None,
        is_planned,
        is_still_held,
        is_certain: true,
    };
    node.formers.insert(change.old, former);
}

/// Leads the old address to the new one, and with it each earlier address that led to the old.
fn arrive(node: &mut Node, change: &Move) {
    for former in node.formers.values_mut() {
        if former.ip == change.old || former.now == Some(change.old) {
            former.now = Some(change.new);
            former.is_certain = true;
        }
    }
    // A node that moves back has the address again.
    node.formers.shift_remove(&change.new);
}
