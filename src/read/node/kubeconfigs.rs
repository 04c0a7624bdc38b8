//! Sorts out a node's kubeconfigs: which cluster the node belongs to, and which of them are for other clusters.

use std::path::PathBuf;

use super::reader::{NodeReader, OpenAs};
use crate::contents::{Document, Kind, ProgramName};
use crate::layout::FileFormat;
use crate::read::kubeconfig::{self, CLIENT_CERTIFICATE};

impl NodeReader<'_> {
    pub(super) fn kubeconfigs(&mut self) {
        self.find_own_ca();
        self.set_aside_other_clusters();
        self.read_kubelet_certificate();
        self.forget_other_connections();
    }

    /// Only a connection within the cluster proves anything, and whom else the node talks to does not belong in a bundle.
    fn forget_other_connections(&mut self) {
        let servers = self.reading.layouts.servers.iter();
        let mut ports: Vec<u16> = servers
            .flat_map(|server| server.ports.iter().copied())
            .collect();
        for config in self.contents.of_kind(Kind::Kubeconfig) {
            config.each("clusters[].cluster.server", &mut |server| {
                for (mention, _) in server.hosts() {
                    ports.extend(mention.port);
                }
            });
        }
        let connected = &mut self.machine.info.connected;
        connected.retain(|remote| ports.contains(&remote.port()));
    }

    /// The CA that the kubelet trusts is always the node's. Another kubeconfig's counts only if no CA file was found.
    fn find_own_ca(&mut self) {
        let trusting = self
            .contents
            .of_kind(Kind::Kubeconfig)
            .filter(|config| !config.cas.is_empty());
        let best = trusting
            .min_by_key(|config| (config.program != ProgramName::Kubelet, is_personal(config)));
        if let Some(config) = best
            && (self.machine.cas.is_empty() || config.program == ProgramName::Kubelet)
        {
            self.machine.cas.extend(&config.cas);
        }
    }

    fn set_aside_other_clusters(&mut self) {
        for config in &mut self.contents.documents {
            if config.kind != Kind::Kubeconfig || config.cas.is_empty() || !is_personal(config) {
                continue;
            }
            if !config.cas.iter().any(|ca| self.machine.cas.contains(ca)) {
                kubeconfig::set_aside(config);
            }
        }
    }

    /// The kubelet's client certificate holds the name under which the node may register.
    fn read_kubelet_certificate(&mut self) {
        let named = self
            .contents
            .of_kind(Kind::Kubeconfig)
            .filter(|config| config.program == ProgramName::Kubelet)
            .find_map(|config| config.tree.get(CLIENT_CERTIFICATE).scalar());
        let Some(named) = named else {
            return;
        };
        let path = PathBuf::from(self.substitute(&named.text));
        let format = FileFormat::Certificate;
        if path.is_absolute()
            && let Some(opened) = self.open(&path, OpenAs::needed(format))
        {
            let kubelet = ProgramName::Kubelet.name();
            self.used_by(&opened, kubelet, CLIENT_CERTIFICATE, format);
        }
    }
}

/// Whether no program of the node is known to use it, so that it may be for any cluster.
fn is_personal(config: &Document) -> bool {
    config.program.is_empty() || config.program == ProgramName::Kubectl
}
