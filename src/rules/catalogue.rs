//! All the rules and layouts in use: those embedded from `rules/`, then the user's.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::Rule;
use super::index::Index;
use crate::input::Content;
use crate::layout::{Layouts, vocabulary};
use crate::syntax::toml;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");
/// The same files, each as its path, a tab and JSON; see `build.rs`.
static WITHOUT_EXAMPLES: &str = include_str!(concat!(env!("OUT_DIR"), "/rules.jsonl"));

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
    pub(super) index: Index,
}

impl Catalogue {
    pub(crate) fn load(folders: &[PathBuf], examples: Examples) -> Result<Self, String> {
        let mut catalogue = Self::default();
        let files = WITHOUT_EXAMPLES
            .lines()
            .filter_map(|line| line.split_once('\t'));
        let (layouts, rules): (Vec<_>, Vec<_>) =
            files.partition(|(path, _)| path.starts_with("layouts/"));
        let add_layout = |(path, json): &(&str, &str)| {
            let layout = serde_json::from_str(json).map_err(|error| error.to_string());
            layout
                .and_then(|layout| catalogue.layouts.add(layout))
                .map_err(|reason| format!("{path}: {reason}"))
        };
        let mut added = Ok(());
        catalogue.rules.reserve_exact(rules.len());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| added = layouts.iter().try_for_each(add_layout));
            rules.iter().try_for_each(|(path, json)| {
                built_in(path, json, examples).map(|rule| catalogue.rules.push(rule))
            })
        })?;
        added?;
        for folder in folders {
            let own = |catalogue: &Self| {
                catalogue
                    .rules
                    .iter()
                    .filter(|rule| rule.component.is_none())
                    .count()
            };
            let before = own(&catalogue);
            for entry in walkdir::WalkDir::new(folder)
                .follow_links(true)
                .sort_by_file_name()
            {
                let entry = entry.map_err(|error| format!("cannot read the rules: {error}"))?;
                let is_rule = entry.path().extension().is_some_and(|end| end == "toml")
                    && entry.file_name() != "kdoctor.toml";
                if is_rule && entry.file_type().is_file() {
                    let path = entry.path().display().to_string();
                    let text = Content::Disk(entry.into_path()).text();
                    catalogue.add(&path, &text.map_err(|fault| format!("{path}: {fault}"))?)?;
                }
            }
            if own(&catalogue) == before {
                return Err(format!(
                    "{} holds no rule; a rule is a file that ends in .toml",
                    folder.display()
                ));
            }
        }
        catalogue.rules.sort_by_cached_key(|rule| rule.id.clone());
        vocabulary::check(&catalogue.layouts).map_err(|error| error.to_string())?;
        catalogue.index = Index::of(&catalogue.rules);
        Ok(catalogue)
    }

    /// A user's rule takes the place of a built-in one, so that a new built-in id never breaks their folder.
    fn add(&mut self, path: &str, text: &str) -> Result<(), String> {
        let rule = Rule::compile(text, None).map_err(|error| error.located(path, text))?;
        self.rules
            .retain(|known| known.id != rule.id || known.component.is_none());
        if self.rules.iter().any(|known| known.id == rule.id) {
            return Err(format!("{path}: another rule has the id `{}`", rule.id));
        }
        rule.selectors
            .iter()
            .flat_map(|selector| selector.programs())
            .for_each(|name| self.layouts.know_program(name));
        // A condition may look at a part of an object that holds no address.
        let conditional = rule
            .selectors
            .iter()
            .filter(|selector| selector.has_conditions());
        conditional.for_each(|selector| self.layouts.keep_whole(selector.clone()));
        self.rules.push(rule);
        Ok(())
    }

    pub(crate) fn rule(&self, id: &str) -> Option<&Rule> {
        self.rules
            .binary_search_by(|rule| rule.id.as_str().cmp(id))
            .ok()
            .map(|index| &self.rules[index])
    }

    /// Why an id names no rule.
    pub(crate) fn unknown(&self, id: &str) -> String {
        toml::unknown("rule", id, self.rules.iter().map(|rule| &*rule.id))
    }
}

fn built_in(path: &'static str, json: &str, examples: Examples) -> Result<Rule, String> {
    let component = path.split('/').next();
    let text = || {
        BUILT_IN
            .get_file(path)
            .and_then(|file| file.contents_utf8())
            .unwrap_or_default()
    };
    let quick = || Rule::from_spec(serde_json::from_str(json).ok()?, "", component).ok();
    // A mistake is left to the TOML to report, since that has the lines.
    let quick = (examples == Examples::Skipped).then(quick).flatten();
    quick.map_or_else(
        || Rule::compile(text(), component).map_err(|error| error.located(path, text())),
        Ok,
    )
}
