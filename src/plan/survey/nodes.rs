//! What a scanned node is, apart from its findings.

use std::net::IpAddr;

use super::moves_of;
use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Node};
use crate::layout::{
    CertificateFile, KUBEADM_LAYOUT, Kind, KubeadmMap, Presence, ProgramName, Selected,
};
use crate::plan::situation::{Certificate, CertificateKind, Etcd, Machine, Signing, Variety};

pub(super) fn machine(cluster: &Cluster, node: &Node) -> Machine {
    let node_ip = node
        .contents
        .program(ProgramName::Kubelet)
        .and_then(|kubelet| kubelet.get("node-ip"));
    let certificates = CertificateKind::ALL
        .into_iter()
        .filter_map(|kind| Some((kind, certificate(cluster, node, kind)?)));
    let mut machine = Machine {
        name: node.name.to_string(),
        host: node.hostname().map(Into::into),
        variety: variety(node),
        control_plane: node.is_control_plane,
        knows_addresses: node.is_complete,
        etcd: etcd(cluster, node),
        moves: moves_of(node).collect(),
        address: address(node, "kube-apiserver", "advertise-address"),
        node_ip_files: node_ip
            .iter()
            .map(|setting| setting.source.local.clone())
            .collect(),
        certificates: certificates.collect(),
        ..Machine::default()
    };
    let mut absent = node.machine.iter().flat_map(|machine| &machine.absent);
    machine.external_ca = absent.any(|(place, _)| {
        machine
            .certificates
            .values()
            .any(|certificate| certificate.signing.authority_key() == place.source.local)
    });
    machine
}

fn variety(node: &Node) -> Variety {
    let Some(machine) = node.machine.as_ref().filter(|machine| !machine.is_loose) else {
        return Variety::Loose;
    };
    match machine.layouts.first().map(String::as_str) {
        Some("kubeadm") => Variety::Kubeadm,
        Some(name) if node.runs(KUBEADM_LAYOUT) => Variety::OnKubeadm(name.to_owned()),
        Some(name) => Variety::Other(name.to_owned()),
        None => Variety::Loose,
    }
}

/// The node's own address in a setting, as it will be after the repair.
fn address(node: &Node, program: &str, setting: &str) -> Option<IpAddr> {
    let hosts = node
        .contents
        .program_named(program)
        .map(|program| program.hosts(setting))
        .unwrap_or_default();
    let set = hosts
        .iter()
        .filter_map(|host| node.after_repair(host)?.ip())
        .find(|ip| is_routable(*ip));
    set.or_else(|| moves_of(node).map(|(_, new)| new).next())
        .or_else(|| Some(node.own_addresses().next()?.ip))
}

fn etcd(cluster: &Cluster, node: &Node) -> Option<Etcd> {
    let program = node
        .contents
        .program(ProgramName::Etcd)
        .filter(|program| program.pod.is_some())?;
    let stored = node.contents.of_kind(Kind::EtcdMembers).next();
    Some(Etcd {
        name: program.text("name").to_owned(),
        data_dir: program.host_path(program.text("data-dir")),
        down: cluster
            .etcd
            .down
            .iter()
            .any(|id| std::ptr::eq(cluster.node(*id), node)),
        revision: stored.and_then(|members| members.tree.get("revision").text().parse().ok()),
    })
}

/// The program that serves with a certificate, and its settings for the certificate, the key and the authority.
fn settings(kind: CertificateKind) -> (&'static str, [&'static str; 3]) {
    match kind {
        CertificateKind::ApiServer => (
            "kube-apiserver",
            ["tls-cert-file", "tls-private-key-file", "client-ca-file"],
        ),
        CertificateKind::EtcdServer => ("etcd", ["cert-file", "key-file", "trusted-ca-file"]),
        CertificateKind::EtcdPeer => (
            "etcd",
            ["peer-cert-file", "peer-key-file", "peer-trusted-ca-file"],
        ),
    }
}

pub(super) fn certificate_file(node: &Node, kind: CertificateKind) -> Option<&CertificateFile> {
    let (program, [setting, ..]) = settings(kind);
    node.contents.certificate_of(program, setting)
}

fn certificate(cluster: &Cluster, node: &Node, kind: CertificateKind) -> Option<Certificate> {
    let (name, names) = settings(kind);
    let (program, file) = (
        node.contents.program_named(name)?,
        certificate_file(node, kind)?,
    );
    let [certificate, key, authority] =
        names.map(|setting| program.host_path(program.text(setting)));
    let missing = file.presence == Presence::Absent;
    let own = match kind {
        CertificateKind::ApiServer => "advertise-address",
        CertificateKind::EtcdServer => "advertise-client-urls",
        CertificateKind::EtcdPeer => "initial-advertise-peer-urls",
    };
    Some(Certificate {
        signing: Signing {
            certificate,
            key,
            authority,
        },
        address: address(node, name, own),
        sans: file
            .certificate
            .iter()
            .flat_map(|found| &found.names)
            .map(ToString::to_string)
            .collect(),
        lacks: if missing {
            configured_sans(cluster, node, kind)
        } else {
            Vec::new()
        },
        missing,
    })
}

/// The extra SANs that kubeadm was told of, which are all that is known of a deleted certificate's.
fn configured_sans(cluster: &Cluster, node: &Node, kind: CertificateKind) -> Vec<String> {
    let fields: &[&str] = match kind {
        CertificateKind::ApiServer => &["apiServer.certSANs[]", "controlPlaneEndpoint"],
        CertificateKind::EtcdServer => &["etcd.local.serverCertSANs[]"],
        CertificateKind::EtcdPeer => &["etcd.local.peerCertSANs[]"],
    };
    let stored = cluster
        .config_map(KubeadmMap::KubeadmConfig)
        .map(|map| (map, "data.ClusterConfiguration."));
    let files = node
        .contents
        .of_kind(Kind::ClusterConfiguration)
        .map(|file| (file, ""));
    let mut hosts: Vec<Host> = Vec::new();
    for (document, prefix) in stored.into_iter().chain(files) {
        let mut take = |value: Selected| {
            hosts.extend(value.hosts().into_iter().map(|(mention, _)| mention.host))
        };
        fields
            .iter()
            .for_each(|field| document.each(&format!("{prefix}{field}"), &mut take));
    }
    hosts
        .iter()
        .filter_map(|host| node.after_repair(host))
        .map(|host| host.to_string())
        .collect()
}
