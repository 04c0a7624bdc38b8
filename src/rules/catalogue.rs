//! All the rules and layouts in use: those embedded from `rules/`, then the user's.
//!
//! A user's rule or layout takes the place of a built-in one of the same id or name, so a new built-in one never
//! breaks their folder.

use std::path::PathBuf;

use include_dir::{Dir, File, include_dir};

use super::Rule;
use super::index::Index;
use super::mistakes::Mistake;
use super::users_files::{self, LoadError, UsersFile};
use crate::layout::{LayoutSpec, Layouts, WantedObjects, check_vocabulary};
use crate::syntax::{SyntaxError, toml};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");
/// The same files, each as its path, a tab and JSON; `build.rs` says why.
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

/// One file of `rules/`.
struct BuiltInFile {
    path: &'static str,
    json: &'static str,
}

impl Catalogue {
    pub(crate) fn load(folders: &[PathBuf], examples: Examples) -> Result<Self, LoadError> {
        let users = users_files::read(folders)?;
        let (layout_files, rule_files): (Vec<_>, Vec<_>) =
            built_in_files().partition(BuiltInFile::is_layout);
        // Loading takes about as long as scanning a node, so its two halves run side by side.
        let mut layouts = Ok(Layouts::default());
        let rules = rayon::in_place_scope(|scope| {
            scope.spawn(|_| layouts = load_layouts(&layout_files, &users.layouts));
            let rules = rule_files.iter().map(|file| file.rule(examples));
            rules.collect::<Result<Vec<Rule>, LoadError>>()
        });
        let mut catalogue = Self {
            rules: rules?,
            layouts: layouts?,
            index: Index::default(),
        };
        let mut users_ids = Vec::new();
        for file in &users.rules {
            users_ids.push(catalogue.add_users_rule(file)?);
        }
        catalogue.rules.sort_by_cached_key(|rule| rule.id.clone());
        for (id, file) in users_ids.iter().zip(&users.rules) {
            catalogue
                .check_supersedes(id, &file.text)
                .map_err(|error| file.mistake(&error))?;
        }
        // A scan has no time to check what the tests of this build have checked.
        if examples == Examples::Loaded {
            for file in &rule_files {
                let id = file.rule(Examples::Skipped)?.id.clone();
                file.with_text(|text| catalogue.check_supersedes(&id, text))?;
            }
        }
        check_vocabulary(&catalogue.layouts)?;
        catalogue.index = Index::of(&catalogue.rules);
        Ok(catalogue)
    }

    /// Fails if a rule's `supersedes` names an id that no rule has. That shows only once all of them are loaded.
    fn check_supersedes(&self, id: &str, text: &str) -> Result<(), SyntaxError> {
        let Some(rule) = self.rule(id) else {
            return Ok(());
        };
        for other in rule.supersedes.iter() {
            if self.rule(other).is_none() {
                return Err(Mistake::at(&["supersedes"], self.unknown(other)).locate(text));
            }
        }
        Ok(())
    }

    /// Returns the rule's id.
    fn add_users_rule(&mut self, file: &UsersFile) -> Result<String, LoadError> {
        let rule = Rule::compile(&file.text, None).map_err(|error| file.mistake(&error))?;
        if let Some(position) = self.rules.iter().position(|known| known.id == rule.id) {
            let replaced = self.rules.swap_remove(position);
            if replaced.component.is_none() {
                return Err(LoadError::DuplicateRule {
                    path: file.path.clone(),
                    id: rule.id.clone(),
                });
            }
        }
        for selector in rule.all_selectors() {
            self.layouts.provide_for(selector);
        }
        let id = rule.id.clone();
        self.rules.push(rule);
        Ok(id)
    }

    /// The objects that the rules and layouts read.
    pub(crate) fn wanted(&self) -> WantedObjects<'_> {
        let mut wanted = WantedObjects::by_layouts(&self.layouts);
        for rule in &self.rules {
            // A rule without a check takes one object at a time with its `[[match]]`, which comes first.
            let one_at_a_time = if rule.check.is_none() {
                rule.selectors.len()
            } else {
                0
            };
            wanted.add_searching(rule.all_selectors().skip(one_at_a_time));
            wanted.add_searching(rule.all_selectors().flat_map(|selector| selector.vetoes()));
            if rule.component.is_some() {
                wanted.add_built_in_rule(rule.all_selectors());
            } else {
                wanted.add_users_rule(rule.all_selectors());
            }
        }
        wanted
    }

    pub(crate) fn rule(&self, id: &str) -> Option<&Rule> {
        let position = self.rules.binary_search_by(|rule| rule.id.as_str().cmp(id));
        position.ok().map(|position| &self.rules[position])
    }

    /// Says that an id names no rule, and which one is nearest.
    pub(crate) fn unknown(&self, id: &str) -> String {
        toml::unknown("rule", id, self.rules.iter().map(|rule| &*rule.id))
    }
}

fn built_in_files() -> impl Iterator<Item = BuiltInFile> {
    let lines = WITHOUT_EXAMPLES
        .lines()
        .filter_map(|line| line.split_once('\t'));
    lines.map(|(path, json)| BuiltInFile { path, json })
}

/// Each is read from its JSON. If that fails it is read again from its TOML, which has the lines for the error.
impl BuiltInFile {
    fn is_layout(&self) -> bool {
        self.path.starts_with("layouts/")
    }

    fn rule(&self, examples: Examples) -> Result<Rule, LoadError> {
        let component = self.path.split('/').next();
        if examples == Examples::Skipped
            && let Ok(spec) = serde_json::from_str(self.json)
            && let Ok(rule) = Rule::from_spec(spec, component)
        {
            return Ok(rule);
        }
        self.with_text(|text| Rule::compile(text, component))
    }

    fn layout(&self) -> Result<LayoutSpec, LoadError> {
        serde_json::from_str(self.json).or_else(|_| self.with_text(toml::parse))
    }

    fn with_text<T>(
        &self,
        read: impl FnOnce(&str) -> Result<T, SyntaxError>,
    ) -> Result<T, LoadError> {
        let text = BUILT_IN.get_file(self.path).and_then(File::contents_utf8);
        let text = text.ok_or(LoadError::NotEmbedded(self.path))?;
        read(text).map_err(|error| LoadError::Mistake(error.located(self.path, text)))
    }
}

fn load_layouts(built_in: &[BuiltInFile], users: &[UsersFile]) -> Result<Layouts, LoadError> {
    let mut users_specs: Vec<LayoutSpec> = Vec::new();
    for file in users {
        users_specs.push(toml::parse(&file.text).map_err(|error| file.mistake(&error))?);
    }
    let mut specs = Vec::new();
    let mut kept_files = Vec::new();
    for file in built_in {
        let spec = file.layout()?;
        if users_specs.iter().all(|own| own.name != spec.name) {
            specs.push(spec);
            kept_files.push(file);
        }
    }
    specs.extend(users_specs);
    match Layouts::compile(specs) {
        Ok(layouts) => Ok(layouts),
        Err((position, error)) if position < kept_files.len() => {
            kept_files[position].with_text(|text| Err(error.in_text(text)))
        }
        Err((position, error)) => {
            let file = &users[position - kept_files.len()];
            Err(file.mistake(&error.in_text(&file.text)))
        }
    }
}
