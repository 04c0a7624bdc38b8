//! The three ways in which a repair asks the API.

use crate::repair::error::Result;
use crate::repair::host::disk::Disk;
use crate::repair::host::system::{Call, System};
use crate::repair::node_info::NodeInfo;

pub(in crate::repair) const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";
const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

fn kubectl(kubeconfig: &str) -> Call {
    Call::new([
        "kubectl",
        "--kubeconfig",
        kubeconfig,
        "--request-timeout=10s",
    ])
}

pub(in crate::repair) fn is_installed(system: &dyn System) -> Result<()> {
    Call::new(["kubectl", "version", "--client"]).can_run(system)
}

/// Fails unless a repair could act as the administrator.
pub(in crate::repair) fn require(system: &dyn System) -> Result<()> {
    Disk(system).read(ADMIN_CONF)?;
    is_installed(system)
}

/// As the administrator, at this node's own API server, since the endpoint may lead to one that is still down.
pub(in crate::repair) fn at_own_server(info: &NodeInfo) -> Call {
    let server = info.api_server.iter().map(|url| format!("--server={url}"));
    kubectl(ADMIN_CONF).with(server)
}

/// As the administrator, wherever admin.conf leads.
pub(in crate::repair) fn at_endpoint() -> Call {
    kubectl(ADMIN_CONF)
}

pub(in crate::repair) fn as_kubelet() -> Call {
    kubectl(KUBELET_CONF)
}
