//! What serves the API's endpoint. A `yes` needs a sign that something does, and that it can start without the API.

use std::net::IpAddr;

use crate::address::{Host, addresses_in, is_routable};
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
    about: "The verdicts are unknown unless each host that the cluster's programs dial is a node's, is declared virtual, \
            had a connection from a node, or answered `--kubectl`. It warns when a workload provides the address that \
            every scanned control plane's kubelet dials.",
    matches: Some("The addresses that workloads provide, as values or as keys."),
    other: Some("The host that the kubelets dial."),
    ..Check::new("endpoint", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    // Without a control plane's files the report asks for those, and they would settle this too.
    if !cluster
        .control_planes()
        .any(|(_, server)| server.is_complete)
    {
        return;
    }
    let mut seen = foldhash::HashSet::default();
    for dial in &cluster.api.dials {
        let is_needed = matches!(
            dial.client,
            Client::Admin | Client::Kubelet | Client::KubeProxy
        );
        if is_needed && seen.insert(&dial.host) && !is_served(cluster, dial) {
            sink.lacks(rule, MissingInput::Endpoint);
        }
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

fn is_served(cluster: &Cluster, dial: &Dial) -> bool {
    let addresses = addresses(cluster, dial);
    let is_a_nodes_name = match &dial.host {
        Host::Name(name) => {
            let short_name = name
                .split('.')
                .next()
                .and_then(|short| cluster.named(short));
            addresses.is_empty() && cluster.named(name).or(short_name).is_some()
        }
        Host::Ip(_) => false,
    };
    dial.host.is_loopback()
        || is_a_nodes_name
        || addresses.iter().any(|ip| is_accounted_for(cluster, *ip))
        || has_connection(cluster, dial, &addresses)
        || has_answered_kubectl(cluster, dial)
}

/// Another check follows a loopback address, and a stale one has a finding of its own.
fn is_accounted_for(cluster: &Cluster, ip: IpAddr) -> bool {
    !is_routable(ip)
        || cluster.knows(ip)
        || cluster.control_planes().any(|(_, server)| server.has(ip))
}

fn has_connection(cluster: &Cluster, dial: &Dial, addresses: &[IpAddr]) -> bool {
    for (id, node) in cluster.each_node() {
        for remote in node
            .machine
            .iter()
            .flat_map(|machine| &machine.info.connected)
        {
            let is_to_it = if addresses.is_empty() {
                // A scan resolves no name, but a connection that no other kubeconfig explains is this one's.
                let mut own_dials = cluster.api.dials_of(Some(id));
                is_routable(remote.ip())
                    && !own_dials.any(|other| other.host.ip() == Some(remote.ip()))
            } else {
                addresses.contains(&remote.ip())
            };
            if is_to_it && remote.port() == dial.port {
                return true;
            }
        }
    }
    false
}

/// kubectl went through this host if it fetched the objects, and every kubeconfig that it could have used names it.
fn has_answered_kubectl(cluster: &Cluster, dial: &Dial) -> bool {
    let mut objects = cluster.shared.documents.iter();
    let dials = cluster.api.dials.iter();
    let mut of_kubectl =
        dials.filter(|other| matches!(other.client, Client::Admin | Client::Person));
    cluster.api.admin_conf_dials(&dial.host)
        && of_kubectl.all(|other| other.host == dial.host)
        && objects.any(|object| object.source.has_whole_lists())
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
