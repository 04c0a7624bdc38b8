//! Turns what is stale on a node into the actions that change its files and certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::input::{CertificateKind, FileUser, NodeState, ServingCertificate};
use crate::edit::{Editor, Refusal, WantedSetting};
use crate::repair::action::{Action, EditFile, Reissue, SetAside, TextEdit, Wait};
use crate::repair::error::{RepairError, Result};
use crate::repair::moves::Moves;
use crate::syntax::yaml;

/// kubeadm keeps `--hostname-override` here through an upgrade.
const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
const NAME_FLAG: &str = "hostname-override";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Everything,
    /// The kubelet would restart a running control plane if one of its manifests changed.
    ButControlPlane,
}

/// The edits, and then a restart of each other program that reads an edited file.
pub(super) fn file_edits(
    node: &NodeState,
    scope: Scope,
    etcd_flags: &[(&str, &str)],
) -> Result<Vec<Action>> {
    let mut edits: BTreeMap<&str, TextEdit> = BTreeMap::new();
    let mut readers = BTreeSet::new();
    for (path, file) in &node.files {
        if file.replacements.is_empty()
            || scope == Scope::ButControlPlane && file.user == FileUser::ControlPlane
        {
            continue;
        }
        edits.entry(path).or_default().replacements = file.replacements.clone();
        if let (FileUser::Program(reader), true) = (&file.user, file.matters) {
            readers.insert(reader.clone());
        }
    }
    if let Some(etcd) = &node.info.etcd {
        for (name, value) in etcd_flags {
            let (name, value) = ((*name).to_owned(), (*value).to_owned());
            let setting = match etcd.unit {
                Some(_) => WantedSetting::Variable {
                    name: format!("ETCD_{}", name.replace('-', "_").to_uppercase()),
                    value,
                },
                None => WantedSetting::InManifest { name, value },
            };
            edits
                .entry(&etcd.manifest)
                .or_default()
                .settings
                .push(setting);
        }
    }
    let (name_file, name) = keep_name(node);
    if node.is_renamed {
        edits.entry(&name_file).or_default().settings.push(name);
    }
    for (path, settings) in &node.requested.settings {
        edits
            .entry(path)
            .or_default()
            .settings
            .extend_from_slice(settings);
    }

    let mut actions = Vec::new();
    if scope == Scope::Everything {
        for path in &node.manifest_copies {
            actions.push(Action::SetAside(SetAside(path.clone())));
        }
        actions.extend(node.new_files.iter().cloned().map(Action::WriteFile));
    }
    for (path, edit) in edits {
        // Only a flag can be meant for a file that the scan did not read.
        let source = node.sources.get(path).ok_or_else(|| RepairError::Edit {
            path: path.to_owned(),
            refusal: Refusal::NoPlace(format!("--{NAME_FLAG}")),
        })?;
        actions.extend(EditFile::new(path, &source.text, edit)?.map(Action::EditFile));
    }
    actions.extend(readers.into_iter().map(Action::Restart));
    Ok(actions)
}

/// The file and the setting that have the kubelet keep the name in its certificate.
pub(super) fn keep_name(node: &NodeState) -> (String, WantedSetting) {
    let path = node.name_file.as_deref().unwrap_or(KUBELET_FLAGS);
    let setting = WantedSetting::InEnvironment {
        name: NAME_FLAG.to_owned(),
        value: node.info.name.clone(),
        variable: (path == KUBELET_FLAGS).then(|| "KUBELET_KUBEADM_ARGS".to_owned()),
    };
    (path.to_owned(), setting)
}

pub(super) fn reissues(node: &NodeState, moves: &Moves) -> Vec<Action> {
    let mut reissues = Vec::new();
    for (kind, certificate) in &node.certificates {
        if certificate.needs_signing() {
            reissues.push(reissue(node, *kind, certificate, moves));
        }
    }
    // etcd may show one certificate to its clients and to its peers.
    reissues.dedup_by(|one, other| one.certificate == other.certificate && one.adds == other.adds);
    reissues.into_iter().map(Action::Reissue).collect()
}

fn reissue(
    node: &NodeState,
    kind: CertificateKind,
    certificate: &ServingCertificate,
    moves: &Moves,
) -> Reissue {
    let moved = |san: &String| {
        san.parse()
            .map_or(san.clone(), |ip: IpAddr| moves.apply(ip).to_string())
    };
    let mut wanted: BTreeSet<String> = certificate.sans.iter().map(moved).collect();
    wanted.extend(certificate.needs.iter().cloned());
    wanted.extend(certificate.address.map(|address| address.to_string()));
    if certificate.is_missing {
        wanted.extend(certificate.defaults.iter().cloned());
    }
    let dropped = certificate.sans.iter().filter(|san| !wanted.contains(*san));
    let drops = dropped.filter_map(|san| san.parse().ok()).collect();
    let (keeps, adds) = wanted
        .into_iter()
        .partition(|host| certificate.sans.contains(host));
    let is_api = kind == CertificateKind::ApiServer;
    Reissue {
        certificate: certificate.path.clone(),
        key: certificate.key.clone(),
        authorities: certificate.authorities.clone(),
        adds,
        drops,
        keeps,
        is_missing: certificate.is_missing,
        common_name: if is_api {
            "kube-apiserver".to_owned()
        } else {
            node.info.name.clone()
        },
        is_client_too: !is_api,
    }
}

/// A wait for the API's copy of each manifest to show the annotations that the repair leaves in it.
pub(super) fn mirror_pods(node: &NodeState) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (pod, path) in &node.manifests {
        let Some(source) = node.sources.get(path) else {
            continue;
        };
        let mut edited = Editor::new(source.text.as_bytes());
        if let Some(file) = node.files.get(path) {
            // If the editor refuses, so does the step that edits the manifest.
            edited.replace(&file.replacements).ok();
        }
        let mut annotations = BTreeMap::new();
        // The scan has parsed this manifest, or it would not be in the list.
        for manifest in yaml::parse(edited.text()).into_iter().flatten() {
            for (key, value) in manifest.at(&["metadata", "annotations"]).entries() {
                if key.text.starts_with("kubeadm.kubernetes.io/") {
                    annotations.insert(key.text.to_string(), value.text().to_owned());
                }
            }
        }
        waits.push(Wait::MirrorPod {
            pod: pod.clone(),
            annotations,
        });
    }
    waits
}
