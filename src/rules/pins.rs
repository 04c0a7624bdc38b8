//! Finds the addresses that rules select and judges each, then notes those that no rule knows.

use std::net::IpAddr;

use rayon::prelude::*;

use super::freshness::{Freshness, Stale, Why, abandoned, freshness, own_freshness};
use super::sink::{Claim, FindingSink};
use super::spec::{Role, Subject};
use super::{Catalogue, Finding, Rule, State};
use crate::address::{Host, has_address, hosts_in, is_routable};
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;
use crate::layout::{Contents, Document, ProgramName, Selected};
use crate::syntax::{TreePath, secrets};

/// The check that takes whatever is left.
pub(super) const CATCH_ALL: &str = "catch-all";

/// `checked` holds what the cluster-wide checks found.
pub(super) fn judge<'c, 'r>(
    sink: &mut FindingSink<'c, 'r>,
    catalogue: &'r Catalogue,
    node_id: Option<NodeId>,
    contents: &Contents,
    checked: &FindingSink,
) {
    let cluster = sink.cluster;
    let node = node_id.map(|id| cluster.node(id));
    let rules = |positions: &'r [usize]| {
        positions
            .iter()
            .map(|at| &catalogue.rules[*at])
            .filter(move |rule| rule.concerns(node))
    };
    let catch_all = catalogue
        .rules
        .iter()
        .find(|rule| rule.check.is_some_and(|check| check.name == CATCH_ALL));
    for rule in rules(catalogue.index.for_settings()) {
        let mut matcher = Matcher::new(sink, rule, node_id, [checked; 2]);
        for selector in rule
            .selectors
            .iter()
            .filter(|selector| selector.selects_settings())
        {
            selector.each(contents, &mut |value| matcher.take(&value));
        }
        matcher.finish();
    }
    let earlier = [checked, &*sink];
    let judge_documents = |documents: &[Document]| {
        let mut part = FindingSink::new(cluster);
        for document in documents {
            let node_id = node_id.or_else(|| cluster.node_of(document));
            for rule in rules(catalogue.index.for_kind(&document.kind)) {
                let mut matcher = Matcher::new(&mut part, rule, node_id, earlier);
                rule.selectors.iter().for_each(|selector| {
                    selector.each_in(document, &mut |value| matcher.take(&value))
                });
                matcher.finish();
            }
            if let Some(rule) = catch_all {
                Matcher::new(&mut part, rule, node_id, earlier).take_the_rest(document, catalogue);
            }
            part.claims.clear();
        }
        part
    };
    let parts: Vec<FindingSink> = match contents.documents.len() {
        ..=256 => vec![judge_documents(&contents.documents)],
        _ => contents
            .documents
            .par_chunks(256)
            .map(judge_documents)
            .collect(),
    };
    parts.into_iter().for_each(|part| sink.absorb(part));
    if let Some(rule) = catch_all {
        let mut matcher = Matcher::new(sink, rule, node_id, [checked; 2]);
        for file in contents
            .certificates
            .iter()
            .filter(|file| file.program.is_empty() || file.program == ProgramName::Kubectl)
        {
            let names = file
                .certificate
                .iter()
                .flat_map(|certificate| &certificate.names);
            names
                .filter_map(Host::ip)
                .for_each(|ip| matcher.note(ip, file.place.clone()));
        }
    }
}

/// One rule at work on one document, or on one node's programs.
struct Matcher<'a, 'c, 'r> {
    sink: &'a mut FindingSink<'c, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    earlier: [&'a foldhash::HashSet<Claim>; 2],
    found: Vec<Finding<'r>>,
    /// Objects whose failover list also holds a name or a loopback address.
    with_other_entries: Vec<Place>,
}

