//! Who dials the API at which host, as the kubeconfigs on the nodes and in the ConfigMaps say.

use super::{Cluster, NodeId};
use crate::address::Host;
use crate::contents::{Document, Kind, KubeadmMap, ProgramName};
use crate::input::Place;
use crate::syntax::{Tree, yaml};

const HTTPS_PORT: u16 = 443;

/// Who uses a kubeconfig.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Client {
    /// kubeadm and the administrator, through admin.conf or super-admin.conf.
    Admin,
    /// Someone with their own copy, such as `~/.kube/config`.
    Person,
    Kubelet,
    ControllerManager,
    Scheduler,
    /// kube-proxy on every node, through its ConfigMap.
    KubeProxy,
    /// A node that joins, through the cluster-info ConfigMap.
    Joiner,
    /// A program that only a layout knows.
    Other,
}

impl Client {
    fn reading(kubeconfig: &Document) -> Self {
        match ProgramName::named(&kubeconfig.program) {
            Some(ProgramName::Kubeadm) => Self::Admin,
            Some(ProgramName::Kubectl) => Self::Person,
            Some(ProgramName::Kubelet) => Self::Kubelet,
            Some(ProgramName::ControllerManager) => Self::ControllerManager,
            Some(ProgramName::Scheduler) => Self::Scheduler,
            _ => Self::Other,
        }
    }

    pub(crate) fn uses_config_map(self) -> bool {
        matches!(self, Self::KubeProxy | Self::Joiner)
    }
}

/// One kubeconfig's way to the API.
#[derive(Clone, Debug)]
pub(crate) struct Dial {
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) place: Place,
    /// The node whose file it is. A ConfigMap or a loose file has none.
    pub(crate) node_id: Option<NodeId>,
    pub(crate) client: Client,
    /// The host that the client expects in the certificate, or `None` if it does not check.
    pub(crate) expects: Option<Host>,
    /// A personal kubeconfig that names no CA may be another cluster's.
    pub(crate) is_of_this_cluster: bool,
}

/// The kubeconfigs that are files come first, then those in ConfigMaps.
pub(super) fn read(cluster: &Cluster) -> Vec<Dial> {
    let mut dials = Vec::new();
    for (node_id, contents) in cluster.contents() {
        for file in contents.of_kind(Kind::Kubeconfig) {
            // A kubeconfig that no program is known to read dials nothing.
            if !file.program.is_empty() {
                let client = Client::reading(file);
                dials.extend(in_kubeconfig(file, &file.tree, node_id, client));
            }
        }
    }
    for (which, key, client) in [
        (KubeadmMap::KubeProxy, "kubeconfig.conf", Client::KubeProxy),
        (KubeadmMap::ClusterInfo, "kubeconfig", Client::Joiner),
    ] {
        if let Some(map) = cluster.config_map(which)
            && let Some(text) = map.tree.at(&["data", key]).scalar()
        {
            for kubeconfig in yaml::nested(&map.source.text, text) {
                dials.extend(in_kubeconfig(map, &kubeconfig, None, client));
            }
        }
    }
    dials
}

fn in_kubeconfig(
    document: &Document,
    kubeconfig: &Tree,
    node_id: Option<NodeId>,
    client: Client,
) -> Vec<Dial> {
    let mut dials = Vec::new();
    for entry in kubeconfig.get("clusters").items() {
        let settings = entry.get("cluster");
        let Some(server) = document.value(settings.get("server"), "server") else {
            continue;
        };
        let skips_verification = settings.get("insecure-skip-tls-verify").is_true();
        let is_plain_http = server.scalar.text.starts_with("http:");
        let server_name = Host::parse(settings.get("tls-server-name").text());
        for (mention, place) in server.hosts() {
            let expects = if skips_verification || is_plain_http {
                None
            } else {
                Some(server_name.as_ref().unwrap_or(&mention.host).clone())
            };
            dials.push(Dial {
                host: mention.host,
                port: mention.port.unwrap_or(HTTPS_PORT),
                place,
                node_id,
                client,
                expects,
                is_of_this_cluster: document.is_of_this_cluster(),
            });
        }
    }
    dials
}
