//! Recognises a distribution, finds its files, follows their references, and resolves each program's settings.
//!
//! Where things are is data, in `rules/layouts/` and in users' own layouts; `docs/layouts.md` describes the format.
//! This code only knows the kinds of thing that a layout can say.
//!
//! - `spec`, `validate` and `layouts` load the layouts, and `vocabulary` holds the names that Rust shares with them.
//! - `node` reads one node, and `loose` one file that is no part of a node. Both use `parse`.
//! - What they read is [`Contents`]: documents, programs with their settings, and certificates.
//! - A [`Selector`] picks values out of that, and `wanted` works out from all selectors which objects to get.

mod contents;
mod conventions;
mod document;
mod kubeconfig;
mod layouts;
mod lookalike;
mod loose;
mod members;
mod names;
mod needed;
mod network;
mod node;
mod objects;
mod parse;
mod pods;
mod program;
mod prune;
mod reading;
mod recognise;
mod recorded;
mod repository;
mod required;
mod selected;
mod selector;
mod selector_spec;
mod settings;
mod spec;
mod systemd;
mod validate;
mod vocabulary;
mod wanted;

pub(crate) use contents::Contents;
pub(crate) use conventions::Conventions;
pub(crate) use document::{CertificateFile, Document, Presence};
pub(crate) use layouts::Layouts;
pub(crate) use loose::read_loose;
pub(crate) use members::{ListedMember, MemberList};
pub(crate) use names::OneOrMany;
pub(crate) use needed::Needs;
pub(crate) use network::Assignment;
pub(crate) use node::{BootRepair, Machine, ReadFile, read_machine};
pub(crate) use program::Program;
pub(crate) use reading::Reading;
pub(crate) use repository::{Owner, RepositoryFile, WrittenAddress, substitute};
pub(crate) use required::{Undefined, check_vocabulary};
pub(crate) use selected::Selected;
pub(crate) use selector::Selector;
pub(crate) use selector_spec::SelectorSpec;
pub(crate) use spec::{Cures, Fact, Generated, LayoutSpec};
pub(crate) use vocabulary::{
    KIND_LAYOUT, KUBEADM_LAYOUT, KUBESPRAY_LAYOUT, Kind, KubeadmMap, ProgramName,
};
pub(crate) use wanted::WantedObjects;
