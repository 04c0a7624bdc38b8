//! The two things in YAML that mean more than their text: the words for null, and the merge key. They are kept here
//! because the fast readers and the general parser must agree on them.

use foldhash::HashSet;

use crate::syntax::{Scalar, Tree};

/// The key that copies other maps into this one, as in `<<: *defaults`.
pub(super) const MERGE_KEY: &str = "<<";

/// Whether a word without quotes stands for no value.
pub(super) fn is_null(word: &str) -> bool {
    matches!(word, "" | "~" | "null" | "Null" | "NULL")
}

/// The value of a scalar that was written without quotes.
pub(super) fn unquoted(scalar: Scalar) -> Tree {
    if is_null(&scalar.text) {
        Tree::Null
    } else {
        Tree::Scalar(scalar)
    }
}

/// Adds the entries of the `merged` maps. A key that is written out wins over a merged one, and an earlier map over a
/// later one.
pub(super) fn merge_into(map: &mut Tree, merged: Vec<Tree>) {
    let Tree::Map(entries) = map else {
        return;
    };
    let mut seen: HashSet<_> = entries.iter().map(|(key, _)| key.text.clone()).collect();
    for other in merged {
        let Tree::Map(other_entries) = other else {
            continue;
        };
        for (key, value) in other_entries {
            if seen.insert(key.text.clone()) {
                entries.push((key, value));
            }
        }
    }
}
