//! Which whole kinds of input a cluster's scan lacks.

use std::net::IpAddr;

use super::MissingInput;
use crate::address::Host;
use crate::cluster::{Cluster, Node};
use crate::layout::{KUBEADM_LAYOUT, Kind, KubeadmMap, ProgramName};

pub(super) fn lacks(cluster: &Cluster, need: MissingInput) -> bool {
    let scanned = || cluster.nodes.iter().filter(|node| node.machine.is_some());
    let control_planes = || scanned().filter(|node| node.is_control_plane);
    let is_loose = |node: &Node| {
        node.machine
            .as_ref()
            .is_some_and(|machine| machine.is_loose || machine.layouts.is_empty())
    };
    match need {
        MissingInput::Node => scanned().all(is_loose),
        MissingInput::Addresses => scanned().any(|node| !node.is_complete),
        MissingInput::ControlPlane => {
            scanned().next().is_some() && control_planes().next().is_none()
        }
        MissingInput::OtherControlPlanes => {
            let count = control_planes().count();
            let members = scanned()
                .filter(|node| node.contents.program(ProgramName::Etcd).is_some())
                .count();
            let is_scanned = |ip: &IpAddr| {
                let node = cluster.book.owner(*ip).or_else(|| cluster.former(*ip)?.0);
                node.is_some_and(|id| cluster.node(id).machine.is_some())
            };
            count > 0
                && (count < cluster.api.servers.len()
                    || control_planes().any(|node| !node.peers.iter().all(is_scanned))
                    || members > 0 && cluster.etcd.size.is_some_and(|size| members < size))
        }
        MissingInput::Manifests => {
            control_planes().any(|node| node.runs(KUBEADM_LAYOUT) && lacks_manifest(node))
        }
        MissingInput::Kubeconfigs => {
            scanned().any(|node| node.runs(KUBEADM_LAYOUT) && lacks_kubeconfig(node))
        }
        MissingInput::ClusterInfo => {
            cluster.config_map(KubeadmMap::KubeadmConfig).is_some()
                && cluster.config_map(KubeadmMap::ClusterInfo).is_none()
        }
        MissingInput::Objects => {
            control_planes().any(|node| node.runs(KUBEADM_LAYOUT)) && !has_config_maps(cluster)
        }
        MissingInput::Settings => scanned().any(|node| {
            node.machine
                .as_ref()
                .is_some_and(|machine| machine.lacks_settings)
        }),
        // The checks that use these raise them.
        MissingInput::Certificate
        | MissingInput::Members
        | MissingInput::BootScript
        | MissingInput::TokenKeyId
        | MissingInput::KubeletIdentity
        | MissingInput::SigningKeys
        | MissingInput::Listeners
        | MissingInput::Datastore
        | MissingInput::Reachability => false,
    }
}

/// A cluster may run without kube-proxy, but an input that has both of the others would have had that one too.
fn has_config_maps(cluster: &Cluster) -> bool {
    let has = |map| cluster.config_map(map).is_some();
    has(KubeadmMap::KubeadmConfig) && (has(KubeadmMap::KubeProxy) || has(KubeadmMap::ClusterInfo))
}

/// An exported pod is no manifest: it shows what ran, not what will.
fn lacks_manifest(node: &Node) -> bool {
    let is_read = |name: &str| {
        let program = node.contents.program_named(name);
        program.is_some_and(|program| {
            program
                .pod
                .as_ref()
                .is_none_or(|pod| pod.source.local.starts_with('/'))
        })
    };
    let is_stacked = node
        .contents
        .program(ProgramName::ApiServer)
        .is_some_and(|api| api.hosts("etcd-servers").iter().any(Host::is_loopback));
    !is_read("kube-apiserver") || is_stacked && !is_read("etcd")
}

fn lacks_kubeconfig(node: &Node) -> bool {
    let lacks = |program: &str| {
        node.contents
            .of_kind(Kind::Kubeconfig)
            .all(|config| config.program != program)
    };
    let is_member_only =
        node.contents.program(ProgramName::Etcd).is_some() && !node.is_control_plane;
    let programs = ["kube-scheduler", "kube-controller-manager"];
    lacks("kubelet") && !is_member_only
        || programs
            .into_iter()
            .any(|name| node.contents.program_named(name).is_some() && lacks(name))
}
