//! From an error line to its causes, for `kdoctor explain`.
//!
//! `clues` reads a line: how it failed, at which host and port, and who said it. `knowledge` looks those up among the
//! known errors of `diagnoses/`, each of which lists its causes by likelihood. `log` does that for every line of a log
//! and merges the lines that share a cause. `evidence` lets a scan's findings choose among the causes.
//!
//! A pasted line may hold a token. So only what parses as a host or a port is ever taken out of it.

mod clues;
mod conditions;
mod evidence;
mod knowledge;
mod log;
mod phrase;
mod target;
#[cfg(test)]
mod tests;
mod vocabulary;

pub(crate) use clues::Clues;
pub(crate) use evidence::{Evidence, distribution_of};
pub(crate) use knowledge::{Diagnosis, Knowledge, KnownCause};
pub(crate) use log::{Trouble, troubles_in};
pub(crate) use vocabulary::Distribution;
