//! Picks values out of what was read: a program's settings, or a path in a document. Rules and layouts share it.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::Deserialize;

use super::names::{Names, OneOrMany};
use super::{Contents, Document, Program};
use crate::address::{Mention, addresses_in, hosts_in};
use crate::input::{Place, Source};
use crate::syntax::{Scalar, TreePath, matches};

/// More names than any real object is paired by; it keeps the work linear.
const MAX_KEYS: usize = 4;

/// Which values to look at. Names may hold `*` and `{a,b}`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SelectorSpec {
    /// The program whose settings, or whose files, are meant.
    program: OneOrMany,
    /// Its flags without dashes, its configuration keys in the same spelling, or `env.NAME`.
    settings: OneOrMany,
    /// The kind of object or file.
    kind: OneOrMany,
    /// Kinds to leave out.
    except_kind: OneOrMany,
    api_version: OneOrMany,
    name: OneOrMany,
    namespace: OneOrMany,
    /// The file's path on the node; without a slash, its name.
    file: OneOrMany,
    /// Where in the document, such as `spec.containers[].env[DB_HOST]`. It goes on into YAML nested in a string.
    path: OneOrMany,
    /// Paths in the same document, or settings of the same program, each with a pattern that a value there must match.
    #[serde(rename = "where")]
    conditions: BTreeMap<String, String>,
    /// Like `where`, but no value there may match.
    unless: BTreeMap<String, String>,
    /// Of a text, only the lines that start with one of these, after their indentation.
    lines: OneOrMany,
    /// Paths to the names by which a check pairs this document with others.
    key: OneOrMany,
}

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

/// One selected value.
pub(crate) struct Selected<'a> {
    pub(crate) scalar: &'a Scalar,
    pub(crate) source: &'a Arc<Source>,
    pub(crate) object: Option<&'a Arc<str>>,
    pub(crate) field: &'a str,
    /// `None` for a program's setting.
    pub(crate) document: Option<&'a Document>,
}

impl Selected<'_> {
    pub(crate) fn place(&self) -> Place {
        Place {
            source: self.source.clone(),
            span: self.scalar.span,
            object: self.object.cloned(),
            field: self.field.into(),
        }
    }

    /// The addresses and names in a value that lists hosts or URLs.
    pub(crate) fn hosts(&self) -> Vec<(Mention, Place)> {
        self.locate(hosts_in(&self.scalar.text))
    }

    /// The addresses anywhere in the value, outside comments.
    pub(crate) fn addresses(&self) -> Vec<(Mention, Place)> {
        let text = &*self.scalar.text;
        let (mut comment, mut searched) = (0..0, 0);
        let mut is_live = |mention: &Mention| {
            let start = mention.range.start;
            let marks = text[searched..start]
                .match_indices('#')
                .map(|(at, _)| searched + at);
            for at in marks.filter(|at| *at == 0 || text.as_bytes()[at - 1].is_ascii_whitespace()) {
                if at >= comment.end {
                    comment = at..text[at..].find('\n').map_or(text.len(), |end| at + end);
                }
            }
            searched = start;
            !comment.contains(&start)
        };
        self.locate(
            addresses_in(text)
                .filter(|mention| is_live(mention))
                .collect(),
        )
    }

    fn locate(&self, mentions: Vec<Mention>) -> Vec<(Mention, Place)> {
        if mentions.is_empty() {
            return Vec::new();
        }
        let alignment = self.scalar.alignment(&self.source.text);
        let locate = |mention: Mention| {
            let place = Place {
                span: alignment.span(mention.range.clone()),
                ..self.place()
            };
            (mention, place)
        };
        mentions.into_iter().map(locate).collect()
    }
}

impl Selector {
    /// An error comes with the position of its selector.
    pub(crate) fn compile_all(specs: Vec<SelectorSpec>) -> Result<Vec<Self>, (usize, String)> {
        let mut selectors = Vec::with_capacity(specs.len());
        for (position, spec) in specs.into_iter().enumerate() {
            selectors.push(Self::compile(spec).map_err(|reason| (position, reason))?);
        }
        Ok(selectors)
    }

    fn compile(spec: SelectorSpec) -> Result<Self, String> {
        let parse = |path: &String| {
            TreePath::parse(path).map_err(|error| format!("in the path `{path}`, {error}"))
        };
        let names_document = [&spec.kind, &spec.name, &spec.file, &spec.path]
            .iter()
            .any(|names| !names.is_empty());
        if !spec.settings.is_empty() && (names_document || spec.program.is_empty()) {
            return Err(
                "`settings` needs `program`, and does not go with `kind`, `name`, `file` or `path`"
                    .into(),
            );
        } else if spec.settings.is_empty() && !names_document {
            return Err("a match needs `settings`, `kind`, `name`, `file` or `path`".into());
        }
        let wanted = spec.conditions.iter().map(|condition| (condition, true));
        let conditions = wanted.chain(spec.unless.iter().map(|condition| (condition, false)));
        let conditions = conditions.map(|((name, pattern), is_wanted)| {
            Ok(Condition {
                name: name.clone(),
                path: parse(name)?,
                pattern: pattern.clone(),
                is_wanted,
            })
        });
        Ok(Self {
            program: Names::new(spec.program),
            settings: Names::new(spec.settings),
            kind: Names::new(spec.kind),
            except_kind: Names::new(spec.except_kind),
            api_version: Names::new(spec.api_version),
            name: Names::new(spec.name),
            namespace: Names::new(spec.namespace),
            file: Names::new(spec.file),
            paths: spec.path.iter().map(parse).collect::<Result<_, _>>()?,
            conditions: conditions.collect::<Result<_, String>>()?,
            lines: spec.lines,
            keys: spec.key.iter().map(parse).collect::<Result<_, _>>()?,
            vetoes: Vec::new(),
        })
    }

