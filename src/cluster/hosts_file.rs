//! A node's `/etc/hosts`. A scan resolves no name through DNS, so this is all that it knows of what names mean.

use std::net::IpAddr;

use super::Node;
use crate::address::{Host, parse_ip};
use crate::contents::{Document, Kind};
use crate::input::Place;
use crate::syntax::Tree;

/// One line: an address and the names that resolve to it.
pub(crate) struct HostsLine<'a> {
    pub(crate) ip: IpAddr,
    file: &'a Document,
    entry: &'a Tree,
}

impl HostsLine<'_> {
    pub(crate) fn names(&self) -> impl Iterator<Item = Host> {
        let words = self.entry.get("names").scalars();
        words.filter_map(|word| Host::parse(&word.text))
    }

    fn has_name(&self, name: &Host) -> bool {
        self.names().any(|known| known == *name)
    }

    /// The place of the address. Its field is the first name, which tells the line from others.
    pub(crate) fn place(&self) -> Place {
        let field = self
            .names()
            .next()
            .map_or_else(String::new, |name| name.to_string());
        self.file.place(self.entry.get("address"), &field)
    }
}

impl Node {
    pub(crate) fn hosts_lines(&self) -> Vec<HostsLine<'_>> {
        let mut lines = Vec::new();
        for file in self.contents.of_kind(Kind::Hosts) {
            for entry in file.tree.items() {
                if let Some(ip) = parse_ip(entry.get("address").text()) {
                    lines.push(HostsLine { ip, file, entry });
                }
            }
        }
        lines
    }

    /// The addresses that its `/etc/hosts` gives a name.
    pub(crate) fn resolve(&self, name: &Host) -> Vec<IpAddr> {
        if name.ip().is_some() {
            return Vec::new();
        }
        let mut lines = self.hosts_lines();
        lines.retain(|line| line.has_name(name));
        lines.iter().map(|line| line.ip).collect()
    }

    /// The line of its `/etc/hosts` that gives a name this address.
    pub(crate) fn hosts_line_for(&self, name: &Host, ip: IpAddr) -> Option<Place> {
        let mut lines = self.hosts_lines().into_iter();
        let line = lines.find(|line| line.ip == ip && line.has_name(name))?;
        Some(line.place())
    }

    /// The names that its `/etc/hosts` resolves to an address.
    pub(crate) fn names_for(&self, ip: IpAddr) -> Vec<Host> {
        let lines = self.hosts_lines();
        let matching = lines.iter().filter(|line| line.ip == ip);
        matching.flat_map(HostsLine::names).collect()
    }
}
