//! Picks values out of what was read: a program's settings, or a path in a document. Rules and layouts share it.
//!
//! A [`SelectorSpec`] is one `[[match]]` as it is written, and a [`Selector`] is the same with its paths parsed.

mod needs;

use std::cell::LazyCell;

use compact_str::CompactString;

use super::names::{Names, OneOrMany};
use super::spec::{SelectorError, SelectorSpec};
use crate::contents::{Contents, Document, Program, Selected};
use crate::syntax::{Scalar, Tree, TreePath, matches};

pub(crate) use needs::Need;

#[derive(Clone, Debug)]
pub(crate) struct Selector {
    program: Names,
    settings: Names,
    kind: Names,
    except_kind: Names,
    api_version: Names,
    name: Names,
    namespace: Names,
    file: Names,
    pub(crate) paths: Vec<TreePath>,
    conditions: Vec<Condition>,
    lines: OneOrMany,
    keys: Vec<TreePath>,
    /// It finds nothing in contents where one of these finds something.
    vetoes: Vec<Selector>,
}

#[derive(Clone, Debug)]
struct Condition {
    /// As it was written, which for a program is a setting's name.
    name: String,
    path: TreePath,
    pattern: String,
    /// Whether some value must match, or none may.
    is_wanted: bool,
}

fn parse_path(path: &str) -> Result<TreePath, SelectorError> {
    TreePath::parse(path).map_err(|error| SelectorError::Path {
        path: path.into(),
        reason: error,
    })
}

fn parse_paths(paths: &[String]) -> Result<Vec<TreePath>, SelectorError> {
    paths.iter().map(|path| parse_path(path)).collect()
}

impl Condition {
    fn holds_in(&self, document: &Document) -> bool {
        let mut is_found = false;
        self.path
            .select(&document.tree, &document.source.text, &mut |value, _| {
                is_found |= matches(&self.pattern, &value.text);
            });
        is_found == self.is_wanted
    }

    fn holds_for(&self, program: &Program) -> bool {
        let mut values = program.all(&self.name);
        values.any(|setting| matches(&self.pattern, &setting.value.text)) == self.is_wanted
    }
}

impl Selector {
    /// An error comes with the position of its selector.
    pub(crate) fn compile_all(
        specs: Vec<SelectorSpec>,
    ) -> Result<Vec<Self>, (usize, SelectorError)> {
        let mut selectors = Vec::with_capacity(specs.len());
        for (position, spec) in specs.into_iter().enumerate() {
            selectors.push(Self::compile(spec).map_err(|error| (position, error))?);
        }
        Ok(selectors)
    }

    fn compile(spec: SelectorSpec) -> Result<Self, SelectorError> {
        spec.check_keys()?;
        let mut conditions = Vec::new();
        for (table, is_wanted) in [(spec.conditions, true), (spec.unless, false)] {
            for (name, pattern) in table {
                conditions.push(Condition {
                    path: parse_path(&name)?,
                    name,
                    pattern,
                    is_wanted,
                });
            }
        }
        Ok(Self {
            program: Names::new(spec.program),
            settings: Names::new(spec.settings),
            kind: Names::new(spec.kind),
            except_kind: Names::new(spec.except_kind),
            api_version: Names::new(spec.api_version),
            name: Names::new(spec.name),
            namespace: Names::new(spec.namespace),
            file: Names::new(spec.file),
            paths: parse_paths(&spec.path)?,
            conditions,
            lines: spec.lines,
            keys: parse_paths(&spec.key)?,
            vetoes: Vec::new(),
        })
    }

    pub(crate) fn vetoed_by(self, vetoes: &[Self]) -> Self {
        Self {
            vetoes: vetoes.to_vec(),
            ..self
        }
    }
}

/// Finding values.
impl Selector {
    /// Visits each value that it selects.
    pub(crate) fn each(&self, contents: &Contents, visit: &mut dyn FnMut(Selected)) {
        if self.vetoes.iter().any(|veto| veto.finds_any(contents)) {
            return;
        }
        if self.selects_settings() {
            for program in &contents.programs {
                self.each_setting(program, visit);
            }
        } else {
            for document in &contents.documents {
                self.each_in(document, visit);
            }
        }
    }

    fn each_setting(&self, program: &Program, visit: &mut dyn FnMut(Selected)) {
        let is_meant = self.program.has(&program.name)
            && self
                .conditions
                .iter()
                .all(|condition| condition.holds_for(program));
        if !is_meant {
            return;
        }
        for setting in &program.settings {
            if self.settings.has(&setting.name) {
                visit(setting.selected());
            }
        }
    }

    pub(crate) fn each_in(&self, document: &Document, visit: &mut dyn FnMut(Selected)) {
        if !self.applies_to(document) {
            return;
        }
        let visit = &mut |value: Selected| {
            if self.lines.is_empty() {
                visit(value);
            } else {
                self.each_line(&value, visit);
            }
        };
        if self.paths.is_empty() {
            document.select(&TreePath::default(), visit);
        }
        for path in &self.paths {
            document.select(path, visit);
        }
    }

