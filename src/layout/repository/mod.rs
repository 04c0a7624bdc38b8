//! Reads a file that people wrote, as a repository holds it, for the addresses that it declares or repeats.
//!
//! No list of formats could cover every repository. So each address gets a label from the keys around it, in YAML
//! (`tree_labels`) as in any other text (`text_labels`), and the layouts say which labels declare what
//! (`declarations`). `docs/repositories.md` describes the result.

mod declarations;
mod file;
mod label;
mod read;
mod spec;
mod text_labels;
mod tree_labels;
mod variables;
mod wrappers;

pub(crate) use file::{RepositoryFile, WrittenAddress};
pub(super) use read::{MAX_LABELLED, is_export, is_installer, read};
pub(crate) use spec::Owner;
pub(super) use spec::{RepositoryLayout, RepositorySpec};
pub(crate) use variables::substitute;
pub(super) use wrappers::unwrap;
