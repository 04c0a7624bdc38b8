//! Takes a repair back, however far it got.
//!
//! What it changed in the cluster goes back through etcd and the API, so no write since the repair is lost. Only the
//! undo of a restore returns to older data, and that keeps the newer data beside it.

use serde::{Deserialize, Serialize};

use super::executor::Executor;
use super::journal::{Journal, Record, Undo};
use crate::repair::action::{Act, Action, Start};
use crate::repair::context::{Context, retry};
use crate::repair::error::{RepairError, Result};
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;

/// An undo that has passed its checks.
pub(crate) struct Reversal {
    journal: Journal,
    info: NodeInfo,
    /// The actions that may have changed something, the last first.
    actions: Vec<Action>,
    is_at_old_addresses: bool,
}

/// What an undo is about to take back.
#[derive(Serialize, Deserialize)]
pub(crate) struct UndoSummary {
    pub(crate) backup: String,
    pub(crate) returns_to_older_data: bool,
    pub(in crate::repair) plan: String,
    /// The number of the node's last part.
    pub(in crate::repair) part: usize,
}

impl Reversal {
    pub(crate) fn summary(&self) -> UndoSummary {
        UndoSummary {
            backup: self.journal.folder.clone(),
            returns_to_older_data: self.actions.iter().any(Action::replaces_etcd_data),
            plan: self.journal.plan.clone(),
            part: self
                .journal
                .records
                .last()
                .map_or(0, |record| record.procedure.position.number),
        }
    }
}

impl Executor<'_> {
    pub(crate) fn prepare_undo(&self) -> Result<Reversal> {
        let here = self
            .scanner
            .this_node(self.around.system, &Moves::default())?;
        let mut journals = Journal::all(self.disk)?;
        let journal = journals
            .pop()
            .filter(|journal| journal.undo != Undo::Finished);
        let journal = journal.ok_or(RepairError::NothingToUndo)?;
        let info = journal
            .records
            .last()
            .ok_or(RepairError::NothingToUndo)?
            .procedure
            .info
            .clone();
        let mut actions: Vec<Action> = journal
            .records
            .iter()
            .flat_map(Record::begun)
            .cloned()
            .collect();
        actions.reverse();

        let context = self.context(&journal.plan, &info);
        for action in &actions {
            if let Action::Stop(stop) = action {
                stop.check(&context)?;
            }
            for path in action.act().files() {
                context.backup.require_unchanged(path)?;
            }
        }
        drop(context);
        let is_at_old_addresses = here.has_all(&info.old_addresses);
        Ok(Reversal {
            journal,
            info,
            actions,
            is_at_old_addresses,
        })
    }

    pub(crate) fn undo(&self, reversal: Reversal) -> Result<()> {
        let Reversal {
            mut journal,
            info,
            actions,
            is_at_old_addresses,
        } = reversal;
        journal.undo = Undo::Begun;
        journal.save(self.disk)?;
        let plan = journal.plan.clone();
        let context = self.context(&plan, &info);

        // The cluster serves either now, at the new address, or afterwards at the old one. Data from before a restore
        // has none of the repair's changes in it.
        let is_restore = actions
            .iter()
            .any(|action| matches!(action, Action::Restore(_)));
        let mut in_cluster = if is_restore {
            Ok(())
        } else {
            undo_in_cluster(&actions, &context)
        };
        undo_on_node(&actions, &context)?;
        if in_cluster.is_err() && is_at_old_addresses {
            in_cluster = retry(self.around.patience, || undo_in_cluster(&actions, &context));
        }
        in_cluster.map_err(|error| RepairError::ClusterNotUndone(Box::new(error)))?;
        journal.undo = Undo::Finished;
        journal.save(self.disk)
    }
}

fn undo_in_cluster(actions: &[Action], context: &Context) -> Result<()> {
    for action in actions {
        action.act().undo_in_cluster(context)?;
    }
    Ok(())
}

fn undo_on_node(actions: &[Action], context: &Context) -> Result<()> {
    if let Some(stop) = actions
        .iter()
        .find(|action| matches!(action, Action::Stop(_)))
    {
        stop.act().apply(context)?;
    }
    // etcd's data goes first, since its manifest may be hidden. The programs that read the files come last.
    let (data, others): (Vec<&Action>, Vec<&Action>) = actions
        .iter()
        .partition(|action| action.replaces_etcd_data());
    for action in data {
        action.act().undo_on_node(context)?;
    }
    for path in others.iter().flat_map(|action| action.act().files()) {
        if context.backup.put_back(path)? {
            context.say(&format!("put back {path}"));
        }
    }
    for action in others {
        action.act().undo_on_node(context)?;
    }
    Start.apply(context)
}
