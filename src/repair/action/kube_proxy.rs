//! Has kube-proxy read its changed ConfigMap.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use crate::repair::context::{Context, holds};
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::host::tools::kubectl;
use crate::repair::node_info::NodeInfo;

/// kube-proxy reads its ConfigMap once. A rollout would stall on a worker that is not repaired yet, while a deletion
/// waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct RestartKubeProxy;

impl RestartKubeProxy {
    fn on_pods(info: &NodeInfo, verb: &str) -> Call {
        kubectl::in_kube_system(info).with([verb, "pods", "-l", "k8s-app=kube-proxy"])
    }

    fn deletion(info: &NodeInfo) -> Call {
        Self::on_pods(info, "delete").with(["--wait=false"])
    }

    fn pods_here(context: &Context) -> Result<Vec<Value>> {
        let here = format!("--field-selector=spec.nodeName={}", context.info.name);
        let list: Value = Self::on_pods(context.info, "get")
            .with([&here, "-o", "json"])
            .json(context.system)?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }
}

impl Act for RestartKubeProxy {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![Self::deletion(info).into()]
    }

    /// It has read the ConfigMap that the undo has just put back.
    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        Self::deletion(context.info)
            .output(context.system)
            .map(drop)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let was_here = context.wait("kube-proxy's pods are being replaced", || {
            let was_here = !Self::pods_here(context)?.is_empty();
            Self::deletion(context.info).output(context.system)?;
            Ok(was_here)
        })?;
        // Some network add-ons do without kube-proxy.
        if !was_here {
            return Ok(());
        }
        let is_new = |pod: &Value| {
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] == "Running"
        };
        context.wait("kube-proxy runs on this node", || {
            holds(Self::pods_here(context)?.iter().any(is_new))
        })
    }
}
