//! Turns a finished audit into text, with a module for each format.
//!
//! Nothing here judges or prints. Every state and verdict was decided before, so all formats agree, and `cli` writes
//! the result out.

mod addresses;
mod causes;
pub(crate) mod diagnosis;
pub(crate) mod fix;
pub(crate) mod gitlab;
pub(crate) mod human;
pub(crate) mod json;
mod line_hash;
mod links;
pub(crate) mod markdown;
mod page;
mod place_names;
pub(crate) mod plan;
pub(crate) mod prometheus;
pub(crate) mod reference;
pub(crate) mod repair;
mod result_hashes;
pub(crate) mod sarif;
mod summary;
mod topics;
pub(crate) mod undo;
mod verdicts;

pub(crate) use page::{count, printable, wrap_to};
