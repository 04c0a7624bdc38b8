//! The signs that a node is back. Each is a request that only a working cluster answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use crate::repair::context::{Context, holds};
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::host::tools::members::etcdctl;
use crate::repair::host::tools::{items, kubectl};
use crate::repair::node_info::{LocalEtcd, NodeInfo};
use crate::syntax::etcd::EtcdRequest;

const READY: [&str; 3] = ["get", "--raw", "/readyz"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) enum Wait {
    Etcd,
    /// A learner serves no reads, so its sign is that it has joined and answers.
    Learner,
    OwnApiServer,
    /// Through admin.conf as it is, and so through any balancer or name.
    Endpoint,
    /// At this URL, which no kubeconfig has yet.
    NewEndpoint(String),
    /// kubeadm upgrade takes its addresses from the annotations of the API's copy of a static pod, not from its file.
    MirrorPod {
        pod: String,
        annotations: BTreeMap<String, String>,
    },
    /// A Node still reads Ready from before a reboot. Only a lease that moves shows that the kubelet is talking.
    Lease,
    /// The API server dials a kubelet at the address in its Node, which may follow a minute late.
    NodeAddress,
}

fn ask_own_member(etcd: &LocalEtcd, request: EtcdRequest) -> Call {
    let own = std::slice::from_ref(&etcd.client_url);
    etcdctl(&etcd.credentials, own, request.words(""))
}

fn at_new_endpoint(info: &NodeInfo, url: &str) -> Call {
    kubectl::at_endpoint(info).with([format!("--server={url}")])
}

fn get_mirror_pod(info: &NodeInfo, pod: &str) -> Call {
    let name = format!("pod/{pod}-{}", info.name);
    kubectl::in_kube_system(info).with(["get", &name, "-o", "json"])
}

fn get_lease(info: &NodeInfo) -> Call {
    let name = format!("lease/{}", info.name);
    kubectl::as_kubelet(info).with([
        "-n",
        "kube-node-lease",
        "get",
        &name,
        "-o",
        "jsonpath={.spec.renewTime}",
    ])
}

pub(super) fn get_node(info: &NodeInfo) -> Call {
    kubectl::as_kubelet(info).with(["get", &format!("node/{}", info.name), "-o", "json"])
}

fn wait_for_api(context: &Context, kubectl: Call, fact: &str) -> Result<()> {
    let ready = kubectl.with(READY);
    context.wait(fact, || ready.output(context.system).map(drop))
}

fn wait_for_address(context: &Context) -> Result<()> {
    let info = context.info;
    let is_old = |entry: &Value| {
        info.old_addresses
            .iter()
            .any(|old| entry["address"] == old.to_string())
    };
    context.wait("the Node has its new address", || {
        let node: Value = get_node(info).json(context.system)?;
        holds(!items(&node["status"]["addresses"]).any(is_old))
    })
}

/// Whether the node can ask as its kubelet. Some distributions' servers run none.
pub(super) fn can_ask_as_kubelet(context: &Context, question: &str) -> bool {
    let recipe = &context.info.recipe;
    if kubectl::is_installed(context.system, context.info).is_err() {
        context.caution(&format!(
            "not checked, as this node has no kubectl: whether {question}"
        ));
        return false;
    }
    recipe.is_kubeadms() || context.disk.exists(&recipe.kubelet_kubeconfig)
}

fn wait_for_lease(context: &Context) -> Result<()> {
    let renewed_at = || get_lease(context.info).output(context.system);
    let first = context.wait("the kubelet's kubeconfig reaches the API", renewed_at)?;
    context.wait("the kubelet renews its lease", || {
        holds(renewed_at()? != first)
    })
}

impl Act for Wait {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let call = match (self, &info.etcd) {
            (Self::Etcd | Self::Learner, None) => return Vec::new(),
            (Self::Learner, Some(etcd)) => ask_own_member(etcd, EtcdRequest::Status),
            (Self::Etcd, Some(etcd)) => ask_own_member(etcd, EtcdRequest::Read),
            (Self::OwnApiServer, _) => kubectl::at_own_server(info).with(READY),
            (Self::Endpoint, _) => kubectl::at_endpoint(info).with(READY),
            (Self::NewEndpoint(url), _) => at_new_endpoint(info, url).with(READY),
            (Self::MirrorPod { pod, .. }, _) => get_mirror_pod(info, pod),
            (Self::Lease, _) => get_lease(info),
            (Self::NodeAddress, _) => get_node(info),
        };
        vec![call.into()]
    }

    fn check(&self, context: &Context) -> Result<()> {
        match self {
            Self::Etcd | Self::Learner => context.members().map(drop),
            Self::OwnApiServer | Self::Endpoint | Self::NewEndpoint(_) | Self::MirrorPod { .. } => {
                kubectl::require(context.system, context.info)
            }
            Self::Lease | Self::NodeAddress => Ok(()),
        }
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let Context { info, system, .. } = *context;
        match self {
            Self::Etcd => {
                let (url, etcd) = (&info.require_etcd()?.client_url, context.members()?);
                context.wait("etcd serves on this node", || etcd.read(url).map(drop))
            }
            Self::Learner => {
                let (url, etcd) = (&info.require_etcd()?.client_url, context.members()?);
                context.wait("etcd's learner runs on this node", || {
                    etcd.status(url).map(drop)
                })
            }
            Self::OwnApiServer => {
                let fact = "this node's API server is ready";
                wait_for_api(context, kubectl::at_own_server(info), fact)
            }
            Self::Endpoint => {
                let fact = "the API answers at admin.conf's endpoint";
                wait_for_api(context, kubectl::at_endpoint(info), fact)
            }
            Self::NewEndpoint(url) => {
                let fact = format!("the API answers at {url}");
                wait_for_api(context, at_new_endpoint(info, url), &fact)
            }
            Self::MirrorPod { pod, annotations } => {
                let fact = format!("the cluster has this node's new {pod} pod");
                context.wait(&fact, || {
                    let copy: Value = get_mirror_pod(info, pod).json(system)?;
                    let present = &copy["metadata"]["annotations"];
                    let mut wanted = annotations.iter();
                    holds(wanted.all(|(key, value)| present[key] == **value))
                })
            }
            Self::Lease if can_ask_as_kubelet(context, "the kubelet renews its lease") => {
                wait_for_lease(context)
            }
            Self::NodeAddress if can_ask_as_kubelet(context, "the Node has its new address") => {
                wait_for_address(context)
            }
            Self::Lease | Self::NodeAddress => Ok(()),
        }
    }
}
