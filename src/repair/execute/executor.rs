//! Works out what this node is to do now, and checks all of it.
//!
//! Nothing here changes the node, so an error from here is a refusal. `run` and `undo` make the changes.

use serde::{Deserialize, Serialize};

use super::journal::{Journal, Record};
use super::rescan::Scanner;
use crate::repair::action::{Action, HANDOFF};
use crate::repair::context::{Context, Surroundings};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::disk::{Disk, Lock};
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::{NodePart, Plan, PlanPosition, Procedure, RepairInput};

/// A repair locks this folder itself. It is on every node, and a lock on it leaves nothing behind.
const LOCKED_FOLDER: &str = "/etc";

/// The one repair that may run on this node for as long as this lives.
pub(crate) struct Executor<'a> {
    pub(in crate::repair) around: Surroundings<'a>,
    pub(in crate::repair) scanner: Scanner<'a>,
    pub(in crate::repair) disk: Disk<'a>,
    _lock: Lock,
}

/// A procedure that has passed its checks.
pub(crate) struct CheckedProcedure {
    pub(crate) procedure: Procedure,
    pub(crate) start: Beginning,
    /// The journal that it continues.
    pub(in crate::repair) journal: Option<Journal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Beginning {
    Afresh,
    /// An earlier run stopped after this many actions.
    Resumed(usize),
    /// An earlier run finished, and the node is still as that left it.
    AlreadyDone,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(around: Surroundings<'a>, scanner: Scanner<'a>) -> Result<Self> {
        let disk = Disk(around.system);

        let lock = disk.lock(LOCKED_FOLDER)?.ok_or(RepairError::Busy)?;
        Ok(Self {
            around,
            scanner,
            disk,
            _lock: lock,
        })
    }

    pub(in crate::repair) fn context<'c>(
        &'c self,
        plan: &'c str,
        info: &'c NodeInfo,
    ) -> Context<'c> {
        Context::new(self.around, &self.scanner, plan, info)
    }

    /// The rest of a repair that was interrupted, unless the node has moved again since.
    pub(crate) fn interrupted(&self) -> Result<Option<CheckedProcedure>> {
        let Some(journal) = Journal::newest(self.disk)? else {
            return Ok(None);
        };
        let Some(record) = journal.unfinished().cloned() else {
            return Ok(None);
        };
        let node = self
            .scanner
            .this_node(self.around.system, &Moves::default())?;
        if !node.has_all(&record.procedure.info.new_addresses) && !is_replacing_data(&record) {
            return Ok(None);
        }
        self.checked(
            record.procedure,
            Beginning::Resumed(record.done),
            Some(journal),
        )
        .map(Some)
    }

    /// The plan for a cluster. Where the files suggest that etcd has no quorum, etcd is asked.
    pub(crate) fn plan(&self, input: &RepairInput) -> Result<Plan> {
        let Some(endpoints) = input.quorum_in_doubt() else {
            return Plan::repair(input, None);
        };
        // Each node must come to the same plan, and quorum comes and goes while they do their parts.
        let restore = Plan::repair(input, Some(false));
        if let Ok(plan) = &restore
            && self.has_begun(plan)?
        {
            return restore;
        }
        let in_place = Plan::repair(input, Some(true))?;
        if self.has_begun(&in_place)? {
            return Ok(in_place);
        }
        Plan::repair(input, self.ask_etcd(endpoints)?)
    }

    /// Whether a majority serves, here or at one of the endpoints. `None` if this node has no etcd to ask with.
    pub(in crate::repair) fn ask_etcd(&self, mut endpoints: Vec<String>) -> Result<Option<bool>> {
        let info = self
            .scanner
            .this_node(self.around.system, &Moves::default())?
            .node
            .info;
        let Some(etcd) = &info.etcd else {
            return Ok(None);
        };
        endpoints.insert(0, etcd.client_url.clone());
        let context = self.context("", &info);
        Ok(Some(
            context.etcd_tools()?.first_serving(&endpoints).is_some(),
        ))
    }

    fn has_begun(&self, plan: &Plan) -> Result<bool> {
        let Some(id) = plan.id() else {
            return Ok(false);
        };
        let is_in_journal = Journal::newest(self.disk)?.is_some_and(|journal| journal.is_for(id));
        Ok(is_in_journal || self.disk.exists(&format!("{HANDOFF}/{id}")))
    }

    /// This node's next part in a plan, or its last if it has done them all. `None` if it has none.
    pub(crate) fn next_part<'p>(
        &self,
        input: &RepairInput,
        plan: &'p Plan,
    ) -> Result<Option<&'p NodePart>> {
        if plan.parts.is_empty() && plan.unproven.is_some() {
            return Ok(None);
        }
        let here = self
            .scanner
            .this_node(self.around.system, &Moves::default())?;
        if !input.nodes.iter().any(|node| here.is(&node.info)) {
            return Err(RepairError::NotInInput(here.node.info.name));
        }
        let journal = Journal::newest(self.disk)?;
        let is_finished = |PlanPosition { plan, number, .. }: &PlanPosition| {
            let record = journal
                .iter()
                .filter(|journal| journal.is_for(plan))
                .find_map(|journal| journal.record(*number));
            record.is_some_and(|record| record.is_finished)
        };
        let own: Vec<&NodePart> = plan
            .parts
            .iter()
            .filter(|part| here.is(&part.node.info))
            .collect();
        Ok(own
            .iter()
            .find(|part| !is_finished(&part.position))
            .or(own.last())
            .copied())
    }

    /// Scans the node again, and makes the part's steps for what is there now.
    pub(crate) fn prepare(&self, part: &NodePart) -> Result<CheckedProcedure> {
        let PlanPosition {
            plan,
            number,
            moves,
            ..
        } = &part.position;
        let here = self.scanner.this_node(self.around.system, moves)?;
        here.require_ready_for(&part.node.info)?;
        let newest = Journal::newest(self.disk)?;
        let Some(journal) = newest.clone().filter(|journal| journal.is_for(plan)) else {
            if newest
                .as_ref()
                .and_then(Journal::unfinished)
                .is_some_and(is_replacing_data)
            {
                return Err(RepairError::UnfinishedRestore);
            }
            return self.checked(part.procedure_on(here.node)?, Beginning::Afresh, None);
        };
        match journal.record(*number).cloned() {
            None => self.checked(
                part.procedure_on(here.node)?,
                Beginning::Afresh,
                Some(journal),
            ),
            Some(record) if !record.is_finished => self.checked(
                record.procedure,
                Beginning::Resumed(record.done),
                Some(journal),
            ),
            Some(record) if self.is_in_place(&record.procedure) => Ok(CheckedProcedure {
                procedure: record.procedure,
                start: Beginning::AlreadyDone,
                journal: Some(journal),
            }),
            Some(_) => self.checked(part.procedure_on(here.node)?, Beginning::Afresh, None),
        }
    }

    /// Makes those checks of a part that do not depend on the parts before it.
    pub(in crate::repair) fn rehearse(&self, part: &NodePart) -> Result<()> {
        let here = self
            .scanner
            .this_node(self.around.system, &part.position.moves)?;
        here.require_ready_for(&part.node.info)?;
        let procedure = part.procedure_on(here.node)?;
        let context = self.context(&procedure.position.plan, &procedure.info);
        for action in procedure.actions() {
            if !action.depends_on_earlier_parts() {
                action.act().check(&context)?;
            }
        }
        if procedure
            .actions()
            .any(|action| matches!(action, Action::CompareLog(_)))
        {
            context.etcd_tools()?.restorer()?;
        }
        Ok(())
    }

    /// A file that cannot be read, or that has other addresses by now, is not as the repair left it.
    fn is_in_place(&self, procedure: &Procedure) -> bool {
        let context = self.context(&procedure.position.plan, &procedure.info);
        procedure
            .actions()
            .all(|action| action.act().is_in_place(&context).unwrap_or(false))
    }

    fn checked(
        &self,
        procedure: Procedure,
        start: Beginning,
        journal: Option<Journal>,
    ) -> Result<CheckedProcedure> {
        let done = if let Beginning::Resumed(done) = start {
            done
        } else {
            0
        };
        let mut context = self.context(&procedure.position.plan, &procedure.info);
        if journal.is_none() {
            // An earlier backup of the same plan may be there, and says nothing about this run.
            context.backup.folder = self.disk.unused_name(&context.backup.folder);
        }
        for (index, action) in procedure.actions().enumerate().skip(done) {
            action.act().check(&context)?;
            // A run that stopped in here may have hidden etcd's manifest. It had checked the later actions.
            if index == done && action.replaces_etcd_data() {
                break;
            }
        }
        drop(context);
        Ok(CheckedProcedure {
            procedure,
            start,
            journal,
        })
    }
}

/// While etcd's data is being replaced, only this journal knows where its parts are.
fn is_replacing_data(record: &Record) -> bool {
    record
        .procedure
        .actions()
        .nth(record.done)
        .is_some_and(Action::replaces_etcd_data)
}
