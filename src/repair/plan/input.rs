//! What a plan needs to know about one cluster. `survey` takes it from a scan, and nothing else in a repair reads one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cluster::{GivenMove, RangeMove};
use crate::contents::KubeadmMap;
use crate::edit::{Replacements, WantedSetting};
use crate::input::Source;
use crate::layout::StepSpec;
use crate::repair::action::{
    FileReader, ObjectName, Precondition, Renew, StoredSetting, WriteFile,
};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::disk::parent;
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;
use crate::syntax::etcd::MemberUpdate;

#[derive(Debug, Default)]
pub(crate) struct RepairInput {
    pub(super) cluster: String,
    /// The nodes whose files were scanned, by name.
    pub(in crate::repair) nodes: Vec<NodeState>,
    /// Moves of addresses that no scanned node had: a virtual IP, or a node that was left out.
    pub(super) other_moves: Moves,
    /// The ranges that `--move` names, and the moves of the other addresses in them.
    pub(super) ranges: Vec<RangeMove>,
    pub(super) moves_in_ranges: Moves,
    /// The pod and Service ranges inside them, which stay.
    pub(super) own_ranges: Vec<ipnetwork::IpNetwork>,
    /// What clients dial to reach the API, as it was before the repair.
    pub(super) endpoint: Option<String>,
    /// Its port, and whether the nodes pass it among themselves as a virtual IP.
    pub(super) endpoint_port: u16,
    pub(super) is_endpoint_virtual: bool,
    /// How that address changes, as the findings have it.
    pub(super) endpoint_moves: Moves,
    /// Whether the move is planned: no node has lost an address yet.
    pub(super) has_both_addresses: bool,
    pub(super) etcd: EtcdState,
    /// kubeadm's ConfigMaps that hold a stale address.
    pub(super) configmaps: BTreeMap<KubeadmMap, Moves>,
    /// The other objects that a repair patches.
    pub(super) workloads: BTreeMap<ObjectName, BTreeSet<GivenMove>>,
    /// Whether the input would show such objects.
    pub(super) knows_workloads: bool,
    /// Whether some of etcd's objects are encrypted, or could not be decoded.
    pub(super) hides_objects: bool,
    pub(super) is_unattended: bool,
    /// What `--endpoint`, `--add-san` and `--prevent` ask of kubeadm's ConfigMaps.
    pub(super) stored_settings: BTreeMap<KubeadmMap, Vec<StoredSetting>>,
    pub(super) new_endpoint: Option<String>,
    pub(super) is_prevention: bool,
    /// What the survey has to tell the operator.
    pub(super) notes: Vec<String>,
    /// How far the recipes in use have been tried.
    pub(super) caveats: BTreeSet<String>,
    /// Nodes that the cluster has and the input lacks.
    pub(super) unscanned_nodes: Vec<String>,
    /// What the scan could not work out, and a repair cannot do without. Each names the flag that answers it.
    pub(super) questions: BTreeSet<String>,
    /// What is broken or stale, and no step repairs.
    pub(super) leftovers: Vec<Leftover>,
    /// The operator may put off an object that no step patches, so then its move must be remembered.
    pub(super) leaves_moved_objects: bool,
}

/// This travels to its node, so it holds no file's text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::repair) struct NodeState {
    pub(in crate::repair) info: NodeInfo,
    pub(super) distribution: NodeSetup,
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
    /// Its old addresses that the pod network's agent is seen to have recorded.
    #[serde(default)]
    pub(super) stale_records: BTreeSet<IpAddr>,
    /// It has lost an address, and its Node, which would show such a record, is not in the input.
    #[serde(default)]
    pub(super) may_have_stale_record: bool,
    /// By path on the node.
    pub(super) files: BTreeMap<String, StaleFile>,
    pub(super) certificates: BTreeMap<CertificateKind, ServingCertificate>,
    #[serde(default)]
    pub(super) renewal: Renewal,
    /// The manifests of its etcd and API server, by the pod's name.
    pub(super) manifests: BTreeMap<String, String>,
    /// Copies of a manifest that the kubelet reads instead of it.
    pub(super) manifest_copies: BTreeSet<String>,
    /// What the rules say to do, where no proven steps say it better.
    pub(super) advice: BTreeSet<String>,
    /// The procedure that its layout has for its situation, if kdoctor runs none.
    #[serde(skip)]
    pub(super) by_hand: Vec<StepSpec>,
    /// Whether its recipe has a way for `--add-san`.
    #[serde(skip)]
    pub(super) takes_sans: bool,
    /// Files to write along with any other repair of its control plane.
    pub(super) new_files: Vec<WriteFile>,
    pub(super) requested: RequestedChanges,
    /// Its files as the scan read them, by path.
    #[serde(skip)]
    pub(super) sources: BTreeMap<String, Arc<Source>>,
}

