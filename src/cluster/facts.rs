//! Concludes what is true of a cluster from the values that the layouts point at.

use ipnetwork::IpNetwork;
use rayon::prelude::*;

use super::{Api, Cluster, Declared, Etcd, Move, Node};
use crate::address::{Host, is_routable, parse_ip, ranges_in};
use crate::input::Place;
use crate::layout::{Contents, Fact, Layouts, ProgramName};

/// More addresses than a node's settings ever name. Each pin is compared with all of them.
const MAX_CLAIMS: usize = 256;

impl Cluster {
    /// Concludes what is true, as it would be after `moves`.
    pub(crate) fn conclude(&mut self, layouts: &Layouts, declared: &Declared, moves: &[Move]) {
        self.nodes
            .par_iter_mut()
            .for_each(|node| name(node, layouts));
        self.conventions = layouts.conventions.clone();
        self.attach_objects();
        declared
            .stable
            .iter()
            .for_each(|range| self.book.stable.insert(*range));
        declared
            .virtual_ips
            .iter()
            .for_each(|range| self.book.virtual_ips.insert(*range));
        let mut facts: Vec<ClusterFact> = cluster_facts(&self.shared, layouts);
        facts.par_extend(self.nodes.par_iter_mut().flat_map_iter(|node| {
            node_facts(node, layouts);
            cluster_facts(&node.contents, layouts)
        }));
        let mut endpoints = Vec::new();
        for fact in facts {
            match fact {
                ClusterFact::Range(Fact::ServiceRange, range) => self.book.services.insert(range),
                ClusterFact::Range(Fact::PodRange, range) => self.book.pods.insert(range),
                ClusterFact::Range(_, range) => self.book.virtual_ips.insert(range),
                ClusterFact::Endpoint(host, place) => endpoints.push((host, place)),
            }
        }
        if self.book.services.is_empty() {
            let names = self
                .nodes
                .iter()
                .flat_map(|node| &node.machine)
                .flat_map(|machine| &machine.layouts);
            let mut names: Vec<&str> = names.map(String::as_str).collect();
            names.sort_unstable();
            names.dedup();
            if names.is_empty() {
                names.push("kubeadm");
            }
            let defaults = names
                .into_iter()
                .filter_map(|name| layouts.named(name))
                .flat_map(|layout| &layout.default_ranges);
            defaults
                .flat_map(|text| ranges_in(text))
                .for_each(|range| self.book.services.insert(range));
        }
        self.api.endpoints.clone_from(&endpoints);
        self.etcd = Etcd::read(self);
        self.work_out_history(moves);
        self.judge_etcd();
        self.api = Api::read(self, endpoints);
    }
}

/// A node goes by the name in its certificate, since that is the only one that the API accepts from it.
fn name(node: &mut Node, layouts: &Layouts) {
    let mut found = None;
    for (_, selector) in layouts
        .facts
        .iter()
        .filter(|(fact, _)| *fact == Fact::NodeName)
    {
        selector.each(&node.contents, &mut |value| {
            let name = value.scalar.text.trim().to_lowercase();
            if !name.is_empty() && !name.contains('$') {
                found = Some((name.into(), value.place()));
            }
        });
    }
    node.name_override = found;
    let member = node
        .contents
        .program(ProgramName::Etcd)
        .map(|etcd| etcd.text("name"))
        .filter(|name| !name.is_empty());
    let path = node.machine.as_ref().map_or("", |machine| &machine.path);
    node.name = (node.certified_name().map(|(name, _)| name.into()))
        .or_else(|| node.name_override.as_ref().map(|(name, _)| name.clone()))
        .or_else(|| node.hostname())
        .unwrap_or_else(|| member.unwrap_or(path).into());
    if let Some(interfaces) = node
        .machine
        .as_ref()
        .and_then(|machine| machine.interfaces.clone())
    {
        let names = interfaces.iter().map(|address| address.name.clone());
        node.internal_interfaces = names
            .filter(|name| layouts.conventions.is_internal_interface(name))
            .collect();
        (node.addresses, node.is_complete) = (interfaces, true);
    }
}

fn node_facts(node: &mut Node, layouts: &Layouts) {
    // A shadowed manifest does not run, so it says nothing about the node.
    let is_shadowed = |source: &_| {
        node.machine
            .as_ref()
            .is_some_and(|machine| machine.is_shadowed(source))
    };
    let is_node_fact = |fact: &Fact| {
        matches!(
            fact,
            Fact::OwnAddress
                | Fact::Advertised
                | Fact::LastAddress
                | Fact::ControlPlane
                | Fact::ServerAddress
                | Fact::Peer
        )
    };
    for (fact, selector) in layouts.facts.iter().filter(|(fact, _)| is_node_fact(fact)) {
        selector.each(&node.contents, &mut |value| {
            if *fact == Fact::ControlPlane {
                node.is_control_plane = true;
            } else if !is_shadowed(value.source) {
                let found = value
                    .addresses()
                    .into_iter()
                    .filter_map(|(mention, place)| Some((mention.host.ip()?, place)));
                let found = found.filter(|(ip, _)| is_routable(*ip));
                match fact {
                    Fact::OwnAddress => node.bound.extend(found),
                    Fact::LastAddress => node.recorded.extend(found),
                    Fact::ServerAddress => node.known_servers.extend(found.map(|(ip, _)| ip)),
                    Fact::Peer => node.peers.extend(found.map(|(ip, _)| ip)),
                    _ => node.advertised.extend(found.map(|(ip, _)| ip)),
                }
            }
        });
    }
    node.bound.truncate(MAX_CLAIMS);
    node.recorded.truncate(MAX_CLAIMS);
    node.advertised.truncate(MAX_CLAIMS);
    node.is_control_plane |= node.contents.api_certificate().is_some();
}

enum ClusterFact {
    Range(Fact, IpNetwork),
    Endpoint(Host, Place),
}

fn cluster_facts(contents: &Contents, layouts: &Layouts) -> Vec<ClusterFact> {
    let mut found = Vec::new();
    for (fact, selector) in &layouts.facts {
        match fact {
            Fact::ServiceRange | Fact::PodRange => selector.each(contents, &mut |value| {
                found.extend(
                    ranges_in(&value.scalar.text).map(|range| ClusterFact::Range(*fact, range)),
                );
            }),
            Fact::VirtualIp => selector.each(contents, &mut |value| {
                let first = value
                    .scalar
                    .text
                    .split([',', ' '])
                    .filter_map(|word| parse_ip(word.split('/').next()?));
                found.extend(first.map(|ip| ClusterFact::Range(*fact, ip.into())));
            }),
            Fact::Endpoint => selector.each(contents, &mut |value| {
                found.extend(
                    value
                        .hosts()
                        .into_iter()
                        .map(|(mention, place)| ClusterFact::Endpoint(mention.host, place)),
                );
            }),
            _ => {}
        }
    }
    found
}
