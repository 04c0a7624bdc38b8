//! What a node says of itself and of its last repair, from which the coordinator decides what a request means.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::executor::{Executor, NOT_BEGUN};
use crate::cluster::GivenMove;
use crate::repair::action::{HANDOFF, is_half_exchanged};
use crate::repair::error::Result;
use crate::repair::journal::{Journal, JournalState, Repair};
use crate::repair::node_info::NodeInfo;

#[derive(Serialize, Deserialize)]
pub(crate) struct NodeStatus {
    pub(crate) info: NodeInfo,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) etcd_bytes: u64,
    pub(crate) last: Option<LastRepair>,
    /// The moves that were given to each repair that has changed this node and is not undone.
    pub(crate) made_moves: Vec<MadeMoves>,
    /// Why some journals cannot be read.
    pub(crate) damaged: Vec<String>,
    /// Whether there was a repair after `last` that left no readable journal.
    pub(crate) has_later_failure: bool,
    /// The plans whose handoff folder is here.
    pub(crate) handoffs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LastRepair {
    pub(crate) repair: Repair,
    pub(crate) state: JournalState,
    pub(crate) is_unfinished: bool,
    /// The numbers of this node's parts that have begun, and of those that are finished.
    pub(crate) begun: Vec<usize>,
    pub(crate) finished: Vec<usize>,
    /// The title of the step at which it stopped.
    pub(crate) next_step: Option<String>,
    pub(crate) has_left_kubelet_stopped: bool,
    /// Only the journal knows where the parts of etcd's data are.
    pub(crate) is_half_exchanged: bool,
    /// The node has lost an address that the plan counts on.
    pub(crate) has_moved_on: bool,
    /// The node's files are still as the repair left them.
    pub(crate) is_in_place: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MadeMoves {
    pub(crate) repair: String,
    pub(crate) moves: Vec<GivenMove>,
    pub(crate) is_whole: bool,
}

impl Executor<'_> {
    pub(crate) fn status(&self) -> Result<NodeStatus> {
        let info = self.this_node()?;
        let (journals, addresses) = (self.journals(&info.name)?, self.around.system.addresses());
        let mut made_moves = Vec::new();
        for journal in &journals.readable {
            if journal.state != JournalState::Undone && !journal.records.is_empty() {
                let is_whole =
                    journal.state == JournalState::Standing && journal.has_all_parts_finished();
                made_moves.push(MadeMoves {
                    repair: journal.repair.title(),
                    moves: journal.repair.given_moves(),
                    is_whole,
                });
            }
        }
        let folders = info.etcd.iter().flat_map(|etcd| etcd.folders());
        Ok(NodeStatus {
            etcd_bytes: folders
                .filter_map(|folder| self.disk.size(&folder).ok())
                .sum(),
            last: journals
                .newest()
                .map(|journal| self.last_repair(journal, &addresses)),
            has_later_failure: journals.is_newest_damaged || self.disk.exists(NOT_BEGUN),
            handoffs: self.disk.list(HANDOFF)?,
            damaged: journals.damaged,
            info,
            addresses,
            made_moves,
        })
    }

    fn last_repair(&self, journal: &Journal, addresses: &[IpAddr]) -> LastRepair {
        let (mut begun, mut finished, mut is_in_place) = (Vec::new(), Vec::new(), true);
        for record in &journal.records {
            let procedure = &record.procedure;
            begun.push(procedure.position.number);
            finished.extend(record.is_finished.then_some(procedure.position.number));
            let context = self.context(&journal.repair.plan, &procedure.info);
            // A file that cannot be read, or that has other addresses by now, is not as the repair left it.
            is_in_place &= procedure
                .actions()
                .all(|action| action.act().is_in_place(&context).unwrap_or(false));
        }
        let unfinished = journal.records.last().filter(|record| !record.is_finished);
        LastRepair {
            repair: journal.repair.clone(),
            state: journal.state,
            is_unfinished: journal.is_unfinished(),
            next_step: unfinished
                .and_then(|record| record.procedure.step_at(record.done))
                .map(|step| step.title.clone()),
            has_left_kubelet_stopped: journal.has_left_kubelet_stopped(),
            is_half_exchanged: self.is_half_exchanged(journal),
            has_moved_on: journal
                .addresses
                .iter()
                .any(|address| !addresses.contains(address)),
            begun,
            finished,
            is_in_place,
        }
    }

    pub(super) fn is_half_exchanged(&self, journal: &Journal) -> bool {
        let Some(record) = journal.records.last().filter(|_| journal.is_unfinished()) else {
            return false;
        };
        let is_replacing = record
            .next_action()
            .is_some_and(|action| action.replaces_etcd_data());
        is_half_exchanged(
            &self.context(&journal.repair.plan, &record.procedure.info),
            is_replacing && journal.state == JournalState::Standing,
        )
    }
}
