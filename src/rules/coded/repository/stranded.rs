//! What a change leaves on a network that every node has left, or outside every pool.

use super::{certain_entries, finding};
use crate::address::Interval;
use crate::layout::Owner;
use crate::repository::{RepositoryFile, Roster, WrittenAddress};
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

/// The words in the key of an address that must be on the nodes' own network.
const NEIGHBOURS: [&str; 5] = ["peer", "gateway", "gw", "via", "router"];

pub(in crate::rules) const CHECK: Check = Check {
    variant: Some("stranded"),
    about: "With `--since`, a pool, a Service, a virtual IP, a peer or a gateway on a network that every node has left. \
            Where the repository speaks BGP and announces nothing on the link, only the last two count.",
    cases: &[(
        Case::Range,
        "A Service asks for an address that a pool had, and that none has now.",
    )],
    other: Some("A network that the nodes are on now."),
    detail: Some("What it is."),
    ..Check::new("written-address", Run::OnRepository(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let roster = &sink.cluster.roster;
    let change = &roster.change;
    if change.networks.is_empty() && change.old_pools.is_empty() {
        return;
    }
    let is_routed =
        speaks_of(roster, "BGP") && !speaks_of(roster, "L2A") && !speaks_of(roster, "layer2");
    for file in &roster.files {
        let pools: Vec<&WrittenAddress> =
            file.pools().into_iter().map(|(_, first)| first).collect();
        for (owner, address) in file
            .declarations()
            .filter(|(_, address)| !address.is_added && change.left(file, address).is_none())
        {
            let Some((old, new)) = change
                .networks
                .iter()
                .find(|(old, _)| old.contains(address.ip))
            else {
                continue;
            };
            let is_stranded = match owner {
                Owner::Pool => !is_routed && pools.iter().any(|first| first.span == address.span),
                Owner::Service | Owner::VirtualIp => !is_routed,
                // Another machine in the same file may well have stayed behind, with its gateway.
                Owner::Network => {
                    is_neighbour(address)
                        && !file
                            .declarations()
                            .any(|(owner, other)| owner.is_machine() && old.contains(other.ip))
                }
                _ => false,
            };
            if is_stranded {
                let what = if owner == Owner::Pool {
                    "pool"
                } else {
                    owner.describe()
                };
                let found = finding(rule, State::Broken, file, address);
                sink.report(found.with_detail(what).against(new));
            }
        }
    }
    outside_pools(sink, rule);
}

fn speaks_of(roster: &Roster, word: &str) -> bool {
    roster
        .files
        .iter()
        .any(|file| file.source.text.contains(word))
}

fn is_neighbour(address: &WrittenAddress) -> bool {
    let key = address.key.to_lowercase();
    NEIGHBOURS.iter().any(|word| key.contains(word))
}

fn outside_pools<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let roster = &sink.cluster.roster;
    let pools: Vec<Interval> = roster
        .files
        .iter()
        .flat_map(RepositoryFile::pools)
        .map(|(pool, _)| pool)
        .collect();
    // A pool that is gone may be written in a way that is not read, and kube-vip serves an address without one.
    if pools.len() < roster.change.old_pools.len() || speaks_of(roster, "kubevip") {
        return;
    }
    for entry in certain_entries(roster).filter(|entry| entry.owner == Owner::Service) {
        let holds_it = |pool: &Interval| pool.contains(entry.address.ip);
        let is_told = roster
            .change
            .networks
            .keys()
            .any(|old| old.contains(entry.address.ip));
        if !entry.address.is_added
            && !is_told
            && roster.change.old_pools.iter().any(holds_it)
            && !pools.iter().any(holds_it)
        {
            let found = finding(rule, State::Broken, entry.file, entry.address);
            sink.report(found.in_case(Case::Range));
        }
    }
}
