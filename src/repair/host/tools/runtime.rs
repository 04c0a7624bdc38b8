//! The kubelet's container runtime, through ctr or crictl.
//!
//! Both are always given the kubelet's own socket. A node may have a second runtime, such as the containerd that
//! comes with Docker, and that one would report that etcd is not running.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::items;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::disk::Disk;
use crate::repair::host::system::{Call, System};

const NAME_LABEL: &str = "io.kubernetes.container.name";
const NAMESPACE_LABEL: &str = "io.kubernetes.pod.namespace";

/// A container of a pod. The namespace keeps a workload's own "etcd" out of a repair.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::repair) struct Container {
    pub(in crate::repair) namespace: String,
    pub(in crate::repair) name: String,
}

impl Container {
    pub(in crate::repair) fn of_system(name: &str) -> Self {
        Self {
            namespace: "kube-system".to_owned(),
            name: name.to_owned(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::repair) enum Signal {
    Term,
    Kill,
}

/// The client, with the words that lead it to the runtime.
pub(in crate::repair) enum Runtime {
    Ctr(Call),
    Crictl(Call),
}

impl Runtime {
    /// Only containerd answers ctr.
    pub(in crate::repair) fn find(system: &dyn System, endpoint: &str) -> Result<Self> {
        let socket = endpoint.trim_start_matches("unix://");
        let ctr = Call::new(["ctr", "--address", socket, "--namespace", "k8s.io"]);
        if ctr.clone().with(["version"]).succeeds(system) {
            return Ok(Self::Ctr(ctr));
        }
        let crictl = Call::new(["crictl", "--runtime-endpoint", &format!("unix://{socket}")]);
        if crictl.clone().with(["ps", "--quiet"]).succeeds(system) {
            return Ok(Self::Crictl(crictl));
        }
        Err(RepairError::NoRuntime(endpoint.to_owned()))
    }

    /// The ids under which the container runs now.
    pub(in crate::repair) fn running(
        &self,
        system: &dyn System,
        container: &Container,
    ) -> Result<Vec<String>> {
        match self {
            Self::Crictl(crictl) => {
                let list = crictl.clone().with([
                    "ps".to_owned(),
                    "--quiet".to_owned(),
                    format!("--label={NAME_LABEL}={}", container.name),
                    format!("--label={NAMESPACE_LABEL}={}", container.namespace),
                ]);
                Ok(list.output(system)?.lines().map(str::to_owned).collect())
            }
            Self::Ctr(ctr) => {
                let mut ids = created(system, ctr, container)?;
                let tasks = ctr.clone().with(["tasks", "ls"]).output(system)?;
                ids.retain(|id| tasks.lines().any(|row| is_live_task(row, id)));
                Ok(ids)
            }
        }
    }

    pub(in crate::repair) fn signal(&self, id: &str, signal: Signal) -> Call {
        match (self, signal) {
            (Self::Ctr(ctr), Signal::Term) => ctr.clone().with(["tasks", "kill", "-s", "TERM", id]),
            (Self::Ctr(ctr), Signal::Kill) => ctr.clone().with(["tasks", "kill", "-s", "KILL", id]),
            (Self::Crictl(crictl), _) => crictl.clone().with(["stop", "--timeout", "3", id]),
        }
    }
}

/// The columns are the id, the process and the status.
fn is_live_task(row: &str, id: &str) -> bool {
    let mut columns = row.split_whitespace();
    columns.next() == Some(id) && columns.nth(1) != Some("STOPPED")
}

fn created(system: &dyn System, ctr: &Call, container: &Container) -> Result<Vec<String>> {
    let Container { namespace, name } = container;
    let filter =
        format!("labels.{NAME_LABEL:?}=={name:?},labels.{NAMESPACE_LABEL:?}=={namespace:?}");
    let list = ctr.clone().with(["containers", "ls", "--quiet", &filter]);
    Ok(list.output(system)?.lines().map(str::to_owned).collect())
}

/// A runtime may be set up to give every container a snapshotter and mounts of its choice. An existing container
/// shows which, and this returns them as options of `ctr run`.
pub(super) fn run_options(
    system: &dyn System,
    ctr: &Call,
    model: &Container,
) -> Result<Vec<String>> {
    let Some(id) = created(system, ctr, model)?.pop() else {
        return Ok(Vec::new());
    };
    let info: Value = ctr.clone().with(["containers", "info", &id]).json(system)?;
    let spec: Value = ctr
        .clone()
        .with(["containers", "info", "--spec", &id])
        .json(system)?;
    let mut options = Vec::new();
    if let Some(snapshotter) = info["Snapshotter"].as_str() {
        options.push(format!("--snapshotter={snapshotter}"));
    }
    for mount in items(&spec["mounts"]) {
        let is_read_only = items(&mount["options"]).any(|flag| flag == "ro");
        if let Some(path) = mount["source"].as_str()
            && is_read_only
            && mount["destination"] == path
            && Path::new(path).is_absolute()
            && Disk(system).exists(path)
        {
            options.push(bind(path, "ro"));
        }
    }
    Ok(options)
}

pub(super) fn bind(path: &str, access: &str) -> String {
    format!("--mount=type=bind,src={path},dst={path},options=rbind:{access}")
}

/// A power cut leaves a throwaway container's name taken, and process ids come again after a boot.
pub(super) fn unique_id() -> String {
    let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("kdoctor-{:x}", since_1970.as_nanos())
}
