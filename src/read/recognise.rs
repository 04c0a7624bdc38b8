//! Tells a file's format from its name and content, and what YAML without a `kind` is.

use memchr::memmem;

use super::lookalike::Lookalike;
use crate::layout::{FileFormat, ShapeSpec};
use crate::syntax::{Tree, is_at_line_start, matches};

pub(crate) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let Some((_, end)) = path.rsplit_once('.') else {
        return false;
    };
    extensions
        .iter()
        .any(|known| end.eq_ignore_ascii_case(known))
}

pub(crate) fn guess(path: &str, text: &str) -> FileFormat {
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
    let keys = ["apiVersion:", "kind:", "\"apiVersion\":", "- apiVersion:"];
    // This takes in an array of objects, and leaves out the `[Section]` of other formats.
    text.trim_start_matches(['[', ' ', '\r', '\n'])
        .starts_with('{')
        || keys.iter().any(|key| has_line_starting(text, key))
        || Lookalike::of(text).is_some()
}

/// Whether some line starts so, after its indentation.
fn has_line_starting(text: &str, start: &str) -> bool {
    memmem::find_iter(text.as_bytes(), start).any(|at| is_at_line_start(&text[..at]))
}

impl ShapeSpec {
    pub(super) fn fits(&self, tree: &Tree) -> bool {
        let mut values = self.values.iter();
        values.all(|(key, pattern)| matches(pattern, tree.get(key).text()))
            && self.keys.iter().all(|path| has_value_at(tree, path))
            && (self.any.is_empty() || self.any.iter().any(|path| has_value_at(tree, path)))
    }
}

fn has_value_at(tree: &Tree, dotted_path: &str) -> bool {
    if dotted_path.is_empty() {
        return !tree.is_null();
    }
    let (step, rest) = dotted_path.split_once('.').unwrap_or((dotted_path, ""));
    match tree.items().first() {
        Some(first) if step == "[]" => has_value_at(first, rest),
        _ => tree
            .entries()
            .iter()
            .any(|(key, value)| matches(step, &key.text) && has_value_at(value, rest)),
    }
}
