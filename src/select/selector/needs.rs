//! What a selector has to see of a node's files to give the same answer on a copy of them.

use super::Selector;
use crate::contents::{Contents, Document, Kind, Selected};
use crate::syntax::{TreePath, matches};

/// How much of a value is needed.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    Whole,
    /// It is free text, in which only hosts are looked for.
    Hosts,
    /// Only the literal parts of this pattern, which it matches.
    Matching(&'a str),
}

type VisitNeed<'v> = &'v mut dyn FnMut(&Selected, Need);

impl Selector {
    pub(crate) fn each_needed_setting(&self, contents: &Contents, visit: VisitNeed) {
        let programs = contents.programs.iter();
        for program in programs.filter(|program| self.program.has(&program.name)) {
            for setting in &program.settings {
                // `*` only asks whether the program has settings at all.
                let mut names = self.settings.list.iter();
                if names.any(|name| name != "*" && matches(name, &setting.name)) {
                    visit(&setting.selected(), Need::Whole);
                }
                for condition in &self.conditions {
                    if condition.name == setting.name
                        && matches(&condition.pattern, &setting.value.text)
                    {
                        visit(&setting.selected(), Need::Matching(&condition.pattern));
                    }
                }
            }
        }
    }

    /// Addresses are left out, since a bundle keeps every one.
    pub(crate) fn each_needed_in(&self, document: &Document, visit: VisitNeed) {
        if !self.is_about(document) {
            return;
        }
        for condition in &self.conditions {
            document.select(&condition.path, &mut |value| {
                if matches(&condition.pattern, &value.scalar.text) {
                    visit(&value, Need::Matching(&condition.pattern));
                }
            });
        }
        for path in &self.keys {
            document.select(path, &mut |value| visit(&value, Need::Whole));
        }
        // A selector with neither a path nor a file asks what kind of document there is, or for addresses anywhere.
        let is_free_text = self.paths.is_empty() || self.paths.iter().any(TreePath::is_open_ended);
        if is_free_text && self.lines.is_empty() && !self.names_own_file() {
            return;
        }
        self.each_in(document, &mut |value| {
            for start in self
                .lines
                .iter()
                .filter(|start| value.scalar.text.starts_with(*start))
            {
                visit(&value, Need::Matching(start));
            }
            // A ConfigMap's value of several lines is a whole file, such as a Corefile.
            let is_file = document.kind == Kind::ConfigMap && value.scalar.text.contains('\n');
            if is_free_text || is_file {
                visit(&value, Need::Hosts);
            } else {
                visit(&value, Need::Whole);
            }
        });
    }

    fn names_own_file(&self) -> bool {
        !self.files_to_read().is_empty() && !self.names_kind()
    }
}
