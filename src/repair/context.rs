//! What an action works with: the node, its backup, its tools, and a way to wait and to tell the operator.

use std::cell::{OnceCell, RefCell};
use std::time::{Duration, Instant};

use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::ObjectName;
use super::plan::Leftover;

use super::error::{RepairError, Result};
use super::host::backup::{self, Backup};
use super::host::disk::Disk;
use super::host::system::System;
use super::host::tools::etcd::EtcdTools;
use super::host::tools::members::Members;
use super::host::tools::runtime::Runtime;
use super::node_info::NodeInfo;
use crate::cluster::GivenMove;

const SHORTEST_REST: Duration = Duration::from_millis(500);
/// Long enough for containers to stop.
const GRACE: Duration = Duration::from_secs(8);
const LONGEST_REST: Duration = Duration::from_secs(3);

/// What a running repair has to say.
#[derive(Serialize, Deserialize)]
pub(crate) enum RepairEvent {
    Heading(String),
    Step {
        number: usize,
        total: usize,
        title: String,
    },
    Did(String),
    /// Something that the operator should know, and that does not stop the repair.
    Caution(String),
}

/// Scans objects that the API gave, so that the rules say which of their places are stale.
pub(super) trait ObjectScanner {
    /// `own_ranges` are the pod and Service ranges that stay.
    fn corrected(
        &self,
        object: &Value,
        moves: &[GivenMove],
        own_ranges: &[IpNetwork],
    ) -> Result<Value>;
    /// The objects of a list that a repair may patch, and what is broken in the others.
    fn stale_in(
        &self,
        list: String,
        moves: &[GivenMove],
        own_ranges: &[IpNetwork],
    ) -> Result<(Vec<ObjectName>, Vec<Leftover>)>;
    /// The kinds whose lists are worth scanning.
    fn kinds_with_addresses(&self) -> Vec<String>;
}

/// What stays the same for a whole run.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub(crate) system: &'a dyn System,
    /// How long each wait may take.
    pub(crate) patience: Duration,
    pub(crate) progress: &'a dyn Fn(RepairEvent),
    /// Whether the operator has asked it to stop after the present step.
    pub(crate) is_interrupted: &'a dyn Fn() -> bool,
}

pub(super) struct Context<'a> {
    pub(super) system: &'a dyn System,
    pub(super) disk: Disk<'a>,
    pub(super) info: &'a NodeInfo,
    /// The plan's id.
    pub(super) plan: &'a str,
    pub(super) backup: Backup<'a>,
    pub(super) objects: &'a dyn ObjectScanner,
    pub(super) patience: Duration,
    pub(super) progress: &'a dyn Fn(RepairEvent),
    is_interrupted: &'a dyn Fn() -> bool,
    /// What a step has found that a person must change.
    pub(super) left: RefCell<Vec<Leftover>>,
    etcd_tools: OnceCell<EtcdTools<'a>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        around: Surroundings<'a>,
        objects: &'a dyn ObjectScanner,
        plan: &'a str,
        info: &'a NodeInfo,
    ) -> Self {
        let disk = Disk(around.system);
        Self {
            system: around.system,
            disk,
            info,
            plan,
            backup: Backup {
                disk,
                folder: backup::folder_of(plan),
            },
            objects,
            patience: around.patience,
            progress: around.progress,
            is_interrupted: around.is_interrupted,
            left: RefCell::default(),
            etcd_tools: OnceCell::new(),
        }
    }

    pub(super) fn say(&self, text: &str) {
        (self.progress)(RepairEvent::Did(text.to_owned()));
    }

    pub(super) fn caution(&self, text: &str) {
        (self.progress)(RepairEvent::Caution(text.to_owned()));
    }

    pub(super) fn runtime(&self) -> Result<Runtime> {
        Runtime::find(self.system, &self.info.runtime_endpoint)
    }

    pub(super) fn members(&self) -> Result<Members<'a>> {
        Ok(Members {
            system: self.system,
            credentials: &self.info.require_etcd()?.credentials,
        })
    }

    pub(super) fn etcd_tools(&self) -> Result<&EtcdTools<'a>> {
        if let Some(tools) = self.etcd_tools.get() {
            return Ok(tools);
        }
        let tools = EtcdTools::find(self.system, self.info.require_etcd()?, self.runtime()?);
        Ok(self.etcd_tools.get_or_init(|| tools))
    }

    /// After Ctrl-C a step may finish, but it may not wait for minutes.
    pub(super) fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut noticed: Option<Instant> = None;
        retry(self.patience, || match attempt() {
            Err(_)
                if (self.is_interrupted)()
                    && noticed.get_or_insert_with(Instant::now).elapsed() > GRACE =>
            {
                Ok(Err(RepairError::Interrupted))
            }
            outcome => outcome.map(Ok),
        })?
    }

    /// Tries until it works, and then says `what`, which is worded as a fact.
    pub(super) fn wait<T>(&self, what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let value = self.retry(attempt).map_err(|last| match last {
            RepairError::Interrupted => last,
            _ => RepairError::TimedOut {
                what: what.to_owned(),
                last: Box::new(last),
            },
        })?;
        self.say(what);
        Ok(value)
    }
}

/// The first success, or the last error once the time is up.
pub(crate) fn retry<T, E>(
    patience: Duration,
    mut attempt: impl FnMut() -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    let started = Instant::now();
    loop {
        let tried = Instant::now();
        match attempt() {
            // On a slow node, attempts without a rest would take the processor from what they are waiting for.
            Err(_) if started.elapsed() < patience => {
                std::thread::sleep((2 * tried.elapsed()).clamp(SHORTEST_REST, LONGEST_REST))
            }
            outcome => return outcome,
        }
    }
}

/// Turns a condition into an attempt.
pub(super) fn holds(condition: bool) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(RepairError::NotYet)
    }
}
