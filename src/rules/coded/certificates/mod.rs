//! `certificate-names`: a serving certificate must name the hosts at which its server is reached.
//!
//! The variants differ in whose certificate it is and in who wants which host. Each wanted host is taken as it will be
//! once every stale address is repaired. Otherwise a moved node's old certificate would agree with its old manifests,
//! and look right.

pub(super) mod api;
pub(super) mod etcd;
pub(super) mod outsiders;

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, NodeId, Sans};
use crate::contents::{CertificateFile, Presence};
use crate::input::Place;
use crate::layout::When;
use crate::rules::case::Case;
use crate::rules::finding::Finding;
use crate::rules::freshness::{Stale, abandoned, own_freshness};
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

const NAME: &str = "certificate-names";
const LACKS: (Case, &str) = (
    Case::Lacks,
    "The certificate lacks a wanted host, and holds no former address in its place.",
);
const WANTED_HOST: Option<&str> = Some("The host that the certificate should name.");

/// A host that a client expects in a certificate.
#[derive(Clone)]
struct Wanted<'r> {
    host: Host,
    /// Where the client is told to dial it.
    by: Option<Place>,
    when: &'r [When],
}

/// One certificate on one node, as one rule sees it.
struct Comparison<'a, 'r> {
    cluster: &'a Cluster,
    rule: &'r Rule,
    id: NodeId,
    file: &'a CertificateFile,
    sans: Sans,
}

/// A finding for each wanted host that the certificate lacks, each wanted address that it holds, and each address of
/// the node that it holds to no purpose.
fn compare<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    id: NodeId,
    file: &CertificateFile,
    wanted: &[Wanted<'r>],
) -> Vec<Finding<'r>> {
    let cluster = sink.cluster;
    let Some(certificate) = &file.certificate else {
        // A certificate that is proven absent has a finding of its own.
        if file.presence != Presence::Absent && cluster.node(id).machine.is_some() {
            sink.lacks(rule, MissingInput::Certificate);
        }
        return Vec::new();
    };
    let comparison = Comparison {
        cluster,
        rule,
        id,
        file,
        sans: Sans::of(&certificate.names),
    };
    let addresses = || certificate.names.iter().filter_map(Host::ip);

    // For each present address, the former one that the certificate holds in its place.
    let mut predecessors: HashMap<IpAddr, (IpAddr, Stale)> = HashMap::default();
    for old in addresses() {
        if let Some(stale) = comparison.former(old)
            && let Some(current) = stale.current
        {
            predecessors.entry(current).or_insert((old, stale));
        }
    }

    let mut findings = Vec::new();
    let mut seen = HashSet::default();
    for wanted in wanted {
        let predecessor = wanted
            .host
            .ip()
            .and_then(|ip| predecessors.get(&ip).copied());
        if seen.insert(&wanted.host)
            && let Some(finding) = comparison.of_wanted(&wanted.host, predecessor)
        {
            findings.push(finding.mattering_at(wanted.when).citing(wanted.by.clone()));
        }
    }
    let mut reported: HashSet<IpAddr> = findings.iter().filter_map(Finding::ip).collect();
    for ip in addresses() {
        if !cluster.is_unremarkable(ip) && reported.insert(ip) {
            findings.extend(comparison.of_unwanted(ip, !wanted.is_empty()));
        }
    }
    findings
}

impl<'r> Comparison<'_, 'r> {
    fn finding(&self, state: State, host: Host) -> Finding<'r> {
        Finding::new(self.rule, state, Some(self.id), self.file.place.clone()).about(host)
    }

    /// The proof that a SAN is this node's former address, or one that something else gave up.
    fn former(&self, ip: IpAddr) -> Option<Stale> {
        if self.cluster.node(self.id).former(ip).is_some()
            && let Some(stale) =
                own_freshness(self.cluster, Role::Certify, self.id, &Host::Ip(ip)).stale()
        {
            return Some(stale);
        }
        abandoned(self.cluster, ip).stale()
    }

    fn of_wanted(&self, host: &Host, predecessor: Option<(IpAddr, Stale)>) -> Option<Finding<'r>> {
        if self.sans.cover(host) {
            // A name or a loopback address stays valid wherever the node goes.
            let is_pinned = host.ip().is_some_and(is_routable);
            return is_pinned.then(|| self.finding(State::Fragile, host.clone()));
        }
        let finding = match predecessor {
            Some((old, stale)) => self
                .finding(State::Broken, Host::Ip(old))
                .stale_by(Some(stale)),
            None => self
                .finding(State::Broken, host.clone())
                .in_case(Case::Lacks),
        };
        Some(finding.against(host))
    }

    /// Whether the node has no static pod at all, as after its certificates were restored onto a new machine.
    fn awaits_its_program(&self) -> bool {
        let node = self.cluster.node(self.id);
        let has_all_manifests = node.machine.iter().any(|machine| machine.has_all_manifests);
        has_all_manifests
            && node
                .contents
                .programs
                .iter()
                .all(|program| program.pod.is_none())
            && node.contents.program_named(&self.file.program).is_none()
    }

    /// A SAN that no known client asks for.
    fn of_unwanted(&self, ip: IpAddr, knows_clients: bool) -> Option<Finding<'r>> {
        let node = self.cluster.node(self.id);
        if let Some(stale) = self.former(ip) {
            // With several new addresses the right one is unknown, but a certificate that names none of them is wrong.
            let is_successor_unknown = node.advertised.contains(&ip) && stale.current.is_none();
            let names_the_node = node
                .own_addresses()
                .any(|own| self.sans.cover(&Host::Ip(own.ip)));
            let mut finding = self
                .finding(State::Harmless, Host::Ip(ip))
                .stale_by(Some(stale));
            if is_successor_unknown && !names_the_node {
                finding.set_state(State::Broken);
            } else if !names_the_node
                && self.awaits_its_program()
                && let Some(current) = stale.current
            {
                // An installer keeps a certificate that it finds, and then dials the node's present address.
                finding.set_state(State::Broken);
                finding = finding.against(current);
            }
            return Some(finding);
        }
        if !knows_clients {
            return Some(self.finding(State::Fragile, Host::Ip(ip)));
        }
        node.has(ip)
            .then(|| self.finding(State::Harmless, Host::Ip(ip)))
    }
}