    pub(super) fn vetoed_by(self, vetoes: &[Self]) -> Self {
        Self {
            vetoes: vetoes.to_vec(),
            ..self
        }
    }

    /// The names by which the document is paired with others.
    pub(crate) fn keys(&self, document: &Document) -> Vec<CompactString> {
        let mut keys = Vec::new();
        self.keys
            .iter()
            .for_each(|path| document.select(path, &mut |key| keys.push(key.scalar.text.clone())));
        keys.retain(|key| !key.is_empty());
        keys.truncate(MAX_KEYS);
        keys
    }

    /// Whether it finds a value, or a document of which no path is asked.
    pub(crate) fn finds_any(&self, contents: &Contents) -> bool {
        let mut found = contents
            .documents
            .iter()
            .any(|document| self.finds_in(document));
        if self.selects_settings() {
            self.each(contents, &mut |_| found = true);
        }
        found
    }

    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub(crate) fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// The kinds that it can apply to; `None` if they cannot be listed.
    pub(crate) fn kinds(&self) -> Option<&[String]> {
        Some(&*self.kind.list).filter(|kinds| !kinds.is_empty() && !self.kind.has_patterns)
    }

    /// Whether it is limited to objects with certain names, and this is one of them.
    pub(super) fn names_object(&self, name: &str) -> bool {
        self.name.has(name)
    }

    pub(crate) fn programs(&self) -> &[String] {
        &self.program.list
    }

    pub(crate) fn selects_settings(&self) -> bool {
        !self.settings.is_any()
    }

    /// Whether this is one of the documents meant, whatever the path finds in it.
    pub(crate) fn applies_to(&self, document: &Document) -> bool {
        let holds = |Condition {
                         path,
                         pattern,
                         is_wanted,
                         ..
                     }: &Condition| {
            let mut found = false;
            path.select(&document.tree, &document.source.text, &mut |value, _| {
                found |= matches(pattern, &value.text)
            });
            found == *is_wanted
        };
        self.kind.allows(&document.kind)
            && !self.selects_settings()
            && !self.except_kind.has(&document.kind)
            && self.name.allows(&document.name)
            // A manifest in a repository often leaves its namespace to the command line.
            && (self.namespace.allows(&document.namespace) || document.namespace.is_empty())
            && self.program.allows(&document.program)
            && (self.api_version.is_any() || self.api_version.has(document.tree.get("apiVersion").text()))
            && (self.file.allows(&document.source.local) || self.file.has(document.source.file_name()))
            && self.conditions.iter().all(holds)
    }

    pub(crate) fn each(&self, contents: &Contents, visit: &mut dyn FnMut(Selected)) {
        if self.vetoes.iter().any(|veto| veto.finds_any(contents)) {
            return;
        }
        if self.selects_settings() {
            let holds = |program: &Program,
                         Condition {
                             name,
                             pattern,
                             is_wanted,
                             ..
                         }: &Condition| {
                program
                    .all(name)
                    .any(|setting| matches(pattern, &setting.value.text))
                    == *is_wanted
            };
            let is_meant = |program: &&Program| {
                self.program.has(&program.name)
                    && self
                        .conditions
                        .iter()
                        .all(|condition| holds(program, condition))
            };
            for program in contents.programs.iter().filter(is_meant) {
                program
                    .settings
                    .iter()
                    .filter(|setting| self.settings.has(&setting.name))
                    .for_each(|s| visit(s.selected()));
            }
        } else {
            contents
                .documents
                .iter()
                .for_each(|document| self.each_in(document, visit));
        }
    }

    pub(crate) fn each_in(&self, document: &Document, visit: &mut dyn FnMut(Selected)) {
        if !self.applies_to(document) {
            return;
        }
        let visit = &mut |value: Selected| {
            if self.lines.is_empty() {
                visit(value)
            } else {
                self.each_line(&value, visit)
            }
        };
        if self.paths.is_empty() {
            document.select(&TreePath::default(), visit);
        }
        self.paths
            .iter()
            .for_each(|path| document.select(path, visit));
    }

    fn each_line(&self, value: &Selected, visit: &mut dyn FnMut(Selected)) {
        let alignment = std::cell::LazyCell::new(|| value.scalar.alignment(&value.source.text));
        for (offset, line) in crate::syntax::lines(&value.scalar.text) {
            let text = line.trim_start();
            if self.lines.iter().any(|start| text.starts_with(start)) {
                let span = alignment.span(offset + line.len() - text.len()..offset + line.len());
                visit(Selected {
                    scalar: &Scalar {
                        text: text.into(),
                        span,
                    },
                    ..*value
                });
            }
        }
    }

    /// Whether it finds anything in the document.
    pub(super) fn finds_in(&self, document: &Document) -> bool {
        let mut found = self.paths.is_empty() && self.applies_to(document);
        if !self.paths.is_empty() {
            self.each_in(document, &mut |_| found = true);
        }
        found
    }
}
