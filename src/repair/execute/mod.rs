//! Carries out one node's part of a plan: scans the node again, checks, keeps the journal, applies and undoes.

mod boot_service;
mod close;
pub(super) mod executor;
mod prove;
mod recover;
pub(super) mod rescan;
pub(super) mod run;
pub(super) mod status;
mod transfer;
pub(super) mod undo;
