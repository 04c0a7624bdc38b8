//! Which rules can match a kind of document, so that each of many objects meets only a few rules.

use foldhash::HashMap;

use super::Rule;

/// Positions in the catalogue, of the rules that have no check.
#[derive(Debug, Default)]
pub(super) struct Index {
    by_kind: HashMap<String, Vec<usize>>,
    for_any_kind: Vec<usize>,
    for_settings: Vec<usize>,
}

impl Index {
    pub(super) fn of(rules: &[Rule]) -> Self {
        let mut index = Self::default();
        for (position, rule) in rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.check.is_none())
        {
            for selector in &rule.selectors {
                match selector.kinds() {
                    _ if selector.selects_settings() => index.for_settings.push(position),
                    Some(kinds) => kinds.iter().for_each(|kind| {
                        index
                            .by_kind
                            .entry(kind.clone())
                            .or_default()
                            .push(position)
                    }),
                    None => index.for_any_kind.push(position),
                }
            }
        }
        index
            .by_kind
            .values_mut()
            .for_each(|list| list.extend(&index.for_any_kind));
        // A fallback takes what the others left, so it comes after them.
        for list in index
            .by_kind
            .values_mut()
            .chain([&mut index.for_any_kind, &mut index.for_settings])
        {
            list.sort_by_key(|position| (rules[*position].fallback, *position));
            list.dedup();
        }
        index
    }

    pub(super) fn for_kind(&self, kind: &str) -> &[usize] {
        self.by_kind.get(kind).unwrap_or(&self.for_any_kind)
    }

    pub(super) fn for_settings(&self) -> &[usize] {
        &self.for_settings
    }
}
