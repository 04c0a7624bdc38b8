//! Declarations that cannot all be true.

use std::collections::BTreeMap;

use super::disagreement;
use crate::layout::Owner;
use crate::repository::RosterEntry;
use crate::rules::check::{Check, Run};
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const OTHER: Option<&str> = Some("Whose the address is by the other declaration.");
const DETAIL: Option<&str> = Some("Whose it is by this one.");

pub(in crate::rules) const TWO_NODES: Check = Check {
    variant: Some("two-nodes"),
    about: "One address that is declared for two nodes, under the same key in files of one kind and one folder.",
    other: OTHER,
    detail: DETAIL,
    ..Check::new("declaration-clash", Run::OnRepository(two_nodes))
};

pub(in crate::rules) const VIRTUAL_IP: Check = Check {
    variant: Some("virtual-ip"),
    about: "A virtual IP that is also declared for a node. It is broken if both declarations are certain.",
    other: OTHER,
    detail: DETAIL,
    ..Check::new("declaration-clash", Run::OnRepository(virtual_ip))
};

pub(in crate::rules) const TWO_ADDRESSES: Check = Check {
    variant: Some("two-addresses"),
    about: "A node to which two files give different addresses on one network, and none that is the same.",
    other: Some("The address by the other declaration."),
    detail: Some("The node."),
    ..Check::new("declaration-clash", Run::OnRepository(two_addresses))
};

fn is_named_node(entry: &RosterEntry) -> bool {
    entry.owner.is_node() && entry.address.is_certain() && !entry.address.name.is_empty()
}

fn two_nodes<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    // Two files may call one machine by two names, so only entries that are written alike are compared.
    let mut first_of: BTreeMap<_, RosterEntry> = BTreeMap::new();
    for entry in sink.cluster.roster.entries().filter(is_named_node) {
        let (file, address) = (entry.file, entry.address);
        let list = if file.is_node_list {
            &file.source.path
        } else {
            file.folder()
        };
        let first = *first_of
            .entry((address.ip, &file.kind, list, &address.key))
            .or_insert(entry);
        if first.address.name != address.name {
            sink.report(disagreement(rule, State::Broken, entry, first));
        }
    }
}

fn virtual_ip<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let roster = &sink.cluster.roster;
    let mut virtual_ips: Vec<_> = roster
        .entries()
        .filter(|entry| entry.owner == Owner::VirtualIp)
        .collect();
    virtual_ips.dedup_by_key(|entry| entry.address.ip);
    for entry in virtual_ips {
        // A guess is not enough for the node: `master_ip` is often the virtual IP itself.
        let mut others = roster.of(entry.address.ip);
        if let Some(node) = others.find(|other| other.owner.is_node() && other.address.is_certain())
        {
            let state = State::broken_if(entry.address.is_certain());
            sink.report(disagreement(rule, state, entry, node));
        }
    }
}

fn two_addresses<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let mut by_node: BTreeMap<_, BTreeMap<&str, Vec<RosterEntry>>> = BTreeMap::new();
    for entry in sink.cluster.roster.entries() {
        let address = entry.address;
        if entry.owner.is_machine() && !address.name.is_empty() {
            let short_name = address.name.split('.').next();
            let network = address.network().network();
            let by_file = by_node.entry((short_name, network)).or_default();
            by_file
                .entry(&entry.file.source.path)
                .or_default()
                .push(entry);
        }
    }
    for by_file in by_node.into_values() {
        let Some(listed) = by_file
            .values()
            .find(|entries| entries.iter().any(is_named_node))
        else {
            continue;
        };
        for entries in by_file.values() {
            let is_listed = |entry: &RosterEntry| {
                listed
                    .iter()
                    .any(|known| known.address.ip == entry.address.ip)
            };
            if !entries.iter().any(is_listed) {
                let finding = disagreement(rule, State::Fragile, entries[0], listed[0]);
                sink.report(finding.against(listed[0].address.ip));
            }
        }
    }
}
