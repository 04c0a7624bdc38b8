//! Reads the script with which a node puts its new address into some files at each boot, as kind's nodes do.
//!
//! The files are taken from the node's own script, since they differ between images. A new script lists them in a
//! shell array and reissues a certificate. An old one names them in its `sed` commands and leaves the certificate alone.

use std::path::Path;

use super::machine::BootRepair;
use super::reader::{NodeReader, OpenAs};
use crate::contents::{Kind, Presence};
use crate::input::Lookup;
use crate::layout::FileFormat;

impl NodeReader<'_> {
    pub(super) fn boot_repair(&mut self) -> Option<BootRepair> {
        let spec = self
            .layouts
            .iter()
            .find_map(|layout| layout.boot_repair.as_ref())?;
        let how = OpenAs::needed(FileFormat::Text).of_kind(Kind::Script);
        let opened = self.open(Path::new(&spec.script), how);
        let script = opened.as_ref().map_or("", |opened| &opened.source.text);

        let is_assumed = script.is_empty();
        let (files, reissues) = if is_assumed {
            (spec.assumed.clone(), true)
        } else if let Some(array) = shell_array(script, &spec.list) {
            (absolute_paths(array.lines()), true)
        } else {
            let edits = script
                .lines()
                .filter(|line| line.trim().starts_with("sed "));
            (absolute_paths(edits), false)
        };
        let has_needed = self.usable(&spec.needs);
        Some(BootRepair {
            files,
            is_assumed,
            reissues: reissues.then(|| spec.reissues.clone()),
            needs: self.unopened(Path::new(&spec.needs), has_needed),
            has_needed,
        })
    }

    /// To the script, a file that holds nothing is as good as absent.
    fn usable(&self, path: &str) -> Presence {
        if !matches!(self.root.lookup(Path::new(path)), Lookup::File(_)) {
            return self.presence(Path::new(path), || true);
        }
        let mut documents = self.contents.documents.iter();
        if documents.any(|document| document.source.local == path) {
            Presence::Present
        } else {
            Presence::Absent
        }
    }
}

/// What stands between the parentheses of `name=(…)`.
fn shell_array<'a>(script: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = script.split_once(&format!("{name}=("))?;
    let (items, _) = rest.split_once(')')?;
    Some(items)
}

/// The words that are absolute paths, outside comments, each once.
fn absolute_paths<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut paths = indexmap::IndexSet::new();
    for line in lines {
        for word in line
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'))
        {
            let word = word.trim_matches(['"', '\'']);
            if word.starts_with('/') {
                paths.insert(word);
            }
        }
    }
    paths.into_iter().map(String::from).collect()
}
