//! All the rules and layouts in use: those embedded from `rules/`, then the user's.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::Rule;
use crate::input::{Content, decode};
use crate::layout::Layouts;
use crate::syntax::toml;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Examples {
    /// They are most of a rule's text, and a scan has no use for them.
    Skipped,
    Loaded,
}

#[derive(Debug, Default)]
pub(crate) struct Catalogue {
    /// By id.
    pub(crate) rules: Vec<Rule>,
    pub(crate) layouts: Layouts,
}

impl Catalogue {
    pub(crate) fn load(folders: &[PathBuf], examples: Examples) -> Result<Self, String> {
        let mut catalogue = Self::default();
        for folder in BUILT_IN.dirs() {
            let component = folder.path().to_str().unwrap_or_default();
            for file in folder.files() {
                let (path, text) = (file.path().to_string_lossy(), file.contents_utf8().unwrap_or_default());
                if component == "layouts" {
                    let layout = toml::parse(text).map_err(|error| error.located(&path, text))?;
                    catalogue.layouts.add(layout).map_err(|reason| format!("{path}: {reason}"))?;
                } else {
                    let end = text.find("\n[[example]]").filter(|_| examples == Examples::Skipped);
                    catalogue.add(&path, &text[..end.unwrap_or(text.len())], Some(component))?;
                }
            }
        }
        for folder in folders {
            let before = catalogue.rules.len();
            for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
                let entry = entry.map_err(|error| format!("cannot read the rules: {error}"))?;
                let is_rule =
                    entry.path().extension().is_some_and(|end| end == "toml") && entry.file_name() != "kdoctor.toml";
                if is_rule && entry.file_type().is_file() {
                    let path = entry.path().display().to_string();
                    let text = Content::Disk(entry.into_path()).bytes().and_then(decode);
                    catalogue.add(&path, &text.map_err(|fault| format!("{path}: {fault}"))?, None)?;
                }
            }
            if catalogue.rules.len() == before {
                return Err(format!("{} holds no rule; a rule is a file that ends in .toml", folder.display()));
            }
        }
        catalogue.rules.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(catalogue)
    }

    fn add(&mut self, path: &str, text: &str, component: Option<&'static str>) -> Result<(), String> {
        let rule = Rule::compile(text, component).map_err(|error| error.located(path, text))?;
        // A user's rule takes the place of a built-in one, so that a new built-in id never breaks their folder.
        if let Some(known) = self.rules.iter().position(|known| known.id == rule.id) {
            if component.is_some() || self.rules[known].component.is_none() {
                return Err(format!("{path}: another rule has the id `{}`", rule.id));
            }
            self.rules.remove(known);
        }
        if component.is_none() {
            let programs = rule.matches.iter().flat_map(|spec| spec.program.iter());
            programs.for_each(|name| self.layouts.know_program(name));
            // A condition may look at a part of an object that holds no address.
            let conditional = rule.selectors.iter().filter(|selector| selector.has_conditions());
            conditional.for_each(|selector| self.layouts.keep_whole(selector.clone()));
        }
        self.rules.push(rule);
        Ok(())
    }

    pub(crate) fn rule(&self, id: &str) -> Option<&Rule> {
        self.rules.binary_search_by(|rule| rule.id.as_str().cmp(id)).ok().map(|index| &self.rules[index])
    }

    /// Why an id names no rule.
    pub(crate) fn unknown(&self, id: &str) -> String {
        toml::unknown("rule", id, self.rules.iter().map(|rule| &*rule.id))
    }
}
