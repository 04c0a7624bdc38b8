//! From findings to ordered actions.
//!
//! `survey` reduces a scan to a [`RepairInput`]. `order` gives each node its [`NodePart`], and `steps` turns
//! that into a [`Procedure`] of steps. `kdoctor plan` prints those, and `kdoctor repair` runs them.

mod briefing;
mod by_hand;
mod changes;
mod input;
mod kubeadm_file;
mod order;
mod other_distributions;
mod overlap;
mod part;
mod procedure;
mod recovery;
mod steps;
mod survey;
mod task;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) use self::input::NodeState;
pub(crate) use self::input::{Leftover, RepairInput};
pub(crate) use self::part::NodePart;
pub(crate) use self::procedure::{PlanPosition, Procedure};
pub(super) use self::survey::{corrected_export, stale_workloads};
pub(crate) use self::survey::{still_broken, stranded_endpoint, survey};
use self::task::Task;
use super::action::PatchWorkloads;
use super::error::{RepairError, Result};
use super::host::backup::hex;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) cluster: String,
    pub(crate) is_prevention: bool,
    /// What happened, a sentence each.
    pub(crate) changes: Vec<String>,
    /// What the operator should know before the first step.
    pub(crate) notes: Vec<String>,
    pub(crate) procedures: Vec<Procedure>,
    /// One for each of the first procedures. Any further procedures are only printed.
    pub(super) parts: Vec<NodePart>,
    /// Why kdoctor does not run all of it.
    pub(crate) unproven: Option<String>,
    pub(crate) leftovers: Vec<Leftover>,
    /// The cluster's nodes that may need the same change, and whose files are not in the input.
    pub(super) unreached: Vec<String>,
    /// What clients dial afterwards and dialled before, if that changes.
    pub(super) new_endpoint: Option<String>,
    pub(super) old_endpoint: Option<std::net::IpAddr>,
}

impl Plan {
    /// The repair, or what the operator must say first. `etcd_serves` is etcd's own word, where it was asked.
    pub(crate) fn repair(input: &RepairInput, etcd_serves: Option<bool>) -> Result<Self> {
        input.require_answers()?;
        let restores = order::needs_restore(input, etcd_serves);
        let unscanned = briefing::unscanned_members(input);
        if restores && !unscanned.is_empty() {
            return Err(RepairError::MembersMissing(unscanned));
        }
        // A balancer or an external etcd has to work before the nodes that dial it can.
        let hosts = other_distributions::tasks(input);
        let mut tasks: Vec<_> = hosts
            .iter()
            .map(|(node, task)| (node, task.clone()))
            .collect();
        let mut printed = other_distributions::procedures(input)?;
        let mut own_tasks = order::parts(input, restores);
        let mut workloads = order::add_workloads(input, &mut own_tasks);

        // A printed step may be for every server, and then has no node's name.
        let has_steps = |node: &&NodeState| {
            (!printed.is_empty() && !node.distribution.is_managed())
                || own_tasks
                    .iter()
                    .any(|(other, _)| other.info.name == node.info.name)
        };
        let unproven = input
            .nodes
            .iter()
            .filter(has_steps)
            .find_map(briefing::unproven);
        if unproven.is_none() {
            tasks.extend(own_tasks);
        } else {
            for part in parts(input, &own_tasks, workloads.take()) {
                printed.push(by_hand::spelled_out(part.planned_procedure()?, &part.node));
            }
        }
        let mut parts = parts(input, &tasks, workloads);
        for part in &mut parts {
            part.position.has_steps_by_hand = unproven.is_some();
        }
        let mut procedures = parts
            .iter()
            .map(NodePart::planned_procedure)
            .collect::<Result<Vec<_>>>()?;
        procedures.append(&mut printed);

        Ok(Self {
            cluster: input.cluster.clone(),
            is_prevention: input.is_prevention,
            changes: briefing::changes(input),
            notes: briefing::notes(input, &procedures, restores),
            procedures,
            parts,
            unproven,
            leftovers: input.leftovers.clone(),
            unreached: input.unscanned_nodes.clone(),
            new_endpoint: input.changed_endpoint(),
            // A virtual IP comes back with the files that declare it.
            old_endpoint: input
                .endpoint_move()
                .map(|(old, _)| old)
                .filter(|_| !input.is_endpoint_virtual),
        })
    }

    pub(crate) fn parts(&self) -> &[NodePart] {
        &self.parts
    }

    /// The procedures that `kdoctor repair` runs, and those that it only prints.
    pub(crate) fn run_and_printed(&self) -> (&[Procedure], &[Procedure]) {
        self.procedures.split_at(self.parts.len())
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.parts.first().map(|part| part.position.plan.as_str())
    }
}

fn parts(
    input: &RepairInput,
    tasks: &[(&NodeState, Task)],
    workloads: Option<PatchWorkloads>,
) -> Vec<NodePart> {
    let plan = id(input, tasks);
    let lasting_moves = Arc::new(input.lasting_moves());
    let moves = Arc::new(input.all_moves());
    let needs_handoff = |(node, task): &(&NodeState, Task)| match task {
        Task::ControlPlane { etcd, .. } => etcd.is_second_round(),
        Task::Kubelet => node.renewal.by_control_plane.is_some(),
        other => matches!(other, Task::CompareLog(_)),
    };
    let mut parts = Vec::new();
    for (index, (node, task)) in tasks.iter().enumerate() {
        let next = tasks.get(index + 1);
        let position = PlanPosition {
            plan: plan.clone(),
            number: index + 1,
            next: next.map(|(node, _)| node.info.name.clone()),
            hands_off: next.is_some_and(needs_handoff),
            has_steps_by_hand: false,
            moves: Arc::clone(&moves),
            lasting_moves: Arc::clone(&lasting_moves),
        };
        parts.push(NodePart {
            position,
            task: task.clone(),
            workloads: None,
            node: NodeState::clone(node),
        });
    }
    if let Some(last) = parts.last_mut() {
        last.workloads = workloads;
    }
    parts
}

/// Every node works this out from the same bundles, and must get the same. A restore gives the members new ids, so
/// no later restore has the id of an earlier one.
fn id(input: &RepairInput, tasks: &[(&NodeState, Task)]) -> String {
    let mut digest = Sha256::new();
    digest.update(input.all_moves().words().join(" "));
    digest.update(format!("{:?} {:?}", input.workloads, input.stored_settings));
    for (node, task) in tasks {
        digest.update(format!("{} {task:?} {:?}", node.info.name, node.requested));
        if matches!(task, Task::CompareLog(_)) {
            digest.update(format!(
                "{:?}",
                input.member_on(node).and_then(|member| member.id)
            ));
        }
    }
    hex(&digest.finalize()[..4])
}
