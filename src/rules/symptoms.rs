//! Finds the rules behind a pasted error line, for `kdoctor explain`.

use std::cmp::Reverse;

use super::{Catalogue, Rule};

impl Catalogue {
    /// The rules with a symptom in the text. A longer symptom says more, so its rule comes first.
    pub(crate) fn explaining(&self, text: &str) -> Vec<&Rule> {
        let text = normalised(text);
        let mut found = Vec::new();
        for rule in &self.rules {
            let symptoms = rule.symptom.iter().map(|symptom| normalised(symptom));
            let seen = symptoms.filter(|symptom| occurs_in(symptom, &text));
            if let Some(length) = seen.map(|symptom| symptom.len()).max() {
                found.push((length, rule));
            }
        }
        found.sort_by_key(|(length, _)| Reverse(*length));
        found.into_iter().map(|(_, rule)| rule).collect()
    }
}

/// Logs differ in case, quoting, escaping and where they wrap, so all of that is taken out.
fn normalised(text: &str) -> String {
    let text = text.to_lowercase().replace(['"', '\'', '`', '\\'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A `*` in the symptom stands for any text.
fn occurs_in(symptom: &str, mut text: &str) -> bool {
    for part in symptom.split('*') {
        match text.split_once(part) {
            Some((_, rest)) => text = rest,
            None => return false,
        }
    }
    true
}
