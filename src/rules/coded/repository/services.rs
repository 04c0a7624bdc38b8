//! Two Services that ask for one address.

use std::collections::{BTreeMap, BTreeSet};

use super::{certain_entries, finding};
use crate::layout::Owner;
use crate::repository::RosterEntry;
use crate::rules::check::{Check, Run};
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;
use crate::syntax::yaml;

/// MetalLB's and Cilium's annotations.
const SHARING: [&str; 2] = ["allow-shared-ip", "sharing-key"];

pub(in crate::rules) const CHECK: Check = Check {
    variant: Some("two-services"),
    about: "Two objects of different names that ask for one outside address. It is broken if both are Services with \
            one port, or if a pool is declared and neither has a sharing key.",
    other: Some("The other object."),
    detail: Some("This one."),
    ..Check::new("declaration-clash", Run::OnRepository(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let roster = &sink.cluster.roster;
    let has_pool = certain_entries(roster).any(|entry| entry.owner == Owner::Pool);
    let mut first_of = BTreeMap::new();
    for entry in certain_entries(roster) {
        if entry.owner != Owner::Service || entry.address.name.is_empty() {
            continue;
        }
        let first: RosterEntry = *first_of.entry(entry.address.ip).or_insert(entry);
        // A pair of one name is a Service and its patch. So may be a Gateway or a release and the Service that it makes.
        if first.address.name == entry.address.name {
            continue;
        }
        let has_key = [first, entry].iter().any(|entry| {
            SHARING
                .iter()
                .any(|key| entry.file.source.text.contains(key))
        });
        let is_clash = match ports_of(first).zip(ports_of(entry)) {
            Some((ours, theirs)) => !ours.is_disjoint(&theirs) || (has_pool && !has_key),
            None => {
                has_pool
                    && !has_key
                    && first.file.kind == entry.file.kind
                    && first.file.folder() != entry.file.folder()
            }
        };
        if is_clash {
            let found = finding(rule, State::Broken, entry.file, entry.address)
                .with_detail(&entry.address.name);
            sink.report(found.against(&first.address.name).citing([first.place()]));
        }
    }
}

/// Each with its protocol. `None` unless the object is a Service. A scan keeps no port, so its file is read again.
fn ports_of(entry: RosterEntry) -> Option<BTreeSet<(String, bool)>> {
    let objects = yaml::parse(&entry.file.source.text).ok()?;
    let service = objects.iter().find(|object| {
        object.get("kind").text() == "Service"
            && object.at(&["metadata", "name"]).text() == entry.address.name
    })?;
    let ports = service.at(&["spec", "ports"]).items().iter();
    Some(
        ports
            .map(|port| {
                (
                    port.get("port").text().to_owned(),
                    port.get("protocol").text() == "UDP",
                )
            })
            .collect(),
    )
}
