//! Reads files on demand from this node, a copied root, a bundle, stdin or kubectl. Nothing here writes or dials.

mod archive;
mod bundle;
mod discover;
mod file;
mod folder;
mod interfaces;
mod kernel;
mod kubectl;
mod progress;
mod root;
mod source;

pub(crate) use bundle::{BUNDLE_FORMAT, BundleInfo};
pub(crate) use discover::{Inputs, LooseFile, NodeInput, Request, discover};
pub(crate) use file::{Content, Fault, Unread, decode};
pub(crate) use interfaces::{Interface, write_interfaces};
pub(crate) use kubectl::FETCHED_OBJECTS;
pub(crate) use progress::progress_bar;
pub(crate) use root::{Lookup, Root};
pub(crate) use source::{Place, Position, Source, SourceForm, Span};
