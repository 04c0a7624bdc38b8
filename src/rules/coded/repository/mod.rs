//! Checks of what a repository declares. They run after all other rules, and add only what those have not said.

pub(super) mod clashes;
pub(super) mod dials;
pub(super) mod pools;
pub(super) mod services;
pub(super) mod stranded;
pub(super) mod written;

use crate::address::Host;
use crate::cluster::Ranges;
use crate::repository::{RepositoryFile, Roster, RosterEntry, WrittenAddress};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::spec::State;

/// The networks that the declared nodes are on.
fn node_networks(roster: &Roster) -> Ranges {
    let mut networks = Ranges::default();
    for entry in roster.entries().filter(|entry| entry.owner.is_node()) {
        networks.insert(entry.address.network());
    }
    networks
}

/// The declarations that are no guesses.
fn certain_entries(roster: &Roster) -> impl Iterator<Item = RosterEntry<'_>> {
    roster.entries().filter(|entry| entry.address.is_certain())
}

/// A finding about an address, at the place where a file holds it.
fn finding<'r>(
    rule: &'r Rule,
    state: State,
    file: &RepositoryFile,
    address: &WrittenAddress,
) -> Finding<'r> {
    Finding::new(rule, state, None, file.place(address)).about(Host::Ip(address.ip))
}

/// A finding that one declaration does not agree with another.
fn disagreement<'r>(
    rule: &'r Rule,
    state: State,
    entry: RosterEntry,
    other: RosterEntry,
) -> Finding<'r> {
    finding(rule, state, entry.file, entry.address)
        .with_detail(entry.describe())
        .against(other.describe())
        .citing([other.place()])
}
