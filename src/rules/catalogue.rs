//! All the rules and layouts in use: those embedded from `rules/`, then the user's.

use std::path::PathBuf;

use include_dir::{Dir, File, include_dir};
use rayon::prelude::*;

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
        let (layouts, rules): (Vec<_>, Vec<_>) =
            BUILT_IN.dirs().flat_map(Dir::files).partition(|file| folder_of(file) == "layouts");
        let layout = |file: &&File| {
            toml::parse(text_of(file)).map_err(|error| error.located(&file.path().to_string_lossy(), text_of(file)))
        };
        let rule = |file: &&'static File| {
            let text = text_of(file);
            let end = memchr::memmem::find(text.as_bytes(), b"\n[[example]]").filter(|_| examples == Examples::Skipped);
            let rule = Rule::compile(&text[..end.unwrap_or(text.len())], Some(folder_of(file)));
            rule.map_err(|error| error.located(&file.path().to_string_lossy(), text))
        };
        let (layouts, rules): (Result<Vec<_>, _>, Result<_, _>) =
            rayon::join(|| layouts.par_iter().map(layout).collect(), || rules.par_iter().map(rule).collect());
        layouts?.into_iter().try_for_each(|layout| catalogue.layouts.add(layout))?;
        catalogue.rules = rules?;
        for folder in folders {
            let own = |catalogue: &Self| catalogue.rules.iter().filter(|rule| rule.component.is_none()).count();
            let before = own(&catalogue);
            for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
                let entry = entry.map_err(|error| format!("cannot read the rules: {error}"))?;
                let is_rule =
                    entry.path().extension().is_some_and(|end| end == "toml") && entry.file_name() != "kdoctor.toml";
                if is_rule && entry.file_type().is_file() {
                    let path = entry.path().display().to_string();
                    let text = Content::Disk(entry.into_path()).bytes().and_then(decode);
                    catalogue.add(&path, &text.map_err(|fault| format!("{path}: {fault}"))?)?;
                }
            }
            if own(&catalogue) == before {
                return Err(format!("{} holds no rule; a rule is a file that ends in .toml", folder.display()));
            }
        }
        catalogue.rules.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(catalogue)
    }

    /// A user's rule takes the place of a built-in one, so that a new built-in id never breaks their folder.
    fn add(&mut self, path: &str, text: &str) -> Result<(), String> {
        let rule = Rule::compile(text, None).map_err(|error| error.located(path, text))?;
        self.rules.retain(|known| known.id != rule.id || known.component.is_none());
        if self.rules.iter().any(|known| known.id == rule.id) {
            return Err(format!("{path}: another rule has the id `{}`", rule.id));
        }
        rule.matches.iter().flat_map(|spec| spec.program.iter()).for_each(|name| self.layouts.know_program(name));
        // A condition may look at a part of an object that holds no address.
        let conditional = rule.selectors.iter().filter(|selector| selector.has_conditions());
        conditional.for_each(|selector| self.layouts.keep_whole(selector.clone()));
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

fn folder_of(file: &'static File) -> &'static str {
    file.path().parent().and_then(|folder| folder.to_str()).unwrap_or_default()
}

fn text_of<'a>(file: &'a File) -> &'a str {
    file.contents_utf8().unwrap_or_default()
}
