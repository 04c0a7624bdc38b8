//! From findings to ordered actions.
//!
//! `survey` reduces a scan to a [`RepairInput`]. `order` gives each node its [`Turn`], and a distribution's recipe turns
//! that into a [`Stage`] of steps. `kdoctor plan` prints those, and `kdoctor repair` runs them.

mod briefing;
mod by_hand;
mod changes;
mod duty;
mod input;
mod kubeadm;
mod order;
mod other_distributions;
mod stage;
mod survey;
mod turn;

use std::sync::Arc;

use sha2::{Digest, Sha256};

use self::duty::{Duty, EtcdWork};
pub(super) use self::input::NodeState;
pub(crate) use self::input::{Leftover, RepairInput};
pub(crate) use self::stage::{PlanPosition, Stage};
pub(super) use self::survey::corrected_export;
pub(crate) use self::survey::{Answers, Endpoint, San, still_broken, survey};
pub(crate) use self::turn::Turn;
use super::backup::hex;
use super::error::{RepairError, Result};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) cluster: String,
    pub(crate) is_prevention: bool,
    /// What happened, a sentence each.
    pub(crate) changes: Vec<String>,
    /// What the operator should know before the first step.
    pub(crate) notes: Vec<String>,
    pub(crate) stages: Vec<Stage>,
    /// One for each of the first stages. Any further stages are only printed.
    pub(super) turns: Vec<Turn>,
    /// Why kdoctor does not run all of it.
    pub(crate) unproven: Option<String>,
    pub(crate) leftovers: Vec<Leftover>,
}

impl Plan {
    /// The repair, or what the operator must say first. `etcd_serves` is etcd's own word, where it was asked.
    pub(crate) fn repair(input: &RepairInput, etcd_serves: Option<bool>) -> Result<Self> {
        if !input.questions.is_empty() {
            return Err(RepairError::Questions(
                input.questions.iter().cloned().collect(),
            ));
        }
        let restores = order::needs_restore(input, etcd_serves);
        let unscanned = briefing::unscanned_members(input);
        if restores && !unscanned.is_empty() {
            return Err(RepairError::MembersMissing(unscanned));
        }
        // A balancer or an external etcd has to work before the nodes that dial it can.
        let hosts = other_distributions::duties(input);
        let mut duties: Vec<_> = hosts
            .iter()
            .map(|(node, duty)| (node, duty.clone()))
            .collect();
        let mut printed = other_distributions::stages(input)?;
        let kubeadm_duties = order::turns(input, restores);

        let has_steps = |node: &&NodeState| {
            let of_duties = kubeadm_duties.iter().map(|(node, _)| &node.site);
            let mut sites = printed.iter().map(|stage| &stage.site).chain(of_duties);
            sites.any(|site| site.name == node.site.name)
        };
        let unproven = input
            .nodes
            .iter()
            .filter(has_steps)
            .find_map(briefing::unproven);
        if unproven.is_none() {
            duties.extend(kubeadm_duties);
        } else {
            for turn in turns(input, &kubeadm_duties) {
                printed.push(by_hand::spelled_out(turn.planned_stage()?, &turn.node));
            }
        }
        let mut turns = turns(input, &duties);
        for turn in &mut turns {
            turn.position.has_steps_by_hand = unproven.is_some();
        }
        let mut stages = turns
            .iter()
            .map(Turn::planned_stage)
            .collect::<Result<Vec<_>>>()?;
        stages.append(&mut printed);
        Ok(Self {
            cluster: input.cluster.clone(),
            is_prevention: input.is_prevention,
            changes: briefing::changes(input),
            notes: briefing::notes(input, &stages, restores),
            stages,
            turns,
            unproven,
            leftovers: input.leftovers.clone(),
        })
    }

    pub(crate) fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// The stages that `kdoctor repair` runs, and those that it only prints.
    pub(crate) fn parts(&self) -> (&[Stage], &[Stage]) {
        self.stages.split_at(self.turns.len())
    }

    pub(super) fn id(&self) -> Option<&str> {
        self.turns.first().map(|turn| turn.position.plan.as_str())
    }
}

fn turns(input: &RepairInput, duties: &[(&NodeState, Duty)]) -> Vec<Turn> {
    let plan = id(input, duties);
    let lasting_moves = Arc::new(input.lasting_moves());
    let moves = Arc::new(input.all_moves());
    let needs_handoff = |duty: &Duty| {
        matches!(
            duty,
            Duty::Offer(_)
                | Duty::ControlPlane {
                    etcd: EtcdWork::Restore(_),
                    ..
                }
        )
    };
    let mut turns = Vec::new();
    for (index, (node, duty)) in duties.iter().enumerate() {
        let next = duties.get(index + 1);
        let position = PlanPosition {
            plan: plan.clone(),
            number: index + 1,
            next: next.map(|(node, _)| node.site.name.clone()),
            hands_off: next.is_some_and(|(_, duty)| needs_handoff(duty)),
            has_steps_by_hand: false,
            moves: Arc::clone(&moves),
            lasting_moves: Arc::clone(&lasting_moves),
        };
        turns.push(Turn::new(position, duty.clone(), node));
    }
    turns
}

/// Every node works this out from the same bundles, and must get the same. A restore gives the members new ids, so
/// no later restore has the id of an earlier one.
fn id(input: &RepairInput, duties: &[(&NodeState, Duty)]) -> String {
    let mut digest = Sha256::new();
    digest.update(input.all_moves().words().join(" "));
    for (node, duty) in duties {
        digest.update(format!("{} {duty:?} {:?}", node.site.name, node.wishes));
        if matches!(duty, Duty::Offer(_)) {
            digest.update(format!(
                "{:?}",
                input.member_on(node).and_then(|member| member.id)
            ));
        }
    }
    hex(&digest.finalize()[..4])
}
