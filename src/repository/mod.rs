//! A repository: the addresses that its files declare or repeat, its clusters, and what a change did to them.
//!
//! No list of formats could cover every repository. So each address gets a label from the keys around it, in YAML and
//! Terraform (`tree_labels`) as in any other text (`text_labels`), and the layouts say which labels declare what
//! (`declarations`). `variables`, `ansible` and `terraform` follow a value from its use to its definition. A cluster's
//! `roster` holds the result, and `since` compares two revisions of it. `docs/repositories.md` describes this for users.

mod ansible;
pub(crate) mod clusters;
mod comments;
mod declarations;
mod file;
mod input_group;
mod label;
mod read;
mod roster;
pub(crate) mod since;
mod spellings;
pub(crate) mod terraform;
mod text_labels;
mod tree_labels;
mod variables;
mod wrappers;

pub(crate) use file::{RepositoryFile, WrittenAddress};
pub(crate) use input_group::InputGroup;
pub(crate) use read::{MAX_LABELLED, is_export, is_installer, read_written};
pub(crate) use roster::{Roster, RosterEntry};
pub(crate) use wrappers::unwrap_objects;
