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

/// The resources of these kinds that the cluster has, such as `deployments.apps`.
pub(in crate::repair) fn resources(
    system: &dyn System,
    info: &NodeInfo,
    kinds: &[String],
) -> Result<Vec<String>> {
    let call = at_own_server(info).with(["api-resources", "--verbs=list", "--no-headers"]);
    // kubectl fails if one aggregated API is down, as a metrics server often is, and still prints the others.
    let reply = system.run(&call).map_err(|error| call.cannot_run(error))?;
    if reply.stdout.is_empty() {
        return Err(call.failed(&reply));
    }
    let mut resources = Vec::new();
    for row in reply.stdout.lines() {
        if let [name, .., version, _is_namespaced, kind] =
            row.split_whitespace().collect::<Vec<_>>()[..]
            && kinds.iter().any(|wanted| wanted == kind)
        {
            resources.push(match version.split_once('/') {
                Some((group, _)) => format!("{name}.{group}"),
                None => name.to_owned(),
            });
        }
    }
    Ok(resources)
}
