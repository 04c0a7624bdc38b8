//! A mistake in a rule that is valid TOML, and the line that it is on.
//!
//! A rule is read into plain values, which have no positions. A mistake therefore says under which keys it lies, and
//! the text is parsed again with positions only when there is one to report.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::syntax::SyntaxError;

#[derive(Debug)]
pub(super) struct Mistake {
    way: Vec<KeyStep>,
    reason: String,
}

/// One step from a table or list to something in it.
#[derive(Debug)]
enum KeyStep {
    Key(String),
    Item(usize),
}

impl Mistake {
    /// `["fix", "broken"]` stands for `fix.broken`.
    pub(super) fn at(keys: &[&str], reason: impl ToString) -> Self {
        Self {
            way: keys.iter().map(|key| KeyStep::Key((*key).into())).collect(),
            reason: reason.to_string(),
        }
    }

    /// In one of several tables with the same header, such as the second `[[match]]`.
    pub(super) fn in_table(keys: &[&str], index: usize, reason: impl ToString) -> Self {
        let mut mistake = Self::at(keys, reason);
        mistake.way.push(KeyStep::Item(index));
        mistake
    }

    pub(super) fn at_key(mut self, key: &str) -> Self {
        self.way.push(KeyStep::Key(key.into()));
        self
    }

    /// Points as far along the way as the text has keys. A missing key is so reported at the table that lacks it.
    pub(super) fn locate(self, text: &str) -> SyntaxError {
        let (table, _) = DeTable::parse_recoverable(text);
        let top = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        let mut value = &top;
        for turn in &self.way {
            let inner = match turn {
                KeyStep::Key(key) => value.get_ref().get(key.as_str()),
                KeyStep::Item(index) => value.get_ref().get(*index),
            };
            let Some(inner) = inner else { break };
            value = inner;
        }
        SyntaxError::new(value.span().start, self.reason)
    }
}
