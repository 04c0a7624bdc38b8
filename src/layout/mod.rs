//! The format of a layout, which says where a distribution keeps things, and the checks that a layout must pass.
//!
//! Layouts are data, in `rules/layouts/` and in users' own folders; `docs/layouts.md` describes them. Nothing here
//! opens a node's file: `read` does that, as the layouts tell it to.

mod conventions;
mod layouts;
mod link_spec;
mod recipe;
mod repository;
mod required;
mod spec;
mod validate;
mod wanted;

pub(crate) use conventions::Conventions;
pub(crate) use layouts::{Layout, Layouts};
pub(crate) use link_spec::{Callers, LinkLayout, ServerLayout, Service, When};
pub(crate) use recipe::{RecipeSpec, Situation, StepSpec};
pub(crate) use repository::{
    DeclarationSpec, FileUse, Owner, RepositoryFileSpec, RepositoryLayout,
};
pub(crate) use required::{Undefined, check_vocabulary};
pub(crate) use spec::{
    Cures, Fact, FileFormat, FileSpec, Generated, LayoutSpec, ProgramSpec, ReferenceSpec,
    ServiceSpec, ShapeSpec,
};
pub(crate) use wanted::WantedObjects;
