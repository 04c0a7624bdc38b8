//! Carries out one node's part of a plan: scans the node again, checks, keeps the journal, applies and undoes.

pub(super) mod at_boot;
pub(super) mod executor;
pub(super) mod journal;
pub(super) mod rescan;
pub(super) mod run;
pub(super) mod undo;