impl NodeState {
    pub(super) fn needs_signing(&self) -> bool {
        self.certificates
            .values()
            .any(ServingCertificate::needs_signing)
    }

    /// The CAs that may have issued one of its certificates.
    pub(super) fn authorities(&self) -> Vec<String> {
        let serving = self.certificates.values();
        let mut paths: BTreeSet<String> = serving
            .flat_map(|certificate| certificate.authorities.clone())
            .collect();
        let api = self.certificates.get(&CertificateKind::ApiServer);
        paths.extend(api.map(|api| format!("{}/front-proxy-ca.crt", parent(&api.path))));
        paths.into_iter().collect()
    }

    pub(super) fn etcd_reads_what_changes(&self) -> bool {
        let Some(etcd) = &self.info.etcd else {
            return false;
        };
        let mut certificates = self.certificates.iter();
        let stops_with_service =
            !self.info.recipe.is_kubeadms() && self.info.recipe.stop_etcd.is_empty();
        stops_with_service
            || self.files.contains_key(&etcd.manifest)
            || self.requested.settings.contains_key(&etcd.manifest)
            || self
                .files
                .values()
                .any(|file| file.user == FileUser::Resolver)
            || certificates
                .any(|(kind, file)| *kind != CertificateKind::ApiServer && file.needs_signing())
            || !self.manifest_copies.is_empty()
            || self.renewal.needs_restart
            || !self.moves.is_empty()
    }
}

/// What becomes of a node's expired certificates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Renewal {
    /// Those that it signs itself.
    pub(super) own: Option<Renew>,
    /// A worker's file with its kubelet's certificate, and that certificate, which is no secret.
    pub(super) by_control_plane: Option<(String, String)>,
    /// It needs that, and the input has no control plane that can sign.
    pub(super) is_stuck: bool,
    /// Whether one of them is a program's.
    pub(super) needs_restart: bool,
}

impl Renewal {
    pub(super) fn is_due(&self) -> bool {
        self.own.is_some() || self.by_control_plane.is_some() || self.needs_restart
    }
}

/// What `--endpoint` and `--prevent` ask of one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RequestedChanges {
    /// By path on the node.
    pub(super) settings: BTreeMap<String, Vec<WantedSetting>>,
    pub(super) preconditions: BTreeSet<Precondition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum NodeSetup {
    #[default]
    Kubeadm,
    Kind,
    Kubespray,
    /// Any other that runs kubeadm and adds ways of its own, by name.
    OnKubeadm(String),
    /// Its layout says how to repair it, in the situation that it is in.
    Recipe(String),
    Other(String),
    /// Files that do not say where on a node they are.
    LooseFiles,
}

impl NodeSetup {
    pub(super) fn follows_kubeadm(&self) -> bool {
        self.is_proven() || matches!(self, Self::OnKubeadm(_))
    }

    /// Whether its parts are put in order with the others', and are made of actions.
    pub(super) fn is_managed(&self) -> bool {
        self.follows_kubeadm() || matches!(self, Self::Recipe(_))
    }

