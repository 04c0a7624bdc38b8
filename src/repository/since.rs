//! `--since`: compares what a repository declares with what it declared at an earlier revision.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashSet;

use super::roster::{Retired, Roster, RosterEntry};
use crate::layout::Owner;

/// A place for a declaration, which stays the same when its address changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot<'a> {
    owner: Owner,
    name: &'a str,
    key: &'a str,
    path: &'a str,
}

type Slots<'a> = BTreeMap<Slot<'a>, Vec<RosterEntry<'a>>>;

impl<'a> Slot<'a> {
    fn of(entry: RosterEntry<'a>) -> Self {
        Self {
            owner: entry.owner,
            name: entry.machine_name(),
            key: &entry.address.key,
            path: &entry.file.source.path,
        }
    }
}

/// Each slot's declarations, in the order of their file, and each address once.
fn slots<'a>(entries: impl Iterator<Item = RosterEntry<'a>>) -> Slots<'a> {
    let mut slots = Slots::new();
    for entry in entries.filter(|entry| entry.owner != Owner::Pool) {
        slots.entry(Slot::of(entry)).or_default().push(entry);
    }
    for entries in slots.values_mut() {
        let mut seen = HashSet::default();
        entries.sort_by_key(|entry| entry.address.span);
        entries.retain(|entry| seen.insert(entry.address.ip));
    }
    slots
}

/// Records in each roster the addresses that its files declared `before`, and have given up.
pub(crate) fn retire(before: &[&Roster], rosters: &mut [&mut Roster]) {
    let old = slots(before.iter().flat_map(|roster| roster.entries()));
    let everywhere: HashSet<&str> = rosters.iter().flat_map(|roster| paths(roster)).collect();
    let mut all_retired = Vec::new();
    for roster in &*rosters {
        // A file that is gone may have been any cluster's.
        let own: HashSet<&str> = paths(roster).collect();
        let is_own = |slot: &Slot| own.contains(slot.path) || !everywhere.contains(slot.path);
        all_retired.push(DeclarationChange::new(&old, roster).retired(is_own));
    }
    for (roster, retired) in rosters.iter_mut().zip(all_retired) {
        roster.retired = retired;
    }
}

fn paths(roster: &Roster) -> impl Iterator<Item = &str> {
    roster.files.iter().map(|file| file.source.path.as_str())
}

struct DeclarationChange<'a> {
    old: &'a Slots<'a>,
    new: Slots<'a>,
    roster: &'a Roster,
    old_addresses: HashSet<IpAddr>,
    /// The addresses that stand in a slot where they did not before. They have gone to another machine or file.
    taken: HashSet<IpAddr>,
}

impl<'a> DeclarationChange<'a> {
    fn new(old: &'a Slots<'a>, roster: &'a Roster) -> Self {
        let new = slots(roster.entries());
        let mut taken = HashSet::default();
        for (slot, entries) in &new {
            taken.extend(
                missing_from(old.get(slot), entries)
                    .iter()
                    .map(|entry| entry.address.ip),
            );
        }
        let old_addresses = old
            .values()
            .flatten()
            .map(|entry| entry.address.ip)
            .collect();
        Self {
            old,
            new,
            roster,
            old_addresses,
            taken,
        }
    }

    fn retired(&self, is_own: impl Fn(&Slot) -> bool) -> BTreeMap<IpAddr, Retired> {
        let mut retired: BTreeMap<IpAddr, Retired> = BTreeMap::new();
        for (slot, old_entries) in self.old.iter().filter(|(slot, _)| is_own(slot)) {
            let new_entries = self.new.get(slot);
            let gone = missing_from(new_entries, old_entries);
            let added = missing_from(Some(old_entries), new_entries.map_or(&[], Vec::as_slice));
            for (position, entry) in gone.iter().enumerate() {
                let successor = added.get(position).filter(|_| added.len() == gone.len());
                let ip = entry.address.ip;
                let is_known_better = retired
                    .get(&ip)
                    .is_some_and(|known| known.successor.is_some() || successor.is_none());
                if !is_known_better && self.has_given_up(*entry, successor) {
                    let successor = successor.map(|new| (new.address.ip, new.place()));
                    retired.insert(
                        ip,
                        Retired {
                            owner: entry.describe(),
                            path: slot.path.into(),
                            successor,
                        },
                    );
                }
            }
        }
        retired
    }

    /// Whether the owner has given up an address that one slot no longer holds.
    fn has_given_up(&self, old: RosterEntry, successor: Option<&RosterEntry>) -> bool {
        if self.taken.contains(&old.address.ip) {
            return false;
        }
        let mut remaining = self
            .roster
            .of(old.address.ip)
            .filter(|entry| entry.owner != Owner::Pool);
        match old.owner {
            // These are declared wherever they are used, and go on existing when one use ends.
            Owner::Storage | Owner::Network | Owner::Pool => {
                successor.is_some() && remaining.next().is_none()
            }
            Owner::Service => remaining.next().is_none(),
            // An endpoint that turns from a node to a virtual IP, or to a name, has moved nothing.
            Owner::Endpoint => {
                successor.is_some() && remaining.all(|entry| entry.owner == Owner::Endpoint)
            }
            Owner::VirtualIp | Owner::ControlPlane | Owner::Node | Owner::Machine => {
                // The change mends a clash, so the address and its mentions are the other machine's.
                let is_other_machine = |entry: RosterEntry| {
                    entry.file.source.path == old.file.source.path
                        && !entry.machine_name().is_empty()
                        && !old.machine_name().is_empty()
                        && entry.machine_name() != old.machine_name()
                };
                if self.roster.of(old.address.ip).any(is_other_machine) {
                    return false;
                }
                // `first_master` may now mean another of the same machines.
                let is_renumbered = successor.is_some_and(|new| {
                    !old.machine_name().is_empty() || !self.old_addresses.contains(&new.address.ip)
                });
                let is_as_good = |entry: RosterEntry| {
                    entry.owner != Owner::Endpoint
                        && (entry.address.is_certain() || !old.address.is_certain())
                };
                // A script that stops naming some machine does not show that the machine is gone.
                let may_be_removed = old.owner != Owner::Machine || old.file.is_cluster_file;
                is_renumbered || (may_be_removed && !remaining.any(is_as_good))
            }
        }
    }
}

/// The entries whose address none of `others` has.
fn missing_from<'a>(
    others: Option<&Vec<RosterEntry>>,
    entries: &[RosterEntry<'a>],
) -> Vec<RosterEntry<'a>> {
    let others: HashSet<IpAddr> = others
        .into_iter()
        .flatten()
        .map(|entry| entry.address.ip)
        .collect();
    entries
        .iter()
        .filter(|entry| !others.contains(&entry.address.ip))
        .copied()
        .collect()
}
