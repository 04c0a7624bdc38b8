//! A control plane's three serving certificates: where they are, who issued them, and what they must name.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::address::{is_routable, ranges_in};
use crate::cluster::{Cluster, Node};
use crate::contents::{CertificateFile, Kind, KubeadmMap, Presence, Program, ProgramName};
use crate::repair::host::disk::parent;
use crate::repair::plan::input::{CertificateKind, RepairInput, ServingCertificate};

pub(super) const KINDS: [CertificateKind; 3] = [
    CertificateKind::ApiServer,
    CertificateKind::EtcdServer,
    CertificateKind::EtcdPeer,
];

/// The program that serves with a certificate, and the names of its settings.
struct Use {
    program: ProgramName,
    certificate: &'static str,
    key: &'static str,
    /// The CA by which it checks its clients. That is often the one that issued its own, but need not be.
    trusted_ca: &'static str,
    advertised: &'static str,
    /// Where kubeadm's configuration lists extra SANs for it.
    configured: &'static [&'static str],
}

fn use_of(kind: CertificateKind) -> Use {
    match kind {
        CertificateKind::ApiServer => Use {
            program: ProgramName::ApiServer,
            certificate: "tls-cert-file",
            key: "tls-private-key-file",
            trusted_ca: "client-ca-file",
            advertised: "advertise-address",
            configured: &["apiServer.certSANs[]", "controlPlaneEndpoint"],
        },
        CertificateKind::EtcdServer => Use {
            program: ProgramName::Etcd,
            certificate: "cert-file",
            key: "key-file",
            trusted_ca: "trusted-ca-file",
            advertised: "advertise-client-urls",
            configured: &["etcd.local.serverCertSANs[]"],
        },
        CertificateKind::EtcdPeer => Use {
            program: ProgramName::Etcd,
            certificate: "peer-cert-file",
            key: "peer-key-file",
            trusted_ca: "peer-trusted-ca-file",
            advertised: "initial-advertise-peer-urls",
            configured: &["etcd.local.peerCertSANs[]"],
        },
    }
}

pub(super) fn file(node: &Node, kind: CertificateKind) -> Option<&CertificateFile> {
    let Use {
        program,
        certificate,
        ..
    } = use_of(kind);
    node.contents.certificate(program, certificate)
}

/// The node's own address in a setting, as it will be after the repair.
pub(super) fn address(node: &Node, program: &Program, setting: &str) -> Option<IpAddr> {
    let hosts = program.hosts(setting);
    let set = hosts
        .iter()
        .filter_map(|host| node.after_repair(host)?.ip())
        .find(|ip| is_routable(*ip));
    let moved_to = node.formers.values().find_map(|former| former.now);
    set.or(moved_to)
        .or_else(|| Some(node.own_addresses().next()?.ip))
}

pub(super) fn of_node(
    cluster: &Cluster,
    node: &Node,
) -> BTreeMap<CertificateKind, ServingCertificate> {
    KINDS
        .into_iter()
        .filter_map(|kind| Some((kind, certificate(cluster, node, kind)?)))
        .collect()
}

/// `None` unless the settings say where both the certificate and its key are.
fn certificate(
    cluster: &Cluster,
    node: &Node,
    kind: CertificateKind,
) -> Option<ServingCertificate> {
    let used = use_of(kind);
    let (program, file) = (node.contents.program(used.program)?, file(node, kind)?);
    let path_in = |setting| Some(program.host_path(&program.get(setting)?.value.text));
    let (path, key) = (path_in(used.certificate)?, path_in(used.key)?);

    // Clients trust the API server by the CA beside its certificate. etcd's peers trust each other by the one it names.
    let mut authorities = vec![format!("{}/ca.crt", parent(&path))];
    authorities.extend(path_in(used.trusted_ca));
    if kind != CertificateKind::ApiServer {
        authorities.reverse();
    }
    authorities.dedup();

    let mut defaults = built_in_sans(node, program, kind);
    defaults.extend(configured_sans(cluster, node, used.configured));
    Some(ServingCertificate {
        path,
        key,
        authorities,
        sans: file
            .certificate
            .iter()
            .flat_map(|found| &found.names)
            .map(ToString::to_string)
            .collect(),
        is_missing: file.presence == Presence::Absent,
        address: address(node, program, used.advertised),
        needs: Vec::new(),
        defaults,
    })
}

fn built_in_sans(node: &Node, program: &Program, kind: CertificateKind) -> Vec<String> {
    let mut sans = vec![node.name.to_string()];
    if kind != CertificateKind::ApiServer {
        sans.extend(["localhost", "127.0.0.1", "::1"].map(str::to_owned));
        return sans;
    }
    let domain = node
        .contents
        .program(ProgramName::Kubelet)
        .and_then(|kubelet| kubelet.get("cluster-domain"));
    let domain = domain.map_or("cluster.local", |setting| &setting.value.text);
    sans.extend(["kubernetes", "kubernetes.default", "kubernetes.default.svc"].map(str::to_owned));
    sans.push(format!("kubernetes.default.svc.{domain}"));
    // The API's own Service has the first address of the first range.
    let range = ranges_in(program.text("service-cluster-ip-range")).next();
    sans.extend(
        range
            .and_then(|range| range.iter().nth(1))
            .map(|ip| ip.to_string()),
    );
    sans
}

fn configured_sans(cluster: &Cluster, node: &Node, fields: &[&str]) -> Vec<String> {
    let stored = cluster
        .config_map(KubeadmMap::KubeadmConfig)
        .map(|map| (map, "data.ClusterConfiguration."));
    let files = node
        .contents
        .of_kind(Kind::ClusterConfiguration)
        .map(|file| (file, ""));
    let mut sans = Vec::new();
    for (document, prefix) in stored.into_iter().chain(files) {
        for field in fields {
            document.each(&format!("{prefix}{field}"), &mut |value| {
                if value.scalar.text.starts_with("*.") {
                    sans.push(value.scalar.text.to_string());
                }
                let hosts = value
                    .hosts()
                    .into_iter()
                    .filter_map(|(mention, _)| node.after_repair(&mention.host));
                sans.extend(hosts.map(|host| host.to_string()));
            });
        }
    }
    sans
}

/// Adds, to what the findings say that a certificate lacks, what follows from the moves.
pub(super) fn add_needs(input: &mut RepairInput) {
    let api_moves = input.api_moves();
    let endpoint = input
        .endpoint_address()
        .map(|ip| ip.to_string())
        .or(input.endpoint.clone());
    let has_endpoint_moved = api_moves
        .iter()
        .any(|(_, new)| Some(new) == input.endpoint_address());
    for node in &mut input.nodes {
        for (kind, certificate) in &mut node.certificates {
            let addresses = certificate.sans.iter().filter_map(|san| san.parse().ok());
            let mut needs: Vec<IpAddr> = addresses.filter_map(|san| node.moves.get(san)).collect();
            // One that was not read is looked at on the node.
            if certificate.sans.is_empty() && !node.moves.is_empty() {
                needs.extend(certificate.address);
            }
            certificate
                .needs
                .extend(needs.iter().map(ToString::to_string));
            if *kind == CertificateKind::ApiServer && (has_endpoint_moved || certificate.is_missing)
            {
                certificate.needs.extend(endpoint.clone());
            }
        }
    }
}
