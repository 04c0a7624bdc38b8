//! Concludes what is true of a cluster from the values that the layouts point at with `[[fact]]`.

use ipnetwork::IpNetwork;
use rayon::prelude::*;

use super::{Api, Cluster, Declared, Etcd, GivenMove, Node, Reach, Services};
use crate::address::{Host, is_routable, parse_ip, ranges_in};
use crate::contents::{Contents, KUBEADM_LAYOUT, Kind, Selected};
use crate::input::Place;
use crate::layout::{Fact, Layouts, Owner};

/// What one value says about the whole cluster, whichever node or object holds it.
enum ClusterFact {
    ServiceRange(IpNetwork, Place),
    PodRange(IpNetwork, Place),
    VirtualIp(IpNetwork),
    Endpoint {
        host: Host,
        place: Place,
        is_stored: bool,
    },
}

impl Cluster {
    /// Concludes what is true, as it would be after `moves`. Each step uses what the earlier ones found.
    pub(crate) fn conclude(&mut self, layouts: &Layouts, declared: &Declared, moves: &[GivenMove]) {
        self.conventions = layouts.conventions.clone();
        self.nodes.par_iter_mut().for_each(|node| {
            node.take_name(layouts);
            node.take_addresses(layouts);
        });
        self.attach_objects();
        self.find_namesakes();
        self.index_kubeadm_maps();

        self.book.declare(declared);
        self.take_declarations(layouts);
        let mut facts = cluster_facts(&self.shared, layouts);
        let from_objects = facts.len();
        facts.par_extend(self.nodes.par_iter_mut().flat_map_iter(|node| {
            node.take_facts(layouts);
            cluster_facts(&node.contents, layouts)
        }));
        for fact in &facts[from_objects..] {
            if let ClusterFact::VirtualIp(range) = fact {
                self.book.provided_by_nodes.insert(*range);
            }
        }
        for fact in facts {
            self.record(fact);
        }
        self.take_facts_from_node_objects(layouts);
        if self.book.services.is_empty() {
            self.assume_default_ranges(layouts);
        }

        self.etcd = Etcd::read(self);
        self.work_out_history(moves);
        self.recall_moves();
        self.admit_stored_workloads();
        self.find_twins();
        self.find_replaced_nodes();
        self.judge_etcd();
        let endpoints = std::mem::take(&mut self.api.endpoints);
        self.api = Api::read(self, endpoints);
        self.reach = Reach::read(self);
        self.services = Services::read(self);
        self.log_nodes();
    }

    fn take_facts_from_node_objects(&mut self, layouts: &Layouts) {
        for node in &mut self.nodes {
            let Some(object) = node.object.map(|at| &self.shared.documents[at]) else {
                continue;
            };
            for (fact, selector) in &layouts.facts {
                match fact {
                    Fact::CloudMachine => {
                        selector.each_in(object, &mut |_| node.is_in_cloud = true)
                    }
                    Fact::OwnApi => {
                        selector.each_in(object, &mut |_| node.uses_own_api = node.is_control_plane)
                    }
                    _ => {}
                }
            }
        }
    }

    fn record(&mut self, fact: ClusterFact) {
        match fact {
            ClusterFact::ServiceRange(range, place) => {
                self.book.services.insert(range);
                self.note_range(range, place);
            }
            ClusterFact::PodRange(range, place) => {
                self.book.pods.insert(range);
                self.note_range(range, place);
            }
            ClusterFact::VirtualIp(range) => self.book.virtual_ips.insert(range),
            ClusterFact::Endpoint {
                host,
                place,
                is_stored,
            } => {
                let endpoints = &mut self.api.endpoints;
                endpoints.hosts.insert(host.clone());
                if is_stored {
                    endpoints.stored.get_or_insert((host, place));
                }
            }
        }
    }

    fn note_range(&mut self, range: IpNetwork, place: Place) {
        self.book
            .range_places
            .entry((range.network(), range.prefix()))
            .or_insert(place);
    }

    /// Without any ranges, each Service's address in an export would be reported as one that no rule knows.
    fn assume_default_ranges(&mut self, layouts: &Layouts) {
        let machines = self.nodes.iter().flat_map(|node| &node.machine);
        let detected = machines.flat_map(|machine| &machine.layouts);
        let mut names: foldhash::HashSet<&str> = detected.map(String::as_str).collect();
        if names.is_empty() {
            names.insert(KUBEADM_LAYOUT);
        }
        for layout in names.into_iter().filter_map(|name| layouts.named(name)) {
            for range in layout
                .default_ranges
                .iter()
                .flat_map(|text| ranges_in(text))
            {
                self.book.services.insert(range);
            }
        }
    }

