//! What a plan needs to know about one cluster. `survey` takes it from a scan, and nothing else in a repair reads one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::input::Source;
use crate::layout::KubeadmMap;
use crate::repair::action::{FileReader, Replacements};
use crate::repair::moves::Moves;
use crate::repair::site::Site;

#[derive(Debug, Default)]
pub(crate) struct Situation {
    pub(super) cluster: String,
    /// The nodes whose files were scanned, by name.
    pub(in crate::repair) nodes: Vec<NodeState>,
    /// Moves of addresses that no scanned node had: a virtual IP, or a node that was left out.
    pub(super) other_moves: Moves,
    /// What clients dial to reach the API, as it was before the repair.
    pub(super) endpoint: Option<String>,
    /// How that address changes, as the findings have it.
    pub(super) endpoint_moves: Moves,
    pub(super) etcd: EtcdState,
    /// kubeadm's ConfigMaps that hold a stale address.
    pub(super) configmaps: BTreeMap<KubeadmMap, Moves>,
    /// Nodes that the cluster has and the input lacks.
    pub(super) unscanned_nodes: Vec<String>,
    /// What the scan could not work out, and a repair cannot do without. Each names the flag that answers it.
    pub(super) questions: BTreeSet<String>,
    /// What is broken or stale, and no step repairs.
    pub(super) leftovers: Vec<Leftover>,
}

/// A script carries this to its node, so it holds no file's text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::repair) struct NodeState {
    pub(in crate::repair) site: Site,
    pub(super) distribution: Distribution,
    pub(super) is_control_plane: bool,
    /// Whether the input lists all the addresses that it has now.
    pub(super) knows_addresses: bool,
    pub(super) moves: Moves,
    /// The old addresses that only one setting shows, which may as well be a typing mistake.
    pub(super) doubted: BTreeSet<IpAddr>,
    /// The address that its API server advertises after the repair.
    pub(super) address: Option<IpAddr>,
    /// Whether the kubelet's name differs from the one in its certificate.
    pub(super) is_renamed: bool,
    /// The files that set the kubelet's `--hostname-override` and `--node-ip`.
    pub(super) name_file: Option<String>,
    pub(super) node_ip_file: Option<String>,
    pub(super) has_external_ca: bool,
    /// Whether its etcd cannot take part as its files are.
    pub(super) is_etcd_down: bool,
    /// By path on the node.
    pub(super) files: BTreeMap<String, StaleFile>,
    pub(super) certificates: BTreeMap<CertificateKind, ServingCertificate>,
    /// The manifests of its etcd and API server, by the pod's name.
    pub(super) manifests: BTreeMap<String, String>,
    /// Copies of a manifest that the kubelet reads instead of it.
    pub(super) manifest_copies: BTreeSet<String>,
    /// What the rules say to do, where no proven steps say it better.
    pub(super) advice: BTreeSet<String>,
    /// Its files as the scan read them, by path.
    #[serde(skip)]
    pub(super) sources: BTreeMap<String, Arc<Source>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Distribution {
    #[default]
    Kubeadm,
    /// One that runs kubeadm and adds ways of its own, by name.
    OnKubeadm(String),
    Other(String),
    /// Files that do not say where on a node they are.
    LooseFiles,
}

