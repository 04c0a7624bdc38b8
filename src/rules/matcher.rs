//! Runs a rule that has no check: finds the pins that its `[[match]]` selects, and judges each by the rule's role.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use compact_str::CompactString;

use super::freshness::{Freshness, Why, abandoned, freshness};
use super::pin::{Claims, Pin, PinId};
use super::records::RunningValues;
use super::selectors::{addresses_of, hosts_of};
use super::sink::FindingSink;
use super::spec::{Role, Subject};
use super::{Finding, Rule, State};
use crate::address::{Host, hosts_in, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Contents, Document, ProgramName, Selected};
use crate::input::Place;

/// `earlier` holds the pins that rules have claimed outside this sink.
pub(super) fn in_settings<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    contents: &Contents,
    earlier: &[&Claims],
) {
    let mut matcher = Matcher::new(sink, rule, node_id, earlier);
    for selector in &rule.selectors {
        if selector.selects_settings() {
            selector.each(contents, &mut |value| matcher.take(&value));
        }
    }
    matcher.report();
}

pub(super) fn in_document<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    document: &Document,
    earlier: &[&Claims],
) {
    let mut matcher = Matcher::new(sink, rule, node_id, earlier);
    rule.selectors
        .each_in(document, &mut |value| matcher.take(&value));
    matcher.report();
}

/// One rule at work on one document, or on one node's programs. It holds the findings back until it has seen them
/// all, because one live entry in a list softens the dead ones.
struct Matcher<'a, 'c, 'r> {
    sink: &'a mut FindingSink<'c, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    earlier: &'a [&'a Claims],
    /// These are looked up for the first value that matches, since most documents have none.
    running: Option<RunningValues>,
    findings: Vec<Finding<'r>>,
    /// Entries that cannot be judged, such as names. They may keep a failover list alive.
    other_entries: Vec<Place>,
    /// The values as they are written, for a `[[standby]]` that stands in for only one.
    matched: Vec<CompactString>,
}

impl<'a, 'c, 'r> Matcher<'a, 'c, 'r> {
    fn new(
        sink: &'a mut FindingSink<'c, 'r>,
        rule: &'r Rule,
        node_id: Option<NodeId>,
        earlier: &'a [&'a Claims],
    ) -> Self {
        Self {
            sink,
            rule,
            node_id,
            earlier,
            running: None,
            findings: Vec::new(),
            other_entries: Vec::new(),
            matched: Vec::new(),
        }
    }

    fn take(&mut self, value: &Selected) {
        let running = match self.running.take() {
            Some(running) => running,
            None => RunningValues::of(self.sink.cluster, self.rule, self.node_id),
        };
        if running.is_empty() && self.rule.failover && has_name_or_loopback(&value.scalar.text) {
            self.other_entries.push(value.place());
        }
        // A name is never stale by itself, but a recorded name can differ from the running one.
        let mentions = if running.is_empty() {
            value.addresses()
        } else {
            value.hosts()
        };
        let earlier_findings = self.findings.len();
        for (mention, place) in mentions {
            let (is_range, port) = (mention.is_range(), mention.port);
            let pin = Pin::new(mention.host, place, self.node_id);
            if !is_range && self.is_for_this_rule(&pin) {
                self.sink.claim(&pin.place, &pin.host);
                self.take_pin(pin, port, value, &running);
            }
        }
        if self.rule.first_counts {
            for later in self.findings.iter_mut().skip(earlier_findings + 1) {
                later.at_most_fragile();
            }
        }
        if !self.rule.standby_values.is_empty() {
            self.matched.push(value.scalar.text.clone());
        }
        self.running = Some(running);
    }

    fn is_for_this_rule(&self, pin: &Pin) -> bool {
        let Some(ip) = pin.host.ip() else {
            return self.rule.subject() != Subject::AnyNode;
        };
        if self.rule.fallback
            && self
                .sink
                .is_claimed(&PinId::new(&pin.place, Some(ip)), self.earlier)
        {
            return false;
        }
        self.rule.subject() != Subject::AnyNode || self.sink.cluster.has_or_had_owner(ip)
    }

    fn take_pin(&mut self, pin: Pin, port: Option<u16>, value: &Selected, running: &RunningValues) {
        let Some(freshness) = self.freshness(&pin.host, port, value) else {
            return;
        };
        let node = self.node_id.map(|id| self.sink.cluster.node(id));
        if !freshness.is_stale() && running.would_be_overwritten_by(&pin.host, node) {
            self.findings.push(running.finding(self.rule, pin));
        } else if pin.host.ip().is_none() {
            self.other_entries.push(pin.place);
        } else {
            let mut finding = self.sink.judge(self.rule, pin, freshness);
            if is_bypassed(node, value) {
                finding.set_state(State::Harmless);
            }
            self.findings.push(finding);
        }
    }

    /// `None` for an address that is not worth a finding, such as a Service's.
    fn freshness(&self, host: &Host, port: Option<u16>, value: &Selected) -> Option<Freshness> {
        let (cluster, rule) = (self.sink.cluster, self.rule);
        let Some(ip) = host.ip() else {
            return Some(Freshness::Current);
        };
        if ip.is_loopback() && rule.refuses_loopback {
            let current = self
                .node_id
                .and_then(|id| cluster.successor(cluster.node(id), ip));
            return Some(Freshness::stale_because(
                Why::Loopback,
                self.node_id,
                current,
            ));
        }
        if is_out_of_scope(cluster, rule.subject(), ip) {
            return None;
        }
        // Another cluster's kubeconfig rightly dials what is none of this cluster's servers.
        if value
            .document
            .is_some_and(|document| !document.is_of_this_cluster())
        {
            return Some(abandoned(cluster, ip));
        }
        if rule.subject() == Subject::External && is_node_port_of_no_node(cluster, ip, port) {
            return Some(Freshness::stale_because(Why::NoNode, None, None).proven_if(false));
        }
        let role = rule.role.unwrap_or(Role::Dial);
        Some(freshness(cluster, role, rule.subject(), self.node_id, ip))
    }

    /// Whether one of the rule's `[[standby]]` values may work in place of a dead one.
    fn has_standby(&self) -> bool {
        let (cluster, rule) = (self.sink.cluster, self.rule);
        let Some(id) = self.node_id else { return false };
        let is_stale = |ip| freshness(cluster, Role::Dial, rule.subject(), Some(id), ip).is_stale();
        let mut has_standby = false;
        for selector in &rule.standby_values {
            selector.each(&cluster.node(id).contents, &mut |value| {
                let keys = value
                    .document
                    .map_or(Vec::new(), |file| selector.keys(file));
                let is_for_these = keys.is_empty() || keys.iter().any(|key| self.has_matched(key));
                // A list that is written as JSON in a string has addresses, but is no list of hosts.
                let may_work = hosts_of(&value).any(|(host, _)| host.ip().is_none())
                    || addresses_of(&value).any(|(ip, _)| !is_stale(ip));
                has_standby |= is_for_these && may_work;
            });
            // Of the Node's addresses, only the first is dialled.
            let (node, mut recorded) = (cluster.node(id), Vec::new());
            if let Some(object) = cluster.object_of(node) {
                selector.each_in(object, &mut |value| recorded.extend(addresses_of(&value)));
            }
            has_standby |= recorded.first().is_some_and(|(ip, _)| node.has(*ip));
        }
        has_standby
    }

    fn has_matched(&self, text: &str) -> bool {
        let mut matched = self.matched.iter();
        matched.any(|value| value.trim_end_matches('/') == text)
    }

    fn report(self) {
        if self.findings.iter().any(Finding::is_broken) && self.has_standby() {
            self.sink.report_failover(self.findings, true);
        } else if self.rule.failover {
            for list in self
                .findings
                .chunk_by(|a, b| is_same_object(a.place(), b.place()))
            {
                let has_others = self
                    .other_entries
                    .iter()
                    .any(|other| is_same_object(other, list[0].place()));
                self.sink.report_failover(list.to_vec(), has_others);
            }
        } else {
            self.sink.report_all(self.findings);
        }
    }
}

