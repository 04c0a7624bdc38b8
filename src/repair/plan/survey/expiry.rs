//! Certificates that have expired: which node renews each, and what must start again afterwards.

use std::collections::BTreeSet;

use super::{certificates, files};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{CertificateFile, ProgramName};
use crate::input::Place;
use crate::repair::action::Renew;
use crate::repair::host::disk::parent;
use crate::repair::plan::input::{
    CertificateKind, FileUser, NodeSetup, NodeState, Renewal, RepairInput,
};
use crate::repair::signing::public_part;
use crate::syntax::{x509, yaml};

/// kubeadm's certificates that no link uses, below the folder of the API server's.
const UNSCANNED: [&str; 2] = ["front-proxy-client.crt", "etcd/healthcheck-client.crt"];

/// Whether a step renews the certificate at this place, on the node with this index among the input's.
pub(super) fn take(node: &Node, index: usize, place: &Place, input: &mut RepairInput) -> bool {
    let has_signer = input.signer().is_some();
    let state = &mut input.nodes[index];
    let Some(file) = certificate_at(node, place) else {
        return false;
    };
    let (path, user) = (
        place.source.local.clone(),
        files::user_of(node, &place.source, None),
    );
    if matches!(state.distribution, NodeSetup::Recipe(_)) {
        let is_issued_at_start = node.generator(place).is_some();
        state.renewal.needs_restart |= is_issued_at_start;
        // They all end on one day, and its member's are among them.
        state.is_etcd_down |= is_issued_at_start && node.is_control_plane;
        return is_issued_at_start;
    }
    if !state.distribution.is_proven() {
        return false;
    }
    if !node.is_control_plane {
        let certificate = kubelets_own(node, file);
        state.renewal.is_stuck |= certificate.is_some() && !has_signer;
        if let Some(pem) = certificate.filter(|_| has_signer) {
            state.renewal.by_control_plane = Some((path, pem));
            return true;
        }
        return false;
    }
    let is_personal = user == FileUser::Person && !path.starts_with("/etc/kubernetes/");
    if state.has_external_ca || (is_personal && !is_administrators(node, file)) {
        return false;
    }
    state.renewal.needs_restart |= user != FileUser::Person;
    state.is_etcd_down |= file.program == ProgramName::Etcd;
    if state.renewal.own.is_none() {
        state.renewal.own = Some(nothing_found_yet(node, state));
    }
    if let Some(renew) = &mut state.renewal.own {
        renew.others.retain(|other| *other != path);
        let list = if is_personal {
            &mut renew.copies
        } else {
            &mut renew.expired
        };
        list.extend((!list.contains(&path)).then_some(path));
    }
    true
}

fn certificate_at<'a>(node: &'a Node, place: &Place) -> Option<&'a CertificateFile> {
    let mut files = node.contents.certificates.iter();
    files.find(|file| file.place.identity() == place.identity() && file.certificate.is_some())
}

fn is_administrators(node: &Node, file: &CertificateFile) -> bool {
    let thumbprint =
        |file: &CertificateFile| file.certificate.as_ref().map(|found| found.thumbprint);
    let mut files = node.contents.certificates.iter();
    files.any(|admin| {
        admin.place.source.local == "/etc/kubernetes/admin.conf"
            && thumbprint(admin) == thumbprint(file)
    })
}

/// A worker's files choose what the control plane signs, so it must be that kubelet's certificate and no other's.
fn kubelets_own(node: &Node, file: &CertificateFile) -> Option<String> {
    let text = &file.place.source.text;
    let embedded = || {
        let config = yaml::parse(text).ok()?.pop()?;
        let user = config.get("users").items().first()?;
        String::from_utf8(x509::decode_base64(
            user.at(&["user", "client-certificate-data"]).text(),
        )?)
        .ok()
    };
    let pem = public_part(text).or_else(|| public_part(&embedded()?))?;
    let parsed = x509::certificates(&pem).ok()?.pop()?;
    (parsed.common_name == format!("system:node:{}", node.name)).then_some(pem)
}

/// A link whose address is stale is not followed as far as its certificate, so the findings do not name them all.
fn nothing_found_yet(node: &Node, state: &NodeState) -> Renew {
    let mut others = BTreeSet::new();
    for file in &node.contents.certificates {
        let is_self_signed =
            file.program == ProgramName::Kubelet && file.setting == "tls-cert-file";
        let path = &file.place.source.local;
        if !file.setting.is_empty()
            && !is_self_signed
            && !path.starts_with("/home/")
            && !path.starts_with("/root/")
        {
            others.insert(path.clone());
        }
    }
    if let Some(api) = state.certificates.get(&CertificateKind::ApiServer) {
        others.extend(UNSCANNED.map(|name| format!("{}/{name}", parent(&api.path))));
    }
    Renew {
        others: others.into_iter().collect(),
        authorities: state.authorities(),
        ..Renew::default()
    }
}

/// Members whose certificates have expired refuse each other, wherever they are.
pub(super) fn settle(cluster: &Cluster, scanned: &[NodeId], input: &mut RepairInput) {
    for (id, state) in scanned.iter().zip(&input.nodes) {
        let Renewal { own, is_stuck, .. } = &state.renewal;
        let peer = certificates::file(cluster.node(*id), CertificateKind::EtcdPeer);
        if own
            .as_ref()
            .zip(peer)
            .is_some_and(|(renew, peer)| renew.expired.contains(&peer.place.source.local))
        {
            input.etcd.can_gather = false;
        }
        if *is_stuck && state.files.values().any(|file| file.matters) {
            input.questions.insert(format!(
                "The kubelet's certificate on {} has expired, and only a control plane can sign it again. Name both with \
                 --node, or give both bundles.",
                state.info.name
            ));
        }
    }
}
