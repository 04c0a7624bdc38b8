//! Addresses that one object copied from another: a volume's from its provisioner, a list of members from machines.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use crate::address::Host;
use crate::input::Place;
use crate::rules::freshness::{Freshness, Stale, Why, abandoned};
use crate::rules::sink::FindingSink;
use crate::rules::{Rule, State};

/// The hosts that the rule's `running` values give for one key, and the first of them.
struct Origin {
    hosts: HashSet<Host>,
    first: (Host, Place),
}

/// Each matched address is stale if its document's `key` has running values and it is none of them.
pub(super) fn addresses<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let origins = std::cell::LazyCell::new(|| origins(rule, &cluster.shared.documents));
    for document in &cluster.shared.documents {
        let mut findings = Vec::new();
        for selector in rule
            .selectors
            .iter()
            .filter(|selector| selector.applies_to(document))
        {
            let mut found = Vec::new();
            selector.each_in(document, &mut |value| found.extend(value.addresses()));
            let keys = if found.is_empty() {
                Vec::new()
            } else {
                selector.keys(document)
            };
            let origin = keys.iter().find_map(|key| origins.get(key));
            for (mention, place) in found {
                let Some(ip) = mention.host.ip() else {
                    continue;
                };
                let differing = origin.filter(|origin| !origin.hosts.contains(&mention.host));
                // The cluster's own ranges may overlap the network of the machines that an object describes.
                if origin.is_none() && cluster.is_unremarkable(ip) {
                    continue;
                }
                let freshness = abandoned(cluster, ip);
                findings.push(match differing.filter(|_| freshness.stale().is_none()) {
                    Some(Origin {
                        hosts,
                        first: (first, evidence),
                    }) => {
                        let current = first.ip().filter(|_| hosts.len() == 1);
                        let differs = Freshness::Stale(Stale {
                            why: Why::Differs,
                            owner: None,
                            current,
                        });
                        let mut finding = sink
                            .pin(rule, None, mention.host, place, differs)
                            .against(first);
                        // One source may have been replaced by another while both serve.
                        if !rule.failover || first.ip().is_none() {
                            finding.restate(State::Fragile);
                        }
                        finding.citing([evidence.clone()])
                    }
                    None => sink.pin(rule, None, mention.host, place, freshness),
                });
            }
        }
        if rule.failover {
            sink.report_failover(findings, false);
        } else {
            findings
                .into_iter()
                .for_each(|finding| sink.report(finding));
        }
    }
}

fn origins(rule: &Rule, documents: &[crate::layout::Document]) -> HashMap<CompactString, Origin> {
    let mut origins: HashMap<CompactString, Origin> = HashMap::default();
    for selector in &rule.running_values {
        for document in documents
            .iter()
            .filter(|document| selector.applies_to(document))
        {
            let mut found = Vec::new();
            selector.each_in(document, &mut |value| found.extend(value.hosts()));
            for key in if found.is_empty() {
                Vec::new()
            } else {
                selector.keys(document)
            } {
                let first = (found[0].0.host.clone(), found[0].1.clone());
                let origin = origins.entry(key).or_insert(Origin {
                    hosts: HashSet::default(),
                    first,
                });
                origin
                    .hosts
                    .extend(found.iter().map(|(mention, _)| mention.host.clone()));
            }
        }
    }
    origins
}
