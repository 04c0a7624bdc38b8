//! Finds the rules behind a pasted error line.

use super::{Catalogue, Rule};

impl Catalogue {
    /// The rules with a symptom in the text, the closest match first.
    pub(crate) fn explaining(&self, text: &str) -> Vec<&Rule> {
        let text = plain(text);
        let score = |rule: &Rule| {
            rule.symptom
                .iter()
                .filter_map(|symptom| matched_length(&plain(symptom), &text))
                .max()
        };
        let mut found: Vec<(usize, &Rule)> = self
            .rules
            .iter()
            .filter_map(|rule| Some((score(rule)?, rule)))
            .collect();
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        found.into_iter().map(|(_, rule)| rule).collect()
    }
}

/// Logs differ in case, quoting, escaping and where they wrap.
fn plain(text: &str) -> String {
    let text = text.to_lowercase().replace(['"', '\'', '`', '\\'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn matched_length(symptom: &str, mut text: &str) -> Option<usize> {
    for part in symptom.split('*') {
        text = &text[text.find(part)? + part.len()..];
    }
    Some(symptom.len())
}
