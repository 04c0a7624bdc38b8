//! Carries out one part: each action with the journal behind it, then a last scan.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::executor::{Beginning, Executor};
use crate::repair::action::{Act, Action, Wait};
use crate::repair::context::{Context, RepairEvent, holds, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::kubectl;
use crate::repair::journal::{Journal, Record};
use crate::repair::plan::{Leftover, NodePart, PlanPosition, Procedure};

/// The last scan reads the cluster's objects from etcd's files, which are a moment behind.
const SETTLING: Duration = Duration::from_secs(30);

/// How a part ended, if no step failed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) procedure: Procedure,
    /// What the scan afterwards found broken.
    pub(crate) broken: Vec<Leftover>,
    /// What the API showed to be broken, and no step repairs.
    pub(crate) left: Vec<Leftover>,
    /// The objects that were not patched. The repair stays unfinished, so that the same request tries them again.
    pub(crate) unpatched: Vec<Leftover>,
    /// False if no step asked the cluster whether the node is back, or the node has no kubectl to ask with.
    pub(crate) is_confirmed: bool,
    /// The newest first.
    pub(crate) backups: Vec<String>,
}

impl Executor<'_> {
    /// `is_unattended` leaves the workloads for a run that somebody watches.
    pub(crate) fn run(&self, part: &NodePart, is_unattended: bool) -> Result<Ending> {
        let (procedure, beginning) = self.check(part)?;
        let mut journal = self.newest_journal(part.node_name())?;
        if beginning == Beginning::Afresh {
            journal.records.push(Record {
                procedure: procedure.clone(),
                done: 0,
                is_finished: false,
            });
            journal.save(self.disk)?;
        }
        let context = self.context(&procedure.position.plan, &procedure.info);
        let unpatched = match self.apply(&context, &procedure, &mut journal, is_unattended) {
            Ok(()) => Vec::new(),
            Err(RepairError::ObjectsRefused(objects)) => objects,
            Err(error) => return Err(self.explained(error)),
        };
        let left = context.left.take();
        drop(context);
        Ok(Ending {
            broken: if part.is_preparation() {
                Vec::new()
            } else {
                self.scan_again(&procedure, unpatched.is_empty())?
            },
            is_confirmed: procedure.actions().any(|action| {
                matches!(
                    action,
                    Action::Wait(Wait::Lease | Wait::Endpoint | Wait::Learner)
                )
            }) && kubectl::is_installed(self.around.system, &procedure.info).is_ok(),
            backups: self.journals(part.node_name())?.prune(self.disk)?,
            procedure,
            left,
            unpatched,
        })
    }

    fn apply(
        &self,
        context: &Context,
        procedure: &Procedure,
        journal: &mut Journal,
        is_unattended: bool,
    ) -> Result<()> {
        let number = procedure.position.number;
        let done = journal.record(number).map_or(0, |record| record.done);
        let total = procedure.actions().count();
        let mut index = 0;
        for (step_number, step) in (1..).zip(&procedure.steps) {
            if (self.around.is_interrupted)() {
                return Err(RepairError::Interrupted);
            }
            (self.around.progress)(RepairEvent::Step {
                number: step_number,
                total: procedure.steps.len(),
                title: step.title.clone(),
            });
            for action in &step.actions {
                if is_unattended && index >= done && action.changes_workloads() {
                    return Err(RepairError::NotAtBoot(
                        "the rest of this repair changes workloads",
                    ));
                }
                // What was done to files lasts, but a boot since the last run has started whatever that had stopped.
                // And that the node worked once does not show that it works now.
                let is_repeated = match action {
                    Action::Stop(_) => done < total && !procedure.is_started_after(done),
                    Action::Start(_) => done < total,
                    // It comes before the stop, which may have taken the only server behind that address.
                    Action::Wait(Wait::NewEndpoint(_)) => false,
                    Action::Wait(_) => true,
                    _ => false,
                };
                if index >= done || is_repeated {
                    action.act().apply(context)?;
                }
                index += 1;
                if index > done {
                    for record in &mut journal.records {
                        if record.procedure.position.number == number {
                            (record.done, record.is_finished) = (index, index == total);
                        }
                    }
                    journal.save(self.disk)?;
                }
            }
        }
        Ok(())
    }

    /// Waits for a node that its own part could not wait for, or did in an earlier run. False if it has no way to ask.
    pub(crate) fn confirm(&self, part: &NodePart) -> Result<bool> {
        let info = self.rescan(&part.position.moves)?.node.info;
        let context = self.context(&part.position.plan, &info);
        let signs = part.signs_of_life();
        for sign in &signs {
            sign.apply(&context)?;
        }
        Ok(!signs.is_empty() && kubectl::is_installed(self.around.system, &info).is_ok())
    }

    fn scan_again(&self, procedure: &Procedure, may_settle: bool) -> Result<Vec<Leftover>> {
        let PlanPosition { moves, next, .. } = &procedure.position;
        let mut broken: Vec<Leftover> = Vec::new();
        // An object that has commands for the operator will not mend by waiting.
        let settled = retry(SETTLING.min(self.around.patience), || {
            broken = self
                .scanner
                .broken(self.around.system, moves, next.is_none())?;
            holds(
                !may_settle
                    || (self.around.is_interrupted)()
                    || broken.iter().all(|leftover| !leftover.commands.is_empty()),
            )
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