    fn log_nodes(&self) {
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return;
        }
        for node in &self.nodes {
            let addresses: Vec<_> = node.own_addresses().map(|address| address.ip).collect();
            tracing::debug!(
                node = ?node.name,
                control_plane = node.is_control_plane,
                scanned = node.machine.is_some(),
                ?addresses,
                all_addresses_known = node.is_complete,
                "found a node"
            );
            for former in node.formers.values() {
                tracing::debug!(
                    node = ?node.name,
                    address = %former.ip,
                    now = ?former.now,
                    shown_by = ?former.evidence.as_ref().map_or("--move", |place| &place.source.path),
                    "the node no longer has an address"
                );
            }
        }
    }
}

impl Node {
    fn take_addresses(&mut self, layouts: &Layouts) {
        let Some(interfaces) = self
            .machine
            .as_ref()
            .and_then(|machine| machine.interfaces.clone())
        else {
            return;
        };
        for address in &interfaces {
            if layouts.conventions.is_internal_interface(&address.name) {
                self.internal_interfaces.insert(address.name.clone());
            }
        }
        self.addresses = interfaces;
        self.is_complete = true;
    }

    /// Records what its files say about the node itself.
    fn take_facts(&mut self, layouts: &Layouts) {
        let mut found = Vec::new();
        for (fact, selector) in &layouts.facts {
            match fact {
                Fact::ControlPlane => {
                    selector.each(&self.contents, &mut |_| self.is_control_plane = true)
                }
                Fact::CloudMachine => {
                    selector.each(&self.contents, &mut |_| self.is_in_cloud = true)
                }
                Fact::OwnAddress
                | Fact::Advertised
                | Fact::LastAddress
                | Fact::ServerAddress
                | Fact::Peer => {
                    selector.each(&self.contents, &mut |value| {
                        // A manifest that another one hides does not run, so it says nothing about the node.
                        if !self
                            .machine
                            .iter()
                            .any(|machine| machine.is_shadowed(value.source))
                        {
                            found.push((*fact, value.addresses()));
                        }
                    });
                }
                _ => {}
            }
        }
        for (fact, addresses) in found {
            for (mention, place) in addresses {
                if let Some(ip) = mention.host.ip()
                    && is_routable(ip)
                {
                    self.record(fact, ip, place);
                }
            }
        }
        self.is_control_plane |= self.contents.api_certificate().is_some();
    }

    fn record(&mut self, fact: Fact, ip: std::net::IpAddr, place: Place) {
        match fact {
            Fact::OwnAddress => {
                self.bound.entry(ip).or_insert(place);
            }
            Fact::LastAddress => {
                self.recorded.entry(ip).or_insert(place);
            }
            Fact::Advertised => self.advertised.extend([ip]),
            Fact::ServerAddress => self.known_servers.extend([ip]),
            Fact::Peer => self.peers.extend([ip]),
            _ => {}
        }
    }
}

fn cluster_facts(contents: &Contents, layouts: &Layouts) -> Vec<ClusterFact> {
    let mut found = Vec::new();
    for (fact, selector) in &layouts.facts {
        let read: fn(&Selected) -> Vec<ClusterFact> = match fact {
            Fact::ServiceRange => |value| ranges(value, ClusterFact::ServiceRange),
            Fact::PodRange => |value| ranges(value, ClusterFact::PodRange),
            Fact::VirtualIp => virtual_ips,
            Fact::Endpoint => endpoints,
            _ => continue,
        };
        selector.each(contents, &mut |value| found.extend(read(&value)));
    }
    found
}

fn ranges(value: &Selected, fact: fn(IpNetwork, Place) -> ClusterFact) -> Vec<ClusterFact> {
    let ranges = ranges_in(&value.scalar.text);
    ranges.map(|range| fact(range, value.place())).collect()
}

/// In `10.0.0.9/24` only the address is virtual. The prefix is that of the link which it goes on.
fn virtual_ips(value: &Selected) -> Vec<ClusterFact> {
    let words = value.scalar.text.split([',', ' ']);
    let addresses = words.filter_map(|word| parse_ip(word.split('/').next()?));
    addresses
        .map(|ip| ClusterFact::VirtualIp(ip.into()))
        .collect()
}

fn endpoints(value: &Selected) -> Vec<ClusterFact> {
    let is_stored = value
        .document
        .is_some_and(|document| document.kind == Kind::ConfigMap);
    let mut found = Vec::new();
    for (mention, place) in value.hosts() {
        found.push(ClusterFact::Endpoint {
            host: mention.host,
            place,
            is_stored,
        });
    }
    found
}

impl Cluster {
    fn take_declarations(&mut self, layouts: &Layouts) {
        self.roster.conclude(&mut self.shared, layouts);
        for entry in self.roster.entries() {
            if entry.owner == Owner::VirtualIp && entry.address.is_certain() {
                self.book.virtual_ips.insert(entry.address.ip.into());
            }
        }
    }
}