    fn each_line(&self, value: &Selected, visit: &mut dyn FnMut(Selected)) {
        let alignment = LazyCell::new(|| value.scalar.alignment(&value.source.text));
        for (offset, line) in crate::syntax::lines(&value.scalar.text) {
            let text = line.trim_start();
            if self.lines.iter().any(|start| text.starts_with(start)) {
                let end = offset + line.len();
                let scalar = &Scalar {
                    text: text.into(),
                    span: alignment.span(end - text.len()..end),
                };
                visit(Selected { scalar, ..*value });
            }
        }
    }

    /// Whether this is one of the documents meant, whatever the path finds in it.
    pub(crate) fn applies_to(&self, document: &Document) -> bool {
        self.is_about(document)
            && self
                .conditions
                .iter()
                .all(|condition| condition.holds_in(document))
    }

    /// [`Self::applies_to`] without the conditions.
    fn is_about(&self, document: &Document) -> bool {
        self.kind.allows(&document.kind)
            && !self.selects_settings()
            && !self.except_kind.has(&document.kind)
            && self.allows_name(&document.namespace, &document.name)
            && self.program.allows(&document.program)
            && self.allows_api_version_of(document)
            && self.allows_file_of(document)
    }

    fn allows_api_version_of(&self, document: &Document) -> bool {
        self.api_version.is_any() || self.api_version.has(document.tree.get("apiVersion").text())
    }

    fn allows_file_of(&self, document: &Document) -> bool {
        self.file.allows(&document.source.local) || self.file.has(document.source.file_name())
    }

    /// Whether it finds a value, or a document of which no path is asked.
    pub(crate) fn finds_any(&self, contents: &Contents) -> bool {
        if !self.selects_settings() {
            return contents
                .documents
                .iter()
                .any(|document| self.finds_in(document));
        }
        let mut is_found = false;
        self.each(contents, &mut |_| is_found = true);
        is_found
    }

    /// Whether it finds anything in the document.
    pub(crate) fn finds_in(&self, document: &Document) -> bool {
        if self.paths.is_empty() {
            return self.applies_to(document);
        }
        let mut is_found = false;
        self.each_in(document, &mut |_| is_found = true);
        is_found
    }

    /// The names by which the document is paired with others, each once.
    pub(crate) fn keys(&self, document: &Document) -> Vec<CompactString> {
        let mut keys = indexmap::IndexSet::new();
        for path in &self.keys {
            document.select(path, &mut |key| {
                if !key.scalar.text.is_empty() {
                    keys.insert(key.scalar.text.clone());
                }
            });
        }
        keys.into_iter().collect()
    }
}

/// What it could select, which is asked before anything is read.
impl Selector {
    pub(crate) fn selects_settings(&self) -> bool {
        !self.settings.is_any()
    }

    /// The kinds that it can apply to; `None` if they cannot be listed.
    pub(crate) fn kinds(&self) -> Option<&[String]> {
        let can_be_listed = self.names_kind() && !self.kind.has_patterns;
        can_be_listed.then_some(&self.kind.list)
    }

    pub(crate) fn programs(&self) -> &[String] {
        &self.program.list
    }

    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub(crate) fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub(crate) fn vetoes(&self) -> &[Self] {
        &self.vetoes
    }

    /// False if it is about settings, or about certain files.
    pub(crate) fn may_select_objects(&self) -> bool {
        !self.selects_settings() && self.file.is_any()
    }

    pub(crate) fn names_kind(&self) -> bool {
        !self.kind.is_any()
    }

    pub(crate) fn names_api_version(&self) -> bool {
        !self.api_version.is_any()
    }

    pub(crate) fn names_objects(&self) -> bool {
        !self.name.is_any()
    }

    /// Whether it takes every object of its kinds, and all of each.
    pub(crate) fn takes_whole_kinds(&self) -> bool {
        let takes_every_object =
            !self.names_objects() && self.namespace.is_any() && !self.has_conditions();
        self.may_select_objects()
            && self.program.is_any()
            && takes_every_object
            && self.paths.is_empty()
    }

    pub(crate) fn allows_type(&self, kind: &str, api_version: &str) -> bool {
        self.kind.allows(kind)
            && !self.except_kind.has(kind)
            && self.api_version.allows(api_version)
    }

    pub(crate) fn allows_name(&self, namespace: &str, name: &str) -> bool {
        // A manifest in a repository often leaves its namespace to the command line.
        self.name.allows(name) && (namespace.is_empty() || self.namespace.allows(namespace))
    }

    /// Whether one of its paths, conditions or keys leads to a value in the tree.
    pub(crate) fn looks_into(&self, tree: &Tree) -> bool {
        let conditions = self.conditions.iter().map(|condition| &condition.path);
        let mut is_found = false;
        for path in self.paths.iter().chain(conditions).chain(&self.keys) {
            path.select(tree, "", &mut |_, _| is_found = true);
        }
        is_found
    }

    /// The paths on a node that have to be read for it to find anything.
    pub(crate) fn files_to_read(&self) -> Vec<&str> {
        let mut paths = Vec::new();
        for path in self.file.list.iter() {
            // `kind = "EtcdMembers", file = "/var/lib/**"` narrows down what is read anyway. Reading that whole folder
            // would be slow, and would put all of it into a bundle.
            let only_narrows = !self.program.is_any() || (self.names_kind() && path.contains("**"));
            if path.starts_with('/') && !only_narrows {
                paths.push(path.as_str());
            }
        }
        paths
    }
}
