//! What reading yields, whatever the distribution: documents, programs with their settings, and certificates.
//!
//! This is only data. `read` makes it, `select` picks values out of it, and `vocabulary` holds the names that Rust
//! shares with the layouts.

mod all;
mod document;
mod members;
mod packed;
mod program;
mod selected;
mod vocabulary;

pub(crate) use all::Contents;
pub(crate) use document::{CertificateFile, Document, Presence};
pub(crate) use members::{ListedMember, MemberList};
pub(crate) use packed::PackedObject;
pub(crate) use program::{Program, Setting};
pub(crate) use selected::Selected;
pub(crate) use vocabulary::{
    KIND_LAYOUT, KUBEADM_LAYOUT, KUBESPRAY_LAYOUT, Kind, KubeadmMap, ProgramName, ROOT_CA_MAP,
};
