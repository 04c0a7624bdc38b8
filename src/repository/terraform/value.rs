//! What an expression comes to, with the places that its text came from.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::input::Span;

/// A part of one of the files, which is known by its position.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) file: usize,
    pub(super) span: Span,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Value {
    /// Only a provider or a person knows it.
    #[default]
    Unknown,
    /// Also a number, a switch and null, which is empty.
    Text(Rc<Text>),
    List(Rc<Vec<Value>>),
    Map(Rc<IndexMap<String, Value>>),
}

#[derive(Debug)]
pub(super) struct Text {
    pub(super) text: String,
    /// The expression that made it comes first, and then those that went into it.
    pub(super) origins: Vec<Origin>,
}

impl Value {
    pub(super) fn plain(text: impl ToString) -> Self {
        Self::from_parts(text.to_string(), Vec::new())
    }

    pub(super) fn from_parts(text: String, origins: Vec<Origin>) -> Self {
        Self::Text(Rc::new(Text { text, origins }))
    }

    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Rc::new(items.into_iter().collect()))
    }

    pub(super) fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::Map(Rc::new(entries.into_iter().collect()))
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(&text.text),
            _ => None,
        }
    }

    pub(super) fn number(&self) -> Option<i64> {
        self.text()?.parse().ok()
    }

    pub(super) fn origins(&self) -> &[Origin] {
        match self {
            Self::Text(text) => &text.origins,
            _ => &[],
        }
    }

    /// A map's value or a list's item.
    pub(super) fn get(&self, key: &str) -> Self {
        let found = match self {
            Self::Map(entries) => entries.get(key),
            Self::List(items) => key
                .parse()
                .ok()
                .and_then(|position: usize| items.get(position)),
            _ => None,
        };
        found.cloned().unwrap_or_default()
    }

    /// A map's keys in Terraform's order, or a list's positions, each with its value.
    pub(super) fn entries(&self) -> Option<Vec<(String, Self)>> {
        match self {
            Self::Map(entries) => {
                let mut entries = Vec::from_iter((**entries).clone());
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Some(entries)
            }
            Self::List(items) => Some(
                (0..)
                    .map(|position: usize| position.to_string())
                    .zip(items.iter().cloned())
                    .collect(),
            ),
            _ => None,
        }
    }

    pub(super) fn values(&self) -> Option<Vec<Self>> {
        let entries = self.entries()?;
        Some(entries.into_iter().map(|(_, value)| value).collect())
    }
}
