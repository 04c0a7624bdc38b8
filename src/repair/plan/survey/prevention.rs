//! How a running kubeadm cluster stops depending on its addresses: it listens on all of them, dials its own node on
//! loopback, and dials the others by name.

use std::net::IpAddr;

use super::files;
use super::settings::{add_san, is_of_control_plane, secure_port, server_of, set, store};
use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Kind, KubeadmMap, ProgramName};
use crate::edit::WantedSetting;
use crate::repair::action::{Precondition, StoredSetting, WriteFile};
use crate::repair::hosts::Endpoint;
use crate::repair::plan::changes::keep_name;
use crate::repair::plan::input::{CertificateKind, NodeSetup, NodeState, RepairInput};

const LOOPBACK: &str = "127.0.0.1";
const ANY_ADDRESS: &str = "0.0.0.0";
/// One stored setting serves every member, so each must have kubeadm's own ports.
const ETCD_LISTENERS: [(&str, u16); 2] = [("listen-client-urls", 2379), ("listen-peer-urls", 2380)];

/// kubeadm's configuration has no setting for the probes, so only a patch can keep them through an upgrade.
const PATCH_PATH: &str = "/etc/kubernetes/patches/kube-apiserver-kdoctor+strategic.yaml";
const PATCH: &str = "\
spec:
  containers:
  - name: kube-apiserver
    livenessProbe: {httpGet: {host: 127.0.0.1}}
    readinessProbe: {httpGet: {host: 127.0.0.1}}
    startupProbe: {httpGet: {host: 127.0.0.1}}
";

const CHEAPEST: &str = "The cheapest prevention changes nothing in the cluster: give each control plane a static \
    address or a DHCP reservation.";
const COSTS: [&str; 3] = [
    "After these steps a move needs only the names to follow. They must resolve, without the cluster's own DNS, before \
     etcd starts, and a pod keeps the copy of /etc/hosts that it started with. etcd listens on every interface, guarded \
     only by its certificates, so keep ports 2379 and 2380 behind a firewall.",
    "Two things undo it. `kubeadm upgrade` puts the address back into the API server's probes, unless it gets \
     --patches /etc/kubernetes/patches. A control plane that joins later depends on its address until you run \
     `kdoctor repair --prevent` for it too.",
    "An upgrade and a join still read the address from two annotations and etcd's certificates. After a move, run \
     `kdoctor repair` before either.",
];

/// Returns whether the cluster can have it. If not, the input's notes say why.
pub(super) fn add(cluster: &Cluster, scanned: &[NodeId], input: &mut RepairInput) -> bool {
    input.is_prevention = true;
    input.notes.push(CHEAPEST.to_owned());
    if let Some(reason) = obstacle(cluster, input) {
        input.notes.push(reason);
        return false;
    }
    input.notes.extend(COSTS.map(str::to_owned));

    let mut may_all_pick = cluster
        .control_planes()
        .all(|(_, node)| node.machine.is_some());
    for (id, state) in scanned.iter().zip(&mut input.nodes) {
        let node = cluster.node(*id);
        let may_pick = picks_its_address(cluster, node);
        if !may_pick && (node.is_control_plane || state.node_ip_file.is_some()) {
            input.notes.push(format!(
                "{} has several networks, and would not pick the cluster's by itself. It keeps its --advertise-address \
                 and --node-ip, so that address must still not change.",
                node.name
            ));
        }
        if may_pick && let Some(path) = state.node_ip_file.clone() {
            let unpinned = WantedSetting::WithoutFlag("node-ip".to_owned());
            set(state, &path, unpinned);
        }
        // A new host name would otherwise lock the kubelet out.
        let (path, name) = keep_name(state);
        set(state, &path, name);
        if node.is_control_plane {
            free_control_plane(node, state, may_pick);
            may_all_pick &= may_pick;
        }
    }
    name_members(input);
    add_san(LOOPBACK, input);

    let mut stored = vec![StoredSetting::San(LOOPBACK.to_owned())];
    if may_all_pick {
        stored.push(StoredSetting::ApiServerFlag {
            name: "advertise-address".to_owned(),
            value: ANY_ADDRESS.to_owned(),
        });
    }
    if let Some(node) = input.nodes.iter().find(|node| node.info.etcd.is_some()) {
        stored.extend(
            etcd_listeners(node).map(|(name, value)| StoredSetting::EtcdFlag { name, value }),
        );
    }
    for setting in stored {
        store(cluster, KubeadmMap::KubeadmConfig, setting, input);
    }
    true
}

fn obstacle(cluster: &Cluster, input: &RepairInput) -> Option<String> {
    let has_changed = |node: &NodeState| !node.moves.is_empty() || node.is_renamed;
    let binds_one_address = |node: &Node| {
        let api = node.contents.program(ProgramName::ApiServer);
        api.is_some_and(|api| {
            api.hosts("bind-address")
                .iter()
                .filter_map(Host::ip)
                .any(is_routable)
        })
    };
    let reason = if input
        .nodes
        .iter()
        .any(|node| node.distribution != NodeSetup::Kubeadm)
    {
        "kdoctor's other way is only for plain kubeadm. Here, use the distribution's own settings to put a name or a \
         virtual IP in front of the API, and to add it to the API server's certificate."
    } else if input.nodes.iter().all(|node| !node.is_control_plane) {
        "kdoctor's other way begins on the control planes. Name them with --node, or give their bundles."
    } else if input.nodes.iter().any(has_changed) {
        "kdoctor's other way needs a healthy cluster, and this one has changed. Repair it first, and then ask again."
    } else if cluster.nodes.iter().any(binds_one_address) {
        "kdoctor's other way has the API server listen on every address, and this one was given --bind-address. Remove \
         that first if you can."
    } else if cluster.nodes.iter().any(has_unusual_listeners) {
        "kdoctor's other way has etcd listen with TLS on ports 2379 and 2380, and this one listens otherwise. Its \
         clients would lose it."
    } else {
        return None;
    };
    Some(reason.to_owned())
}

