//! Keeps a repair in step with the script that a kind node runs at each boot.
//!
//! When the node's address is not the one that the script recorded, the script replaces the recorded one in its list
//! of files, deletes the API server's certificate, and has kubeadm issue another from a configuration file. So a repair
//! corrects the record, and writes that file where it is missing.

use serde_json::json;

use crate::cluster::Node;
use crate::contents::{Presence, ProgramName};
use crate::repair::action::WriteFile;
use crate::repair::plan::input::{CertificateKind, NodeState};
use crate::repair::plan::kubeadm_file;

/// The configuration from which the script would issue the certificate that this repair leaves.
pub(super) fn missing_configuration(node: &Node, state: &NodeState) -> Option<WriteFile> {
    let script = node
        .boot_repair()
        .filter(|script| script.has_needed == Presence::Absent)?;
    let certificate = state.certificates.get(&CertificateKind::ApiServer)?;
    let (version, address) = (node.version()?, state.address?);

    let known = if certificate.is_missing {
        &certificate.defaults
    } else {
        &certificate.sans
    };
    let mut sans: Vec<&String> = known.iter().chain(&certificate.needs).collect();
    // kubeadm adds the node's present address by itself.
    sans.retain(|san| {
        !san.parse().is_ok_and(|ip| node.has_or_had(ip)) || san.starts_with("127.") || *san == "::1"
    });
    sans.sort();
    sans.dedup();
    let services = node
        .contents
        .program(ProgramName::ApiServer)?
        .text("service-cluster-ip-range");
    let init = json!({"localAPIEndpoint": {"advertiseAddress": address}, "nodeRegistration": {"name": state.info.name}});
    let cluster =
        json!({"apiServer": {"certSANs": sans}, "networking": {"serviceSubnet": services}});
    Some(WriteFile {
        path: script.needs.source.local.clone(),
        text: kubeadm_file::text(version, init, cluster)?,
    })
}
