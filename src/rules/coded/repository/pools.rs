//! A pool of addresses for Services that holds a declared node's address, or the virtual IP.

use foldhash::HashSet;

use crate::address::{AddressTable, Host};
use crate::layout::Owner;
use crate::repository::RosterEntry;
use crate::rules::case::Case;
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const ON_REQUEST: Parameter = Parameter {
    name: "on_request",
    about: "The bounds of pools that give an address only to a Service that asks for it.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A declared pool that holds a declared node's address or virtual IP. It is broken if both declarations are \
            certain, unless the pool is one address, is the nodes' whole network, or gives addresses only on request. \
            A virtual IP that a Service asks for is left alone.",
    parameters: &[ON_REQUEST],
    cases: &[(Case::Range, "The pool is the nodes' whole network.")],
    other: Some("Whose the address is."),
    ..Check::new("declared-pool-overlap", Run::OnRepository(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let roster = &cluster.roster;
    let is_taken = |entry: &RosterEntry| match entry.owner {
        Owner::VirtualIp | Owner::Endpoint => !roster.is(entry.address.ip, Owner::Service),
        owner => owner.is_node(),
    };
    let taken: AddressTable<RosterEntry> = roster
        .entries()
        .filter(is_taken)
        .map(|entry| (entry.address.ip, entry))
        .collect();
    let on_request = rule.with(&ON_REQUEST).addresses(&cluster.shared);
    let on_request: HashSet<_> = on_request
        .iter()
        .map(|(_, place)| place.identity())
        .collect();

    for file in &roster.files {
        for (pool, first) in file.pools() {
            let inside = taken.inside(pool).iter().map(|(_, entry)| entry);
            let is_certain =
                |entry: &RosterEntry| entry.address.is_certain() && entry.owner != Owner::Endpoint;
            let Some(entry) = inside.clone().min_by_key(|entry| !is_certain(entry)) else {
                continue;
            };
            let place = file.place(first);
            // People give the whole network, and have each Service ask for its address.
            let is_whole_network = first
                .prefix
                .is_some_and(|prefix| prefix <= if first.ip.is_ipv4() { 24 } else { 64 });
            let may_be_on_purpose =
                pool.is_single() || is_whole_network || on_request.contains(&place.identity());
            let is_broken = first.is_certain() && is_certain(entry) && !may_be_on_purpose;
            let others = inside.filter(|other| other.address.ip != entry.address.ip);
            let mut finding = Finding::new(rule, State::broken_if(is_broken), None, place)
                .about(Host::Ip(entry.address.ip))
                .against(entry.describe())
                .citing([entry.place()])
                .citing(others.map(RosterEntry::place));
            if is_whole_network {
                finding.case = Case::Range;
            }
            sink.report(finding);
        }
    }
}
