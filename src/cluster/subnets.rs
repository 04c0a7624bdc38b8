//! Turns the move of a range into the moves of the addresses that the input has in it. From then on, nothing else
//! needs to know that they moved together.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnetwork::IpNetwork;

use super::{Cluster, GivenMove, Move, RangeMove};
use crate::address::{Host, addresses_in};
use crate::contents::Contents;
use crate::syntax::TreePath;

impl Cluster {
    /// Whether all of a network has moved, by `--move` or by an earlier repair.
    pub(crate) fn has_moved_whole(&self, network: IpNetwork) -> bool {
        let mut ranges = self
            .book
            .moved_ranges
            .iter()
            .chain(&self.book.remembered_ranges);
        ranges.any(|range| range.takes_along(network))
    }

    /// A single address outranks its range, and so does the place in the new range where a node is seen to be.
    pub(super) fn single_moves(&self, given: &[GivenMove]) -> Vec<Move> {
        let mut moves: Vec<Move> = given.iter().filter_map(|change| change.address()).collect();
        let mut ranges: Vec<RangeMove> = given.iter().filter_map(|change| change.range()).collect();
        if ranges.is_empty() {
            return moves;
        }
        ranges.sort_by_key(|range| std::cmp::Reverse(range.old.prefix()));

        let mut settled: BTreeSet<IpAddr> = moves.iter().map(|change| change.old).collect();
        let mut taken: BTreeSet<IpAddr> = moves.iter().map(|change| change.new).collect();
        for former in self.nodes.iter().flat_map(|node| node.formers.values()) {
            if let Some(now) = former.now
                && ranges.iter().any(|range| range.new.contains(now))
            {
                settled.insert(former.ip);
                taken.insert(now);
            }
        }
        for old in self.written_addresses() {
            if let Some(new) = ranges.iter().find_map(|range| range.apply(old))
                && !settled.contains(&old)
                && !taken.contains(&new)
            {
                moves.push(Move { old, new });
            }
        }
        moves
    }

    /// Every address that a node has, or that stands anywhere in the input.
    pub(super) fn written_addresses(&self) -> BTreeSet<IpAddr> {
        let mut found = BTreeSet::new();
        for node in &self.nodes {
            found.extend(node.own_addresses().map(|address| address.ip));
        }
        for (_, contents) in self.contents() {
            add_addresses(contents, &mut found);
        }
        for file in &self.roster.files {
            found.extend(file.addresses.iter().map(|address| address.ip));
        }
        found
    }
}

fn add_addresses(contents: &Contents, found: &mut BTreeSet<IpAddr>) {
    let mut add =
        |text: &str| found.extend(addresses_in(text).filter_map(|mention| mention.host.ip()));
    for document in contents.documents.iter().chain(&contents.stored_workloads) {
        document.select(&TreePath::default(), &mut |value| add(&value.scalar.text));
    }
    for setting in contents
        .programs
        .iter()
        .flat_map(|program| &program.settings)
    {
        add(&setting.value.text);
    }
    for certificate in contents
        .certificates
        .iter()
        .flat_map(|file| &file.certificate)
    {
        found.extend(certificate.names.iter().filter_map(Host::ip));
    }
}
