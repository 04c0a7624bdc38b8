//! From findings to ordered actions.
//!
//! `survey` reduces a scan to a [`Situation`]. `order` gives each node its [`Turn`], and a distribution's recipe turns
//! that into a [`Stage`] of steps. `kdoctor plan` prints those, and `kdoctor repair` runs them.

mod briefing;
mod by_hand;
mod changes;
mod duty;
mod kubeadm;
mod order;
mod other_distributions;
mod prevent;
mod script;
mod situation;
mod stage;
mod survey;
mod turn;

use std::sync::Arc;

use sha2::{Digest, Sha256};

use self::duty::{Duty, EtcdWork};
pub(crate) use self::script::Script;
pub(super) use self::situation::NodeState;
pub(crate) use self::situation::{Leftover, Situation};
pub(crate) use self::stage::{PlanPosition, Stage};
pub(crate) use self::survey::{Answers, survey};
pub(super) use self::survey::{broken, corrected_export};
pub(crate) use self::turn::Turn;
use super::backup::hex;
use super::error::{RepairError, Result};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) cluster: String,
    /// What happened, a sentence each.
    pub(crate) changes: Vec<String>,
    /// What the operator should know before the first step.
    pub(crate) notes: Vec<String>,
    pub(crate) stages: Vec<Stage>,
    /// One for each stage, unless the plan is only to be printed.
    pub(super) turns: Vec<Turn>,
    /// Why kdoctor does not run it.
    pub(crate) unproven: Option<String>,
    pub(crate) leftovers: Vec<Leftover>,
}

impl Plan {
    /// The repair, or what the operator must say first. `etcd_serves` is etcd's own word, where it was asked.
    pub(crate) fn repair(situation: &Situation, etcd_serves: Option<bool>) -> Result<Self> {
        if !situation.questions.is_empty() {
            return Err(RepairError::Questions(
                situation.questions.iter().cloned().collect(),
            ));
        }
        let restores = order::needs_restore(situation, etcd_serves);
        let unscanned = briefing::unscanned_members(situation);
        if restores && !unscanned.is_empty() {
            return Err(RepairError::MembersMissing(unscanned));
        }
        let mut turns = turns(situation, restores);
        // A balancer or an external etcd has to work before the nodes that dial it can.
        let mut stages = other_distributions::stages(situation)?;
        let has_steps = |node: &&NodeState| {
            let sites = stages
                .iter()
                .map(|stage| &stage.site)
                .chain(turns.iter().map(|turn| &turn.node.site));
            sites.into_iter().any(|site| site.name == node.site.name)
        };
        let unproven = situation
            .nodes
            .iter()
            .filter(has_steps)
            .find_map(briefing::unproven);
        for turn in &turns {
            let mut stage = turn.planned_stage()?;
            if unproven.is_some() {
                for step in &mut stage.steps {
                    by_hand::spell_out(step, &turn.node);
                }
            }
            stages.push(stage);
        }
        if unproven.is_some() {
            turns.clear();
        }
        Ok(Self {
            cluster: situation.cluster.clone(),
            changes: briefing::changes(situation),
            notes: briefing::notes(situation, &stages, restores),
            stages,
            turns,
            unproven,
            leftovers: situation.leftovers.clone(),
        })
    }

    /// How the cluster can stop depending on its addresses.
    pub(crate) fn prevention(situation: &Situation) -> Self {
        Self {
            cluster: situation.cluster.clone(),
            notes: prevent::trade_offs(situation),
            stages: prevent::stages(situation),
            ..Self::default()
        }
    }

    pub(super) fn id(&self) -> Option<&str> {
        self.turns.first().map(|turn| turn.position.plan.as_str())
    }

    /// One for each stage, or none.
    pub(crate) fn scripts(&self) -> impl Iterator<Item = Script<'_>> {
        let total = self.turns.len();
        self.turns
            .iter()
            .zip(&self.stages)
            .map(move |(turn, stage)| Script::new(turn, stage, total))
    }
}

fn turns(situation: &Situation, restores: bool) -> Vec<Turn> {
    let duties = order::turns(situation, restores);
    let plan = id(situation, &duties);
    let moves = Arc::new(situation.all_moves());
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
            moves: Arc::clone(&moves),
        };
        turns.push(Turn::new(position, duty.clone(), node));
    }
    turns
}

/// Every node works this out from the same bundles, and must get the same. A restore gives the members new ids, so
/// no later restore has the id of an earlier one.
fn id(situation: &Situation, duties: &[(&NodeState, Duty)]) -> String {
    let mut digest = Sha256::new();
    digest.update(situation.all_moves().words().join(" "));
    for (node, duty) in duties {
        digest.update(format!("{} {duty:?}", node.site.name));
        if matches!(duty, Duty::Offer(_)) {
            digest.update(format!(
                "{:?}",
                situation.member_on(node).and_then(|member| member.id)
            ));
        }
    }
    hex(&digest.finalize()[..4])
}
