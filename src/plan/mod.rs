//! From findings to an ordered repair. kdoctor only writes it down: the operator reads it and runs it.
//!
//! `survey` reduces a scan to a `Situation`; `order` and `steps` turn that into stages of `Action`s; `script` and
//! `by_hand` spell those out. A script does not trust the scan to be complete or recent. It knows which addresses
//! moved and who owns each file, and looks at the node itself for the rest.

mod action;
mod briefing;
mod by_hand;
mod edits;
mod moves;
mod order;
mod other_distributions;
mod prevent;
mod quote;
mod script;
mod situation;
mod steps;
mod survey;

use sha2::{Digest, Sha256};

use self::action::Action;
use self::situation::{Leftover, Situation};
pub(crate) use self::survey::survey;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) cluster: String,
    /// Names the backup and handoff folders. The same plan always gets the same one.
    id: String,
    /// What happened, a sentence each.
    pub(crate) changes: Vec<String>,
    /// What the operator should know before the first step.
    pub(crate) notes: Vec<String>,
    pub(crate) stages: Vec<Stage>,
    /// Why there are no scripts.
    pub(crate) unproven: Option<String>,
    pub(crate) leftovers: Vec<Leftover>,
}

/// Steps that run on one node without a break.
#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) node: String,
    host: Option<String>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) title: String,
    pub(crate) reason: String,
    actions: Vec<Action>,
}

pub(crate) struct Script {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Step {
    fn manual(title: &str, reason: &str, commands: impl IntoIterator<Item = String>) -> Self {
        let actions = commands.into_iter().map(Action::Manual).collect();
        Self {
            title: title.to_owned(),
            reason: reason.to_owned(),
            actions,
        }
    }
}

impl Plan {
    /// The repair, or what the operator must say first.
    pub(crate) fn repair(situation: Situation) -> Result<Self, String> {
        if !situation.questions.is_empty() {
            return Err(Vec::from_iter(situation.questions).join(" "));
        }
        let unscanned = briefing::unscanned_members(&situation);
        if order::needs_restore(&situation) && !unscanned.is_empty() {
            return Err(format!(
                "most of etcd's members have moved, so every member must be restored, and the input has no files from \
                 {unscanned}. Run `kdoctor collect NODE.tar.gz` on each control plane and give all the bundles to \
                 `kdoctor plan`."
            ));
        }
        // A balancer or an external etcd has to work before the nodes that dial it can.
        let mut stages = other_distributions::stages(&situation);
        stages.extend(order::stages(&situation));
        let plan = Self::of(&situation, stages);
        Ok(Self {
            changes: briefing::changes(&situation),
            notes: briefing::notes(&situation, &plan.stages),
            unproven: briefing::unproven(&situation, &plan.stages),
            leftovers: situation.leftovers,
            ..plan
        })
    }

    /// How the cluster can stop depending on its addresses.
    pub(crate) fn prevention(situation: &Situation) -> Self {
        Self {
            notes: prevent::trade_offs(situation),
            ..Self::of(situation, prevent::stages(situation))
        }
    }

    fn of(situation: &Situation, stages: Vec<Stage>) -> Self {
        let mut digest = Sha256::new();
        for stage in &stages {
            digest.update(&stage.node);
            stage
                .steps
                .iter()
                .flat_map(|step| &step.actions)
                .flat_map(Action::calls)
                .for_each(|call| digest.update(call));
        }
        let id = digest
            .finalize()
            .iter()
            .take(4)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Self {
            cluster: situation.cluster.clone(),
            id,
            stages,
            ..Self::default()
        }
    }

    pub(crate) fn commands(&self, step: &Step) -> Vec<String> {
        by_hand::commands(&step.actions, &format!("/var/backups/kdoctor-{}", self.id))
    }

    /// One for each stage, or none.
    pub(crate) fn script_names(&self) -> Vec<String> {
        let stages = self.stages.iter().filter(|_| self.unproven.is_none());
        stages
            .enumerate()
            .map(|(index, stage)| script::name(stage, index + 1, self.stages.len()))
            .collect()
    }

    pub(crate) fn scripts(&self) -> Vec<Script> {
        let named = self.script_names().into_iter().zip(&self.stages);
        named
            .map(|(name, stage)| Script {
                name,
                text: script::text(self, stage),
            })
            .collect()
    }
}
