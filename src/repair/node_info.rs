//! Where a node's parts are, as the scan resolved them. Every path is the host's, not a container's.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::error::{RepairError, Result};
use super::moves::Moves;
use crate::address::hosts_in;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NodeInfo {
    /// The node's name in the cluster.
    pub(crate) name: String,
    pub(super) hostname: Option<String>,
    /// The addresses that the node has moved to, and must have.
    pub(crate) new_addresses: Vec<IpAddr>,
    pub(crate) old_addresses: Vec<IpAddr>,
    /// The socket through which the kubelet runs containers.
    pub(super) runtime_endpoint: String,
    /// The URL at which its own API server is reached after the repair.
    pub(crate) api_server: Option<String>,
    pub(super) etcd: Option<LocalEtcd>,
    #[serde(default)]
    pub(super) recipe: Recipe,
}

/// The units, paths and tools of the node's distribution. The default is kubeadm's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Recipe {
    /// Set if one service runs all of Kubernetes, where kubeadm has a kubelet run pods.
    pub(super) service: Option<String>,
    pub(super) units: Vec<String>,
    pub(super) stop_etcd: Vec<String>,
    pub(super) kubectl: Vec<String>,
    pub(super) admin_kubeconfig: String,
    pub(super) kubelet_kubeconfig: String,
    pub(super) back_up: Vec<String>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            service: None,
            units: vec!["kubelet".into()],
            stop_etcd: Vec::new(),
            kubectl: vec!["kubectl".into()],
            admin_kubeconfig: "/etc/kubernetes/admin.conf".into(),
            kubelet_kubeconfig: "/etc/kubernetes/kubelet.conf".into(),
            back_up: Vec::new(),
        }
    }
}

impl Recipe {
    pub(super) fn is_kubeadms(&self) -> bool {
        self.service.is_none()
    }

    /// What an operator calls the thing that is stopped and started.
    pub(super) fn what_runs(&self) -> &str {
        self.service.as_deref().unwrap_or("the kubelet")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct LocalEtcd {
    pub(super) name: String,
    /// The file without which it does not start on its data: its manifest, or its service's variables.
    pub(super) manifest: String,
    /// Set if it is a service on the host.
    pub(super) unit: Option<String>,
    pub(super) image: String,
    pub(super) data_dir: String,
    /// Set if the write-ahead log is not in `member/wal`.
    pub(super) wal_dir: Option<String>,
    /// Where it serves clients after the repair, on loopback if it listens there.
    pub(super) client_url: String,
    pub(super) credentials: Credentials,
}

/// What a client shows etcd, and checks it by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub(super) ca: String,
    pub(super) certificate: String,
    pub(super) key: String,
}

impl NodeInfo {
    /// Points the URLs of the node's own programs at its new addresses.
    pub(super) fn follow(&mut self, own_moves: &Moves) {
        let etcd = self.etcd.iter_mut().map(|etcd| &mut etcd.client_url);
        for url in self.api_server.iter_mut().chain(etcd) {
            *url = moved_url(url, own_moves);
        }
    }

    /// Points them at its old addresses again.
    pub(super) fn go_back(&mut self) {
        let pairs = self
            .new_addresses
            .iter()
            .copied()
            .zip(self.old_addresses.iter().copied());
        self.follow(&pairs.collect());
    }

    /// Two things identify a node: its host name, and the name in the kubelet's certificate, which survives a rename.
    pub(crate) fn is(&self, wanted: &NodeInfo) -> bool {
        let short =
            |info: &NodeInfo| Some(info.hostname.as_ref()?.split('.').next()?.to_lowercase());
        self.name == wanted.name && (wanted.hostname.is_none() || short(self) == short(wanted))
    }

    pub(super) fn etcd_unit(&self) -> Option<&str> {
        self.etcd.as_ref()?.unit.as_deref()
    }

    pub(super) fn require_etcd(&self) -> Result<&LocalEtcd> {
        self.etcd.as_ref().ok_or(RepairError::NoEtcd)
    }
}

impl LocalEtcd {
    pub(super) fn member_dir(&self) -> String {
        format!("{}/member", self.data_dir)
    }

    pub(super) fn database(&self) -> String {
        format!("{}/member/snap/db", self.data_dir)
    }

    pub(super) fn log_dir(&self) -> String {
        let usual = || format!("{}/member/wal", self.data_dir);
        self.wal_dir.clone().unwrap_or_else(usual)
    }

    /// The folders that together are the member's data.
    pub(super) fn folders(&self) -> Vec<String> {
        let mut folders = vec![self.member_dir()];
        folders.extend(self.wal_dir.clone());
        folders
    }
}

/// The URL with its address moved.
fn moved_url(url: &str, moves: &Moves) -> String {
    let mut moved = url.to_owned();
    if let Some(mention) = hosts_in(url).pop()
        && let Some(new) = mention.host.ip().and_then(|old| moves.get(old))
    {
        moved.replace_range(mention.range, &new.to_string());
    }
    moved
}
