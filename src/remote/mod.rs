//! Reaches nodes, with the API down.
//!
//! `via` says how a node is reached. `shell` starts `sh` there and has it run kdoctor as an `agent`, which answers the
//! requests in `message` for as long as that one connection lasts. A `link` is this side of it.

mod agent;
mod in_process;
mod kind;
mod link;
mod message;
mod programs;
mod shell;
mod threads;
mod via;

pub(crate) use agent::{Agent, serve};
pub(crate) use in_process::InProcess;
pub(crate) use kind::KindCluster;
pub(crate) use link::{Channel, Link, RemoteError};
pub(crate) use message::{AgentRequest, Settings};
pub(crate) use programs::Programs;
pub(crate) use shell::{Shell, connect_all};
pub(crate) use threads::at_once;
pub(crate) use via::Via;
