//! Finds the files that a change has renamed. As for git, those are the ones that keep half of their lines.
//!
//! git itself is not asked, since it knows of no file that has yet to be added.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::input::base_name;
use crate::repository::{RepositoryFile, Roster};

/// A line that more new files have tells none of them apart.
const MOST_HOLDERS: usize = 50;

/// A revision's files by their path, each once.
pub(super) type Files<'a> = BTreeMap<&'a str, &'a RepositoryFile>;

pub(super) fn files_of<'a>(rosters: impl Iterator<Item = &'a Roster>) -> Files<'a> {
    let files = rosters.flat_map(|roster| &roster.files);
    files.map(|file| (file.path(), file)).collect()
}

/// The lines of each file that `other` lacks.
fn beyond<'a>(files: &Files<'a>, other: &Files) -> Vec<(&'a str, HashSet<&'a str>)> {
    let mut found = Vec::new();
    for (&path, &file) in files {
        if !other.contains_key(path) {
            let lines = file.source.text.lines().map(str::trim);
            found.push((path, lines.filter(|line| !line.is_empty()).collect()));
        }
    }
    found
}

/// The new path of each old file that has one.
pub(super) fn between(old: &Files, new: &Files) -> HashMap<String, String> {
    let (gone, added) = (beyond(old, new), beyond(new, old));
    let mut holders: HashMap<&str, Vec<usize>> = HashMap::default();
    for (position, (_, lines)) in added.iter().enumerate() {
        for line in lines {
            holders.entry(line).or_default().push(position);
        }
    }
    let mut pairs = Vec::new();
    for (old_path, old_lines) in &gone {
        let lists = old_lines.iter().filter_map(|line| holders.get(line));
        let candidates: HashSet<usize> = lists
            .filter(|list| list.len() <= MOST_HOLDERS)
            .flatten()
            .copied()
            .collect();
        for (new_path, new_lines) in candidates.into_iter().map(|position| &added[position]) {
            let percent = 100 * old_lines.intersection(new_lines).count()
                / old_lines.len().max(new_lines.len());
            let has_same_name = base_name(old_path) == base_name(new_path);
            // In a short file, new addresses alone change half of the lines.
            if percent >= if has_same_name { 25 } else { 50 } {
                pairs.push((percent, has_same_name, *old_path, *new_path));
            }
        }
    }
    pairs.sort_by(|a, b| b.cmp(a));
    let (mut renamed, mut taken) = (HashMap::default(), HashSet::default());
    for (_, _, old_path, new_path) in pairs {
        if !renamed.contains_key(old_path) && taken.insert(new_path) {
            renamed.insert(old_path.to_owned(), new_path.to_owned());
        }
    }
    renamed
}
