//! Carries out a checked that has passed its checks: each action in turn with the journal behind it, then a last scan.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::executor::{Beginning, CheckedProcedure, Executor};
use super::journal::{Journal, Record};
use crate::repair::action::{Act, Action, Wait};
use crate::repair::context::{RepairEvent, holds, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::kubectl;
use crate::repair::plan::{Leftover, NodePart, PlanPosition, Procedure};

/// The last scan reads the cluster's objects from etcd's files, which are a moment behind.
const SETTLING: Duration = Duration::from_secs(30);

/// How a checked ended, if no action failed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    /// What the scan afterwards found broken.
    pub(crate) broken: Vec<Leftover>,
    /// False if no step asked the cluster whether the node is back, or the node has no kubectl to ask with.
    pub(crate) is_confirmed: bool,
    /// The newest first.
    pub(crate) backups: Vec<String>,
}

impl Executor<'_> {
    pub(crate) fn run(&self, checked: CheckedProcedure) -> Result<Ending> {
        let CheckedProcedure {
            procedure,
            start,
            journal,
        } = checked;
        let mut journal = match journal {
            Some(journal) => journal,
            None => Journal::begin(self.disk, &procedure.position.plan)?,
        };
        match start {
            Beginning::Afresh => {
                journal.records.push(Record {
                    procedure: procedure.clone(),
                    done: 0,
                    is_finished: false,
                });
                journal.save(self.disk)?;
                self.apply(&procedure, 0, &mut journal)?;
            }
            Beginning::Resumed(done) => self.apply(&procedure, done, &mut journal)?,
            Beginning::AlreadyDone => self.confirm_again(&procedure)?,
        }
        Ok(Ending {
            broken: self.scan_again(&procedure)?,
            is_confirmed: procedure
                .actions()
                .any(|action| matches!(action, Action::Wait(_)))
                && kubectl::is_installed(self.around.system).is_ok(),
            backups: Journal::prune(self.disk)?,
        })
    }

    fn apply(&self, procedure: &Procedure, done: usize, journal: &mut Journal) -> Result<()> {
        let context = self.context(&procedure.position.plan, &procedure.info);
        // What was done to files lasts, but a boot since the last run has started whatever that had stopped.
        let start = procedure
            .actions()
            .position(|action| matches!(action, Action::Start(_)));
        let is_started = start.is_some_and(|start| done > start);
        let mut index = 0;
        for (number, step) in (1..).zip(&procedure.steps) {
            (self.around.progress)(RepairEvent::Step {
                number,
                total: procedure.steps.len(),
                title: step.title.clone(),
            });
            for action in &step.actions {
                let is_repeated = match action {
                    Action::Stop(_) => !is_started,
                    Action::Start(_) | Action::Wait(_) => true,
                    _ => false,
                };
                if index >= done || is_repeated {
                    action.act().apply(&context)?;
                }
                index += 1;
                if index > done {
                    self.note_done(journal, procedure, index)?;
                }
            }
        }
        Ok(())
    }

    fn note_done(&self, journal: &mut Journal, procedure: &Procedure, done: usize) -> Result<()> {
        for record in &mut journal.records {
            if record.procedure.position.number == procedure.position.number {
                record.done = done;
                record.is_finished = done == procedure.actions().count();
            }
        }
        journal.save(self.disk)
    }

    /// Waits for a control plane that its own part could not wait for.
    pub(in crate::repair) fn confirm(&self, part: &NodePart) -> Result<()> {
        let info = self
            .scanner
            .this_node(self.around.system, &part.position.moves)?
            .node
            .info;
        let context = self.context(&part.position.plan, &info);
        Wait::OwnApiServer.apply(&context)?;
        Wait::Lease.apply(&context)
    }

    /// That it worked once does not show that it works now.
    fn confirm_again(&self, procedure: &Procedure) -> Result<()> {
        let context = self.context(&procedure.position.plan, &procedure.info);
        for action in procedure
            .actions()
            .filter(|action| matches!(action, Action::Wait(_)))
        {
            action.act().apply(&context)?;
        }
        Ok(())
    }

    fn scan_again(&self, procedure: &Procedure) -> Result<Vec<Leftover>> {
        // The first round of a restore leaves the node stopped, and its files as they were.
        if procedure
            .actions()
            .any(|action| matches!(action, Action::CompareLog(_)))
        {
            return Ok(Vec::new());
        }
        let PlanPosition { moves, next, .. } = &procedure.position;
        let mut broken: Vec<Leftover> = Vec::new();
        // An object that has commands for the operator will not mend by waiting.
        let settled = retry(SETTLING.min(self.around.patience), || {
            broken = self
                .scanner
                .broken(self.around.system, moves, next.is_none())?;
            holds(broken.iter().all(|leftover| !leftover.commands.is_empty()))
        });
        match settled {
            Ok(()) if broken.is_empty() => (self.around.progress)(RepairEvent::Did(
                "a new scan of this node is clean".to_owned(),
            )),
            Ok(()) | Err(RepairError::NotYet) => {}
            Err(error) => return Err(error),
        }
        Ok(broken)
    }
}
