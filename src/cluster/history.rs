//! Works out which addresses each node used to have, and what took their place.
//!
//! An address is former when the node no longer has it and something shows that it once did. Everything that kdoctor
//! calls stale rests on this, so each kind of evidence is one that NAT, a virtual IP or a second network cannot fake.

use std::net::IpAddr;

use indexmap::IndexMap;

use super::{Cluster, Former, Move, Node, NodeId};
use crate::address::{Host, is_routable, parse_ip};
use crate::input::{Interface, Place};

impl Cluster {
    pub(super) fn work_out_history(&mut self, moves: &[Move]) {
        for index in 0..self.nodes.len() {
            let formers = self.observed_formers(NodeId(index));
            self.nodes[index].formers = formers;
        }
        self.index_owners();
        // Every move is matched to its node before any is applied, so that a swap works.
        let targets: Vec<_> = moves
            .iter()
            .map(|change| (self.mover(change), change))
            .collect();
        for (target, change) in &targets {
            let Some(id) = target.filter(|id| self.node(*id).former(change.old).is_none()) else {
                continue;
            };
            let node = &mut self.nodes[id.0];
            let had = node
                .addresses
                .iter()
                .position(|address| address.ip == change.old)
                .map(|at| node.addresses.remove(at));
            let is_planned = !node.has(change.new);
            if is_planned {
                let bare = Interface {
                    name: "".into(),
                    ip: change.new,
                    prefix: None,
                    leased: false,
                    temporary: false,
                };
                let like = had.filter(|old| old.ip.is_ipv4() == change.new.is_ipv4());
                node.addresses.push(like.map_or(bare, |old| Interface {
                    ip: change.new,
                    ..old
                }));
            }
            node.formers.insert(
                change.old,
                Former {
                    ip: change.old,
                    now: None,
                    evidence: None,
                    is_planned,
                },
            );
        }
        for (target, change) in targets {
            let moved = Former {
                ip: change.old,
                now: Some(change.new),
                evidence: None,
                is_planned: true,
            };
            let Some(id) = target else {
                self.book.moved.insert(change.old, moved);
                continue;
            };
            for former in self.nodes[id.0]
                .formers
                .values_mut()
                .filter(|f| f.ip == change.old || f.now == Some(change.old))
            {
                former.now = Some(change.new);
            }
            // A node that moves back has the address again.
            self.nodes[id.0].formers.shift_remove(&change.new);
        }
        self.index_owners();
    }

    /// The node that a move is about, whether it has happened yet or not.
    fn mover(&self, change: &Move) -> Option<NodeId> {
        let done = self
            .each_node()
            .find(|(_, node)| node.former(change.old).is_some() && node.has(change.new));
        let is_virtual = self.book.is_virtual(change.old);
        done.map(|(id, _)| id).or_else(|| {
            let by_new = || {
                self.book
                    .owner(change.new)
                    .filter(|id| self.node(*id).is_complete)
            };
            let by_former = || self.book.formers.get(&change.old).copied();
            self.book
                .owner(change.old)
                .or_else(by_former)
                .or_else(by_new)
                .filter(|_| !is_virtual)
        })
    }

    /// Interfaces outrank exports, which outrank what a node's files claim.
    fn index_owners(&mut self) {
        let (mut owners, mut formers) =
            (foldhash::HashMap::default(), foldhash::HashMap::default());
        let mut note = |ip: IpAddr, id: NodeId| {
            if !self.book.is_virtual(ip) && self.node(id).former(ip).is_none() {
                owners.entry(ip).or_insert(id);
            }
        };
        for is_complete in [true, false] {
            for (id, node) in self
                .each_node()
                .filter(|(_, node)| node.is_complete == is_complete)
            {
                node.own_addresses()
                    .for_each(|address| note(address.ip, id));
                node.bound
                    .iter()
                    .filter(|(ip, _)| node.has(**ip))
                    .for_each(|(ip, _)| note(*ip, id));
            }
        }
        for (id, node) in self.each_node() {
            let claimed = node
                .bound
                .iter()
                .map(|(ip, _)| *ip)
                .filter(|_| !node.is_complete);
            let is_nat = |ip: &IpAddr| {
                !node.is_complete
                    || !node.is_on_link(*ip)
                        && node.bound.keys().all(|ip| node.has(*ip))
                        && self.certifies(node, *ip)
            };
            let external = self
                .listed(node, "ExternalIP")
                .into_iter()
                .map(|(ip, _)| ip);
            claimed
                .chain(node.advertised.iter().copied().filter(is_nat))
                .chain(external)
                .for_each(|ip| note(ip, id));
            for former in node.formers.values() {
                formers.entry(former.ip).or_insert(id);
            }
        }
        (self.book.owners, self.book.formers) = (owners, formers);
    }

