//! The actions that only `--recover` has. The edits, the signing and the restore between them are a repair's own.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use super::wait::Wait;
use crate::quote::file_name;
use crate::repair::context::{Context, holds};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::{self, BACKUPS};
use crate::repair::host::disk::{Disk, parent};
use crate::repair::host::system::Call;
use crate::repair::host::tools::{items, kubectl};
use crate::repair::node_info::NodeInfo;
use crate::repair::saved_cluster::SavedCluster;

/// In the repair's backup folder.
pub(super) const SNAPSHOT: &str = "recovered.db";
const CONFIGURATION: &str = "kubeadm.yaml";

const ROTATED_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
/// What kubeadm and the kubelet make of the kubelet's own.
const KUBELETS_FILES: [&str; 5] = [
    "/etc/kubernetes/kubelet.conf",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/instance-config.yaml",
    "/var/lib/kubelet/kubeadm-flags.env",
    ROTATED_CERTIFICATE,
];

/// `own` are the paths that the recovery would write.
pub(in crate::repair) fn require_no_cluster<'a>(
    disk: Disk,
    own: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let mut signs = own
        .chain(KUBELETS_FILES)
        .chain(["/var/lib/rancher/k3s/agent", "/var/lib/rancher/rke2/agent"]);
    match signs.find(|path| disk.exists(path)) {
        Some(path) => Err(RepairError::ClusterIsHere(path.to_owned())),
        None => Ok(()),
    }
}

/// Puts the saved /etc/kubernetes in place, and the snapshot into the repair's backup folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Unpack {
    pub(in crate::repair) from: String,
    pub(in crate::repair) files: Vec<String>,
    pub(in crate::repair) snapshot_bytes: u64,
    pub(in crate::repair) data_dir: String,
    /// Of Kubernetes, such as `v1.34.3`.
    pub(in crate::repair) version: String,
}

impl Act for Unpack {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let (count, from) = (self.files.len(), &self.from);
        vec![Detail::Note(format!(
            "Write {count} files from {from} to /etc/kubernetes, and copy its snapshot."
        ))]
    }

    fn check(&self, context: &Context) -> Result<()> {
        let found = Call::new(["kubeadm", "version", "-o", "short"]).output(context.system)?;
        if !found.split('.').take(2).eq(self.version.split('.').take(2)) {
            return Err(RepairError::OtherVersion {
                wanted: self.version.clone(),
                found: found.trim().to_owned(),
            });
        }
        kubectl::is_installed(context.system, context.info)?;
        context.runtime().map(drop)
    }

    fn room(&self, _: &NodeInfo, _: u64) -> Vec<(String, u64)> {
        let log = 128 << 20;
        vec![
            (BACKUPS.to_owned(), 2 * self.snapshot_bytes),
            (self.data_dir.clone(), self.snapshot_bytes + 2 * log),
        ]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let saved = SavedCluster::read(context.disk, &self.from)?;
        let unreadable = |fault: crate::input::Fault| {
            RepairError::UnusableBackup(self.from.clone(), fault.to_string())
        };
        let mut snapshot = saved.snapshot.open().map_err(unreadable)?;
        context.disk.write_stream(
            &context.backup.path(SNAPSHOT),
            &mut snapshot,
            saved.snapshot_bytes,
        )?;
        for (path, bytes) in &saved.files {
            if self.files.contains(path) {
                context.backup.replace(path, bytes)?;
            }
        }
        context.say("wrote /etc/kubernetes");
        Ok(())
    }

    fn files(&self) -> Vec<&str> {
        self.files.iter().map(String::as_str).collect()
    }
}

fn phase(plan: &str, words: &[&str]) -> Call {
    let config = format!("--config={}/{CONFIGURATION}", backup::folder_of(plan));
    Call::new(["kubeadm", "init", "phase"])
        .with(words.iter().copied())
        .with([config])
}

/// The kubelet passes over a name that starts with a dot.
fn held(manifest: &str) -> String {
    format!("{}/.kube-apiserver.held-by-kdoctor", parent(manifest))
}

/// Has kubeadm set the kubelet up, which fetches etcd's image, and with that the tools for the restore. The API server
/// is held back meanwhile: a node that met an empty cluster would stop its pods.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct SetUpKubelet {
    /// For kubeadm.
    pub(in crate::repair) configuration: String,
    pub(in crate::repair) api_manifest: String,
}

impl SetUpKubelet {
    fn calls(plan: &str) -> [Call; 2] {
        [
            phase(plan, &["kubeconfig", "kubelet"]),
            phase(plan, &["kubelet-start"]),
        ]
    }
}

