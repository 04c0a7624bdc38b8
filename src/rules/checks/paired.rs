//! Addresses that one object copied from another: a volume's from its provisioner, a list of members from machines.

use std::cell::LazyCell;

use compact_str::CompactString;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::address::Host;
use crate::cluster::Cluster;
use crate::input::Place;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::freshness::{Freshness, Why, abandoned};
use crate::rules::pin::Pin;
use crate::rules::selectors::{addresses_of, hosts_of};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

const ORIGINS: Parameter = Parameter {
    name: "origins",
    about: "The hosts that the copies were taken from. Its `key` gives the names that pair an origin with its copies.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "An address that was copied from another object, and is none of that object's now. The old one may still \
            serve, so this is broken only with `failover`, when the whole list differs.",
    matches: Some(
        "The copied addresses, with `key` for the paths to the names that pair them with their origin.",
    ),
    parameters: &[ORIGINS],
    pairs_by_key: true,
    reads: &[RuleKey::IfStale, RuleKey::IfCurrent, RuleKey::Failover],
    other: Some("The origin's first host."),
    ..Check::new("paired-addresses", Run::OnCluster(run))
};

/// The hosts of all the origins that have one key.
type Origin = IndexMap<Host, Place>;

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let origins = LazyCell::new(|| origins(cluster, rule));
    for document in &cluster.shared.documents {
        let mut findings = Vec::new();
        for selector in &rule.selectors {
            let mut copies = Vec::new();
            selector.each_in(document, &mut |value| copies.extend(addresses_of(&value)));
            if copies.is_empty() {
                continue;
            }
            let origin = selector
                .keys(document)
                .iter()
                .find_map(|key| origins.get(key));
            for (ip, place) in copies {
                // The cluster's own ranges may overlap the network of the machines that an origin describes.
                if origin.is_some() || !cluster.is_unremarkable(ip) {
                    let pin = Pin::new(Host::Ip(ip), place, None);
                    findings.push(judge(rule, pin, abandoned(cluster, ip), origin));
                }
            }
        }
        if rule.failover {
            sink.report_failover(findings, false);
        } else {
            sink.report_all(findings);
        }
    }
}

fn judge<'r>(
    rule: &'r Rule,
    copy: Pin,
    freshness: Freshness,
    origin: Option<&Origin>,
) -> Finding<'r> {
    if let Some(origin) = origin
        && let Some((first, evidence)) = origin.first()
        && !origin.contains_key(&copy.host)
        && !freshness.is_stale()
    {
        let current = if origin.len() == 1 { first.ip() } else { None };
        let differs = Freshness::stale_because(Why::Differs, None, current);
        let mut finding = Finding::of_pin(rule, copy, differs)
            .against(first)
            .citing([evidence.clone()]);
        // One server may have been replaced by another while both serve, and a name may resolve to the old address.
        if !rule.failover || first.ip().is_none() {
            finding.set_state(State::Fragile);
        }
        return finding;
    }
    Finding::of_pin(rule, copy, freshness)
}

fn origins(cluster: &Cluster, rule: &Rule) -> HashMap<CompactString, Origin> {
    let mut origins: HashMap<CompactString, Origin> = HashMap::default();
    for selector in rule.with(&ORIGINS) {
        for document in &cluster.shared.documents {
            let mut hosts = Vec::new();
            selector.each_in(document, &mut |value| hosts.extend(hosts_of(&value)));
            if hosts.is_empty() {
                continue;
            }
            for key in selector.keys(document) {
                let origin = origins.entry(key).or_default();
                for (host, place) in &hosts {
                    origin.entry(host.clone()).or_insert_with(|| place.clone());
                }
            }
        }
    }
    origins
}
