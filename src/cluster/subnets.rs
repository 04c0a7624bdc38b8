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
        ranges.any(|range| range.takes_along(network) && !self.overlaps_own_range(*range, network))
    }

    /// The pod and Service ranges that a range's move would take along. They stay: they are inside the cluster, and
    /// the API refuses to change them. A wider one is no such case, as a pod range often lies over the nodes' network.
    pub(crate) fn ranges_left_out(&self, range: RangeMove) -> Vec<IpNetwork> {
        let mut own: Vec<IpNetwork> = self
            .book
            .services
            .iter()
            .chain(self.book.pods.iter())
            .collect();
        own.retain(|network| range.takes_along(*network));
        own.sort_by_key(|network| (network.network(), network.prefix()));
        // Each node's pod range is a part of the cluster's.
        own.dedup_by(|part, whole| whole.contains(part.ip()));
        own
    }

    fn overlaps_own_range(&self, range: RangeMove, network: IpNetwork) -> bool {
        let overlaps = |own: &IpNetwork| own.contains(network.ip()) || network.contains(own.ip());
        self.ranges_left_out(range).iter().any(overlaps)
    }

    /// Where each of the addresses goes with a range.
    pub(super) fn moves_with(&self, range: RangeMove, addresses: &BTreeSet<IpAddr>) -> Vec<Move> {
        let left_out = self.ranges_left_out(range);
        let mut moves = Vec::new();
        for &old in addresses {
            let stays = left_out.iter().any(|own| own.contains(old)) && !self.has_or_had_owner(old);
            if let Some(new) = range.apply(old)
                && !stays
            {
                moves.push(Move { old, new });
            }
        }
        moves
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
        let written = self.written_addresses();
        for range in ranges {
            for change in self.moves_with(range, &written) {
                if settled.insert(change.old) && !taken.contains(&change.new) {
                    moves.push(change);
                }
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
    for object in &contents.packed {
        object
            .unpack()
            .select(&TreePath::default(), &mut |value| add(&value.scalar.text));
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
