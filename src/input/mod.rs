//! Finds what there is to read: this node, a copied root, a bundle, loose files, stdin, or objects from kubectl.
//!
//! [`discover`] turns a [`Request`] into [`Inputs`], whose files are opened later, on demand. Nothing here writes
//! or dials, and nothing here knows a distribution: the layouts say what a node's root looks like ([`Landmarks`]) and
//! which objects to fetch ([`KindsToFetch`]).

mod archive;
mod bundle;
mod compression;
mod discover;
mod dump;
mod file;
mod folder;
mod git;
mod gitignore;
mod inputs;
mod interfaces;
mod ip_output;
mod kernel;
mod kubectl;
mod landmarks;
#[cfg(target_os = "linux")]
mod netlink;
mod past;
mod paths;
mod progress;
mod root;
mod source;
mod store;
mod unread;
mod whole_copy;

pub(crate) use bundle::{
    BUNDLE_FORMAT, BundleInfo, Dialled, INFO_FILE, INTERFACES_FILE, LiveReport, ROOT_FOLDER,
    ServerState, lies_in_exports,
};
pub(crate) use discover::{Fetched, Request, discover, discover_at};
pub(crate) use dump::DumpSpec;
pub(crate) use file::{Content, Fault, LARGEST_SEARCHED, decode};
pub(crate) use folder::Exclusion;
pub(crate) use git::GitError;
pub(crate) use inputs::{FileOrigin, Inputs, LooseFile, NodeInput};
pub(crate) use interfaces::{Interface, write_interfaces};
pub(crate) use kubectl::{KindsToFetch, Resource, Subset};
pub(crate) use landmarks::{FolderCopy, Landmarks, fits_path};
pub(crate) use past::Uncompared;
pub(crate) use paths::{absolute, base_name, folder_part};
pub(crate) use progress::{Advance, Progress, Task};
pub(crate) use root::{Lookup, Root};
pub(crate) use source::{Place, Position, Source, SourceForm, SourceId, Span};
pub(crate) use unread::{Unread, UnreadCause};
pub(crate) use whole_copy::files_in;
