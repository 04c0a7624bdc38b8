//! Has the pod network's agent on a moved node find the node's address again. It looks only as it starts.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use super::wait::{can_ask_as_kubelet, get_node};
use crate::address::addresses_in;
use crate::repair::context::{Context, holds, retry};
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::host::tools::{items, kubectl};
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::Leftover;

/// The containers of flannel, Calico and Cilium. Canal has the first two.
const AGENTS: [&str; 3] = ["kube-flannel", "calico-node", "cilium-agent"];
/// The annotations of its Node in which an agent records the address. Cilium's record is not the kubelet's to read.
const RECORDS: [&str; 4] = [
    "flannel.alpha.coreos.com/public-ip",
    "flannel.alpha.coreos.com/public-ipv6",
    "projectcalico.org/IPv4Address",
    "projectcalico.org/IPv6Address",
];
/// An agent that takes longer may need an object that only the plan's last step patches.
const STARTING: Duration = Duration::from_secs(120);

/// It acts as the kubelet, which may list and delete the pods of its own node, so it works on a worker too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct RestartNetworkAgent {
    /// The addresses that the agent may still have.
    pub(in crate::repair) stale: Vec<IpAddr>,
    /// Nothing later will look at the record again.
    pub(in crate::repair) is_last_chance: bool,
}

fn list_pods(info: &NodeInfo) -> Call {
    let here = format!("--field-selector=spec.nodeName={}", info.name);
    kubectl::as_kubelet(info).with(["get", "pods", "--all-namespaces", &here, "-o", "json"])
}

fn is_agent(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"]).any(|owner| owner["kind"] == "DaemonSet")
        && items(&pod["spec"]["containers"])
            .any(|container| AGENTS.iter().any(|name| container["name"] == *name))
}

fn agents(context: &Context) -> Result<Vec<Value>> {
    let list: Value = list_pods(context.info).json(context.system)?;
    Ok(items(&list["items"])
        .filter(|pod| is_agent(pod))
        .cloned()
        .collect())
}

fn delete(context: &Context, pod: &Value) -> Result<()> {
    let [name, namespace] =
        ["name", "namespace"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
    let (pod, namespace) = (format!("pod/{name}"), format!("--namespace={namespace}"));
    let words = [
        "delete",
        &pod,
        &namespace,
        "--wait=false",
        "--ignore-not-found",
    ];
    kubectl::as_kubelet(context.info)
        .with(words)
        .output(context.system)?;
    context.say(&format!("deleted {pod}, which its DaemonSet replaces"));
    Ok(())
}

impl RestartNetworkAgent {
    /// `None` if the Node has no record.
    fn is_record_stale(&self, context: &Context) -> Result<Option<bool>> {
        let node: Value = get_node(context.info).json(context.system)?;
        let records = RECORDS
            .iter()
            .filter_map(|key| node["metadata"]["annotations"][key].as_str());
        let recorded: Vec<IpAddr> = records
            .flat_map(addresses_in)
            .filter_map(|mention| mention.host.ip())
            .collect();
        Ok((!recorded.is_empty()).then(|| recorded.iter().any(|ip| self.stale.contains(ip))))
    }

    fn has_followed(&self, context: &Context, deleted: &[Value]) -> Result<bool> {
        let is_new_and_ready = |pod: &&Value| {
            deleted
                .iter()
                .all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
                && items(&pod["status"]["conditions"])
                    .any(|state| state["type"] == "Ready" && state["status"] == "True")
        };
        Ok(
            agents(context)?.iter().filter(is_new_and_ready).count() >= deleted.len()
                && self.is_record_stale(context)? != Some(true),
        )
    }
}

impl Act for RestartNetworkAgent {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let note = format!(
            "Delete the pod that has one of these containers, if there is one: {}.",
            AGENTS.join(", ")
        );
        vec![list_pods(info).into(), Detail::Note(note)]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        if !can_ask_as_kubelet(context, "the pod network's agent has the new address") {
            return Ok(());
        }
        let (is_stale, pods) =
            context.retry(|| Ok((self.is_record_stale(context)?, agents(context)?)))?;
        if is_stale == Some(false) || (is_stale.is_none() && pods.is_empty()) {
            return Ok(());
        }
        for pod in &pods {
            context.retry(|| delete(context, pod))?;
        }
        let followed = || holds(self.has_followed(context, &pods)?);
        if retry(STARTING.min(context.patience), followed).is_ok() {
            context.say("the pod network has this node's new address");
        } else if self.is_last_chance {
            context.left.borrow_mut().push(Leftover {
                place: format!("Node {}", context.info.name),
                problem: "The pod network's agent has not come back with the node's new address."
                    .to_owned(),
                advice:
                    "Its log says why. Until then, pods on other nodes cannot reach this node's."
                        .to_owned(),
                commands: Vec::new(),
                is_broken: true,
            });
        } else {
            context.caution("the pod network's agent has not come back with the new address yet");
        }
        Ok(())
    }
}
