//! Steps that run on one node without a break. A plan prints them, and the journal holds the ones that ran.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::input::Leftover;
use crate::cluster::GivenMove;
use crate::repair::action::{Action, Detail, Wait};
use crate::repair::host::backup;
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Procedure {
    pub(crate) info: NodeInfo,
    pub(crate) steps: Vec<Step>,
    pub(crate) position: PlanPosition,
    /// What the operator must change elsewhere, so that the repair lasts.
    pub(crate) afterwards: Vec<Leftover>,
}

/// Where a procedure stands in its plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PlanPosition {
    /// Names the backup and handoff folders. The same plan always gets the same id.
    pub(crate) plan: String,
    /// From 1.
    pub(crate) number: usize,
    /// The node whose part is next.
    pub(crate) next: Option<String>,
    /// Whether the handoff folder must be copied there first.
    pub(crate) hands_off: bool,
    /// Whether the plan also has steps that kdoctor only prints.
    #[serde(default)]
    pub(crate) has_steps_by_hand: bool,
    /// Every move of the plan.
    pub(in crate::repair) moves: Arc<Moves>,
    /// Those that each control plane is to remember.
    pub(in crate::repair) lasting_moves: Arc<Vec<GivenMove>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) title: String,
    pub(crate) reason: String,
    pub(in crate::repair) actions: Vec<Action>,
}

impl Step {
    pub(super) fn new(title: &str, reason: &str, actions: Vec<Action>) -> Self {
        Self {
            title: title.to_owned(),
            reason: reason.to_owned(),
            actions,
        }
    }
}

impl Procedure {
    pub(crate) fn waits_for_endpoint(&self) -> bool {
        self.actions()
            .any(|action| matches!(action, Action::Wait(Wait::Endpoint)))
    }

    pub(crate) fn touches_etcd_data(&self) -> bool {
        self.actions().any(Action::is_part_of_restore)
    }

    /// Whether the first `done` actions have started the kubelet again.
    pub(in crate::repair) fn is_started_after(&self, done: usize) -> bool {
        self.actions()
            .take(done)
            .any(|action| matches!(action, Action::Start(_)))
    }

    /// The step that has the action with this index.
    pub(in crate::repair) fn step_at(&self, index: usize) -> Option<&Step> {
        self.steps
            .iter()
            .flat_map(|step| step.actions.iter().map(move |_| step))
            .nth(index)
    }

    pub(super) fn stops_etcd(&self) -> bool {
        self.actions()
            .any(|action| matches!(action, Action::Stop(stop) if stop.stops_etcd()))
    }

    pub(crate) fn backup(&self) -> String {
        backup::folder_of(&self.position.plan)
    }

    /// The diffs, SANs and commands of one of its steps.
    pub(crate) fn details(&self, step: &Step) -> Vec<Detail> {
        let describe = |action: &Action| action.act().describe(&self.info, &self.position.plan);
        step.actions.iter().flat_map(describe).collect()
    }

    pub(in crate::repair) fn actions(&self) -> impl Iterator<Item = &Action> {
        self.steps.iter().flat_map(|step| &step.actions)
    }
}
