//! A cluster with several control planes, for a rule about what such a cluster needs.

use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    about: "Warns when there are several of something, or one in a cluster with several control planes or etcd \
            members. The rule's `[[overriding]]` says what makes that harmless.",
    matches: Some("One value for each."),
    other: Some("How many there are."),
    ..Check::new("several", Run::OnCluster(run))
};

pub(in crate::rules) const MOVED: Check = Check {
    variant: Some("moved"),
    about: "Warns when so many of several control planes have left their addresses that the rest are no majority.",
    matches: Some("The control planes' own addresses."),
    other: Some("How many have."),
    ..Check::new("several", Run::OnCluster(moved))
};

fn moved<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut moved = Vec::new();
    for (id, node) in cluster.control_planes() {
        let mut addresses = rule.selectors.addresses(&node.contents).into_iter();
        moved.extend(
            addresses
                .find(|(ip, _)| node.former(*ip).is_some())
                .map(|(_, place)| (id, place)),
        );
    }
    if moved.len() > 1 && 2 * moved.len() >= cluster.api.servers.len() {
        let (id, place) = moved[0].clone();
        sink.report(Finding::new(rule, State::Fragile, Some(id), place).against(moved.len()));
    }
}

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut found = Vec::new();
    for (node_id, contents) in cluster.contents() {
        rule.selectors
            .each(contents, &mut |value| found.push((node_id, value.place())));
    }
    let count = found
        .len()
        .max(cluster.api.servers.len())
        .max(cluster.etcd.size.unwrap_or(0));
    if let Some((node_id, place)) = found.into_iter().next()
        && count > 1
    {
        sink.report(Finding::new(rule, State::Fragile, node_id, place).against(count));
    }
}
