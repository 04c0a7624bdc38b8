//! Begins a repair's journal, closes one that will not be finished, and clears up after either.

use super::executor::{Executor, NOT_BEGUN};
use crate::repair::action::{Act, HANDOFF, Start};
use crate::repair::error::{RepairError, Result};
use crate::repair::journal::{JournalState, Repair};

impl Executor<'_> {
    /// `node` is this node's name. `keeps_handoff` is for a folder that the operator has brought from the node before.
    pub(crate) fn begin(&self, node: &str, repair: Repair, keeps_handoff: bool) -> Result<()> {
        self.disk.touch(NOT_BEGUN)?;
        let mut addresses = self.around.system.addresses();
        let own: Vec<_> = repair
            .parts
            .iter()
            .filter(|part| part.node_name() == node)
            .collect();
        addresses.retain(|address| own.iter().any(|part| part.counts_on(*address)));
        self.clear_handoffs(keeps_handoff.then_some(&repair.plan))?;
        self.journals(node)?
            .begin(self.disk, repair, node, addresses)?;
        self.disk.remove(NOT_BEGUN)
    }

    /// The backup stays, so `--undo` still works.
    pub(crate) fn abandon(&self, node: &str) -> Result<()> {
        let mut journal = self.newest_journal(node)?;
        if self.is_half_exchanged(&journal) {
            return Err(RepairError::HalfExchanged);
        }
        if let Some(record) = journal.records.last() {
            let context = self.context(&journal.repair.plan, &record.procedure.info);
            for action in journal.begun() {
                action.act().clear_away(&context)?;
            }
            // The next repair may find the files right, and would then leave the kubelet as it is.
            if journal.has_left_kubelet_stopped() || journal.state == JournalState::BeingUndone {
                Start.apply(&context)?;
            }
        }
        self.clear_handoffs(None)?;
        journal.state = JournalState::Abandoned;
        journal.save(self.disk)
    }

    /// For when nothing is left to do on any node.
    pub(crate) fn tidy(&self, node: &str) -> Result<()> {
        self.clear_handoffs(None)?;
        self.journals(node)?
            .remove_mark_unless_unfinished(self.disk)
    }

    /// Each holds every Secret.
    pub(super) fn clear_handoffs(&self, kept_plan: Option<&str>) -> Result<()> {
        for plan in self.disk.list(HANDOFF)? {
            if kept_plan != Some(&plan) {
                self.disk.remove(&format!("{HANDOFF}/{plan}"))?;
            }
        }
        Ok(())
    }
}
