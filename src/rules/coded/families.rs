//! `address-families`: a node's addresses against the cluster's ranges, as IPv4 or IPv6.

use std::net::IpAddr;

use crate::address::Host;
use crate::cluster::NodeId;
use crate::contents::Contents;
use crate::input::Place;
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::selectors::{Selectors, addresses_of};
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const RANGES: Parameter = Parameter {
    name: "ranges",
    about: "The cluster's ranges. The first selector that finds any counts.",
};

const fn variant(variant: &'static str, run: Run) -> Check {
    Check {
        variant: Some(variant),
        matches: Some("The node's addresses. The first selector that finds any counts."),
        parameters: &[RANGES],
        other: Some("The range's family, IPv4 or IPv6."),
        detail: Some("The field that holds the range."),
        ..Check::new("address-families", run)
    }
}

pub(in crate::rules) const ORDER: Check = Check {
    about: "Broken when the first address is not of the first range's family.",
    ..variant("order", Run::OnEachNode(order))
};

fn order<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let contents = &sink.cluster.node(id).contents;
    if let Some(address) = first_list(&rule.selectors, contents).first()
        && let Some(range) = first_list(rule.with(&RANGES), contents).first()
        && address.ip.is_ipv4() != range.ip.is_ipv4()
        && !address.ip.is_unspecified()
    {
        sink.report(mismatch(rule, id, address, range));
    }
}

pub(in crate::rules) const COVERAGE: Check = Check {
    about: "Broken when a range has no address of its family. A node that names no ranges gets a control plane's.",
    ..variant("coverage", Run::OnEachNode(coverage))
};

fn coverage<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, contents) = (sink.cluster, &sink.cluster.node(id).contents);
    let addresses = first_list(&rule.selectors, contents);
    let Some(first) = addresses.first() else {
        return;
    };
    let has_both_families = addresses
        .iter()
        .any(|other| other.ip.is_ipv4() != first.ip.is_ipv4());
    if has_both_families {
        return;
    }
    let mut ranges = first_list(rule.with(&RANGES), contents);
    if ranges.is_empty()
        && let Some((_, server)) = cluster.control_planes().next()
    {
        ranges = first_list(rule.with(&RANGES), &server.contents);
    }
    if let Some(range) = ranges
        .iter()
        .find(|range| range.ip.is_ipv4() != first.ip.is_ipv4())
    {
        sink.report(mismatch(rule, id, first, range));
    }
}

/// An address, or the first address of a range.
struct Listed {
    ip: IpAddr,
    place: Place,
}

/// The addresses of the first selector that finds any. That is how a rule says which of several settings wins.
fn first_list(selectors: &Selectors, contents: &Contents) -> Vec<Listed> {
    let mut list = Vec::new();
    for selector in selectors {
        selector.each(contents, &mut |value| {
            list.extend(addresses_of(&value).map(|(ip, place)| Listed { ip, place }));
        });
        if !list.is_empty() {
            break;
        }
    }
    list
}

fn mismatch<'r>(rule: &'r Rule, id: NodeId, address: &Listed, range: &Listed) -> Finding<'r> {
    Finding::new(rule, State::Broken, Some(id), address.place.clone())
        .about(Host::Ip(address.ip))
        .against(if range.ip.is_ipv4() { "IPv4" } else { "IPv6" })
        .with_detail(&range.place.field)
        .citing([range.place.clone()])
}
