//! What a repair set out to do, and how far it has got on this node. It lies in the backup, and is on the disk before
//! each action begins, so that a run after a power cut can finish the work or take it back.

mod repair;
mod store;
mod unnumbered;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub(crate) use self::repair::Repair;
pub(super) use self::store::Journals;
use super::action::Action;
use super::plan::{NodePart, Procedure};

/// Goes up with any change that an older release would misread. `testdata/formats` has a sample of each that is released.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Journal {
    format: u32,
    pub(super) repair: Repair,
    /// The backup folder that holds it.
    #[serde(skip)]
    pub(super) folder: String,
    /// Counts this node's repairs. A clock cannot order them, as it may be wrong after a power cut.
    sequence: u64,
    /// This node's name, by which the plan has its parts.
    node: String,
    /// Those of the node's addresses that the plan counts on.
    pub(super) addresses: Vec<IpAddr>,
    /// One for each of its parts that has begun.
    pub(super) records: Vec<Record>,
    pub(super) state: JournalState,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) procedure: Procedure,
    /// How many of its actions have finished. The next one may have begun.
    pub(super) done: usize,
    pub(super) is_finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum JournalState {
    /// Under way, or finished.
    Standing,
    Abandoned,
    BeingUndone,
    Undone,
}

impl Record {
    pub(super) fn begun(&self) -> impl Iterator<Item = &Action> {
        self.procedure.actions().take(self.done + 1)
    }

    pub(super) fn next_action(&self) -> Option<&Action> {
        self.procedure.actions().nth(self.done)
    }
}

impl Journal {
    pub(super) fn record(&self, number: usize) -> Option<&Record> {
        self.records
            .iter()
            .find(|record| record.procedure.position.number == number)
    }

    pub(super) fn own_parts(&self) -> impl Iterator<Item = &NodePart> {
        self.repair
            .parts
            .iter()
            .filter(|part| part.node_name() == self.node)
    }

    pub(super) fn has_all_parts_finished(&self) -> bool {
        self.own_parts().all(|part| {
            self.record(part.position.number)
                .is_some_and(|record| record.is_finished)
        })
    }

    /// Whether the repair, or its undo, has more to do on this node.
    pub(super) fn is_unfinished(&self) -> bool {
        match self.state {
            JournalState::Standing => !self.has_all_parts_finished(),
            JournalState::BeingUndone => true,
            JournalState::Abandoned | JournalState::Undone => false,
        }
    }

    /// The actions that may have changed something, in their order.
    pub(super) fn begun(&self) -> Vec<&Action> {
        self.records.iter().flat_map(Record::begun).collect()
    }

    /// Unless the node has booted since.
    pub(super) fn has_left_kubelet_stopped(&self) -> bool {
        let mut is_stopped = false;
        for record in &self.records {
            for (index, action) in record.begun().enumerate() {
                match action {
                    Action::Stop(_) => is_stopped = true,
                    Action::Start(_) if index < record.done => is_stopped = false,
                    _ => {}
                }
            }
        }
        is_stopped
    }
}
