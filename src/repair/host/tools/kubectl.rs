//! The three ways in which a repair asks the API.

use crate::repair::error::Result;
use crate::repair::host::disk::Disk;
use crate::repair::host::system::{Call, System};
use crate::repair::node_info::NodeInfo;

fn kubectl(info: &NodeInfo, kubeconfig: &str) -> Call {
    Call::new(&info.recipe.kubectl).with(["--kubeconfig", kubeconfig, "--request-timeout=10s"])
}

pub(in crate::repair) fn is_installed(system: &dyn System, info: &NodeInfo) -> Result<()> {
    let version = Call::new(&info.recipe.kubectl).with(["version", "--client"]);
    version.run(system).map(drop)
}

/// Fails unless a repair could act as the administrator.
pub(in crate::repair) fn require(system: &dyn System, info: &NodeInfo) -> Result<()> {
    Disk(system).read(&info.recipe.admin_kubeconfig)?;
    is_installed(system, info)
}

/// As the administrator, at this node's own API server, since the endpoint may lead to one that is still down. The
/// other distributions' kubeconfigs lead there already.
pub(in crate::repair) fn at_own_server(info: &NodeInfo) -> Call {
    let server = info.api_server.iter().filter(|_| info.recipe.is_kubeadms());
    at_endpoint(info).with(server.map(|url| format!("--server={url}")))
}

/// As [`at_own_server`], for the control plane's own objects.
pub(in crate::repair) fn in_kube_system(info: &NodeInfo) -> Call {
    at_own_server(info).with(["-n", "kube-system"])
}

/// As the administrator, wherever that kubeconfig leads.
pub(in crate::repair) fn at_endpoint(info: &NodeInfo) -> Call {
    kubectl(info, &info.recipe.admin_kubeconfig)
}

pub(in crate::repair) fn as_kubelet(info: &NodeInfo) -> Call {
    kubectl(info, &info.recipe.kubelet_kubeconfig)
}

/// The resources of these kinds that the cluster has, such as `deployments.apps`.
pub(in crate::repair) fn resources(
    system: &dyn System,
    info: &NodeInfo,
    kinds: &[String],
) -> Result<Vec<String>> {
    let call = at_own_server(info).with(["api-resources", "--verbs=list", "--no-headers"]);
    // kubectl fails if one aggregated API is down, as a metrics server often is, and still prints the others.
    let reply = call.run(system)?;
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
