//! How likely an address is to change by itself. A pin on a stable address is a note, and on any other a warning.

use std::net::IpAddr;

use serde::Serialize;

use super::{Cluster, Node, NodeId};
use crate::address::is_public;
use crate::contents::Kind;
use crate::input::Interface;
use crate::read::Assignment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stability {
    Leased,
    Container,
    Static,
    Cloud,
    Virtual,
    Declared,
    Unknown,
}

impl Cluster {
    /// How stable an address is, and what shows that. Two inputs may show one address, so `asking` is tried first.
    pub(crate) fn stability(&self, ip: IpAddr, asking: Option<NodeId>) -> (Stability, String) {
        if self.book.stable.contains(ip) {
            return (Stability::Declared, "kdoctor.toml".into());
        }
        if self.book.is_virtual(ip) {
            return (Stability::Virtual, String::new());
        }
        let owner = match asking {
            Some(id) if self.node(id).has(ip) => Some(id),
            _ => self.book.owner(ip),
        };
        match owner {
            Some(id) => self.node(id).stability(ip),
            None => (Stability::Unknown, String::new()),
        }
    }

    pub(crate) fn is_stable(&self, ip: IpAddr, asking: Option<NodeId>) -> bool {
        let (stability, _) = self.stability(ip, asking);
        matches!(
            stability,
            Stability::Static | Stability::Cloud | Stability::Virtual | Stability::Declared
        )
    }
}

impl Node {
    fn stability(&self, ip: IpAddr) -> (Stability, String) {
        // A cloud leases a machine the same private address each time, but may take a public one back when it stops.
        let is_first = self
            .own_addresses()
            .next()
            .is_some_and(|first| first.ip == ip);
        if self.is_in_cloud && is_first && !is_public(ip) && self.formers.is_empty() {
            return (Stability::Cloud, String::new());
        }
        let Some(machine) = &self.machine else {
            return (Stability::Unknown, String::new());
        };
        let unlisted = Interface::unnamed(ip);
        let listed = self.addresses.iter().find(|address| address.ip == ip);
        let address = listed.unwrap_or(&unlisted);
        if address.leased {
            return (Stability::Leased, "the kernel gives it a lifetime".into());
        }
        // An interface may have DHCP on and a static address too. Then the line that names this address wins.
        let assignments = machine
            .assignments
            .iter()
            .filter(|found| found.covers(address));
        let assignment = assignments.min_by_key(|found| matches!(found, Assignment::Leased { .. }));
        let is_container = self.contents.of_kind(Kind::Container).next().is_some();
        match assignment {
            Some(Assignment::Leased { file, .. }) => (Stability::Leased, file.clone()),
            // The runtime gives a container its address, whatever the files inside it say.
            _ if is_container => (Stability::Container, String::new()),
            Some(Assignment::Static { file, .. }) => (Stability::Static, file.clone()),
            None => (Stability::Unknown, String::new()),
        }
    }
}
