//! What a plan needs to know about one cluster, taken from a scan by `survey`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::moves::Moves;

#[derive(Debug, Default)]
pub(crate) struct Situation {
    pub(crate) cluster: String,
    /// The nodes whose files were scanned, by name.
    pub(crate) machines: Vec<Machine>,
    /// Moves of addresses that no scanned node had: a virtual IP, or a node that was left out.
    pub(crate) other_moves: Moves,
    /// What clients dial to reach the API, as it was before the repair.
    pub(crate) endpoint: Option<String>,
    /// How that address changes, as the findings have it.
    pub(crate) endpoint_moves: Moves,
    pub(crate) members: Vec<Member>,
    /// Whether they come from etcd itself, and not from the manifests.
    pub(crate) knows_members: bool,
    /// Whether a majority is proven to be running and in touch.
    pub(crate) has_quorum: bool,
    /// Whether some members were restored and others were not.
    pub(crate) half_restored: bool,
    /// kubeadm's ConfigMaps that hold a stale address, by name.
    pub(crate) configmaps: BTreeMap<String, Moves>,
    /// Nodes that the cluster has and the input lacks.
    pub(crate) unscanned_nodes: Vec<String>,
    /// What the scan could not work out, and a repair cannot do without.
    pub(crate) questions: BTreeSet<String>,
    /// What is broken or stale, and no step repairs.
    pub(crate) leftovers: Vec<Leftover>,
}

#[derive(Debug, Default)]
pub(crate) struct Machine {
    pub(crate) name: String,
    pub(crate) host: Option<String>,
    pub(crate) variety: Variety,
    pub(crate) control_plane: bool,
    /// Whether the input lists all that it has now.
    pub(crate) knows_addresses: bool,
    /// Its etcd, if that is a static pod.
    pub(crate) etcd: Option<Etcd>,
    pub(crate) moves: Moves,
    /// The address that its API server advertises after the repair.
    pub(crate) address: Option<IpAddr>,
    /// Whether the kubelet's name differs from the one in its certificate.
    pub(crate) renamed: bool,
    /// Where the kubelet's `--node-ip` is set.
    pub(crate) node_ip_files: Vec<String>,
    pub(crate) external_ca: bool,
    /// By path on the node.
    pub(crate) files: BTreeMap<String, StaleFile>,
    pub(crate) certificates: BTreeMap<CertificateKind, Certificate>,
    /// What the rules say to do about those files, where no proven steps say it better.
    pub(crate) advice: BTreeSet<String>,
    /// Copies of a manifest that the kubelet reads instead of it.
    pub(crate) manifest_copies: BTreeSet<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Variety {
    #[default]
    Kubeadm,
    /// A distribution that runs kubeadm and adds ways of its own, by name.
    OnKubeadm(String),
    Other(String),
    /// Files that do not say where on a node they are.
    Loose,
}

impl Variety {
    pub(crate) fn follows_kubeadm(&self) -> bool {
        matches!(self, Self::Kubeadm | Self::OnKubeadm(_))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Etcd {
    pub(crate) name: String,
    pub(crate) data_dir: String,
    /// Whether it cannot start as its files are.
    pub(crate) down: bool,
    pub(crate) revision: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct StaleFile {
    pub(crate) moves: Moves,
    /// The IPv6 addresses that are not written in the usual way, as they are written.
    pub(crate) spellings: BTreeSet<(String, IpAddr)>,
    /// Moves that are right only on the lines with a name.
    pub(crate) named: BTreeMap<String, Moves>,
    /// False if nothing reads the stale addresses in it.
    pub(crate) matters: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CertificateKind {
    ApiServer,
    EtcdServer,
    EtcdPeer,
}

impl CertificateKind {
    pub(crate) const ALL: [Self; 3] = [Self::ApiServer, Self::EtcdServer, Self::EtcdPeer];

    /// As kubeadm calls it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "apiserver",
            Self::EtcdServer => "etcd-server",
            Self::EtcdPeer => "etcd-peer",
        }
    }
}

/// The paths that signing a certificate again needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signing {
    pub(crate) certificate: String,
    pub(crate) key: String,
    pub(crate) authority: String,
}

impl Signing {
    pub(crate) fn authority_key(&self) -> String {
        format!("{}.key", self.authority.trim_end_matches(".crt"))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Certificate {
    pub(crate) signing: Signing,
    /// Where its program is reached after the repair.
    pub(crate) address: Option<IpAddr>,
    /// Empty if the certificate was not read.
    pub(crate) sans: Vec<String>,
    /// Hosts that a client dials and the SANs lack.
    pub(crate) lacks: Vec<String>,
    pub(crate) missing: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Member {
    pub(crate) name: String,
    /// It is embedded in another distribution's program, on a node that was scanned.
    pub(crate) is_embedded: bool,
    /// Comma-separated, as etcd holds them now.
    pub(crate) stored_urls: String,
    pub(crate) wanted_urls: String,
    /// Where it serves clients after the repair.
    pub(crate) client_url: Option<String>,
    /// Whether its peers dial it by a host name.
    pub(crate) by_name: bool,
}

impl Member {
    pub(crate) fn is_stale(&self) -> bool {
        self.stored_urls != self.wanted_urls
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Leftover {
    pub(crate) place: String,
    pub(crate) problem: String,
    pub(crate) fix: String,
}

impl Situation {
    pub(crate) fn kubeadm_machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines
            .iter()
            .filter(|machine| machine.variety.follows_kubeadm())
    }

    pub(crate) fn all_moves(&self) -> Moves {
        self.machines
            .iter()
            .flat_map(|machine| machine.moves.iter())
            .chain(self.other_moves.iter())
            .collect()
    }

    /// For a list of API servers.
    pub(crate) fn pool_moves(&self) -> Moves {
        let control_planes = self.machines.iter().filter(|machine| machine.control_plane);
        control_planes
            .flat_map(|machine| machine.moves.iter())
            .chain(self.other_moves.iter())
            .collect::<Moves>()
            .as_a_pool()
    }

    /// For a place that holds the API's one address.
    pub(crate) fn api_moves(&self) -> Moves {
        self.endpoint_moves.and(&self.pool_moves())
    }

    /// The endpoint after the repair, if it is an address.
    pub(crate) fn endpoint_address(&self) -> Option<IpAddr> {
        Some(
            self.api_moves()
                .apply(self.endpoint.as_ref()?.parse().ok()?),
        )
    }

    pub(crate) fn member_on(&self, machine: &Machine) -> Option<&Member> {
        let etcd = machine.etcd.as_ref()?;
        self.members.iter().find(|member| member.name == etcd.name)
    }

    pub(crate) fn machine_of(&self, member: &Member) -> Option<&Machine> {
        self.machines.iter().find(|machine| {
            machine
                .etcd
                .as_ref()
                .is_some_and(|etcd| etcd.name == member.name)
        })
    }

    /// Every member as `NAME=URL`, the way `--initial-cluster` lists them.
    pub(crate) fn initial_cluster(&self) -> Vec<String> {
        let entries = |member: &Member| -> Vec<String> {
            member
                .wanted_urls
                .split(',')
                .map(|url| format!("{}={url}", member.name))
                .collect()
        };
        self.members.iter().flat_map(entries).collect()
    }
}
