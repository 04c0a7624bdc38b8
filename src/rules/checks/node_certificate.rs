//! A serving certificate that names addresses, but not the one by which its node is known.

use super::node_addresses::known_addresses;
use crate::address::Host;
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;
use crate::rules::case::Case;
use crate::rules::check::{Check, Parameter, RuleKey, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::abandoned;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const VERIFIERS: Parameter = Parameter {
    name: "verifiers",
    about: "Clients that dial the program by address and verify it, in the cluster's objects or on a control plane.",
};

pub(crate) const CHECK: Check = Check {
    variant: Some("node-address"),
    about: "A program's `tls-cert-file` against the address by which its node is known. Its clients may not verify it, \
            so this is a warning.",
    matches: Some("The program, as `program` with `settings = \"tls-cert-file\"`."),
    parameters: &[VERIFIERS],
    cases: &[(
        Case::Lacks,
        "It names no address at all, and a verifier dials one.",
    )],
    other: Some("The host that the certificate should name."),
    detail: Some("The verifier."),
    reads: &[RuleKey::HeldBy],
    ..Check::new("certificate-names", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let verifier = verifier(sink.cluster, rule);
    for (id, node) in sink.cluster.each_node() {
        if rule.concerns(Some(node)) && rule.is_given(&node.contents) {
            on_node(sink, rule, id, verifier.as_ref());
        }
    }
}

fn on_node<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    id: NodeId,
    verifier: Option<&Place>,
) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for program in rule
        .selectors
        .iter()
        .flat_map(|selector| selector.programs())
    {
        let Some(file) = node.contents.certificate_of(program, "tls-cert-file") else {
            continue;
        };
        let Some(certificate) = &file.certificate else {
            continue;
        };
        let Some(&ip) = known_addresses(cluster, node).first() else {
            continue;
        };
        // A node that is known by a virtual IP, or by one that it lacks, has another finding about that.
        let is_its_own = node.has(ip) && !cluster.book.is_virtual(ip);
        if !is_its_own || certificate.covers(&Host::Ip(ip)) {
            continue;
        }
        let addresses = certificate.names.iter().filter_map(Host::ip);
        let named: Vec<_> = addresses
            .filter(|ip| !cluster.is_unremarkable(*ip))
            .collect();
        let former = named.iter().find(|ip| node.former(**ip).is_some());
        if let Some(&old) = former.or(named.first()) {
            let finding = Finding::new(rule, State::Fragile, Some(id), file.place.clone());
            sink.report(
                finding
                    .about(Host::Ip(old))
                    .stale_by(abandoned(cluster, old).stale())
                    .against(ip),
            );
        } else if let Some(verifier) = verifier {
            let finding = Finding::new(rule, State::Fragile, Some(id), file.place.clone());
            let finding = finding.about(Host::Ip(ip)).against(ip).in_case(Case::Lacks);
            let name = verifier.object.as_deref().unwrap_or(&verifier.source.local);
            sink.report(finding.with_detail(name).citing([verifier.clone()]));
        }
    }
}

fn verifier(cluster: &Cluster, rule: &Rule) -> Option<Place> {
    let mut found = None;
    let of_servers = cluster.control_planes().map(|(_, server)| &server.contents);
    for contents in of_servers.chain([&cluster.shared]) {
        rule.with(&VERIFIERS)
            .each(contents, &mut |value| found = Some(value.place()));
    }
    found
}
