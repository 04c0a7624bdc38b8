//! What a node has to do in its part, as far as that depends on the rest of the cluster.

use serde::{Deserialize, Serialize};

use super::recovery::Recovery;
use crate::repair::action::{
    Comparison, EditObject, Precondition, Readdress, Rejoin, RenewForWorkers, Restore, Unpack,
    UpdateMember,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Task {
    /// Correct it and restart its control plane.
    ControlPlane {
        etcd: EtcdWork,
        finish: Finish,
        #[serde(default)]
        stop: EtcdStop,
        #[serde(default)]
        signing: Signing,
        /// The URL of a new virtual IP, which its balancers are to serve before anything else on it changes.
        #[serde(default)]
        opens: Option<String>,
    },
    /// Add the new addresses to its certificates. Its programs read those again as they run.
    Sign,
    /// Sign the workers' expired certificates.
    RenewForWorkers(RenewForWorkers),
    /// The first round of a restore.
    CompareLog(Comparison),
    /// Only the cluster's objects lag.
    Objects(Vec<EditObject>),
    /// Correct it and restart its kubelet. A control plane on it keeps running.
    Kubelet,
    /// Only its pod network's agent lags, which needs the whole cluster to come back.
    NetworkAgent,
    /// The two halves of a recovery. The second is made from a scan of what the first has put in place.
    Unpack(Unpack),
    Recover(Recovery),
    /// Correct only its hosts file and its balancers, as the rest of it is not kubeadm's.
    HostServices,
}

impl Task {
    /// `None` unless it is a control plane's.
    pub(super) fn finish(&self) -> Option<&Finish> {
        match self {
            Self::ControlPlane { finish, .. } => Some(finish),
            _ => None,
        }
    }

    /// Whether its node reaches the whole cluster by the end of it.
    pub(super) fn ends_in_whole_cluster(&self) -> bool {
        matches!(self.finish(), Some(Finish::Whole(_)))
            || matches!(self, Self::Kubelet | Self::NetworkAgent)
    }

    pub(super) fn control_plane(etcd: EtcdWork, finish: Finish, stop: EtcdStop) -> Self {
        Self::ControlPlane {
            etcd,
            finish,
            stop,
            signing: Signing::default(),
            opens: None,
        }
    }
}

/// What becomes of the old addresses in a control plane's certificates.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) enum Signing {
    #[default]
    DroppingOld,
    KeepingOld,
    /// An earlier part has signed them.
    Done,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum EtcdWork {
    None,
    Update(UpdateMember),
    Restore(Restore),
    Readdress(Readdress),
    /// With every member, as `--initial-cluster` lists them.
    Rejoin(Rejoin, String),
}

impl EtcdWork {
    /// Whether it follows a round in which the members have compared their logs.
    pub(super) fn is_second_round(&self) -> bool {
        matches!(self, Self::Restore(_) | Self::Readdress(_))
    }
}

/// How much of the cluster works when a control plane's part ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Finish {
    /// etcd needs the members that come later.
    WithoutQuorum,
    /// It serves, but its kubelet may find the new virtual IP only after the parts that come later.
    WithoutEndpoint,
    Serving,
    /// A learner answers no API server, so the cluster is not asked through it.
    Learner,
    /// It is the last, and corrects the cluster's objects.
    Whole(Vec<EditObject>),
}

/// What to mind when the node's etcd is stopped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct EtcdStop {
    pub(super) quorum: Option<Precondition>,
    /// There may be no data to back up. What there is stays beside the new.
    pub(super) is_data_given_up: bool,
}
