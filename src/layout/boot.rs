//! What a node's boot script does when its address has changed.

use std::path::Path;

use super::Presence;
use super::reader::NodeReader;
use super::spec::Format;
use crate::input::{Lookup, Place};

#[derive(Debug)]
pub(crate) struct BootRepair {
    /// Patterns of the files in which it replaces the address.
    pub(crate) files: Vec<String>,
    /// The script was not read, so `files` is only what the newest one would do.
    pub(crate) is_assumed: bool,
    /// The certificate that it deletes and issues again, if it does.
    pub(crate) reissues: Option<String>,
    /// The file that it needs for that.
    pub(crate) needs: Place,
    pub(crate) has_needed: Presence,
}

impl NodeReader<'_> {
    /// The files come from the node's own script, since they differ between images. An old script has no list of
    /// them, names them in its `sed` commands, and leaves the certificate alone.
    pub(super) fn boot_repair(&mut self) -> Option<BootRepair> {
        let spec = self
            .layouts
            .iter()
            .find_map(|layout| layout.boot_repair.as_ref())?;
        let script = self
            .open(Path::new(&spec.script), Format::Text, "Script", true)
            .map(|file| file.source);
        let text = script
            .as_ref()
            .map(|script| &*script.text)
            .filter(|text| !text.is_empty());
        let list = text.and_then(|text| {
            Some(
                text.split_once(&format!("{}=(", spec.list))?
                    .1
                    .split_once(')')?
                    .0,
            )
        });
        let is_used =
            |line: &&str| list.is_some() && !line.starts_with('#') || line.starts_with("sed ");
        let lines = list
            .or(text)
            .unwrap_or_default()
            .lines()
            .map(str::trim)
            .filter(is_used);
        let words = lines.flat_map(|line| {
            line.split_whitespace()
                .take_while(|word| !word.starts_with('#'))
        });
        let named = words
            .map(|word| word.trim_matches(['"', '\'']).to_owned())
            .filter(|word| word.starts_with('/'));

        let path = Path::new(&spec.needs);
        let is_usable = self
            .contents
            .documents
            .iter()
            .any(|document| document.source.local == spec.needs);
        let has_needed = match self.root.lookup(path) {
            Lookup::File(_) if is_usable => Presence::Present,
            Lookup::File(_) => Presence::Absent,
            _ => self.absence(path, || true),
        };
        Some(BootRepair {
            files: if text.is_some() {
                named.take(64).collect()
            } else {
                spec.assumed.clone()
            },
            is_assumed: text.is_none(),
            reissues: (list.is_some() || text.is_none()).then(|| spec.reissues.clone()),
            needs: Place::file(&self.missing(path, has_needed)),
            has_needed,
        })
    }
}
