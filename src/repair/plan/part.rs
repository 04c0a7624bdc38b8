//! One node's part in a plan.
//!
//! A plan may come from bundles that are days old, so a part does not trust it for what the node itself can say. The
//! node is scanned again, and the plan supplies what one node cannot know: who moved where, and the order.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::input::{FileUser, NodeState};
use super::kubeadm;
use super::procedure::{PlanPosition, Procedure};
use super::task::{Finish, Task};
use crate::repair::action::PatchWorkloads;
use crate::repair::error::{RepairError, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NodePart {
    pub(in crate::repair) position: PlanPosition,
    task: Task,
    /// Only the plan's last part has these.
    pub(super) workloads: Option<PatchWorkloads>,
    pub(in crate::repair) node: NodeState,
}

impl NodePart {
    pub(super) fn new(position: PlanPosition, task: Task, node: &NodeState) -> Self {
        Self {
            position,
            task,
            workloads: None,
            node: node.clone(),
        }
    }

    pub(crate) fn node_name(&self) -> &str {
        &self.node.info.name
    }

    /// Whether it starts a control plane that can serve only after later parts.
    pub(crate) fn needs_later_confirmation(&self) -> bool {
        matches!(
            self.task,
            Task::ControlPlane {
                finish: Finish::WithoutQuorum,
                ..
            }
        )
    }

    /// Whether it corrects only a hosts file and balancers, on a host that kubeadm does not manage.
    pub(in crate::repair) fn is_for_host_services(&self) -> bool {
        matches!(self.task, Task::HostServices)
    }

    /// The steps for the node as the plan saw it.
    pub(super) fn planned_procedure(&self) -> Result<Procedure> {
        kubeadm::procedure(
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
        } else if !node.distribution.is_proven() {
            return Err(RepairError::Unproven(
                "this node is neither plain kubeadm, kind nor kubespray".to_owned(),
            ));
        }
        node.requested.clone_from(&planned.requested);
        node.new_files.clone_from(&planned.new_files);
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
        kubeadm::procedure(&self.position, &self.task, self.workloads.as_ref(), &node)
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
