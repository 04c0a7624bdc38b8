//! Recognises a distribution, finds its files, follows their references, and resolves each program's settings.
//!
//! Where things are is data, in `rules/layouts/`. This code only knows the kinds of thing that a layout can say.

mod boot;
mod content;
mod document;
mod kubeconfig;
mod loose;
mod machine;
mod manifests;
mod members;
mod names;
mod network;
mod objects;
mod pods;
mod program;
mod reader;
mod recognise;
mod recorded;
mod references;
mod selector;
mod service;
mod spec;
pub(crate) mod vocabulary;

pub(crate) use boot::BootRepair;
pub(crate) use document::{CertificateFile, Contents, Document};
pub(crate) use loose::read_loose;
pub(crate) use machine::{Machine, Presence, ReadFile, Reading, read_machine};
pub(crate) use members::{ListedMember, MemberList};
pub(crate) use names::OneOrMany;
pub(crate) use network::Assignment;
pub(crate) use program::{Program, Setting};
pub(crate) use recognise::TEMPLATE;
pub(crate) use selector::{Selected, Selector, SelectorSpec};
pub(crate) use spec::{Conventions, Fact, Generated, Layouts};
pub(crate) use vocabulary::{KUBEADM_LAYOUT, Kind, KubeadmMap, ProgramName};