impl Distribution {
    pub(super) fn follows_kubeadm(&self) -> bool {
        matches!(self, Self::Kubeadm | Self::OnKubeadm(_))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StaleFile {
    pub(super) replacements: Replacements,
    /// False if nothing reads the stale addresses in it.
    pub(super) matters: bool,
    pub(super) user: FileUser,
}

/// What must start again for a change in a file to take effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum FileUser {
    ControlPlane,
    Kubelet,
    /// /etc/hosts, of which each pod gets a copy when it starts.
    Resolver,
    Program(FileReader),
    /// A kubeconfig that is read at each command.
    Person,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum CertificateKind {
    ApiServer,
    EtcdServer,
    EtcdPeer,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ServingCertificate {
    pub(super) path: String,
    pub(super) key: String,
    /// The CAs that may have issued it, the likeliest first.
    pub(super) authorities: Vec<String>,
    /// Empty if the certificate was not read.
    pub(super) sans: Vec<String>,
    pub(super) is_missing: bool,
    /// Where its program is reached after the repair.
    pub(super) address: Option<IpAddr>,
    /// Hosts that clients will dial, and that it lacks or may lack.
    pub(super) needs: Vec<String>,
    /// The SANs that kubeadm would give it, which are all that is known of a deleted one's.
    pub(super) defaults: Vec<String>,
}

impl ServingCertificate {
    pub(super) fn needs_signing(&self) -> bool {
        self.is_missing || self.needs.iter().any(|host| !self.sans.contains(host))
    }
}

#[derive(Debug, Default)]
pub(super) struct EtcdState {
    pub(super) members: Vec<PlannedMember>,
    /// Whether they come from etcd itself, and not from the manifests.
    pub(super) knows_members: bool,
    /// Whether a majority is proven to be in touch, or may be through names.
    pub(super) may_have_quorum: bool,
    /// Whether the members hold the data of several clusters, as after a restore that only some went through.
    pub(super) is_split: bool,
    /// Whether the data to keep is held by too few members to serve the others.
    pub(super) is_kept_by_minority: bool,
}

#[derive(Debug, Default)]
pub(super) struct PlannedMember {
    pub(super) name: String,
    /// Unknown without etcd's data.
    pub(super) id: Option<u64>,
    pub(super) is_learner: bool,
    /// It is embedded in another distribution's program, on a node that was scanned.
    pub(super) is_embedded: bool,
    /// Its data is of another cluster than the one to keep.
    pub(super) is_stray: bool,
    /// As etcd holds them now.
    pub(super) stored_urls: Vec<String>,
    pub(super) wanted_urls: Vec<String>,
    /// Where it serves clients after the repair.
    pub(super) client_url: Option<String>,
    /// Whether its peers dial it by a host name.
    pub(super) is_dialled_by_name: bool,
}

impl PlannedMember {
    pub(super) fn is_stale(&self) -> bool {
        self.stored_urls != self.wanted_urls
    }
}

impl EtcdState {
    pub(super) fn majority(&self) -> usize {
        self.members
            .iter()
            .filter(|member| !member.is_learner)
            .count()
            / 2
            + 1
    }

    /// Whether too few members are where the others look for them.
    pub(super) fn is_scattered(&self) -> bool {
        let is_in_place =
            |member: &&PlannedMember| !member.is_stale() && !member.is_stray && !member.is_learner;
        self.members.len() > 1 && self.members.iter().filter(is_in_place).count() < self.majority()
    }

    /// Every member, the way `--initial-cluster` lists them.
    pub(super) fn initial_cluster(&self) -> String {
        let mut entries = Vec::new();
        for member in &self.members {
            entries.extend(
                member
                    .wanted_urls
                    .iter()
                    .map(|url| format!("{}={url}", member.name)),
            );
        }
        entries.join(",")
    }

    pub(super) fn client_urls(&self) -> Vec<String> {
        self.members
            .iter()
            .filter_map(|member| member.client_url.clone())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Leftover {
    pub(crate) place: String,
    pub(crate) problem: String,
    pub(crate) advice: String,
    pub(crate) is_broken: bool,
}

impl Situation {
    pub(super) fn kubeadm_nodes(&self) -> impl Iterator<Item = &NodeState> {
        self.nodes
            .iter()
            .filter(|node| node.distribution.follows_kubeadm())
    }

    pub(super) fn all_moves(&self) -> Moves {
        let own = self.nodes.iter().flat_map(|node| node.moves.iter());
        own.chain(self.other_moves.iter()).collect()
    }

    /// For a list of API servers.
    pub(super) fn pool_moves(&self) -> Moves {
        let control_planes = self.nodes.iter().filter(|node| node.is_control_plane);
        let own = control_planes.flat_map(|node| node.moves.iter());
        own.chain(self.other_moves.iter())
            .collect::<Moves>()
            .as_a_pool()
    }

    /// For a place that holds the API's one address.
    pub(super) fn api_moves(&self) -> Moves {
        self.endpoint_moves.and(&self.pool_moves())
    }

    /// The endpoint after the repair, if it is an address.
    pub(super) fn endpoint_address(&self) -> Option<IpAddr> {
        Some(
            self.api_moves()
                .apply(self.endpoint.as_ref()?.parse().ok()?),
        )
    }

    pub(super) fn member_on(&self, node: &NodeState) -> Option<&PlannedMember> {
        let etcd = node.site.etcd.as_ref()?;
        self.etcd
            .members
            .iter()
            .find(|member| member.name == etcd.name)
    }

    pub(super) fn node_of(&self, member: &PlannedMember) -> Option<&NodeState> {
        let runs_it = |node: &&NodeState| {
            node.site
                .etcd
                .as_ref()
                .is_some_and(|etcd| etcd.name == member.name)
        };
        self.nodes.iter().find(runs_it)
    }

    /// The client URLs at which to ask, if only etcd itself can tell whether a restore is needed.
    pub(in crate::repair) fn quorum_in_doubt(&self) -> Option<Vec<String>> {
        (self.etcd.is_scattered() && !self.etcd.is_split).then(|| self.etcd.client_urls())
    }
}
