//! The terms in which an error line is described, and the words, ports and ranges that show each.
//!
//! The terms are here, and their signs are in `diagnoses/vocabulary.toml`.

use std::net::IpAddr;
use std::sync::LazyLock;

use ipnetwork::IpNetwork;
use serde::Deserialize;

use super::phrase::{Phrase, any_occurs_in};

/// How a connection or a listener failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Failure {
    /// A program cannot listen on an address that its host lacks.
    Bind,
    /// The certificate has other names than the one that was dialled.
    WrongName,
    /// The certificate names no address at all.
    NoIpSans,
    UnknownAuthority,
    /// The HTTP proxy itself was not reached.
    ProxyDown,
    /// Something answered with an HTTP status, as a proxy does.
    Gateway,
    Lookup,
    Refused,
    NoRoute,
    Timeout,
    /// The connection was accepted and then dropped, as by a balancer without servers.
    Closed,
    #[default]
    Unknown,
}

impl Failure {
    pub(super) fn is_of_a_connection(self) -> bool {
        matches!(
            self,
            Self::Refused | Self::NoRoute | Self::Timeout | Self::Closed
        )
    }
}

/// What a port is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum PortUse {
    Api,
    /// The proxy to the API that k3s, Talos and k0s run on each node.
    LocalBalancer,
    EtcdClient,
    EtcdPeer,
    Kubelet,
    KubeletHealth,
    Controllers,
    KubeProxy,
    Dqlite,
    Talos,
    Konnectivity,
    Dns,
    Bgp,
    /// One on which a network add-on's pods talk to each other.
    AddOn,
    Storage,
    #[default]
    Unknown,
}

/// The program that wrote the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Speaker {
    Kubectl,
    Join,
    Kubeadm,
    Kubelet,
    KubeProxy,
    /// The controller manager or the scheduler.
    Controller,
    ApiServer,
    AddOn,
    /// k3s or RKE2, on its way to a server.
    Agent,
    Balancer,
    #[default]
    Unknown,
}

/// What can be told of a host from its address or name alone. One host may be of several kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum HostKind {
    Loopback,
    Public,
    /// It was dialled by a DNS name.
    Name,
    /// A name in the cluster's own DNS.
    ServiceName,
    /// In a distribution's default range for Services or pods.
    ClusterRange,
    /// The `kubernetes` Service, which has the first address of its range and port 443.
    ApiService,
    Nat,
    Vpn,
}

/// Those that are built on kubeadm come before it, since a node of theirs has both layouts.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub(crate) enum Distribution {
    #[strum(to_string = "kind")]
    Kind,
    #[strum(to_string = "minikube")]
    Minikube,
    #[strum(to_string = "kubespray")]
    Kubespray,
    #[strum(to_string = "k3s, RKE2", serialize = "k3s", serialize = "rke2")]
    K3s,
    #[strum(to_string = "k0s")]
    K0s,
    #[strum(to_string = "MicroK8s")]
    Microk8s,
    Talos,
    #[strum(to_string = "kubeadm")]
    Kubeadm,
    #[default]
    Unknown,
}

impl Distribution {
    pub(super) fn is_built_on_kubeadm(self) -> bool {
        matches!(self, Self::Kind | Self::Minikube | Self::Kubespray)
    }
}

/// A term with the signs that show it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Term<T> {
    pub(super) is: T,
    /// What an answer calls it.
    pub(super) called: Option<String>,
    #[serde(default)]
    pub(super) says: Vec<Phrase>,
    #[serde(default)]
    ports: Vec<u16>,
    #[serde(default)]
    ranges: Vec<IpNetwork>,
}

impl<T> Term<T> {
    pub(super) fn is_said_in(&self, line: &str) -> bool {
        any_occurs_in(&self.says, line)
    }

    pub(super) fn has_port(&self, port: u16) -> bool {
        self.ports.contains(&port)
    }

    pub(super) fn has_address(&self, ip: IpAddr) -> bool {
        self.ranges.iter().any(|range| range.contains(ip))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Vocabulary {
    pub(super) failures: Vec<Term<Failure>>,
    pub(super) ports: Vec<Term<PortUse>>,
    pub(super) hosts: Vec<Term<HostKind>>,
    pub(super) speakers: Vec<Term<Speaker>>,
    pub(super) distributions: Vec<Term<Distribution>>,
}

// The file is part of the binary, and the tests load it. A mistake in it is a bug, not bad input.
pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    toml::from_str(include_str!("../../diagnoses/vocabulary.toml"))
        .expect("diagnoses/vocabulary.toml is valid")
});
