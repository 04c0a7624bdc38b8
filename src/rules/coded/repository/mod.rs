//! Checks of what a repository declares. They run after all other rules, and add only what those have not said.

pub(super) mod clashes;
pub(super) mod dials;
pub(super) mod pools;
pub(super) mod written;

use std::net::IpAddr;

use ipnetwork::IpNetwork;

use crate::address::Host;
use crate::cluster::Ranges;
use crate::repository::{Roster, RosterEntry};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::spec::State;

/// The networks that the declared nodes are on. One that is given without a prefix length is taken to be the usual size.
fn node_networks(roster: &Roster) -> Ranges {
    let mut networks = Ranges::default();
    for entry in roster.entries().filter(|entry| entry.owner.is_node()) {
        networks.insert(network_around(entry.address.ip, entry.address.prefix));
    }
    networks
}

fn network_around(ip: IpAddr, prefix: Option<u8>) -> IpNetwork {
    let usual = if ip.is_ipv4() { 24 } else { 64 };
    IpNetwork::new(ip, prefix.unwrap_or(usual)).unwrap_or(ip.into())
}

/// A finding that one declaration does not agree with another.
fn disagreement<'r>(
    rule: &'r Rule,
    state: State,
    entry: RosterEntry,
    other: RosterEntry,
) -> Finding<'r> {
    Finding::new(rule, state, None, entry.place())
        .about(Host::Ip(entry.address.ip))
        .with_detail(entry.describe())
        .against(other.describe())
        .citing([other.place()])
}