/// Whether the value is in the kubeconfig of a kubelet that does not go by it.
fn is_bypassed(node: Option<&Node>, value: &Selected) -> bool {
    let is_kubelets = value
        .document
        .is_some_and(|file| file.program == ProgramName::Kubelet);
    is_kubelets && node.is_some_and(|node| node.uses_own_api)
}

/// A node port on the nodes' own network means a node, unless it is a balancer's or another cluster's.
fn is_node_port_of_no_node(cluster: &Cluster, ip: IpAddr, port: Option<u16>) -> bool {
    const NODE_PORTS: RangeInclusive<u16> = 30000..=32767;
    port.is_some_and(|port| NODE_PORTS.contains(&port))
        && cluster.reach.has_listed_node_beside(ip)
        && !cluster.knows(ip)
}

fn has_name_or_loopback(list: &str) -> bool {
    hosts_in(list)
        .iter()
        .any(|entry| !entry.host.ip().is_some_and(is_routable))
}

fn is_same_object(a: &Place, b: &Place) -> bool {
    a.source.id == b.source.id && a.object == b.object
}

/// The cluster's ranges may be only a default, and overlap the nodes' network. So a place that is known to hold a
/// node's address counts even inside them.
fn is_out_of_scope(cluster: &Cluster, subject: Subject, ip: IpAddr) -> bool {
    match subject {
        Subject::ThisNode => !is_routable(ip),
        Subject::Api | Subject::ControlPlane => {
            !is_routable(ip) || is_kubernetes_service(cluster, ip)
        }
        Subject::External | Subject::AnyNode => cluster.is_unremarkable(ip),
    }
}

/// Pods reach the API at the first address of the service range, such as 10.96.0.1.
fn is_kubernetes_service(cluster: &Cluster, ip: IpAddr) -> bool {
    let ends_in_one = match ip {
        IpAddr::V4(v4) => v4.octets()[3] == 1,
        IpAddr::V6(v6) => v6.segments()[7] == 1,
    };
    ends_in_one && cluster.is_unremarkable(ip)
}
