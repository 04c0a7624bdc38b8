//! The one repair. `kdoctor plan` prints it, and `kdoctor repair` runs it.
//!
//! `plan` turns findings into ordered actions, and each of those in `action` can describe, check, apply and undo
//! itself. On each node the [`Executor`] scans again, runs every check before the first change, and keeps the
//! `journal`. All of it reaches the node through `host`. The order of the nodes is the coordinator's to keep.

mod action;
mod context;
mod error;
mod execute;
mod host;
mod hosts;
mod journal;
mod moves;
mod node_info;
mod plan;
mod request;
mod saved_cluster;
mod signing;
#[cfg(test)]
mod tests;

pub(crate) use action::{Detail, HANDOFF};
pub(crate) use context::{RepairEvent, Surroundings, retry};
pub(crate) use error::RepairError;
pub(crate) use execute::executor::{Beginning, Executor};
pub(crate) use execute::rescan::Scanner;
pub(crate) use execute::run::Ending;
pub(crate) use execute::status::{LastRepair, NodeStatus};
pub(crate) use execute::undo::{UndoCheck, UndoStep};
pub(crate) use host::system::ThisMachine;
pub(crate) use hosts::{Endpoint, San};
pub(crate) use journal::{JournalState, Repair};
pub(crate) use plan::{
    Leftover, NodePart, Plan, Procedure, RepairInput, still_broken, stranded_endpoint, survey,
};
pub(crate) use request::Request;
