//! The lines that an edit takes away and brings.

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DiffLine {
    pub(crate) is_added: bool,
    pub(crate) number: usize,
    /// Without its indent.
    pub(crate) text: String,
}

pub(crate) fn diff(before: &str, after: &str) -> Vec<DiffLine> {
    let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let line = |is_added, index: usize, text: &str| DiffLine {
        is_added,
        number: index + 1,
        text: text.trim().to_owned(),
    };
    let mut lines = Vec::new();
    // Most edits only replace addresses. A search for the shortest diff takes long if they are on thousands of lines.
    if old.len() == new.len() {
        let changed: Vec<usize> = (0..old.len())
            .filter(|index| old[*index] != new[*index])
            .collect();
        for run in changed.chunk_by(|one, next| one + 1 == *next) {
            lines.extend(run.iter().map(|index| line(false, *index, old[*index])));
            lines.extend(run.iter().map(|index| line(true, *index, new[*index])));
        }
        return lines;
    }
    for change in TextDiff::from_slices(&old, &new).iter_all_changes() {
        match (change.tag(), change.old_index(), change.new_index()) {
            (ChangeTag::Delete, Some(index), _) => lines.push(line(false, index, change.value())),
            (ChangeTag::Insert, _, Some(index)) => lines.push(line(true, index, change.value())),
            _ => {}
        }
    }
    lines
}
