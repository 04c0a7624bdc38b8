//! Findings to text. A file per format.

mod addresses;
mod causes;
mod excerpt;
pub(crate) mod gitlab;
pub(crate) mod human;
pub(crate) mod json;
mod line_hash;
mod page;
pub(crate) mod plan;
pub(crate) mod reference;
pub(crate) mod sarif;
mod summary;

pub(crate) use page::{count, printable};
