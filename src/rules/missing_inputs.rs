//! The inputs that a scan can lack. A verdict that rests on one of them is `unknown`, and the report asks for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::address::Host;
use crate::cluster::{Cluster, Node};
use crate::contents::{KUBEADM_LAYOUT, KubeadmMap, ProgramName};

/// An input that would settle what a scan left open.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MissingInput {
    Node,
    Addresses,
    ControlPlane,
    OtherControlPlanes,
    Manifests,
    Objects,
    ClusterInfo,
    Kubeconfigs,
    Ca,
    ValidAddress,
    BootScript,
    TokenKeyId,
    Certificate,
    Members,
    KubeletIdentity,
    SigningKeys,
    Listeners,
    Settings,
    Datastore,
    Reachability,
    Endpoint,
    OtherEnd,
    Live,
    PublicSigningKey,
}

impl MissingInput {
    /// Whether the cluster lacks an input that a rule lists under `needs`.
    pub(super) fn is_missing_from(self, cluster: &Cluster) -> bool {
        let has_map = |which| cluster.config_map(which).is_some();
        let mut machines = cluster
            .nodes
            .iter()
            .filter_map(|node| node.machine.as_ref());
        let mut kubeadm_nodes = scanned(cluster).filter(|node| node.runs(KUBEADM_LAYOUT));
        match self {
            Self::Node => machines.all(|machine| machine.is_loose || machine.layouts.is_empty()),
            Self::Addresses => scanned(cluster).any(|node| !node.is_complete),
            Self::ControlPlane => {
                machines.next().is_some() && !scanned(cluster).any(|node| node.is_control_plane)
            }
            Self::OtherControlPlanes => lacks_a_control_plane(cluster),
            Self::Manifests => kubeadm_nodes.any(lacks_manifest),
            Self::Kubeconfigs => kubeadm_nodes.any(lacks_kubeconfig),
            Self::Ca => kubeadm_nodes.any(lacks_ca),
            Self::ClusterInfo => {
                has_map(KubeadmMap::KubeadmConfig) && !has_map(KubeadmMap::ClusterInfo)
            }
            Self::Objects => {
                // A cluster may run without kube-proxy, but an input with both of the others would have had that too.
                let has_maps = has_map(KubeadmMap::KubeadmConfig)
                    && (has_map(KubeadmMap::KubeProxy) || has_map(KubeadmMap::ClusterInfo));
                !has_maps && kubeadm_nodes.any(|node| node.is_control_plane)
            }
            Self::Settings => machines.any(|machine| machine.lacks_settings),
            // Only the check that uses one of these can tell that it is missing, and that check says so itself.
            Self::Certificate
            | Self::ValidAddress
            | Self::Members
            | Self::BootScript
            | Self::TokenKeyId
            | Self::KubeletIdentity
            | Self::SigningKeys
            | Self::Listeners
            | Self::Datastore
            | Self::Endpoint
            | Self::OtherEnd
            | Self::Live
            | Self::PublicSigningKey
            | Self::Reachability => false,
        }
    }
}

fn scanned(cluster: &Cluster) -> impl Iterator<Item = &Node> {
    cluster.nodes.iter().filter(|node| node.machine.is_some())
}

/// Whether some control planes were scanned, and the input shows that there are more.
fn lacks_a_control_plane(cluster: &Cluster) -> bool {
    let control_planes: Vec<&Node> = scanned(cluster)
        .filter(|node| node.is_control_plane)
        .collect();
    if control_planes.is_empty() {
        return false;
    }
    let has_more_in_export = cluster
        .control_planes()
        .any(|(_, node)| node.machine.is_none() && node.replaced_by.is_none());

    let mut peers = control_planes.iter().flat_map(|node| &node.peers);
    let has_unscanned_peer = peers.any(|ip| {
        let peer = cluster.book.owner(*ip).or_else(|| cluster.former(*ip)?.0);
        peer.is_none_or(|id| cluster.node(id).machine.is_none())
    });

    let members = scanned(cluster)
        .filter(|node| runs(node, ProgramName::Etcd))
        .count();
    let has_more_members = members > 0 && cluster.etcd.size.is_some_and(|size| members < size);

    has_more_in_export || has_unscanned_peer || has_more_members
}

fn runs(node: &Node, program: ProgramName) -> bool {
    node.contents.program(program).is_some()
}

fn lacks_manifest(node: &Node) -> bool {
    const CONTROL_PLANE: [ProgramName; 3] = [
        ProgramName::ApiServer,
        ProgramName::ControllerManager,
        ProgramName::Scheduler,
    ];
    let is_read = CONTROL_PLANE.map(|program| is_read_from_node(node, program));
    if !node.is_control_plane && !is_read.contains(&true) {
        return false;
    }
    let api = node.contents.program(ProgramName::ApiServer);
    let has_local_etcd =
        api.is_some_and(|api| api.hosts("etcd-servers").iter().any(Host::is_loopback));
    is_read.contains(&false) || (has_local_etcd && !is_read_from_node(node, ProgramName::Etcd))
}

/// A kubelet checks its clients against this file, and does not start without it.
fn lacks_ca(node: &Node) -> bool {
    let lacks_file = node
        .machine
        .as_ref()
        .is_some_and(|machine| machine.ca_file.is_none() && !machine.is_loose);
    lacks_file && node.kubeconfig(ProgramName::Kubelet).is_some()
}

/// An exported pod is no manifest: it shows what ran, and not what will.
fn is_read_from_node(node: &Node, name: ProgramName) -> bool {
    let Some(program) = node.contents.program(name) else {
        return false;
    };
    program
        .pod
        .as_ref()
        .is_none_or(|pod| pod.source.is_on_node())
}

fn lacks_kubeconfig(node: &Node) -> bool {
    // The kubelet on a host that only runs etcd for the cluster talks to no API.
    let is_etcd_host = runs(node, ProgramName::Etcd) && !node.is_control_plane;
    if !is_etcd_host && node.kubeconfig(ProgramName::Kubelet).is_none() {
        return true;
    }
    let clients = [ProgramName::Scheduler, ProgramName::ControllerManager];
    clients
        .into_iter()
        .any(|client| runs(node, client) && node.kubeconfig(client).is_none())
}
