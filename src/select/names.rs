//! The lists of names in rules and layouts. There are thousands, read at each start, so they are kept small.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::syntax::matches;

/// A string, or a list of them.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "OneOrManySchema")]
pub(crate) struct OneOrMany(Box<[String]>);

#[derive(JsonSchema)]
#[schemars(untagged, rename = "OneOrMany")]
#[expect(dead_code, reason = "it only gives the schema")]
enum OneOrManySchema {
    One(String),
    Many(Vec<String>),
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of strings")
    }

    fn visit_str<E: Error>(self, one: &str) -> Result<Self, E> {
        Ok(one.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut names = Vec::new();
        while let Some(name) = items.next_element()? {
            names.push(name);
        }
        Ok(Self(names.into()))
    }
}

impl From<&str> for OneOrMany {
    fn from(one: &str) -> Self {
        Self(Box::new([one.into()]))
    }
}

impl std::ops::Deref for OneOrMany {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

pub(crate) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '{', '?'])
}

/// Any of several names or patterns; with none, anything.
#[derive(Clone, Debug)]
pub(super) struct Names {
    pub(super) list: OneOrMany,
    pub(super) has_patterns: bool,
}

impl Names {
    pub(super) fn new(list: OneOrMany) -> Self {
        Self {
            has_patterns: list.iter().any(|name| has_wildcard(name)),
            list,
        }
    }

    pub(super) fn is_any(&self) -> bool {
        self.list.is_empty()
    }

    /// Whether the list holds the name, which an empty list does not.
    pub(super) fn has(&self, name: &str) -> bool {
        self.list
            .iter()
            .any(|known| known == name || (self.has_patterns && matches(known, name)))
    }

    /// Whether the list holds the name, or is empty.
    pub(super) fn allows(&self, name: &str) -> bool {
        self.is_any() || self.has(name)
    }
}
