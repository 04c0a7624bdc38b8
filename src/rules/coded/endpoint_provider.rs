//! What provides the API's endpoint, and whether that can start without the API.

use std::net::IpAddr;

use crate::address::{Host, addresses_in};
use crate::cluster::{Client, Cluster, Dial};
use crate::input::Place;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::selectors::addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    variant: Some("provider"),
    about: "Warns when a workload provides the address that every scanned control plane's kubelet dials.",
    matches: Some("The addresses that workloads provide, as values or as keys."),
    other: Some("The host that the kubelets dial."),
    ..Check::new("endpoint", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    // Without a control plane's files the report asks for those.
    if !cluster
        .control_planes()
        .any(|(_, server)| server.is_complete)
    {
        return;
    }
    let Some((dial, addresses)) = only_way_in(cluster) else {
        return;
    };
    for (ip, place) in provided_by_workloads(cluster, rule) {
        if addresses.contains(&ip) && !cluster.book.is_provided_by_a_node(ip) {
            sink.lacks(rule, MissingInput::Endpoint);
            let finding = Finding::new(rule, State::Fragile, None, place).about(Host::Ip(ip));
            sink.report(finding.against(&dial.host).citing([dial.place.clone()]));
        }
    }
}

/// The addresses that a dial leads to. A ConfigMap's is made on every node, so a control plane resolves its name.
fn addresses(cluster: &Cluster, dial: &Dial) -> Vec<IpAddr> {
    let mut found = Vec::from_iter(dial.host.ip());
    for id in dial.node_id.iter().chain(&cluster.api.servers) {
        if found.is_empty() {
            found = cluster.node(*id).resolve(&dial.host);
        }
    }
    found
}

/// The dial that the control planes' kubelets share. One kubelet with another way to the API can start any workload.
fn only_way_in(cluster: &Cluster) -> Option<(&Dial, Vec<IpAddr>)> {
    let servers = cluster.api.servers.iter();
    let dials = servers.flat_map(|id| cluster.api.dials_of(Some(*id)));
    let mut of_kubelets = dials.filter(|dial| dial.client == Client::Kubelet);
    let first = of_kubelets.next()?;
    let mut addresses = addresses(cluster, first);
    // A node has the address that its programs bind without any workload's help.
    addresses.retain(|ip| {
        !cluster
            .control_planes()
            .any(|(_, server)| server.bound.contains_key(ip))
    });
    of_kubelets
        .all(|dial| dial.host == first.host)
        .then_some((first, addresses))
}

fn provided_by_workloads(cluster: &Cluster, rule: &Rule) -> Vec<(IpAddr, Place)> {
    let mut found = Vec::new();
    rule.selectors.each(&cluster.shared, &mut |value| {
        found.extend(addresses_of(&value));
        let in_key = addresses_in(value.field).filter_map(|mention| mention.host.ip());
        found.extend(in_key.map(|ip| (ip, value.place())));
    });
    found
}
