//! Works on other nodes from one coordinator, with the API down.
//!
//! `via` says how a node is reached. `shell` starts `sh` there and has it run kdoctor as an `agent`, which answers the
//! requests in `message` for as long as that one connection lasts. A `link` is this side of it, and the `coordinator` leads
//! the agents through a plan's parts.

mod agent;
mod coordinator;
mod link;
mod message;
mod shell;
mod threads;
mod via;

#[cfg(test)]
pub(super) use agent::Agent;
pub(crate) use agent::serve;
pub(crate) use coordinator::{Coordinator, FinishedParts};
#[cfg(test)]
pub(super) use link::Channel;
pub(crate) use link::{Link, RemoteError};
pub(crate) use message::Settings;
pub(crate) use shell::{Shell, connect_all};
pub(crate) use via::{Via, kind_nodes};
