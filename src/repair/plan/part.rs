//! One node's part in a plan.
//!
//! A plan may come from bundles that are days old, so a part does not trust it for what the node itself can say. The
//! node is scanned again, and the plan supplies what one node cannot know: who moved where, and the order.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::input::{FileUser, NodeState};
use super::procedure::{PlanPosition, Procedure};
use super::steps;
use super::task::{EtcdWork, Finish, Task};
use crate::cluster::GivenMove;
use crate::repair::action::{PatchWorkloads, Wait};
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::NodeInfo;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NodePart {
    pub(crate) position: PlanPosition,
    pub(super) task: Task,
    /// Only the plan's last part has these.
    pub(super) workloads: Option<PatchWorkloads>,
    pub(in crate::repair) node: NodeState,
}

impl NodePart {
    pub(crate) fn node_name(&self) -> &str {
        &self.node.info.name
    }

    pub(crate) fn info(&self) -> &NodeInfo {
        &self.node.info
    }

    /// Whether the node is at this address afterwards.
    pub(in crate::repair) fn counts_on(&self, address: IpAddr) -> bool {
        self.node.info.new_addresses.contains(&address) || self.node.address == Some(address)
    }

    /// The plan's moves whose old address nobody took over.
    pub(crate) fn given_up(&self) -> Vec<GivenMove> {
        self.position.moves.abandoned().given()
    }

    /// Whether the node would not work as it was, even at its old address.
    pub(crate) fn mends_damage(&self) -> bool {
        let rejoins = matches!(
            &self.task,
            Task::ControlPlane {
                etcd: EtcdWork::Rejoin(..),
                ..
            }
        );
        let lacks_certificate = self
            .node
            .certificates
            .values()
            .any(|certificate| certificate.is_missing);
        rejoins
            || self.is_recovery()
            || lacks_certificate
            || self.node.renewal.is_due()
            || self.node.is_renamed
            || !self.node.manifest_copies.is_empty()
    }

    /// What shows that the node works, once the whole cluster is back.
    pub(in crate::repair) fn signs_of_life(&self) -> Vec<Wait> {
        match &self.task {
            Task::HostServices => Vec::new(),
            task if matches!(task.finish(), Some(Finish::Learner)) => vec![Wait::Learner],
            _ if self.node.info.api_server.is_some() => {
                vec![Wait::OwnApiServer, Wait::Endpoint, Wait::Lease]
            }
            _ => vec![Wait::Lease],
        }
    }

    /// Whether it leaves the node's files for a later part to correct.
    pub(in crate::repair) fn is_preparation(&self) -> bool {
        matches!(
            self.task,
            Task::CompareLog(_) | Task::Sign | Task::RenewForWorkers(_) | Task::Unpack(_)
        )
    }

    /// Whether the node has nothing to check it by until the part before it is done.
    pub(in crate::repair) fn is_recovery(&self) -> bool {
        matches!(self.task, Task::Recover(_))
    }

    /// A part that only patches objects, or signs for others, does not wait for the node's own API server or its lease.
    pub(crate) fn confirms_its_node(&self) -> bool {
        !matches!(self.task, Task::Objects(_) | Task::RenewForWorkers(_))
    }

    /// Whether it corrects only a hosts file and balancers, on a host that kubeadm does not manage.
    pub(crate) fn is_for_host_services(&self) -> bool {
        matches!(self.task, Task::HostServices)
    }

    /// The steps for the node as the plan saw it.
    pub(super) fn planned_procedure(&self) -> Result<Procedure> {
        steps::procedure(
            &self.position,
            &self.task,
            self.workloads.as_ref(),
            &self.node,
        )
    }

    /// The steps for the node as it is now.
    pub(in crate::repair) fn procedure_on(&self, mut node: NodeState) -> Result<Procedure> {
        let planned = &self.node;
        self.settle_files(&mut node);
        if matches!(self.task, Task::HostServices) {
            node.files.retain(|_, file| file.user.is_host_service());
        } else if node.info.recipe.service != planned.info.recipe.service
            || (node.info.recipe.is_kubeadms() && !node.distribution.is_proven())
        {
            return Err(RepairError::Unproven(
                "this node is not set up as the plan's is".to_owned(),
            ));
        }
        node.requested.clone_from(&planned.requested);
        node.new_files.clone_from(&planned.new_files);
        node.renewal.clone_from(&planned.renewal);
        node.stale_records.clone_from(&planned.stale_records);
        node.may_have_stale_record = planned.may_have_stale_record;
        for (kind, certificate) in &mut node.certificates {
            if let Some(known) = planned
                .certificates
                .get(kind)
                .filter(|known| !known.needs.is_empty())
            {
                certificate.needs.clone_from(&known.needs);
                certificate.address = known.address;
            }
        }
        // One node's files cannot tell a rename from a clone, and the plan has asked.
        node.is_renamed &= planned.is_renamed;
        node.info
            .new_addresses
            .clone_from(&planned.info.new_addresses);
        node.info
            .old_addresses
            .clone_from(&planned.info.old_addresses);
        node.info.follow(&planned.moves);
        if matches!(self.task, Task::Unpack(_) | Task::Recover(_)) {
            node.info.clone_from(&planned.info);
        }
        steps::procedure(&self.position, &self.task, self.workloads.as_ref(), &node)
    }

    /// A file that is as the plan saw it keeps the plan's edits, which were chosen with every node in view. In any
    /// other, the new findings count as far as they agree with the plan.
    fn settle_files(&self, node: &mut NodeState) {
        let abandoned = self.position.moves.abandoned();
        for file in node.files.values_mut() {
            // Where addresses changed hands, this node's old one may be right on another node's line of /etc/hosts.
            let is_shared = file.user == FileUser::Resolver;
            file.replacements.retain(|old: IpAddr, new| {
                abandoned.get(old) == Some(new)
                    || !is_shared && self.node.moves.get(old) == Some(new)
            });
        }
        for (path, planned) in &self.node.files {
            if node
                .sources
                .get(path)
                .is_some_and(|source| planned.replacements.fits(&source.text))
            {
                node.files.insert(path.clone(), planned.clone());
            }
        }
    }
}
