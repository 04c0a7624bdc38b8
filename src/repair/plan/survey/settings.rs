//! Asks for a setting in a file, a certificate or a ConfigMap. What is so already is left out, so a second run has
//! nothing to do.

use crate::address::{Host, hosts_in};
use crate::cluster::{Cluster, Node};
use crate::contents::{Document, KubeadmMap, Program, ProgramName};
use crate::edit::WantedSetting;
use crate::repair::action::StoredSetting;
use crate::repair::plan::input::{CertificateKind, NodeState, RepairInput};

pub(super) fn add_san(san: &str, input: &mut RepairInput) {
    for node in &mut input.nodes {
        if let Some(certificate) = node.certificates.get_mut(&CertificateKind::ApiServer) {
            certificate.needs.push(san.to_owned());
        }
    }
}

/// Asks for a setting in a ConfigMap, unless the scan saw it there.
pub(super) fn store(
    cluster: &Cluster,
    map: KubeadmMap,
    setting: StoredSetting,
    input: &mut RepairInput,
) {
    let has_it = cluster.config_map(map).is_some_and(|found| {
        let mut entries = found.tree.get("data").entries().iter();
        entries.all(|(key, value)| matches!(setting.applied_to(&key.text, value.text()), Ok(None)))
    });
    if !has_it {
        input.stored_settings.entry(map).or_default().push(setting);
    }
}

/// Asks for a setting in one of a node's files, unless it is there.
pub(super) fn set(node: &mut NodeState, path: &str, setting: WantedSetting) {
    let Some(source) = node.sources.get(path) else {
        return;
    };
    if !setting.is_in(&source.text) {
        node.requested
            .settings
            .entry(path.to_owned())
            .or_default()
            .push(setting);
    }
}

/// The host and port that a kubeconfig dials.
pub(super) fn server_of(config: &Document) -> Option<(Host, u16)> {
    let entry = config.tree.get("clusters").items().first()?;
    let server = hosts_in(entry.at(&["cluster", "server"]).text()).pop()?;
    Some((server.host, server.port.unwrap_or(443)))
}

/// The port on which an API server listens.
pub(super) fn secure_port(api: Option<&Program>) -> &str {
    let setting = api.and_then(|api| api.get("secure-port"));
    setting.map_or("6443", |port| &port.value.text)
}

/// Whether a kubeconfig is that of a control plane's own kubelet, scheduler or controller manager.
pub(super) fn is_of_control_plane(node: &Node, config: &Document) -> bool {
    let programs = [
        ProgramName::Kubelet,
        ProgramName::Scheduler,
        ProgramName::ControllerManager,
    ];
    node.is_control_plane && programs.iter().any(|program| config.program == *program)
}
