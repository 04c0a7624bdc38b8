//! What a program must reach directly, against its `NO_PROXY`.

mod list;

use std::cell::LazyCell;
use std::net::IpAddr;

use self::list::NoProxy;
use super::intervals::selected_intervals;
use super::node_addresses::known_addresses;
use crate::address::{AddressTable, Host, is_routable};
use crate::cluster::{Client, Cluster, NodeId};
use crate::contents::{Contents, Selected};
use crate::input::Place;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::selectors::{hosts_of, machine_addresses_of};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Subject;
use crate::rules::{Case, Finding, Rule, State};
use crate::select::Selector;

const DESTINATIONS: Parameter = Parameter {
    name: "destinations",
    about: "Further addresses and ranges, on the same node, that must be exempt.",
};

const SERVICES: Parameter = Parameter {
    name: "services",
    about: "References to Services, each with a `name` and a `namespace`, that the program dials by their `.svc` name.",
};

const JOINS_LISTS: Parameter = Parameter {
    name: "joins_lists",
    about: "What shows a program that joins `NO_PROXY` and `no_proxy`, where Go reads only the first.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A program that has `HTTPS_PROXY`, against its `NO_PROXY`. The rule's `subject` says what must be exempt: \
            `api` the host that the node's kubelet dials, `external` only the destinations, and any other every node.",
    matches: Some("One program's or file's proxy variables in each `[[match]]`."),
    parameters: &[DESTINATIONS, SERVICES, JOINS_LISTS],
    reads: &[RuleKey::Subject, RuleKey::HeldBy, RuleKey::IfStale],
    cases: &[
        (
            Case::Listed,
            "The list is whole, but names nodes one by one, and so will not stay whole.",
        ),
        (
            Case::Name,
            "The API's host is not exempt, but may be meant to be reached through the proxy.",
        ),
        (Case::Range, "One of the destinations is not exempt."),
        (Case::Unlisted, "One of the Services is not exempt."),
    ],
    other: Some("The node, the kubeconfig or the field that holds what is not exempt."),
    ..Check::new("proxy-exemptions", Run::OnCluster(run))
};

/// The variables of one program or file that sends HTTPS through a proxy.
struct ProxySettings {
    node_id: Option<NodeId>,
    list: String,
    no_proxy: NoProxy,
    /// The place of its `NO_PROXY`, or if it has none, of its proxy.
    place: Place,
    /// The single addresses in the list.
    entries: Vec<(IpAddr, Place)>,
}

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let nodes = LazyCell::new(|| nodes_by_address(cluster));
    for (node_id, contents) in cluster.contents() {
        if !rule.concerns(node_id.map(|id| cluster.node(id))) {
            continue;
        }
        for selector in &rule.selectors {
            let Some(settings) = ProxySettings::read(rule, selector, node_id, contents) else {
                continue;
            };
            let missed = match rule.subject() {
                Subject::Api => settings.missed_api(cluster, rule),
                Subject::External => None,
                Subject::ThisNode | Subject::ControlPlane | Subject::AnyNode => {
                    settings.missed_node(cluster, rule, &nodes)
                }
            };
            if let Some(mut finding) = missed {
                // An API that is not known to be the cluster's own may be meant to be reached through the proxy.
                finding.may_stop |= finding.case != Case::Name;
                sink.report(finding);
            } else if let Some(finding) = settings.node_listed_alone(cluster, rule) {
                sink.report(finding);
            }
            for (ip, place) in &settings.entries {
                sink.claim(place, &Host::Ip(*ip));
            }
            sink.report_all(settings.missed_destinations(rule, contents));
            sink.report_all(settings.missed_service(cluster, rule));
        }
    }
}

fn nodes_by_address(cluster: &Cluster) -> AddressTable<NodeId> {
    let nodes = cluster
        .each_node()
        .filter(|(_, node)| node.has_kubelet() || node.is_control_plane);
    nodes
        .filter_map(|(id, node)| Some((*known_addresses(cluster, node).first()?, id)))
        .collect()
}

impl ProxySettings {
    /// `None` where no proxy is set, or where the list cannot be at fault or cannot be judged.
    fn read(
        rule: &Rule,
        selector: &Selector,
        node_id: Option<NodeId>,
        contents: &Contents,
    ) -> Option<Self> {
        let mut proxy = None;
        let (mut upper_case, mut lower_case) = (None, None);
        selector.each(contents, &mut |value| {
            let name = value.field.to_ascii_lowercase();
            if value.scalar.text.is_empty() {
                return;
            }
            if name.contains("https_proxy") {
                // The place is the host alone, since the URL may hold a password.
                proxy = hosts_of(&value).last().map(|(_, place)| place);
            } else if value.field.contains("NO_PROXY") {
                upper_case = Some(Self::with_list(&value, node_id));
            } else if name.contains("no_proxy") {
                lower_case = Some(Self::with_list(&value, node_id));
            }
        });
        let place = proxy?;
        if selector.selects_settings()
            && rule.with(&JOINS_LISTS).finds_any(contents)
            && let (Some(upper), Some(lower)) = (&mut upper_case, &mut lower_case)
        {
            let (mut joined, lower) = (upper.take()?, lower.take()?);
            joined.list = format!("{},{}", joined.list, lower.list);
            joined.no_proxy = NoProxy::parse(&joined.list);
            joined.entries.extend(lower.entries);
            return Some(joined);
        }
        // Go reads the lower-case spelling only when the upper-case one is empty.
        match upper_case.or(lower_case) {
            Some(with_list) => with_list,
            None => Some(Self {
                node_id,
                list: String::new(),
                no_proxy: NoProxy::default(),
                place,
                entries: Vec::new(),
            }),
        }
    }

