//! The one repair. `kdoctor plan` prints it, and `kdoctor repair` runs it.
//!
//! `plan` turns findings into ordered actions, and each of those in `action` can describe, check, apply and undo
//! itself. The [`Executor`] scans the node again, runs every check before the first change, and keeps a journal. All of
//! it reaches the node through one [`System`](system::System), which tests replace.

mod action;
mod at_boot;
mod backup;
mod context;
mod disk;
mod error;
mod executor;
mod hosts;
mod journal;
mod moves;
mod node_info;
mod plan;
pub(crate) mod remote;
mod rescan;
mod run;
mod signing;
mod system;
#[cfg(test)]
mod tests;
mod tools;
mod undo;

pub(crate) use action::{Detail, HANDOFF};
pub(crate) use context::{RepairEvent, Surroundings};
pub(crate) use error::RepairError;
pub(crate) use executor::{Beginning, CheckedProcedure, Executor};
pub(crate) use hosts::{Endpoint, San};
pub(crate) use plan::{
    Answers, Leftover, NodePart, Plan, Procedure, RepairInput, still_broken, survey,
};
pub(crate) use rescan::Scanner;
pub(crate) use run::Ending;
pub(crate) use system::ThisMachine;
pub(crate) use undo::UndoSummary;