impl Act for SetUpKubelet {
    fn describe(&self, _: &NodeInfo, plan: &str) -> Vec<Detail> {
        let hold = Detail::Note(format!(
            "Rename {} to {}.",
            self.api_manifest,
            held(&self.api_manifest)
        ));
        std::iter::once(hold)
            .chain(Self::calls(plan).map(Detail::from))
            .collect()
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let (disk, configuration) = (context.disk, context.backup.path(CONFIGURATION));
        disk.rename_if_present(&self.api_manifest, &held(&self.api_manifest))?;
        disk.write(&configuration, self.configuration.as_bytes())?;
        for call in Self::calls(context.plan) {
            call.output(context.system)?;
        }
        Call::new(["systemctl", "enable", "kubelet"]).output(context.system)?;
        Wait::Etcd.apply(context)
    }

    /// The machine is then fit for another recovery.
    fn undo_on_node(&self, context: &Context) -> Result<()> {
        let (disk, member) = (context.disk, context.info.require_etcd()?.member_dir());
        disk.rename_if_present(&member, &disk.unused_name(&format!("{member}.undone")))?;
        disk.remove(&held(&self.api_manifest))?;
        KUBELETS_FILES.iter().try_for_each(|path| disk.remove(path))
    }
}

/// Gives the kubelet the manifest at this path again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct ReleaseApiServer(pub(in crate::repair) String);

impl Act for ReleaseApiServer {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![Detail::Note(format!("Put {} back.", self.0))]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        context.disk.rename_if_present(&held(&self.0), &self.0)
    }
}

/// Makes this node the restored cluster's one control plane, with the kubelet's configuration that the cluster stores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct TakeOver {
    pub(in crate::repair) configuration: String,
}

impl TakeOver {
    fn list_control_planes(info: &NodeInfo) -> Call {
        let label = "node-role.kubernetes.io/control-plane";
        kubectl::at_own_server(info).with(["get", "nodes", "-l", label, "-o", "json"])
    }

    fn get_stored(info: &NodeInfo) -> Call {
        let field = "jsonpath={.data.kubelet}";
        kubectl::in_kube_system(info).with(["get", "configmap/kubelet-config", "-o", field])
    }

    /// kubeadm would look for their etcd members at each join and upgrade.
    fn delete_old_control_planes(context: &Context) -> Result<()> {
        let list: Value = Self::list_control_planes(context.info).json(context.system)?;
        for node in items(&list["items"]) {
            let name = node["metadata"]["name"].as_str().unwrap_or_default();
            if name != context.info.name {
                let copy = context
                    .backup
                    .path(&format!("objects/node_{}.json", file_name(name)));
                context.disk.write_json(&copy, node)?;
                kubectl::at_own_server(context.info)
                    .with(["delete", &format!("node/{name}")])
                    .output(context.system)?;
                context.say(&format!(
                    "deleted the Node {name}; its labels are in {copy}"
                ));
            }
        }
        Ok(())
    }
}

impl Act for TakeOver {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        vec![
            Self::list_control_planes(info).into(),
            Detail::Note(
                "Delete each of those Nodes but this one's own, and keep a copy in the backup."
                    .to_owned(),
            ),
            phase(plan, &["mark-control-plane"]).into(),
            phase(plan, &["kubelet-finalize", "all"]).into(),
            Self::get_stored(info).into(),
            phase(plan, &["kubelet-start"]).into(),
        ]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let Context {
            info,
            system,
            disk,
            plan,
            ..
        } = *context;
        context.retry(|| Self::delete_old_control_planes(context))?;
        // Before 1.34, an upgrade finds the runtime by this.
        let socket = format!(
            "kubeadm.alpha.kubernetes.io/cri-socket={}",
            info.runtime_endpoint
        );
        let annotate = kubectl::at_own_server(info).with([
            "annotate",
            "--overwrite",
            &format!("node/{}", info.name),
            &socket,
        ]);
        context.wait("the kubelet has registered this node", || {
            annotate.output(system)
        })?;
        context.retry(|| phase(plan, &["mark-control-plane"]).output(system))?;
        context.wait(
            "the kubelet has a certificate that it renews itself",
            || holds(disk.exists(ROTATED_CERTIFICATE)),
        )?;
        phase(plan, &["kubelet-finalize", "all"]).output(system)?;

        let stored = context.retry(|| Self::get_stored(info).output(system))?;
        disk.write(
            &context.backup.path(CONFIGURATION),
            format!("{}---\n{stored}", self.configuration).as_bytes(),
        )?;
        phase(plan, &["kubelet-start"]).output(system)?;
        context.say("the kubelet has the cluster's own configuration");
        disk.remove(&context.backup.path(SNAPSHOT))
    }
}
