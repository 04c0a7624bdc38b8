//! Why a repair refuses to begin, or stops. Each message says what the operator can do about it.

use std::io;
use std::net::IpAddr;

use super::signing::SigningError;
use crate::audit::AuditError;
use crate::edit::Refusal;
use crate::syntax::etcd::LogError;

pub(crate) type Result<T> = std::result::Result<T, RepairError>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RepairError {
    #[error("a repair needs root; run it with sudo")]
    NotRoot,
    #[error("another repair is running on this node")]
    Busy,
    #[error(transparent)]
    Scan(#[from] AuditError),
    #[error("the scan cannot read {path}: {reason}")]
    Unread { path: String, reason: String },
    #[error("{}", .0.join(" "))]
    Questions(Vec<String>),
    #[error("kdoctor does not run this repair: {0}")]
    Unproven(String),
    #[error(
        "every member of etcd must be restored, and the input has no files from {0}. Run `kdoctor collect NODE.tar.gz` \
         on each control plane, and give all the bundles, or name each with --node. For one that is gone for good, add \
         --without NODE"
    )]
    MembersMissing(String),
    #[error("cannot recover from {0}: {1}")]
    UnusableBackup(String, String),
    #[error(
        "this machine has {0}, so a cluster is here already, and --recover would overwrite it. If it has only moved, run \
         `kdoctor repair`. If it is of no more use, run `kubeadm reset` first"
    )]
    ClusterIsHere(String),
    #[error(
        "the backup is of Kubernetes {wanted}, and this machine has kubeadm {found}. Install kubeadm, kubelet and kubectl {wanted}"
    )]
    OtherVersion { wanted: String, found: String },
    #[error("this machine is not a Kubernetes node")]
    NotANode,
    #[error("these steps are for {wanted}, and this is {found}")]
    WrongNode { wanted: String, found: String },
    #[error("this node does not have {0}. Give it the address first, or make a new plan")]
    AddressMissing(IpAddr),
    #[error("etcd's data is half exchanged; finish the repair, or undo it")]
    HalfExchanged,
    #[error("this node has not begun that repair, or has closed it")]
    NoJournal,
    #[error("{0} was written by a newer kdoctor")]
    NewerJournal(String),
    #[error("stopped, as you asked")]
    Interrupted,
    #[error("a repair at boot changes nothing here: {0}. Run `kdoctor repair` yourself")]
    NotAtBoot(&'static str),
    #[error("etcd's member list or some objects still have the new address: {0}")]
    ClusterNotUndone(Box<RepairError>),

    #[error("cannot {verb} {path}: {source}")]
    Disk {
        verb: &'static str,
        path: String,
        source: io::Error,
    },
    #[error("{what} is damaged: {source}")]
    Damaged {
        what: String,
        source: serde_json::Error,
    },
    #[error("cannot edit {path}: {refusal}")]
    Edit { path: String, refusal: Refusal },
    #[error(
        "{0} has changed since the repair, and an undo would lose that. The original is in {1}"
    )]
    ChangedSinceRepair(String, String),
    #[error(
        "the ClusterConfiguration in the kubeadm-config ConfigMap is not as kubeadm writes it; change it by hand"
    )]
    OddKubeadmConfig,
    #[error("{0} does not resolve on this node. Put it into DNS, or into /etc/hosts on every node")]
    Unresolved(String),
    #[error(
        "this cluster's API does not answer at {0}. Have the name, virtual IP or balancer lead to it first: {1}"
    )]
    EndpointUnserved(String, Box<RepairError>),
    #[error("the repair needs {needed} MiB free in {folder}")]
    NoRoom { needed: u64, folder: String },
    #[error("cannot sign {path}: {source}")]
    Signing { path: String, source: SigningError },

    #[error("cannot run {program}: {source}")]
    CannotRun { program: String, source: io::Error },
    #[error("`{command}` failed: {said}")]
    Failed { command: String, said: String },
    #[error("neither ctr nor crictl reaches the kubelet's container runtime at {0}")]
    NoRuntime(String),
    #[error("the API refused {}", Vec::from_iter(.0.iter().map(|left| left.place.as_str())).join(", "))]
    ObjectsRefused(Vec<super::Leftover>),
    #[error("it is not so yet")]
    NotYet,
    #[error("timed out waiting until {what}: {last}")]
    TimedOut {
        what: String,
        last: Box<RepairError>,
    },
    #[error("timed out waiting until {what}: {why}")]
    NotBack { what: String, why: String },

    #[error("etcd at {endpoint}: {source}")]
    Etcd { endpoint: String, source: io::Error },
    #[error("this node runs no etcd that kdoctor knows")]
    NoEtcd,
    #[error("etcd has no data in {0}. If it is gone for good, add --without with this node's name")]
    NoEtcdData(String),
    #[error(
        "{0} is needed, and neither the etcd image through ctr nor PATH has it. Install the release that etcd runs"
    )]
    NoEtcdTool(&'static str),
    #[error("a process still holds {0}, so etcd has not stopped and its data is left alone")]
    EtcdRunning(String),
    #[error("cannot read etcd's log in {folder}: {source}")]
    Log { folder: String, source: LogError },
    #[error(
        "etcd has no quorum at {0}. If other members moved too, plan again with a bundle from every control plane"
    )]
    NoQuorum(String),
    #[error(
        "etcd serves at {0}, so nothing may be restored. Collect new bundles and run `kdoctor repair BUNDLE...` on \
         each control plane, which asks etcd before it plans"
    )]
    StillServing(String),
    #[error(
        "etcd's member {name} still answers at {url}, so this machine may be a clone of it. If so, run `kubeadm reset` \
         here. If it is to take that member's place, switch the other off first"
    )]
    MemberAnswers { name: String, url: String },
    #[error(
        "etcd would lose its quorum while this member is stopped, since {0} does not serve. Bring that back first. If \
         it is gone for good, add --without NODE, and the API will be away for a while"
    )]
    QuorumNeeded(String),
    #[error("etcd has no member called {0}")]
    NoSuchMember(String),
    #[error("{0} has joined the other members since this plan was made; make a new one")]
    AlreadyJoined(String),
    #[error("another member of etcd has the peer URL {0}")]
    UrlTaken(String),
    #[error(
        "nothing from {member} is in {folder}. Run `kdoctor repair` on each node in the \
         plan's order, and copy the folder from each node to the next"
    )]
    NotCompared { member: String, folder: String },
    #[error(
        "{0} has no renewed certificate for this node. Run `kdoctor repair` on the control plane first, and copy the folder from there"
    )]
    NotRenewed(String),
    #[error("the database in {0} is missing or damaged. Copy the folder again")]
    BadHandoff(String),
    #[error(
        "{0} and {1} hold two different histories of etcd, which cannot be compared. Close this repair with --abandon, \
         and run it again with --etcd-from NODE"
    )]
    TwoHistories(String, String),
    #[error(
        "this member has taken writes since its data was compared. Undo on every member, and start again"
    )]
    WentOn,
}

impl RepairError {
    /// Without a failed command's own words, of which etcd's tools have hundreds.
    pub(super) fn briefly(&self) -> String {
        const LONGEST: usize = 300;
        let Self::Failed { said, .. } = self else {
            return self.to_string();
        };
        // The cause comes last, after any lines of JSON.
        let cause = said
            .rsplit_once("} ")
            .map_or(said.as_str(), |(_, cause)| cause);
        cause.chars().take(LONGEST).collect()
    }
}
