//! The things that a repair does. Each can describe, check, apply and undo itself, as [`Act`] lays down, and each is
//! plain data, so that the journal can hold it.

mod act;
mod certificate;
mod compare;
mod etcd_data;
mod field_patch;
mod file;
mod handoff;
mod kube_proxy;
mod member;
mod network_agent;
mod object;
mod precondition;
mod readdress;
mod recovery;
mod remember;
mod renew;
mod restore;
mod service;
mod stored_setting;
mod text_edit;
mod wait;
mod workloads;

use serde::{Deserialize, Serialize};

pub(super) use self::act::Act;
pub(crate) use self::act::Detail;
pub(super) use self::certificate::{Reissue, ca_key_of};
pub(super) use self::compare::{CompareLog, Comparison};
pub(super) use self::etcd_data::{BackUpEtcd, is_half_exchanged};
pub(super) use self::file::{BackUp, BackUpServer, EditFile, SetAside, WriteFile};
pub(super) use self::handoff::ClearHandoff;
pub(crate) use self::handoff::HANDOFF;
pub(super) use self::kube_proxy::RestartKubeProxy;
pub(super) use self::member::{Rejoin, UpdateMember};
pub(super) use self::network_agent::RestartNetworkAgent;
pub(super) use self::object::{EditObject, ObjectName};
pub(super) use self::precondition::Precondition;
pub(super) use self::readdress::Readdress;
pub(super) use self::recovery::{
    ReleaseApiServer, SetUpKubelet, TakeOver, Unpack, require_no_cluster,
};
pub(super) use self::remember::Remember;
pub(super) use self::renew::{Renew, RenewForWorkers, TakeRenewed};
pub(super) use self::restore::Restore;
pub(super) use self::service::{FileReader, Start, Stop};
pub(super) use self::stored_setting::StoredSetting;
pub(super) use self::text_edit::TextEdit;
pub(super) use self::wait::Wait;
pub(super) use self::workloads::PatchWorkloads;
use super::context::Context;
use super::error::{RepairError, Result};
use super::node_info::NodeInfo;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Action {
    Require(Precondition),
    BackUp(BackUp),
    Stop(Stop),
    BackUpEtcd(BackUpEtcd),
    BackUpServer(BackUpServer),
    SetAside(SetAside),
    EditFile(EditFile),
    WriteFile(WriteFile),
    Remember(Remember),
    Reissue(Reissue),
    Renew(Renew),
    RenewForWorkers(RenewForWorkers),
    TakeRenewed(TakeRenewed),
    CompareLog(CompareLog),
    Restore(Restore),
    Readdress(Readdress),
    Rejoin(Rejoin),
    Restart(FileReader),
    Start(Start),
    UpdateMember(UpdateMember),
    ClearHandoff(ClearHandoff),
    EditObject(EditObject),
    PatchWorkloads(PatchWorkloads),
    RestartKubeProxy(RestartKubeProxy),
    RestartNetworkAgent(RestartNetworkAgent),
    Unpack(Unpack),
    SetUpKubelet(SetUpKubelet),
    ReleaseApiServer(ReleaseApiServer),
    TakeOver(TakeOver),
    Wait(Wait),
    ByHand(ByHand),
}

impl Action {
    pub(super) fn act(&self) -> &dyn Act {
        match self {
            Self::Require(action) => action,
            Self::BackUp(action) => action,
            Self::Stop(action) => action,
            Self::BackUpEtcd(action) => action,
            Self::BackUpServer(action) => action,
            Self::SetAside(action) => action,
            Self::EditFile(action) => action,
            Self::WriteFile(action) => action,
            Self::Remember(action) => action,
            Self::Reissue(action) => action,
            Self::Renew(action) => action,
            Self::RenewForWorkers(action) => action,
            Self::TakeRenewed(action) => action,
            Self::CompareLog(action) => action,
            Self::Restore(action) => action,
            Self::Readdress(action) => action,
            Self::Rejoin(action) => action,
            Self::Restart(action) => action,
            Self::Start(action) => action,
            Self::UpdateMember(action) => action,
            Self::ClearHandoff(action) => action,
            Self::EditObject(action) => action,
            Self::PatchWorkloads(action) => action,
            Self::RestartKubeProxy(action) => action,
            Self::RestartNetworkAgent(action) => action,
            Self::Unpack(action) => action,
            Self::SetUpKubelet(action) => action,
            Self::ReleaseApiServer(action) => action,
            Self::TakeOver(action) => action,
            Self::Wait(action) => action,
            Self::ByHand(action) => action,
        }
    }

    /// Whether it asks etcd's other members, whose state the parts before it may change, or needs what they hand over.
    pub(super) fn depends_on_earlier_parts(&self) -> bool {
        self.is_part_of_restore()
            || self.guards_quorum()
            || matches!(self, Self::UpdateMember(_) | Self::TakeRenewed(_))
    }

    pub(super) fn guards_quorum(&self) -> bool {
        matches!(self, Self::Require(Precondition::QuorumWithout { .. }))
    }

    pub(super) fn is_part_of_restore(&self) -> bool {
        self.replaces_etcd_data() || matches!(self, Self::CompareLog(_))
    }

    pub(super) fn changes_workloads(&self) -> bool {
        match self {
            Self::EditObject(edit) => !edit.object.is_kubeadms(),
            other => matches!(other, Self::PatchWorkloads(_)),
        }
    }

    pub(super) fn replaces_etcd_data(&self) -> bool {
        matches!(
            self,
            Self::Restore(_) | Self::Readdress(_) | Self::Rejoin(_)
        )
    }
}

/// A command for the operator, in a plan that kdoctor only prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ByHand(pub(super) String);

impl Act for ByHand {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![Detail::Command(self.0.clone())]
    }

    fn check(&self, context: &Context) -> Result<()> {
        self.apply(context)
    }

    fn apply(&self, _: &Context) -> Result<()> {
        Err(RepairError::Unproven("a step is for a person".to_owned()))
    }
}