    /// `None` for a list that exempts everything, or that holds a variable.
    fn with_list(list: &Selected, node_id: Option<NodeId>) -> Option<Self> {
        let no_proxy = NoProxy::parse(&list.scalar.text);
        if no_proxy.is_everything || list.scalar.text.contains('$') {
            return None;
        }
        Some(Self {
            node_id,
            list: list.scalar.text.to_string(),
            no_proxy,
            place: list.place(),
            entries: machine_addresses_of(list),
        })
    }

    fn finding<'r>(&self, rule: &'r Rule, state: State, host: Host) -> Finding<'r> {
        Finding::new(rule, state, self.node_id, self.place.clone()).about(host)
    }

    fn missed_api<'r>(&self, cluster: &Cluster, rule: &'r Rule) -> Option<Finding<'r>> {
        let dials = cluster.api.dials_of(self.node_id);
        let dial = dials.filter(|dial| dial.client == Client::Kubelet).last()?;
        if self.no_proxy.covers(&dial.host) {
            return None;
        }
        // An endpoint that is not known to be the cluster's own may be meant to be reached through the proxy.
        let is_own = |ip| cluster.book.owner(ip).is_some() || cluster.book.is_virtual(ip);
        let mut finding = self.finding(rule, rule.state_if_stale(), dial.host.clone());
        if !dial.host.ip().is_some_and(is_own) {
            finding.at_most_fragile();
            finding.case = Case::Name;
        }
        Some(
            finding
                .against(&dial.place.source.local)
                .citing([dial.place.clone()]),
        )
    }

    fn missed_node<'r>(
        &self,
        cluster: &Cluster,
        rule: &'r Rule,
        nodes: &AddressTable<NodeId>,
    ) -> Option<Finding<'r>> {
        let (ip, id) = nodes.outside(self.no_proxy.addresses.intervals()).next()?;
        let finding = self.finding(rule, rule.state_if_stale(), Host::Ip(*ip));
        Some(finding.against(&cluster.node(*id).name))
    }

    /// The first node that is exempt only because the list has its address.
    fn node_listed_alone<'r>(&self, cluster: &Cluster, rule: &'r Rule) -> Option<Finding<'r>> {
        let is_needed =
            |ip| cluster.book.owner(ip).is_some() && !self.no_proxy.networks.contains(ip);
        let (ip, place) = self.entries.iter().find(|(ip, _)| is_needed(*ip))?;
        let finding = Finding::new(rule, State::Fragile, self.node_id, place.clone());
        Some(finding.about(Host::Ip(*ip)).in_case(Case::Listed))
    }

    /// A range in the list never covers a name, as Go resolves none.
    fn missed_service<'r>(&self, cluster: &Cluster, rule: &'r Rule) -> Option<Finding<'r>> {
        let mut missed = None;
        let (mut name, mut namespace) = (None, None);
        rule.with(&SERVICES).each(&cluster.shared, &mut |value| {
            match value.field.rsplit('.').next() {
                Some("name") => name = Some(value.scalar.text.clone()),
                Some("namespace") => namespace = Some(value.scalar.text.clone()),
                _ => {}
            }
            if let (Some(service), Some(space)) = (&name, &namespace) {
                let host = Host::name(&format!("{service}.{space}.svc"));
                if missed.is_none() && !self.no_proxy.covers(&host) {
                    missed = Some((host, value.place()));
                }
                (name, namespace) = (None, None);
            }
        });
        let (host, place) = missed?;
        let finding = self
            .finding(rule, State::Fragile, host)
            .in_case(Case::Unlisted);
        Some(
            finding
                .against(place.object.as_deref().unwrap_or(&place.field))
                .citing([place]),
        )
    }

    fn missed_destinations<'r>(&self, rule: &'r Rule, contents: &Contents) -> Vec<Finding<'r>> {
        let mut findings = Vec::new();
        for (range, place) in selected_intervals(rule.with(&DESTINATIONS), contents) {
            if is_routable(range.first) && !self.no_proxy.addresses.covers(range) {
                let finding = self.finding(rule, State::Fragile, Host::Ip(range.first));
                findings.push(
                    finding
                        .in_case(Case::Range)
                        .against(&place.field)
                        .citing([place]),
                );
            }
        }
        findings
    }
}
