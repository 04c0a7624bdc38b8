//! The one repair. `kdoctor plan` prints it, and `kdoctor repair` runs it.
//!
//! `plan` turns findings into ordered actions, and each of those in `action` can describe, check, apply and undo
//! itself. The [`Executor`] scans the node again, runs every check before the first change, and keeps a journal. All of
//! it reaches the node through one [`System`](host::system::System), which tests replace.

mod action;
mod context;
mod error;
mod execute;
mod host;
mod hosts;
mod moves;
mod node_info;
mod plan;
pub(crate) mod remote;
mod signing;
#[cfg(test)]
mod tests;

pub(crate) use action::{Detail, HANDOFF};
pub(crate) use context::{RepairEvent, Surroundings};
pub(crate) use error::RepairError;
pub(crate) use execute::executor::{Beginning, CheckedProcedure, Executor};
pub(crate) use execute::rescan::Scanner;
pub(crate) use execute::run::Ending;
pub(crate) use execute::undo::UndoSummary;
pub(crate) use host::system::ThisMachine;
pub(crate) use hosts::{Endpoint, San};
pub(crate) use plan::{
    Answers, Leftover, NodePart, Plan, Procedure, RepairInput, still_broken, survey,
};
