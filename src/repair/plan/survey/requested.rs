//! The changes that the operator asks for: another endpoint, more names in the API's certificate, and prevention.
//! Each becomes settings for the nodes' files and for kubeadm's ConfigMaps.

use std::net::IpAddr;

use super::settings::{add_san, is_of_control_plane, server_of, set, store};
use super::{Request, files, prevention};
use crate::cluster::{Cluster, NodeId};
use crate::contents::{Kind, KubeadmMap, ProgramName};
use crate::edit::WantedSetting;
use crate::repair::action::{Precondition, StoredSetting};
use crate::repair::hosts::{Endpoint, San};
use crate::repair::plan::input::{NodeSetup, NodeState, RepairInput};

const USUAL_PORT: u16 = 6443;

/// `scanned` has the node of each of the input's nodes.
pub(super) fn add(
    cluster: &Cluster,
    scanned: &[NodeId],
    request: &Request,
    input: &mut RepairInput,
) {
    let changes_api = request.endpoint.is_some() || !request.sans.is_empty();
    if changes_api && let Some(reason) = obstacle(cluster, request, input) {
        input.questions.insert(reason);
        return;
    }
    let mut endpoint = request.endpoint.clone();
    if request.prevents && prevention::add(cluster, scanned, input) {
        endpoint = endpoint.or_else(|| prevention::named_endpoint(input));
    }
    let is_kubeadms = input.nodes.iter().all(|node| !node.takes_sans);
    for San(san) in request.sans.iter().filter(|_| is_kubeadms) {
        add_san(san, input);
        let stored = StoredSetting::San(san.clone());
        store(cluster, KubeadmMap::KubeadmConfig, stored, input);
    }
    if let Some(endpoint) = endpoint {
        change_endpoint(cluster, scanned, endpoint, input);
    }
}

fn obstacle(cluster: &Cluster, request: &Request, input: &RepairInput) -> Option<String> {
    let mut nodes = input.nodes.iter();
    let has_a_way = |node: &NodeState| {
        node.distribution == NodeSetup::Kubeadm || (node.takes_sans && request.endpoint.is_none())
    };
    if let Some(node) = nodes.find(|node| node.is_control_plane && !has_a_way(node)) {
        return Some(format!(
            "--endpoint is for plain kubeadm, and --add-san for k3s and RKE2 too. {} is set up by something else, \
             which would undo them. Change its own settings.",
            node.info.name
        ));
    }
    let unscanned = cluster.nodes.iter().filter(|node| {
        node.is_control_plane && input.unscanned_nodes.iter().any(|name| *name == node.name)
    });
    let mut missing: Vec<&str> = unscanned.map(|node| node.name.as_str()).collect();
    if input.nodes.iter().all(|node| !node.is_control_plane) && missing.is_empty() {
        missing.push("any of them");
    }
    (!missing.is_empty()).then(|| format!(
        "Every control plane's certificate must get the new name, and the input has no files from {}. Name each with \
         --node, or give its bundle.",
        missing.join(", ")
    ))
}

fn change_endpoint(
    cluster: &Cluster,
    scanned: &[NodeId],
    mut endpoint: Endpoint,
    input: &mut RepairInput,
) {
    let mut admins = cluster
        .nodes
        .iter()
        .filter_map(|node| node.kubeconfig(ProgramName::Kubeadm));
    let present_port = admins
        .find_map(server_of)
        .map_or(USUAL_PORT, |(_, port)| port);
    endpoint.port.get_or_insert(present_port);
    let url = format!("https://{endpoint}");

    // With no endpoint, each client dials some control plane's address, from before a move or after it.
    let mut hosts: Vec<String> = input.endpoint.iter().cloned().collect();
    if let Some((host, _)) = &cluster.api.endpoints.stored {
        hosts.push(host.to_string());
    }
    hosts.extend(input.endpoint_address().map(|ip| ip.to_string()));
    for node in input.nodes.iter().filter(|node| node.is_control_plane) {
        let addresses = node.address.iter().chain(&node.info.old_addresses);
        hosts.extend(addresses.map(IpAddr::to_string));
    }
    hosts.sort();
    hosts.dedup();

    add_san(&endpoint.host.to_string(), input);
    let server = WantedSetting::Server {
        hosts: hosts.clone(),
        url: url.clone(),
    };
    let is_healthy = input.all_moves().is_empty();
    for (id, state) in scanned.iter().zip(&mut input.nodes) {
        let node = cluster.node(*id);
        for config in node.contents.of_kind(Kind::Kubeconfig) {
            let dials_own_node = server_of(config).is_some_and(|(host, _)| {
                host.ip()
                    .is_some_and(|ip| node.has_or_had(ip) || ip.is_loopback())
            });
            let path = files::path_of(node, &config.source);
            let stays = is_of_control_plane(node, config)
                && (dials_own_node || state.requested.settings.contains_key(path));
            if config.is_of_this_cluster() && !stays {
                set(state, path, server.clone());
            }
        }
        let preconditions = &mut state.requested.preconditions;
        if endpoint.host.ip().is_none() {
            preconditions.insert(Precondition::Resolves(endpoint.host.to_string()));
        }
        if is_healthy {
            preconditions.insert(Precondition::LeadsToApi(url.clone()));
        }
    }
    let stored = StoredSetting::Server { hosts, url };
    store(cluster, KubeadmMap::KubeProxy, stored.clone(), input);
    store(cluster, KubeadmMap::ClusterInfo, stored, input);
    let stored = StoredSetting::Endpoint(endpoint.to_string());
    store(cluster, KubeadmMap::KubeadmConfig, stored, input);
    input.new_endpoint = Some(endpoint.to_string());
}
