//! The things that a repair does. Each is one call into the shell under `shell/`; `by_hand` has the plain commands.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::moves::Moves;
use super::quote;
use super::situation::{CertificateKind, Signing};

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// With its host name, if the scan saw it.
    RequireNode(Option<String>),
    RequireAddresses(Vec<IpAddr>),
    RequireAuthority(Vec<Reissue>),
    RequireAdmin,
    RequireEtcd,
    RequireEtcdutl,
    /// At one of these client URLs.
    RequireQuorum(Vec<String>),
    /// With an offer from each of these members.
    RequireHandoff(Vec<String>),
    /// /etc/kubernetes, and these files outside it.
    BackUp(Vec<String>),
    BackUpEtcd {
        data_dir: String,
        undo_restores: bool,
    },
    /// The kubelet, then these containers.
    Stop(Vec<&'static str>),
    /// Whatever the script finds; the paths are those that the scan saw.
    SetAsideManifestCopies(Vec<String>),
    Rewrite(Edit),
    RewriteUserKubeconfigs(Moves),
    SetInitialCluster(Vec<String>),
    PinNodeName(String),
    Reissue(Reissue),
    OfferDatabase {
        data_dir: String,
    },
    RestoreDatabase {
        data_dir: String,
        member: String,
        urls: String,
        cluster: Vec<String>,
    },
    RestartReaders(Vec<String>),
    Start,
    UpdateMember {
        node: String,
        member: String,
        urls: String,
        through: Vec<String>,
    },
    WaitForEtcd,
    WaitForApi,
    ClearHandoff,
    RewriteConfigMap {
        namespace: &'static str,
        name: &'static str,
        moves: Moves,
    },
    RestartKubeProxy,
    WaitForMirrorPods,
    WaitForKubelet(String),
    /// A command for the operator, in a plan that has no scripts.
    Manual(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub(crate) path: String,
    pub(crate) moves: Moves,
    /// Only lines with this word change.
    pub(crate) only_with: Option<String>,
    pub(crate) spellings: BTreeSet<(String, IpAddr)>,
    /// Whether the scan saw a stale address here. A script also looks where it saw none, as files may have changed.
    pub(crate) seen: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Reissue {
    pub(crate) kind: CertificateKind,
    pub(crate) signing: Signing,
    /// What it must name, the node's own address first.
    pub(crate) hosts: Vec<String>,
    pub(crate) moves: Moves,
    /// Its SANs at the time of the scan.
    pub(crate) sans: Vec<String>,
    pub(crate) missing: bool,
    pub(crate) external_ca: bool,
}

impl Action {
    /// The lines of a script.
    pub(crate) fn calls(&self) -> Vec<String> {
        let call = |function: &str, arguments: &[&[String]]| {
            vec![quote::words(std::iter::once(function).chain(
                arguments.iter().copied().flatten().map(String::as_str),
            ))]
        };
        match self {
            Self::RequireNode(_) => ["require_tools", "require_node", "find_runtime"]
                .map(String::from)
                .to_vec(),
            Self::RequireAddresses(addresses) => call("require_address", &[&strings(addresses)]),
            Self::RequireAuthority(reissues) => call(
                "require_ca",
                &[&strings(reissues.iter().map(|each| each.kind.name()))],
            ),
            Self::RequireAdmin => call("require_admin", &[]),
            Self::RequireEtcd => call("require_etcd", &[]),
            Self::RequireEtcdutl => call("require_etcdutl", &[]),
            Self::RequireQuorum(urls) => call("require_quorum", &[urls]),
            Self::RequireHandoff(members) => call("require_handoff", &[members]),
            Self::BackUp(_) => call("back_up", &[]),
            Self::BackUpEtcd {
                undo_restores: false,
                ..
            } => call("back_up_etcd", &[]),
            Self::BackUpEtcd {
                undo_restores: true,
                ..
            } => strings(["back_up_etcd", "let_undo_restore_etcd"]),
            Self::Stop(containers) => call("stop_node", &[&strings(containers)]),
            Self::SetAsideManifestCopies(_) => call("set_aside_manifest_copies", &[]),
            Self::Rewrite(Edit {
                path,
                moves,
                only_with: None,
                ..
            }) => call("rewrite", &[&strings([path]), &moves.words()]),
            Self::Rewrite(Edit {
                path,
                moves,
                only_with: Some(name),
                ..
            }) => call("rewrite_named", &[&strings([path, name]), &moves.words()]),
            Self::RewriteUserKubeconfigs(moves) => {
                call("rewrite_user_kubeconfigs", &[&moves.words()])
            }
            Self::SetInitialCluster(members) => call("set_initial_cluster", &[members]),
            Self::PinNodeName(_) => call("pin_node_name", &[]),
            Self::Reissue(Reissue {
                kind, hosts, moves, ..
            }) => call(
                "reissue_certificate",
                &[&strings([kind.name()]), hosts, &moves.words()],
            ),
            Self::OfferDatabase { .. } => call("offer_database", &[]),
            Self::RestoreDatabase { urls, cluster, .. } => {
                call("restore_database", &[&strings([urls]), cluster])
            }
            Self::RestartReaders(paths) => call("restart_readers", &[paths]),
            Self::Start => call("start_node", &[]),
            Self::UpdateMember { urls, through, .. } => {
                call("update_member", &[&strings([urls]), through])
            }
            Self::WaitForEtcd => call("wait_for_etcd", &[]),
            Self::WaitForApi => call("wait_for_api", &[]),
            Self::ClearHandoff => call("clear_handoff", &[]),
            Self::RewriteConfigMap {
                namespace,
                name,
                moves,
            } => call(
                "rewrite_configmap",
                &[&strings([namespace, name]), &moves.words()],
            ),
            Self::RestartKubeProxy => call("restart_kube_proxy", &[]),
            Self::WaitForMirrorPods => call("wait_for_mirror_pods", &[]),
            Self::WaitForKubelet(_) => call("wait_for_kubelet", &[]),
            Self::Manual(_) => Vec::new(),
        }
    }
}

fn strings<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
