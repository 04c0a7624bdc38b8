//! Recognises a distribution, finds its files, follows their references, and resolves each program's settings.
//!
//! `node` reads one node, and `parse` one file. Where things are comes from the layouts, so this code only knows the
//! kinds of thing that a layout can say.

mod kubeconfig;
mod lookalike;
mod network;
mod node;
pub(crate) mod objects;
mod parse;
mod pods;
mod prune;
mod reading;
mod recognise;
pub(crate) mod recorded;
pub(crate) mod settings;
mod systemd;

pub(crate) use kubeconfig::credentials as kubeconfig_credentials;
pub(crate) use network::Assignment;
pub(crate) use node::{BootRepair, Machine, ReadFile, TextFile, read_machine};
pub(crate) use objects::kind_by_shape;
pub(crate) use parse::FileToRead;
pub(crate) use pods::command_line;
pub(crate) use reading::Reading;
pub(crate) use recognise::{guess, has_extension};
pub(crate) use systemd::Launch;
