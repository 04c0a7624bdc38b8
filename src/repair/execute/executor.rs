//! The one repair that may run on a node, and the checks that it makes before any change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::rescan::{FreshScan, Scanner};
use crate::repair::action::Action;
use crate::repair::context::{Context, Surroundings};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::disk::{Disk, Lock};
use crate::repair::journal::{Journal, JournalState, Journals};
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::{NodePart, Procedure};

/// Only root can open it, and so only root can hold it.
const LOCK: &str = "/run/kdoctor/lock";
/// It is there if the last repair could not even write its journal. /run is memory, so a full disk does not stop this.
pub(super) const NOT_BEGUN: &str = "/run/kdoctor/not-begun";

pub(crate) struct Executor<'a> {
    pub(super) around: Surroundings<'a>,
    pub(super) scanner: Scanner<'a>,
    pub(super) disk: Disk<'a>,
    _lock: Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Beginning {
    Afresh,
    /// An earlier run stopped after this many actions.
    Resumed(usize),
    AlreadyDone,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(around: Surroundings<'a>, scanner: Scanner<'a>) -> Result<Self> {
        let disk = Disk(around.system);
        disk.touch(LOCK)?;
        let lock = disk.lock(LOCK)?.ok_or(RepairError::Busy)?;
        Ok(Self {
            around,
            scanner,
            disk,
            _lock: lock,
        })
    }

    pub(super) fn context<'c>(&'c self, plan: &'c str, info: &'c NodeInfo) -> Context<'c> {
        Context::new(self.around, &self.scanner, plan, info)
    }

    pub(super) fn rescan(&self, moves: &Moves) -> Result<FreshScan> {
        self.scanner.this_node(self.around.system, moves)
    }

    pub(super) fn this_node(&self) -> Result<NodeInfo> {
        Ok(self.rescan(&Moves::default())?.node.info)
    }

    /// `node` is this node's name. Every request that follows [`Self::status`] has it from there.
    pub(super) fn journals(&self, node: &str) -> Result<Journals> {
        Journals::read(self.disk, node)
    }

    pub(super) fn newest_journal(&self, node: &str) -> Result<Journal> {
        self.journals(node)?
            .readable
            .pop()
            .ok_or(RepairError::NoJournal)
    }

    /// Whether a majority serves, here or at one of the endpoints. `None` if this node has no etcd to ask with.
    pub(crate) fn ask_etcd(
        &self,
        mut endpoints: Vec<String>,
        own_counts: bool,
    ) -> Result<Option<bool>> {
        let info = self.this_node()?;
        let Some(etcd) = &info.etcd else {
            return Ok(None);
        };
        if own_counts {
            endpoints.insert(0, etcd.client_url.clone());
        }
        let context = self.context("", &info);
        Ok(Some(context.members()?.first_serving(&endpoints).is_some()))
    }

    /// Scans the node again, and makes the part's steps for what is there now.
    fn procedure_for(&self, part: &NodePart) -> Result<Procedure> {
        let here = self.rescan(&part.position.moves)?;
        here.require_ready_for(part.info())?;
        part.procedure_on(here.node)
    }

    /// Checks this node's parts of a new plan, as far as that can be done before the part with the number `first`.
    /// `etcd_bytes` is the size of the largest member's data.
    pub(crate) fn rehearse(
        &self,
        parts: &[NodePart],
        first: usize,
        etcd_bytes: u64,
    ) -> Result<Vec<Procedure>> {
        let procedures = parts
            .iter()
            .filter(|part| !part.is_recovery())
            .map(|part| self.procedure_for(part))
            .collect::<Result<Vec<_>>>()?;
        for procedure in &procedures {
            let mut context = self.context(&procedure.position.plan, &procedure.info);
            // An earlier backup of the same plan may be there, and says nothing about this run.
            context.backup.folder = self.disk.unused_name(&context.backup.folder);
            for action in procedure.actions() {
                if procedure.position.number == first || !action.depends_on_earlier_parts() {
                    action.act().check(&context)?;
                } else if matches!(action, Action::Restore(_)) {
                    context.etcd_tools()?.restorer()?;
                }
            }
        }
        self.require_room(&procedures, etcd_bytes)
            .inspect_err(|_| drop(self.disk.touch(NOT_BEGUN)))?;
        Ok(procedures)
    }

    /// The folders are mostly on one disk, so their needs add up. A restore backs up in its first part only.
    fn require_room(&self, procedures: &[Procedure], etcd_bytes: u64) -> Result<()> {
        let mut counted = Vec::new();
        let mut by_disk: BTreeMap<u64, (String, u64, u64)> = BTreeMap::new();
        for procedure in procedures {
            for action in procedure.actions() {
                if counted.contains(&std::mem::discriminant(action)) {
                    continue;
                }
                counted.push(std::mem::discriminant(action));
                for (folder, bytes) in action.act().room(&procedure.info, etcd_bytes) {
                    let (disk, free) = self.disk.free_space(&folder)?;
                    by_disk.entry(disk).or_insert((folder, free, 0)).2 += bytes;
                }
            }
        }
        match by_disk
            .into_values()
            .find(|(_, free, needed)| needed > free)
        {
            Some((folder, _, needed)) => Err(RepairError::NoRoom {
                needed: needed.div_ceil(1 << 20),
                folder,
            }),
            None => Ok(()),
        }
    }

    /// Checks what is left of a part of the repair that this node has begun.
    pub(crate) fn check(&self, part: &NodePart) -> Result<(Procedure, Beginning)> {
        let journal = self.newest_journal(part.node_name())?;
        if journal.repair.plan != part.position.plan || journal.state != JournalState::Standing {
            return Err(RepairError::NoJournal);
        }
        let (procedure, beginning, done) = match journal.record(part.position.number).cloned() {
            Some(record) if record.is_finished => {
                return Ok((record.procedure, Beginning::AlreadyDone));
            }
            Some(record) => (
                record.procedure,
                Beginning::Resumed(record.done),
                record.done,
            ),
            None => (self.procedure_for(part)?, Beginning::Afresh, 0),
        };
        let context = self.context(&procedure.position.plan, &procedure.info);
        for (index, action) in procedure.actions().enumerate() {
            // A boot since the last run has started what that had stopped, and it is about to be stopped again.
            let guards_a_stop = action.guards_quorum() && !procedure.is_started_after(done);
            if index >= done || guards_a_stop {
                action.act().check(&context)?;
            }
            // A run that stopped in here may have hidden etcd's manifest. It had checked the later actions.
            if index == done && action.replaces_etcd_data() {
                break;
            }
        }
        drop(context);
        Ok((procedure, beginning))
    }
}
