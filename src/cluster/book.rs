//! The address book: who owns each address, and how stable it is.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};
use ipnetwork::IpNetwork;
use serde::Serialize;

use super::{Cluster, Former, NodeId};
use crate::address::{is_public_resolver, is_routable};
use crate::layout::{Assignment, Kind};

/// What the user's configuration says of addresses.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub(crate) stable: Vec<IpNetwork>,
    pub(crate) virtual_ips: Vec<IpNetwork>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stability {
    Leased,
    Container,
    Static,
    Virtual,
    Declared,
    Unknown,
}

impl Stability {
    pub(crate) fn is_stable(self) -> bool {
        matches!(self, Self::Static | Self::Virtual | Self::Declared)
    }
}

/// Many networks, searched in time that depends only on how many prefix lengths they have.
#[derive(Debug, Default)]
pub(crate) struct Ranges {
    networks: HashSet<(IpAddr, u8)>,
    prefixes: Vec<u8>,
}

impl Ranges {
    pub(super) fn insert(&mut self, network: IpNetwork) {
        self.networks.insert((network.network(), network.prefix()));
        if !self.prefixes.contains(&network.prefix()) {
            self.prefixes.push(network.prefix());
        }
    }

    pub(crate) fn contains(&self, ip: IpAddr) -> bool {
        let is_known = |network: IpNetwork| {
            self.networks
                .contains(&(network.network(), network.prefix()))
        };
        self.prefixes
            .iter()
            .any(|prefix| IpNetwork::new(ip, *prefix).is_ok_and(is_known))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.networks.is_empty()
    }
}

#[derive(Debug, Default)]
pub(crate) struct AddressBook {
    pub(super) owners: HashMap<IpAddr, NodeId>,
    pub(super) formers: HashMap<IpAddr, NodeId>,
    /// Addresses that `--move` changes and that belong to no node.
    pub(super) moved: HashMap<IpAddr, Former>,
    pub(super) virtual_ips: Ranges,
    pub(super) stable: Ranges,
    pub(crate) services: Ranges,
    pub(crate) pods: Ranges,
}

impl AddressBook {
    /// The node that has the address now.
    pub(crate) fn owner(&self, ip: IpAddr) -> Option<NodeId> {
        self.owners.get(&ip).copied()
    }

    pub(crate) fn is_virtual(&self, ip: IpAddr) -> bool {
        self.virtual_ips.contains(ip)
    }
}

impl Cluster {
    /// Whose former address this is. The node is `None` for a `--move` of something else, such as a balancer.
    pub(crate) fn former(&self, ip: IpAddr) -> Option<(Option<NodeId>, &Former)> {
        match self.book.formers.get(&ip) {
            Some(id) => Some((Some(*id), self.node(*id).former(ip)?)),
            None => Some((None, self.book.moved.get(&ip)?)),
        }
    }

    /// Whether the address is never a finding on its own. A node's address counts even inside the pod range,
    /// which often overlaps the nodes' network.
    pub(crate) fn is_unremarkable(&self, ip: IpAddr) -> bool {
        let is_ranged = self.book.services.contains(ip) || self.book.pods.contains(ip);
        let is_known = || {
            self.book.owner(ip).is_some() || self.former(ip).is_some() || self.book.is_virtual(ip)
        };
        !is_routable(ip) || is_public_resolver(ip) || (is_ranged && !is_known())
    }

    /// How stable an address is, and the evidence. `node_id` is asked first, since two inputs may show one address.
    pub(crate) fn stability(&self, ip: IpAddr, node_id: Option<NodeId>) -> (Stability, String) {
        if self.book.stable.contains(ip) {
            return (Stability::Declared, "kdoctor.toml".into());
        } else if self.book.is_virtual(ip) {
            return (Stability::Virtual, String::new());
        }
        let owner = node_id
            .filter(|id| self.node(*id).has(ip))
            .or(self.book.owner(ip))
            .map(|id| self.node(id));
        let Some((node, machine)) = owner.and_then(|node| Some((node, node.machine.as_ref()?)))
        else {
            return (Stability::Unknown, String::new());
        };
        let unlisted = crate::input::Interface {
            name: "".into(),
            ip,
            prefix: None,
            leased: false,
            temporary: false,
        };
        let address = node
            .addresses
            .iter()
            .find(|address| address.ip == ip)
            .unwrap_or(&unlisted);
        let mut assignments: Vec<&Assignment> = machine
            .assignments
            .iter()
            .filter(|found| found.covers(address))
            .collect();
        assignments.sort_by_key(|found| matches!(found, Assignment::Leased { .. }));
        match assignments.first() {
            _ if address.leased => (Stability::Leased, "the kernel gives it a lifetime".into()),
            Some(Assignment::Leased { file, .. }) => (Stability::Leased, file.clone()),
            _ if node.contents.of_kind(Kind::Container).next().is_some() => {
                (Stability::Container, String::new())
            }
            Some(Assignment::Static { file, .. }) => (Stability::Static, file.clone()),
            None => (Stability::Unknown, String::new()),
        }
    }

    /// Who owns the address, in words.
    pub(crate) fn describe_owner(&self, ip: IpAddr) -> String {
        let was = self
            .former(ip)
            .map(|(id, _)| id.map_or("something that moved", |id| &self.node(id).name));
        match (self.book.owner(ip).map(|id| &self.node(id).name), was) {
            _ if self.book.is_virtual(ip) && was.is_none() => "virtual IP".into(),
            (Some(now), Some(was)) if now != was => format!("{now}, formerly {was}"),
            (Some(now), _) => now.to_string(),
            (None, Some(was)) => format!("formerly {was}"),
            (None, None) => "unknown".into(),
        }
    }
}