fn has_unusual_listeners(node: &Node) -> bool {
    let Some(etcd) = node.etcd() else {
        return false;
    };
    ETCD_LISTENERS.iter().any(|(flag, port)| {
        let is_usual =
            |url: &str| url.starts_with("https://") && url.ends_with(&format!(":{port}"));
        !etcd.text(flag).split(',').map(str::trim).all(is_usual)
    })
}

/// Whether a program that is given no address takes the one that the node uses now.
fn picks_its_address(cluster: &Cluster, node: &Node) -> bool {
    let mut in_use: Vec<IpAddr> = node
        .advertised
        .iter()
        .chain(node.bound.keys())
        .copied()
        .collect();
    in_use.dedup();
    let is_of_family = |ip: &IpAddr| {
        in_use
            .first()
            .is_none_or(|used| used.is_ipv4() == ip.is_ipv4())
    };
    let candidates: Vec<IpAddr> = node
        .own_addresses()
        .map(|address| address.ip)
        .filter(is_of_family)
        .collect();
    let picked = match candidates[..] {
        [only] => cluster.default_address(node).or(Some(only)),
        _ => cluster.default_address(node),
    };
    picked.is_some_and(|picked| in_use.iter().all(|used| *used == picked))
}

fn etcd_listeners(node: &NodeState) -> [(String, String); 2] {
    let any = if node.address.is_some_and(|address| address.is_ipv6()) {
        "[::]"
    } else {
        ANY_ADDRESS
    };
    ETCD_LISTENERS.map(|(name, port)| (name.to_owned(), format!("https://{any}:{port}")))
}

fn free_control_plane(node: &Node, state: &mut NodeState, may_pick: bool) {
    if let Some(etcd) = state.info.etcd.clone() {
        for (name, value) in etcd_listeners(state) {
            let listener = WantedSetting::InManifest { name, value };
            set(state, &etcd.manifest, listener);
        }
    }
    if let Some(manifest) = state.manifests.get(ProgramName::ApiServer.name()).cloned() {
        let probes = WantedSetting::ProbeHost(LOOPBACK.to_owned());
        set(state, &manifest, probes);
        if may_pick {
            let (name, value) = ("advertise-address".to_owned(), ANY_ADDRESS.to_owned());
            set(state, &manifest, WantedSetting::InManifest { name, value });
        }
    }
    if !state.sources.contains_key(PATCH_PATH) {
        state.new_files.push(WriteFile {
            path: PATCH_PATH.to_owned(),
            text: PATCH.to_owned(),
        });
    }
    // An upgrade puts the node's address in place of the endpoint in kubelet.conf, and leaves any other server.
    let port = secure_port(node.contents.program(ProgramName::ApiServer));
    for config in node.contents.of_kind(Kind::Kubeconfig) {
        if is_of_control_plane(node, config)
            && let Some((host, _)) = server_of(config)
        {
            let server = WantedSetting::Server {
                hosts: vec![host.to_string()],
                url: format!("https://{LOOPBACK}:{port}"),
            };
            set(state, files::path_of(node, &config.source), server);
        }
    }
}

/// etcd's certificates have the node's name already. Every member must be able to resolve it.
fn name_members(input: &mut RepairInput) {
    let mut names = Vec::new();
    for node in &input.nodes {
        let is_certified = node
            .certificates
            .get(&CertificateKind::EtcdPeer)
            .is_some_and(|peer| peer.sans.contains(&node.info.name));
        let mut members = input.etcd.members.iter_mut();
        if let Some(etcd) = &node.info.etcd
            && let Some(member) = members.find(|member| member.name == etcd.name)
            && is_certified
        {
            names.push(node.info.name.clone());
            if !member.is_dialled_by_name {
                member.named_url = Some(format!("https://{}:2380", node.info.name));
            }
        }
    }
    for node in input.nodes.iter_mut().filter(|node| node.is_control_plane) {
        node.requested
            .preconditions
            .extend(names.iter().cloned().map(Precondition::Resolves));
    }
}

/// An endpoint that is a control plane's address becomes that node's name.
pub(super) fn named_endpoint(input: &mut RepairInput) -> Option<Endpoint> {
    let address = input
        .endpoint_address()
        .filter(|address| is_routable(*address))?;
    let Some(owner) = input
        .nodes
        .iter()
        .find(|node| node.address == Some(address))
    else {
        input.notes.push(format!(
            "Clients dial {address}, which is no scanned node's, and still depend on it. Give it a name with --endpoint."
        ));
        return None;
    };
    Some(Endpoint {
        host: Host::name(&owner.info.name),
        port: None,
    })
}
