//! Tells a file's format from its name and content, and what YAML without a `kind` is.

use memchr::memmem;

use super::spec::{FileFormat, ShapeSpec};
use crate::syntax::{Tree, matches};

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let Some((_, end)) = path.rsplit_once('.') else {
        return false;
    };
    extensions
        .iter()
        .any(|known| end.eq_ignore_ascii_case(known))
}

pub(super) fn guess(path: &str, text: &str) -> FileFormat {
    if has_extension(path, &["yaml", "yml", "json", "kubeconfig"]) || looks_like_objects(text) {
        FileFormat::Yaml
    } else if text.contains("-----BEGIN ") {
        FileFormat::Certificate
    } else if has_extension(path, &["env"]) {
        FileFormat::Env
    } else if has_line_starting(text, "[Service]") {
        FileFormat::Unit
    } else {
        FileFormat::Text
    }
}

/// A lookalike goes to the YAML reader too, which says what is wrong with it.
fn looks_like_objects(text: &str) -> bool {
    let keys = ["apiVersion:", "kind:", "\"apiVersion\":"];
    text.trim_start().starts_with('{')
        || keys.iter().any(|key| has_line_starting(text, key))
        || Lookalike::of(text).is_some()
}

/// Whether some line starts so, after its indentation.
fn has_line_starting(text: &str, start: &str) -> bool {
    memmem::find_iter(text.as_bytes(), start).any(|at| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    })
}

/// Text that people bring as an export, and that is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Lookalike {
    #[error(
        "the output of `kubectl describe`, searched only as text; export with `kubectl get -o yaml`"
    )]
    Description,
    #[error("a table from `kubectl get`, searched only as text; export with `-o yaml`")]
    Table,
    #[error(
        "it starts with a Markdown code fence, and was searched only as text; remove the fence"
    )]
    CodeFence,
    #[error("it holds an unresolved merge conflict, and was searched only as text")]
    MergeConflict,
    #[error("a template, searched only as text; render it first, as with `helm template`")]
    Template,
}

impl Lookalike {
    pub(super) fn of(text: &str) -> Option<Self> {
        let first_line = text.trim_start().lines().next()?;
        let has_table_heading =
            first_line.starts_with("NAME  ") || first_line.starts_with("NAMESPACE  ");
        if first_line.starts_with("Name:  ") && text.contains("\nLabels:") {
            Some(Self::Description)
        } else if has_table_heading && first_line.contains("AGE") {
            Some(Self::Table)
        } else if first_line.starts_with("```") {
            Some(Self::CodeFence)
        } else if text.starts_with("<<<<<<< ") || text.contains("\n<<<<<<< ") {
            Some(Self::MergeConflict)
        } else if is_template(first_line, text) {
            Some(Self::Template)
        } else {
            None
        }
    }
}

fn is_template(first_line: &str, text: &str) -> bool {
    // JSON may hold `{{` in a string, so for JSON only its very start counts.
    if first_line.starts_with('{') {
        return first_line.starts_with("{{");
    }
    text.contains("{{") || text.contains("{%")
}

impl ShapeSpec {
    pub(super) fn fits(&self, tree: &Tree) -> bool {
        let mut values = self.values.iter();
        values.all(|(key, pattern)| matches(pattern, tree.get(key).text()))
            && self.keys.iter().all(|path| has_value_at(tree, path))
            && (self.any.is_empty() || self.any.iter().any(|path| has_value_at(tree, path)))
    }
}

fn has_value_at(mut tree: &Tree, dotted_path: &str) -> bool {
    for key in dotted_path.split('.') {
        tree = match tree.items().first() {
            Some(first) if key == "[]" => first,
            _ => tree.get(key),
        };
    }
    !tree.is_null()
}
