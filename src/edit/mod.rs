//! The one editor. Every change to a file's text goes through it: `repair`, `fix`, the plan's diffs and SARIF's fixes.
//!
//! It changes only the bytes at the spans that the parsers give, so quoting, comments and line ends stay. Then it
//! parses the result again, and refuses unless exactly the wanted values changed. Whether a place may be edited at all
//! is not decided here: `Finding::repair` says that.

mod addresses;
mod diff;

#[cfg(test)]
mod properties;
mod proposals;
mod setting;
mod splice;
mod values;

pub(crate) use addresses::{Replacements, address_splice, listed_addresses};
pub(crate) use diff::{DiffLine, diff};
pub(crate) use setting::WantedSetting;
pub(crate) use splice::Editor;

/// Why an edit is not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("its addresses are not those that the scan saw")]
    Changed,
    #[error("it is in UTF-16, which kdoctor does not write")]
    Utf16,
    #[error("it would no longer parse to the same values")]
    WouldNotParse,
    #[error("it has no place for {0}")]
    NoPlace(String),
    #[error("the new address is of another family, and {0}")]
    OtherFamily(&'static str),
}
