//! What a scanned node is, and where its parts are, apart from its findings.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::findings::keeps_an_address;
use super::settings::{secure_port, server_of};
use super::{certificates, files, recipe};
use crate::address::{Host, hosts_in, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{
    KIND_LAYOUT, KUBEADM_LAYOUT, KUBESPRAY_LAYOUT, Kind, Presence, Program, ProgramName,
};
use crate::repair::action::ca_key_of;
use crate::repair::moves::Moves;
use crate::repair::node_info::{Credentials, LocalEtcd, NodeInfo};
use crate::repair::plan::input::{CertificateKind, NodeSetup, NodeState};

/// The kubelet's own default.
const CONTAINERD: &str = "unix:///run/containerd/containerd.sock";

pub(super) fn moves_of(node: &Node) -> Moves {
    node.formers
        .values()
        .filter_map(|former| Some((former.ip, former.now?)))
        .collect()
}

pub(super) fn state(cluster: &Cluster, id: NodeId) -> NodeState {
    let node = cluster.node(id);
    let kubelet = node.contents.program(ProgramName::Kubelet);
    let file_with = |setting| Some(kubelet?.get(setting)?.source.local.clone());
    let api_server = node.contents.program(ProgramName::ApiServer);
    let mut state = NodeState {
        info: info(node),
        distribution: distribution(node),
        is_control_plane: node.is_control_plane,
        knows_addresses: node.is_complete,
        moves: moves_of(node),
        doubted: node
            .formers
            .values()
            .filter(|former| !former.is_certain)
            .map(|former| former.ip)
            .collect(),
        address: api_server
            .and_then(|program| certificates::address(node, program, "advertise-address")),
        name_file: file_with("hostname-override"),
        node_ip_file: file_with("node-ip"),
        is_etcd_down: cluster.etcd.down.contains(&id),
        may_have_stale_record: node.object.is_none()
            && !node.formers.is_empty()
            && !keeps_an_address(node),
        manifests: manifests(node),
        sources: files::sources(node),
        ..NodeState::default()
    };
    if state.distribution.follows_kubeadm() {
        state.certificates = certificates::of_node(cluster, node);
    } else {
        recipe::describe(cluster, id, &mut state.info);
    }
    let mut absent = node.machine.iter().flat_map(|machine| &machine.absent);
    let cas = state
        .certificates
        .values()
        .filter_map(|certificate| certificate.authorities.first());
    let ca_keys: Vec<String> = cas.map(|ca| ca_key_of(ca)).collect();
    state.has_external_ca = absent.any(|(place, _)| ca_keys.contains(&place.source.local));
    state
}

fn distribution(node: &Node) -> NodeSetup {
    let machine = node.machine.as_ref().filter(|machine| !machine.is_loose);
    let has_second_etcd = node.contents.program(ProgramName::EtcdEvents).is_some();
    match machine.and_then(|machine| machine.layouts.first()) {
        Some(name) if name == KUBEADM_LAYOUT => NodeSetup::Kubeadm,
        Some(name) if name == KIND_LAYOUT => NodeSetup::Kind,
        Some(name) if name == KUBESPRAY_LAYOUT && has_second_etcd => {
            NodeSetup::OnKubeadm("kubespray with a second etcd for events".to_owned())
        }
        Some(name) if name == KUBESPRAY_LAYOUT => NodeSetup::Kubespray,
        Some(name) if node.runs(KUBEADM_LAYOUT) => NodeSetup::OnKubeadm(name.clone()),
        Some(name) => NodeSetup::Other(name.clone()),
        None => NodeSetup::LooseFiles,
    }
}

fn info(node: &Node) -> NodeInfo {
    let moves = moves_of(node);
    let mut info = NodeInfo {
        name: node.name.to_string(),
        hostname: node.hostname().map(Into::into),
        new_addresses: moves.iter().map(|(_, new)| new).collect(),
        old_addresses: moves.iter().map(|(old, _)| old).collect(),
        runtime_endpoint: runtime_endpoint(node),
        api_server: node
            .contents
            .program(ProgramName::ApiServer)
            .map(|api| api_server_url(node, api)),
        etcd: node
            .contents
            .program(ProgramName::Etcd)
            .and_then(|etcd| local_etcd(node, etcd)),
        ..NodeInfo::default()
    };
    info.follow(&moves);
    info
}

/// kubeadm gives the kubelet a flag before 1.34, and a key in its configuration from then on.
fn runtime_endpoint(node: &Node) -> String {
    let kubelet = node.contents.program(ProgramName::Kubelet);
    let setting = kubelet.map(|kubelet| kubelet.text("container-runtime-endpoint"));
    let documents = node
        .contents
        .documents
        .iter()
        .filter(|document| document.kind != Kind::ConfigMap);
    let keys = documents.map(|document| document.tree.get("containerRuntimeEndpoint").text());
    let endpoint = setting
        .into_iter()
        .chain(keys)
        .find(|endpoint| !endpoint.is_empty());
    endpoint.unwrap_or(CONTAINERD).to_owned()
}

fn url(host: &Host, port: &str) -> String {
    match host {
        Host::Ip(IpAddr::V6(ip)) => format!("https://[{ip}]:{port}"),
        _ => format!("https://{host}:{port}"),
    }
}

/// The scheduler's kubeconfig leads to this node's own API server, by a host that its certificate names.
fn api_server_url(node: &Node, api: &Program) -> String {
    let scheduler = node.kubeconfig(ProgramName::Scheduler);
    if let Some((host, port)) = scheduler.and_then(server_of) {
        return url(&host, &port.to_string());
    }
    let host = certificates::address(node, api, "advertise-address")
        .map_or(Host::name(&node.name), Host::Ip);
    url(&host, secure_port(Some(api)))
}

fn local_etcd(node: &Node, etcd: &Program) -> Option<LocalEtcd> {
    let (manifest, unit) = match &etcd.pod {
        Some(pod) => (&pod.source, None),
        None if distribution(node) == NodeSetup::Kubespray => {
            (&etcd.get("data-dir")?.source, Some("etcd".to_owned()))
        }
        None => return None,
    };
    // Either of etcd's own certificates will do as a client's, and one may have been deleted.
    let peer = certificates::file(node, CertificateKind::EtcdPeer);
    let (certificate, key) = match peer.map(|file| file.presence) {
        Some(Presence::Absent) => ("cert-file", "key-file"),
        _ => ("peer-cert-file", "peer-key-file"),
    };
    let file = |setting| etcd.host_path(etcd.text(setting));
    let folder = |setting| {
        etcd.host_path(etcd.text(setting))
            .trim_end_matches('/')
            .to_owned()
    };
    let data_dir = folder("data-dir");
    let is_elsewhere =
        |wal_dir: &String| !wal_dir.is_empty() && *wal_dir != format!("{data_dir}/member/wal");
    Some(LocalEtcd {
        name: etcd.text("name").to_owned(),
        manifest: manifest.local.clone(),
        unit,
        image: etcd.image.to_string(),
        wal_dir: Some(folder("wal-dir")).filter(is_elsewhere),
        client_url: local_client_url(etcd),
        credentials: Credentials {
            ca: file("trusted-ca-file"),
            certificate: file(certificate),
            key: file(key),
        },
        data_dir,
    })
}

/// Loopback works whatever has happened to the node's address.
fn local_client_url(etcd: &Program) -> String {
    let mut listeners = hosts_in(etcd.text("listen-client-urls"));
    listeners.sort_by_key(|listener| listener.host.ip().is_none_or(is_routable));
    let Some(listener) = listeners.first() else {
        return "https://127.0.0.1:2379".to_owned();
    };
    let is_wildcard = listener.host.ip().is_some_and(|ip| ip.is_unspecified());
    let loopback = Host::Ip([127, 0, 0, 1].into());
    url(
        if is_wildcard {
            &loopback
        } else {
            &listener.host
        },
        &listener.port.unwrap_or(2379).to_string(),
    )
}

/// A copy that wins over a manifest is about to be set aside, so the original counts.
fn manifests(node: &Node) -> BTreeMap<String, String> {
    let mut manifests = BTreeMap::new();
    for name in [ProgramName::Etcd, ProgramName::ApiServer] {
        let pods = node
            .contents
            .programs
            .iter()
            .filter(|program| program.name == name);
        let mut paths = pods.filter_map(|program| Some(&program.pod.as_ref()?.source.local));
        if let Some(path) = paths.find(|path| files::is_kubeadms_manifest(path)) {
            manifests.insert(name.name().to_owned(), path.clone());
        }
    }
    manifests
}