impl<'a, 'c, 'r> Matcher<'a, 'c, 'r> {
    fn new(
        sink: &'a mut FindingSink<'c, 'r>,
        rule: &'r Rule,
        node_id: Option<NodeId>,
        earlier: [&'a FindingSink; 2],
    ) -> Self {
        let earlier = [&earlier[0].claims, &earlier[1].claims];
        Self {
            sink,
            rule,
            node_id,
            earlier,
            found: Vec::new(),
            with_other_entries: Vec::new(),
        }
    }

    fn is_claimed(&self, place: &Place, ip: IpAddr) -> bool {
        let claim = (place.identity(), Some(ip));
        self.sink.claims.contains(&claim)
            || self.earlier.iter().any(|claims| claims.contains(&claim))
    }

    fn take(&mut self, value: &Selected) {
        let (cluster, rule) = (self.sink.cluster, self.rule);
        let running = self.running();
        if rule.failover
            && hosts_in(&value.scalar.text)
                .iter()
                .any(|entry| !entry.host.ip().is_some_and(is_routable))
            && running.is_empty()
        {
            self.with_other_entries.push(value.place());
        }
        for (mention, place) in if running.is_empty() {
            value.addresses()
        } else {
            value.hosts()
        } {
            let ip = mention.host.ip();
            if mention.is_range()
                || ip.is_some_and(|ip| rule.fallback && self.is_claimed(&place, ip))
            {
                continue;
            }
            let is_nodes = |ip| cluster.book.owner(ip).is_some() || cluster.former(ip).is_some();
            if rule.subject() == Subject::AnyNode && !ip.is_some_and(is_nodes) {
                continue;
            }
            self.sink.claim(&place, &mention.host);
            let freshness = match ip {
                Some(ip) if ip.is_loopback() && rule.refuses_loopback => {
                    let current = self
                        .node_id
                        .and_then(|id| cluster.successor(cluster.node(id), ip));
                    Freshness::Stale(Stale {
                        why: Why::Loopback,
                        owner: self.node_id,
                        current,
                    })
                }
                Some(ip) if is_out_of_scope(cluster, rule.subject(), ip) => continue,
                Some(ip)
                    if value
                        .document
                        .is_some_and(|document| !document.is_of_this_cluster()) =>
                {
                    abandoned(cluster, ip)
                }
                Some(ip) => freshness(
                    cluster,
                    rule.role.unwrap_or(Role::Dial),
                    rule.subject(),
                    self.node_id,
                    ip,
                ),
                None => Freshness::Current,
            };
            let overwrites =
                freshness.stale().is_none() && self.would_overwrite(&mention.host, &running);
            if overwrites {
                let current = running
                    .first()
                    .filter(|_| running.len() == 1)
                    .and_then(|(host, _)| host.ip());
                let differs = Freshness::Stale(Stale {
                    why: Why::Differs,
                    owner: self.node_id,
                    current,
                });
                let hosts: Vec<String> = running.iter().map(|(host, _)| host.to_string()).collect();
                let finding = self
                    .sink
                    .pin(rule, self.node_id, mention.host, place, differs)
                    .against(hosts.join(", "));
                self.found
                    .push(finding.in_case("differs").citing([running[0].1.clone()]));
            } else if ip.is_some() {
                let case = if mention.host.is_loopback() {
                    "loopback"
                } else {
                    ""
                };
                self.found.push(
                    self.sink
                        .pin(rule, self.node_id, mention.host, place, freshness)
                        .in_case(case),
                );
            } else {
                self.with_other_entries.push(place);
            }
        }
    }

    /// The values that the rule's record stands for, as they will be once repaired; empty if any is unknown.
    fn running(&self) -> Vec<(Host, Place)> {
        let cluster = self.sink.cluster;
        let mut found: Vec<(Host, Place)> = Vec::new();
        let mut is_known = !self
            .rule
            .overriding_values
            .iter()
            .any(|selector| selector.finds_any(&cluster.shared));
        for selector in &self.rule.running_values {
            for id in self
                .node_id
                .as_ref()
                .map_or(&cluster.api.servers[..], std::slice::from_ref)
                .iter()
                .take(16)
            {
                selector.each(&cluster.node(*id).contents, &mut |value| {
                    for (mention, place) in value.hosts().into_iter().take(16) {
                        let freshness = match self.rule.subject() {
                            Subject::ThisNode => {
                                own_freshness(cluster, Role::Advertise, *id, &mention.host)
                            }
                            _ => Freshness::Current,
                        };
                        let is_usable = |host: &Host| {
                            self.rule.subject() != Subject::ThisNode
                                || host.ip().is_some_and(is_routable)
                        };
                        match freshness.repaired(&mention.host).filter(is_usable) {
                            Some(host) if found.iter().all(|(known, _)| *known != host) => {
                                found.push((host, place))
                            }
                            other => is_known &= other.is_some(),
                        }
                    }
                });
            }
        }
        if is_known { found } else { Vec::new() }
    }

    /// A record of the node's own address is not at fault when the running value is a name, or is the doubtful one.
    fn would_overwrite(&self, recorded: &Host, running: &[(Host, Place)]) -> bool {
        let is_own = |host: &Host| {
            let node = self.node_id.map(|id| self.sink.cluster.node(id));
            node.zip(host.ip()).is_some_and(|(node, ip)| {
                node.has(ip) || node.bound.iter().any(|(bound, _)| *bound == ip)
            })
        };
        let is_excused = is_own(recorded) && !running.iter().any(|(host, _)| is_own(host));
        !running.is_empty() && running.iter().all(|(host, _)| host != recorded) && !is_excused
    }

    /// Whether one of the values that stand in for the rule's own may work.
    fn has_standby(&self) -> bool {
        let (cluster, rule, mut found) = (self.sink.cluster, self.rule, false);
        let Some(node) = self.node_id.map(|id| cluster.node(id)) else {
            return false;
        };
        let is_stale = |ip| {
            freshness(cluster, Role::Dial, rule.subject(), self.node_id, ip)
                .stale()
                .is_some()
        };
        for selector in &rule.standby_values {
            selector.each(&node.contents, &mut |value| {
                found |= value
                    .hosts()
                    .iter()
                    .any(|(mention, _)| !mention.host.ip().is_some_and(is_stale));
            });
        }
        found
    }

    fn finish(self) {
        if self
            .found
            .iter()
            .any(|finding| finding.state == State::Broken)
            && self.has_standby()
        {
            return self.sink.report_failover(self.found, true);
        }
        if !self.rule.failover {
            return self
                .found
                .into_iter()
                .for_each(|finding| self.sink.report(finding));
        }
        let is_same_object = |a: &Place, b: &Place| {
            std::sync::Arc::ptr_eq(&a.source, &b.source) && a.object == b.object
        };
        for list in self
            .found
            .chunk_by(|a, b| is_same_object(a.place(), b.place()))
        {
            let has_others = self
                .with_other_entries
                .iter()
                .any(|other| is_same_object(other, list[0].place()));
            self.sink.report_failover(list.to_vec(), has_others);
        }
    }

    /// etcd's data has no lines to point at, so only what a rule knows is reported from it.
    fn take_the_rest(&mut self, document: &Document, catalogue: &Catalogue) {
        if document.source.text.is_empty() {
            return;
        }
        for quiet in catalogue
            .layouts
            .quiet
            .iter()
            .filter(|quiet| quiet.applies_to(document))
        {
            if quiet.paths.is_empty() {
                return;
            }
            quiet.each_in(document, &mut |value| {
                value
                    .addresses()
                    .iter()
                    .for_each(|(mention, place)| self.sink.claim(place, &mention.host));
            });
        }
        document.select(&TreePath::default(), &mut |value| {
            let name = || value.field.rsplit(['.', '[']).next().unwrap_or_default();
            if has_address(&value.scalar.text)
                && !secrets::is_secret_name(name())
                && !is_version(name(), &value.scalar.text)
            {
                for (mention, place) in value
                    .addresses()
                    .into_iter()
                    .filter(|(mention, _)| !mention.is_range())
                {
                    mention
                        .host
                        .ip()
                        .into_iter()
                        .for_each(|ip| self.note(ip, place.clone()));
                }
            }
        });
    }

    fn note(&mut self, ip: IpAddr, place: Place) {
        let cluster = self.sink.cluster;
        if !cluster.is_unremarkable(ip) && !self.is_claimed(&place, ip) {
            let finding = Finding::new(self.rule, State::Unclassified, self.node_id, place)
                .about(Host::Ip(ip));
            self.sink.report(Finding {
                stale: abandoned(cluster, ip).stale(),
                ..finding
            });
        }
    }
}

/// A place that is known to hold a node's address counts even inside a range, which may only be a default.
fn is_out_of_scope(cluster: &Cluster, subject: Subject, ip: IpAddr) -> bool {
    let is_first_of_range = match ip {
        IpAddr::V4(v4) => v4.octets()[3] == 1,
        IpAddr::V6(v6) => v6.segments()[7] == 1,
    };
    match subject {
        Subject::ThisNode => !is_routable(ip),
        Subject::Api | Subject::ControlPlane => {
            !is_routable(ip) || is_first_of_range && cluster.is_unremarkable(ip)
        }
        Subject::External | Subject::AnyNode => cluster.is_unremarkable(ip),
    }
}

/// Four numbers look like an address. An image's registry may really be one.
fn is_version(name: &str, value: &str) -> bool {
    let name = name
        .trim_end_matches(['"', ']'])
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_named = ["version", "tag", "chart", "release", "revision"]
        .iter()
        .any(|end| name.ends_with(end));
    is_named && !value.contains("://")
        || name == "image" && !has_address(value.split_once('/').unwrap_or_default().0)
}
