//! One node's address in a setting that kubeadm gives to every control plane.

use std::net::IpAddr;

use crate::address::{Host, is_routable};
use crate::cluster::Cluster;
use crate::contents::Kind;
use crate::rules::case::Case;
use crate::rules::check::{Check, JUDGES_PINS, Run};
use crate::rules::freshness::{Freshness, abandoned, own_freshness};
use crate::rules::missing_inputs::MissingInput;
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

pub(in crate::rules) const CHECK: Check = Check {
    about: "An address that every control plane is given. It is broken when it is stale, or when it is one node's and \
            there are several. Outside a ConfigMap it is at most a warning.",
    matches: Some("The shared settings."),
    reads: JUDGES_PINS,
    cases: &[(
        Case::Several,
        "It is one node's, and there are several control planes.",
    )],
    other: Some("How many control planes there are."),
    ..Check::new("shared-arguments", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    for (node_id, contents) in sink.cluster.contents() {
        rule.selectors.each(contents, &mut |value| {
            let is_stored = value
                .document
                .is_some_and(|document| document.kind == Kind::ConfigMap);
            for (ip, place) in addresses_of(&value) {
                if is_routable(ip) {
                    report(
                        sink,
                        rule,
                        Pin::new(Host::Ip(ip), place, node_id),
                        ip,
                        is_stored,
                    );
                }
            }
        });
    }
}

fn report<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    pin: Pin,
    ip: IpAddr,
    is_stored: bool,
) {
    let cluster = sink.cluster;
    let servers = cluster.api.servers.len();
    if servers == 0 {
        sink.lacks(rule, MissingInput::ControlPlane);
    }
    let mut finding = sink.judge(rule, pin, freshness(cluster, ip));
    if finding.stale.is_none() && servers > 1 && cluster.book.owner(ip).is_some() {
        finding.set_state(State::Broken);
        finding = finding.in_case(Case::Several).against(servers);
    }
    // An upgrade reads the stored configuration, and never a file.
    if !is_stored {
        finding.at_most_fragile();
    }
    sink.report(finding);
}

fn freshness(cluster: &Cluster, ip: IpAddr) -> Freshness {
    match cluster.api.servers[..] {
        [only] if cluster.api.knows_all_servers => {
            own_freshness(cluster, Role::Record, only, &Host::Ip(ip))
        }
        _ => abandoned(cluster, ip),
    }
}