    /// Whether the node's API certificate names the address, or is not there to say otherwise.
    fn certifies(&self, node: &Node, ip: IpAddr) -> bool {
        let certificate = node
            .contents
            .api_certificate()
            .and_then(|file| file.certificate.as_ref());
        certificate.is_none_or(|certificate| certificate.covers(&Host::Ip(ip)))
    }

    /// The addresses of one type in the node's Node object.
    pub(crate) fn listed(&self, node: &Node, kind: &str) -> Vec<(IpAddr, Place)> {
        let Some(object) = self.object_of(node) else {
            return Vec::new();
        };
        let entries = object
            .tree
            .at(&["status", "addresses"])
            .items()
            .iter()
            .filter(|entry| entry.get("type").text() == kind);
        let address = |entry: &crate::syntax::Tree| {
            Some((
                parse_ip(entry.get("address").text())?,
                object.place(entry.get("address"), "status.addresses"),
            ))
        };
        entries.filter_map(address).collect()
    }

    fn observed_formers(&self, id: NodeId) -> IndexMap<IpAddr, Former> {
        let node = self.node(id);
        if !node.is_complete {
            return IndexMap::new();
        }
        // An address that the node still tells others to use, and that is off its links, may reach it through NAT.
        let may_be_nat = |ip: IpAddr| !node.is_on_link(ip) && node.advertised.contains(&ip);
        let binds = node
            .bound
            .iter()
            .filter(|(ip, _)| !node.allows_nonlocal_bind(**ip))
            .map(|(ip, place)| (*ip, place.clone()));
        let weak = certified_alone(node)
            .into_iter()
            .chain(self.etcd.stored_addresses(id))
            .filter(|(ip, _)| !may_be_nat(*ip));
        // A kubelet may report the virtual IP that its node holds, and that may since have gone to another node.
        let may_be_virtual =
            |ip: IpAddr| self.api.is_endpoint(&Host::Ip(ip)) && node.has_san_beside_own(ip);
        let listed = self
            .listed(node, "InternalIP")
            .into_iter()
            .filter(|(ip, _)| !may_be_virtual(*ip));
        let evidence = binds.chain(node.recorded.clone()).chain(listed).chain(weak);
        let mut formers = IndexMap::new();
        for (ip, place) in evidence
            .filter(|(ip, _)| is_routable(*ip) && !node.has(*ip) && !self.book.is_virtual(*ip))
        {
            if !formers.contains_key(&ip) {
                formers.insert(
                    ip,
                    Former {
                        ip,
                        now: self.successor(node, ip),
                        evidence: Some(place),
                        is_planned: false,
                    },
                );
            }
        }
        formers
    }

    /// The node's address that stands in for one that it lacks, if only one can.
    pub(crate) fn successor(&self, node: &Node, old: IpAddr) -> Option<IpAddr> {
        let mut candidates: Vec<&Interface> = node
            .own_addresses()
            .filter(|address| {
                address.ip.is_ipv4() == old.is_ipv4() && !self.book.is_virtual(address.ip)
            })
            .collect();
        let listed = self.listed(node, "InternalIP");
        let preferences: [&dyn Fn(&Interface) -> bool; 4] = [
            &|address| address.is_on_link(old),
            &|address| node.advertised.contains(&address.ip),
            &|address| listed.iter().any(|(ip, _)| *ip == address.ip),
            &|address| {
                !self.book.pods.contains(address.ip) && !self.book.services.contains(address.ip)
            },
        ];
        for is_preferred in preferences {
            if candidates.iter().any(|address| is_preferred(address)) {
                candidates.retain(|address| is_preferred(address));
            }
        }
        candidates
            .first()
            .map(|address| address.ip)
            .filter(|first| candidates.iter().all(|address| address.ip == *first))
    }
}

/// The one address of each of etcd's and the kubelet's certificates that has only one. An extra SAN of the API server shows nothing.
fn certified_alone(node: &Node) -> Vec<(IpAddr, Place)> {
    let files = node
        .contents
        .certificates
        .iter()
        .filter(|file| matches!(&*file.program, "etcd" | "kubelet"));
    let alone = |file: &crate::layout::CertificateFile| {
        let mut addresses = file
            .certificate
            .as_ref()?
            .names
            .iter()
            .filter_map(|name| name.ip())
            .filter(|ip| is_routable(*ip));
        Some((
            addresses.next().filter(|_| addresses.next().is_none())?,
            file.place.clone(),
        ))
    };
    files.filter_map(alone).collect()
}
