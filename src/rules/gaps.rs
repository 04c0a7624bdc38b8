//! Which whole kinds of input a cluster's scan lacks.

use super::Need;
use crate::cluster::{Cluster, Node};

pub(super) fn lacks(cluster: &Cluster, need: Need) -> bool {
    let scanned = || cluster.nodes.iter().filter(|node| node.machine.is_some());
    let control_planes = || scanned().filter(|node| node.is_control_plane);
    let is_loose = |node: &Node| node.machine.as_ref().is_some_and(|machine| machine.is_loose);
    match need {
        Need::Node => scanned().all(is_loose),
        Need::Addresses => scanned().any(|node| !node.is_complete),
        Need::ControlPlane => scanned().next().is_some() && control_planes().next().is_none(),
        Need::OtherControlPlanes => {
            let count = control_planes().count();
            let members = scanned().filter(|node| node.holdings.program("etcd").is_some()).count();
            count > 0
                && (count < cluster.api.servers.len()
                    || members > 0 && cluster.etcd.size.is_some_and(|size| members < size))
        }
        Need::Manifests => {
            control_planes().any(|node| node.runs("kubeadm") && node.holdings.program("kube-apiserver").is_none())
        }
        Need::Objects => control_planes().any(|node| node.runs("kubeadm")) && !has_config_maps(cluster),
        // The checks that use these raise them.
        Need::Certificate
        | Need::Members
        | Need::KubeletIdentity
        | Need::SigningKeys
        | Need::Listeners
        | Need::Reachability => false,
    }
}

/// A cluster may run without kube-proxy, but an input that has both of the others would have had that one too.
fn has_config_maps(cluster: &Cluster) -> bool {
    let has = |name: &str| cluster.config_map(name).is_some();
    has("kubeadm-config") && (has("kube-proxy") || has("cluster-info"))
}
