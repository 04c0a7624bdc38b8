//! What listens on a node, against the clients there that dial it, and against the networks that can reach it.

use foldhash::HashMap;

use super::routes::{is_listening, route_on, serves_api_on_loopback};
use crate::address::{Host, Mention};
use crate::cluster::{Client, Cluster, Dial, Node, NodeId, Ranges};
use crate::contents::{KUBEADM_LAYOUT, Kind, Program, ProgramName};
use crate::input::{Interface, Place};
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

const NAME: &str = "local-listener";

pub(in crate::rules) const API: Check = Check {
    variant: Some("api"),
    about: "A client other than the kubelet that dials the API on a loopback port. It is broken when no manifest or \
            proxy serves the port, and the kernel had no listener there.",
    other: Some("The port."),
    detail: Some("The client."),
    ..Check::new(NAME, Run::OnCluster(api_clients))
};

/// How sure it is that nothing serves a port. The surer comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unserved {
    Proven,
    ByTheFilesAlone,
}

fn api_clients<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    for dial in &cluster.api.dials {
        // The kubelet's own way to the API is `local-proxy`'s to check.
        let is_checked = matches!(
            dial.client,
            Client::KubeProxy | Client::Scheduler | Client::ControllerManager | Client::Admin
        );
        if !is_checked || !dial.host.is_loopback() {
            continue;
        }
        let Some((sureness, id)) = first_unserved_node(cluster, dial) else {
            continue;
        };
        let state = match sureness {
            Unserved::Proven => State::Broken,
            Unserved::ByTheFilesAlone => {
                sink.lacks(rule, MissingInput::Listeners);
                State::Fragile
            }
        };
        let finding =
            Finding::new(rule, state, Some(id), dial.place.clone()).about(dial.host.clone());
        sink.report(finding.against(dial.port).with_detail(dial.client.name()));
    }
}

fn first_unserved_node(cluster: &Cluster, dial: &Dial) -> Option<(Unserved, NodeId)> {
    let on = |id| Some((unserved(cluster.node(id), dial.port)?, id));
    match dial.node_id {
        Some(id) => on(id),
        // Every node runs the kube-proxy of the ConfigMap.
        None => cluster.each_node().filter_map(|(id, _)| on(id)).min(),
    }
}

/// `None` if something serves the port on this node, or may.
fn unserved(node: &Node, port: u16) -> Option<Unserved> {
    let has_all_manifests = node.runs(KUBEADM_LAYOUT) && node.machine.as_ref()?.has_all_manifests;
    let has_unknown_pod = node
        .contents
        .of_kind(Kind::Pod)
        .any(|pod| pod.program.is_empty());
    let is_served = serves_api_on_loopback(node, port) || route_on(node, port).is_some();
    if !has_all_manifests || has_unknown_pod || is_served {
        return None;
    }
    match is_listening(node, port) {
        Some(true) => None,
        Some(false) => Some(Unserved::Proven),
        None => Some(Unserved::ByTheFilesAlone),
    }
}

pub(in crate::rules) const ETCD: Check = Check {
    variant: Some("etcd"),
    about: "Broken when an API server's one etcd server is meant to be the static pod beside it, and that does not \
            listen there.",
    ..Check::new(NAME, Run::OnEachNode(stacked_etcd))
};

fn stacked_etcd<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(api) = node.contents.program(ProgramName::ApiServer) else {
        return;
    };
    let Some(etcd) = node.contents.program(ProgramName::Etcd) else {
        return;
    };
    // An etcd with another CA than the one that the API server trusts is some other program's.
    let is_stacked = etcd.pod.is_some() && api.text("etcd-cafile") == etcd.text("trusted-ca-file");
    let has_variable = etcd.text("listen-client-urls").contains('$');
    if !is_stacked || has_variable {
        return;
    }
    let servers = urls_in(api, "etcd-servers");
    let listeners = urls_in(etcd, "listen-client-urls");
    let ([(server, place)], [(_, evidence), ..]) = (&servers[..], &listeners[..]) else {
        return;
    };
    let is_served = listeners
        .iter()
        .any(|(listener, _)| serves(node, listener, server));
    if !is_served && leads_nowhere_else(cluster, node, server) {
        let finding = Finding::new(rule, State::Broken, Some(id), place.clone());
        sink.report(
            finding
                .about(server.host.clone())
                .citing([evidence.clone()]),
        );
    }
}

fn urls_in(program: &Program, setting: &str) -> Vec<(Mention, Place)> {
    program
        .all(setting)
        .flat_map(|setting| setting.selected().hosts())
        .collect()
}

fn serves(node: &Node, listener: &Mention, dialled: &Mention) -> bool {
    let is_local = dialled.host.is_loopback() || dialled.host.ip().is_some_and(|ip| node.has(ip));
    let is_wildcard = listener.host.ip().is_some_and(|ip| ip.is_unspecified());
    let are_both_loopback = listener.host.is_loopback() && dialled.host.is_loopback();
    let is_same_host = listener.host == dialled.host || are_both_loopback;
    listener.port == dialled.port && (is_same_host || (is_wildcard && is_local))
}

fn leads_nowhere_else(cluster: &Cluster, node: &Node, server: &Mention) -> bool {
    if server.host.is_loopback() {
        return server
            .port
            .is_none_or(|port| route_on(node, port).is_none());
    }
    // A former address has a finding of its own, and another node's may be another member's.
    let is_nobodys = |ip| node.is_on_link(ip) && !cluster.knows(ip);
    server.host.ip().is_some_and(is_nobodys) && !cluster.etcd.is_shared()
}

pub(in crate::rules) const WILDCARD: Check = Check {
    about: "Warns of a listener on `0.0.0.0` or `::` when the node is on several networks.",
    matches: Some("The listen addresses."),
    other: Some("The node's address on each network."),
    ..Check::new("wildcard-listener", Run::OnEachNode(wildcard))
};

fn wildcard<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let mut wildcards = rule.selectors.addresses(&node.contents);
    wildcards.retain(|(ip, _)| ip.is_unspecified());
    if wildcards.is_empty() || !node.is_complete {
        return;
    }
    let networks = one_address_per_network(cluster, node);
    if networks.len() < 2 {
        return;
    }
    let addresses: Vec<String> = networks
        .iter()
        .map(|address| address.ip.to_string())
        .collect();
    for (ip, place) in wildcards {
        let finding = Finding::new(rule, State::Fragile, Some(id), place);
        sink.report(finding.about(Host::Ip(ip)).against(addresses.join(", ")));
    }
}

/// The IPv4 and the IPv6 address of one interface count as one network.
fn one_address_per_network<'n>(cluster: &Cluster, node: &'n Node) -> Vec<&'n Interface> {
    let mut found = Vec::new();
    let mut links = Ranges::default();
    let mut first_is_ipv4: HashMap<&str, bool> = HashMap::default();
    for address in node.own_addresses() {
        let is_second_family =
            first_is_ipv4.get(address.name.as_str()) == Some(&address.ip.is_ipv6());
        if is_second_family || links.contains(address.ip) || cluster.book.is_virtual(address.ip) {
            continue;
        }
        first_is_ipv4.insert(&address.name, address.ip.is_ipv4());
        if let Some(link) = address.link() {
            links.insert(link);
        }
        found.push(address);
    }
    found
}
