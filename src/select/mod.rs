//! Picks values out of what was read: a program's settings, or a path in a document. Rules and layouts share it.

mod names;
mod selector;
mod spec;

pub(crate) use names::{OneOrMany, has_wildcard};
pub(crate) use selector::{Need, Selector};
pub(crate) use spec::SelectorSpec;
