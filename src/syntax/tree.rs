//! The tree that every format is read into.
//!
//! It has maps, lists and strings, and no other types: `6443` and `true` stay text, as a rule compares them as text.
//! Lookups never fail. A key that is not there gives null, and null has no keys, no items and an empty text, so
//! `tree.get("spec").get("nodeName").text()` is safe on any input.

use std::ops::Range;

use compact_str::CompactString;

use super::align::Alignment;
use crate::input::Span;

/// A decoded string, and the raw text that it came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub(crate) text: CompactString,
    pub(crate) span: Span,
}

impl Scalar {
    /// Text that stands in the source as it is, at `offset`.
    pub(crate) fn at(offset: usize, text: &str) -> Self {
        Self {
            text: text.into(),
            span: Span::new(offset, offset + text.len()),
        }
    }

    /// Text with no place of its own, such as a value from etcd's data.
    pub(crate) fn unplaced(text: &str) -> Self {
        Self {
            text: text.into(),
            span: Span::default(),
        }
    }

    /// Maps ranges of the decoded text to the source, through quotes, escapes and folded lines.
    pub(crate) fn alignment(&self, source: &str) -> Alignment {
        Alignment::new(source, &self.text, self.span)
    }

    /// A range of the decoded text, with its own place in the source.
    pub(crate) fn part(&self, source: &str, range: Range<usize>) -> Self {
        Self {
            span: self.alignment(source).span(range.clone()),
            text: self.text[range].into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tree {
    #[default]
    Null,
    Scalar(Scalar),
    List(Vec<Tree>),
    /// In the order of the source, each key once.
    Map(Vec<(Scalar, Tree)>),
}

static NULL: Tree = Tree::Null;

impl Tree {
    /// A map whose keys are made up by a parser, and so have no place in the source.
    pub(crate) fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Tree)>) -> Self {
        Self::Map(
            entries
                .into_iter()
                .map(|(key, value)| (Scalar::unplaced(key), value))
                .collect(),
        )
    }

    /// A map of entries from a file. Of two equal keys the last wins, as it does for Kubernetes and for a shell.
    pub(super) fn map_where_last_wins(mut entries: Vec<(Scalar, Tree)>) -> Self {
        // kubectl sorts keys, and keys in strict order cannot repeat, so most maps need no hashing.
        let is_in_strict_order = entries.is_sorted_by(|(a, _), (b, _)| a.text < b.text);
        if !is_in_strict_order {
            let mut seen = foldhash::HashSet::default();
            entries.reverse();
            entries.retain(|(key, _)| seen.insert(key.text.clone()));
            entries.reverse();
        }
        Self::Map(entries)
    }

    pub(crate) fn list(scalars: impl IntoIterator<Item = Scalar>) -> Self {
        Self::List(scalars.into_iter().map(Self::Scalar).collect())
    }

    pub(crate) fn from_json(value: &serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::Scalar(Scalar::unplaced(text)),
            Value::Array(items) => Self::List(items.iter().map(Self::from_json).collect()),
            Value::Object(entries) => Self::map(
                entries
                    .iter()
                    .map(|(key, value)| (&**key, Self::from_json(value))),
            ),
            other => Self::Scalar(Scalar::unplaced(&other.to_string())),
        }
    }

    /// The value of a key; null if there is none, so that lookups chain.
    pub(crate) fn get(&self, key: &str) -> &Self {
        self.entries()
            .iter()
            .find(|(name, _)| name.text == key)
            .map_or(&NULL, |(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(entries) = self else {
            return None;
        };
        entries
            .iter_mut()
            .find(|(name, _)| name.text == key)
            .map(|(_, value)| value)
    }

    /// The value below a chain of keys, such as `["metadata", "name"]`.
    pub(crate) fn at(&self, keys: &[&str]) -> &Self {
        keys.iter().fold(self, |tree, key| tree.get(key))
    }

    /// Takes a key out of a map, and returns its value or null.
    pub(crate) fn remove(&mut self, key: &str) -> Self {
        let Self::Map(entries) = self else {
            return Self::Null;
        };
        match entries.iter().position(|(name, _)| name.text == key) {
            Some(index) => entries.remove(index).1,
            None => Self::Null,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn scalar(&self) -> Option<&Scalar> {
        if let Self::Scalar(scalar) = self {
            Some(scalar)
        } else {
            None
        }
    }

    /// Empty unless this is a scalar.
    pub(crate) fn text(&self) -> &str {
        self.scalar().map_or("", |scalar| &scalar.text)
    }

    /// True in any spelling that YAML 1.1 allows, which is what Kubernetes, netplan and cloud-init read.
    pub(crate) fn is_true(&self) -> bool {
        ["true", "yes", "on", "y"]
            .iter()
            .any(|word| self.text().eq_ignore_ascii_case(word))
    }

    /// Empty unless this is a list.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    /// Empty unless this is a map.
    pub(crate) fn entries(&self) -> &[(Scalar, Self)] {
        if let Self::Map(entries) = self {
            entries
        } else {
            &[]
        }
    }

    /// This scalar, or the scalars of this list.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.scalar()
            .into_iter()
            .chain(self.items().iter().filter_map(Self::scalar))
    }

    /// The texts of [`Self::scalars`], for a test to compare.
    #[cfg(test)]
    pub(super) fn texts(&self) -> Vec<&str> {
        self.scalars().map(|scalar| scalar.text.as_str()).collect()
    }

    /// Visits every key and scalar.
    pub(crate) fn each_scalar_mut(&mut self, visit: &mut impl FnMut(&mut Scalar)) {
        match self {
            Self::Null => {}
            Self::Scalar(scalar) => visit(scalar),
            Self::List(items) => {
                for item in items {
                    item.each_scalar_mut(visit);
                }
            }
            Self::Map(entries) => {
                for (key, value) in entries {
                    visit(key);
                    value.each_scalar_mut(visit);
                }
            }
        }
    }
}