    /// Whether it is a kind of kubeadm whose repair has been run on real clusters.
    pub(super) fn is_proven(&self) -> bool {
        matches!(self, Self::Kubeadm | Self::Kind | Self::Kubespray)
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

impl FileUser {
    /// Whether the file's repair is the same on any distribution.
    pub(super) fn is_host_service(&self) -> bool {
        matches!(self, Self::Resolver | Self::Program(FileReader::Unit(_)))
    }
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
    /// Whether a member that stayed runs, and makes a majority with the first moved one that is repaired. Members need
    /// only one side to dial the other, so those two can then correct the member list.
    pub(super) can_gather: bool,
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
    /// Its data is of another history than the one to keep, or is given up.
    pub(super) is_stray: bool,
    /// `--without` names it.
    pub(super) is_given_up: bool,
    /// It is given up, and its node is not at hand either.
    pub(super) is_gone: bool,
    /// Where it serves clients until its part, if its node still has the old address.
    pub(super) old_client_url: Option<String>,
    /// As etcd holds them now.
    pub(super) stored_urls: Vec<String>,
    pub(super) wanted_urls: Vec<String>,
    /// The peer URL that prevention gives it in place of an address which is still right.
    pub(super) named_url: Option<String>,
    /// Where it serves clients after the repair.
    pub(super) client_url: Option<String>,
    /// Whether its peers dial it by a host name.
    pub(super) is_dialled_by_name: bool,
}

impl PlannedMember {
    /// Whether it has a vote, and is not gone for good.
    pub(super) fn can_vote(&self) -> bool {
        !self.is_learner && !self.is_gone
    }

    /// Whether it has a vote, and the data that is to be kept.
    pub(super) fn is_source(&self) -> bool {
        self.can_vote() && !self.is_stray
    }

    /// `None` if it stays where it is.
    pub(super) fn update(&self) -> Option<MemberUpdate> {
        Some(MemberUpdate {
            id: self.id.filter(|_| self.is_stale())?,
            peer_urls: self.wanted_urls.clone(),
        })
    }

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

    /// Whether the voters that are left are no more than a majority.
    pub(super) fn needs_every_voter(&self) -> bool {
        let left = self.members.iter().filter(|member| member.can_vote());
        left.count() <= self.majority()
    }

    /// Whether too few members are where the others look for them.
    pub(super) fn is_scattered(&self) -> bool {
        let is_in_place = |member: &&PlannedMember| {
            member.is_source() && (!member.is_stale() || member.old_client_url.is_some())
        };
        self.members.len() > 1 && self.members.iter().filter(is_in_place).count() < self.majority()
    }

    /// Some members, the way `--initial-cluster` lists them.
    pub(super) fn initial_cluster(&self, is_listed: impl Fn(&PlannedMember) -> bool) -> String {
        let mut entries = Vec::new();
        for member in self.members.iter().filter(|member| is_listed(member)) {
            for url in &member.wanted_urls {
                entries.push(format!("{}={url}", member.name));
            }
        }
        entries.join(",")
    }

    pub(super) fn client_urls(&self) -> Vec<String> {
        self.members
            .iter()
            .filter(|member| member.is_source())
            .filter_map(|member| member.client_url.clone())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Leftover {
    pub(crate) place: String,
    pub(crate) problem: String,
    pub(crate) advice: String,
    /// What to run or to write, a line each.
    pub(crate) commands: Vec<String>,
    pub(crate) is_broken: bool,
}

impl RepairInput {
    pub(super) fn managed_nodes(&self) -> impl Iterator<Item = &NodeState> {
        self.nodes
            .iter()
            .filter(|node| node.distribution.is_managed())
    }

    /// The control plane that signs for the workers.
    pub(super) fn signer(&self) -> Option<&NodeState> {
        let mut nodes = self.nodes.iter();
        nodes.find(|node| {
            node.is_control_plane && node.distribution.is_proven() && !node.has_external_ca
        })
    }

    pub(super) fn all_moves(&self) -> Moves {
        self.named_moves()
            .iter()
            .chain(self.moves_in_ranges.iter())
            .collect()
    }

    /// Without the addresses that only move with their range.
    pub(super) fn named_moves(&self) -> Moves {
        let own = self.nodes.iter().flat_map(|node| node.moves.iter());
        own.chain(self.other_moves.iter()).collect()
    }

    /// The moves that a control plane is to remember. An address that another node took over has not gone.
    pub(super) fn lasting_moves(&self) -> Vec<GivenMove> {
        let singles: Moves = self
            .all_moves()
            .abandoned()
            .iter()
            .filter(|(old, new)| !self.moves_with_range(*old, *new))
            .collect();
        self.given_with_ranges(&singles)
    }

    /// Whether one of the ranges that `--move` names makes this move.
    pub(super) fn moves_with_range(&self, old: IpAddr, new: IpAddr) -> bool {
        let mut ranges = self.ranges.iter();
        ranges.any(|range| range.apply(old) == Some(new))
    }

    /// These moves, and then the ranges that `--move` names.
    pub(super) fn given_with_ranges(&self, singles: &Moves) -> Vec<GivenMove> {
        let ranges = self.ranges.iter().copied().map(GivenMove::Range);
        singles.given().into_iter().chain(ranges).collect()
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

    /// The address that clients dial now, and the one that takes its place.
    pub(super) fn endpoint_move(&self) -> Option<(IpAddr, IpAddr)> {
        let dialled = self.endpoint.as_ref().and_then(|host| host.parse().ok());
        let of_endpoint = dialled.and_then(|old| Some((old, self.api_moves().get(old)?)));
        of_endpoint.or_else(|| self.endpoint_moves.iter().next())
    }

    /// What clients dial after the repair, if that changes.
    pub(super) fn changed_endpoint(&self) -> Option<String> {
        let moved_to = self.endpoint_move().map(|(_, new)| new.to_string());
        self.new_endpoint.clone().or(moved_to)
    }

    /// Fails while the operator has questions to answer.
    pub(super) fn require_answers(&self) -> Result<()> {
        if self.questions.is_empty() {
            return Ok(());
        }
        let questions = self.questions.iter().cloned().collect();
        Err(RepairError::Questions(questions))
    }

    pub(crate) fn has_node(&self, info: &NodeInfo) -> bool {
        self.nodes.iter().any(|node| info.is(&node.info))
    }

    /// Whether a node's etcd has the history that is to be kept. Any other may serve by itself.
    pub(crate) fn holds_kept_data(&self, info: &NodeInfo) -> bool {
        let node = self.nodes.iter().find(|node| info.is(&node.info));
        node.and_then(|node| self.member_on(node))
            .is_some_and(PlannedMember::is_source)
    }

    pub(super) fn member_on(&self, node: &NodeState) -> Option<&PlannedMember> {
        let etcd = node.info.etcd.as_ref()?;
        self.etcd
            .members
            .iter()
            .find(|member| member.name == etcd.name)
    }

    pub(super) fn node_of(&self, member: &PlannedMember) -> Option<&NodeState> {
        let runs_it = |node: &&NodeState| {
            node.info
                .etcd
                .as_ref()
                .is_some_and(|etcd| etcd.name == member.name)
        };
        self.nodes.iter().find(runs_it)
    }

    pub(crate) fn has_moved(&self) -> bool {
        self.nodes.iter().any(|node| !node.moves.is_empty())
    }

    /// Why a person should look before this is repaired.
    pub(crate) fn doubt(&self) -> Option<&'static str> {
        if self.nodes.iter().any(|node| !node.doubted.is_empty()) {
            Some("only one setting shows the old address, and that may be a mistake")
        } else if self.nodes.iter().any(|node| node.is_renamed) {
            Some("the host has another name too, and may be a clone")
        } else {
            None
        }
    }

    /// The client URLs at which to ask, if only etcd itself can tell whether a restore is needed.
    pub(crate) fn quorum_in_doubt(&self) -> Option<Vec<String>> {
        (self.etcd.is_scattered() && !self.etcd.is_kept_by_minority && !self.etcd.can_gather)
            .then(|| self.etcd.client_urls())
    }
}
