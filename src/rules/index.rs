//! Which rules can match a kind of document, so that each of many objects meets only a few rules.

use foldhash::HashMap;

use super::rule::Pass;
use super::{Catalogue, Rule};

/// Positions among the catalogue's rules.
#[derive(Debug, Default)]
pub(super) struct Index {
    by_kind: HashMap<String, Vec<usize>>,
    for_any_kind: Vec<usize>,
    for_settings: Vec<usize>,
    catch_all: Option<usize>,
}

impl Index {
    pub(super) fn of(rules: &[Rule]) -> Self {
        let mut index = Self::default();
        for (position, rule) in rules.iter().enumerate() {
            match rule.check.map(|check| check.pass) {
                None => index.add(position, rule),
                Some(Pass::CatchAll) => index.catch_all = index.catch_all.or(Some(position)),
                // A check finds its own values.
                Some(Pass::First | Pass::Links | Pass::Repository) => {}
            }
        }
        for list in index.by_kind.values_mut() {
            list.extend(&index.for_any_kind);
        }
        let other_lists = [&mut index.for_any_kind, &mut index.for_settings];
        for list in index.by_kind.values_mut().chain(other_lists) {
            // A fallback takes what the others left, so it comes after them.
            list.sort_by_key(|position| (rules[*position].fallback, *position));
            list.dedup();
        }
        index
    }

    fn add(&mut self, position: usize, rule: &Rule) {
        for selector in &rule.selectors {
            if selector.selects_settings() {
                self.for_settings.push(position);
            } else if let Some(kinds) = selector.kinds() {
                for kind in kinds {
                    self.by_kind.entry(kind.clone()).or_default().push(position);
                }
            } else {
                self.for_any_kind.push(position);
            }
        }
    }
}

impl Catalogue {
    /// The rules without a check that may match a document of this kind, in the order in which they run.
    pub(super) fn for_kind(&self, kind: &str) -> impl Iterator<Item = &Rule> {
        let positions = self
            .index
            .by_kind
            .get(kind)
            .unwrap_or(&self.index.for_any_kind);
        positions.iter().map(|position| &self.rules[*position])
    }

    /// The same for programs' settings.
    pub(super) fn for_settings(&self) -> impl Iterator<Item = &Rule> {
        self.index
            .for_settings
            .iter()
            .map(|position| &self.rules[*position])
    }

    /// The rule that notes the addresses which no other rule knows.
    pub(super) fn catch_all(&self) -> Option<&Rule> {
        self.index.catch_all.map(|position| &self.rules[position])
    }
}
