//! Writes a node's bundle: the files that a scan of it reads, with only the values that a scan needs.

mod archive;
mod collect;
mod needed;

pub(crate) use archive::{PRIVATE_FILE, PRIVATE_FOLDER};
pub(crate) use collect::{Bundle, BundleEntry, CollectError};
#[cfg(any(test, fuzzing))]
pub(crate) use needed::BundleFilter;
pub(crate) use needed::{abridge, excerpt};
