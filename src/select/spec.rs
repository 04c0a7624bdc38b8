//! A selector as rules and layouts write it. The comments on its fields are also the JSON schemas'.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::names::OneOrMany;
use crate::syntax::TreePathError;

/// Which values to look at. Names may hold `*` and `{a,b}`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SelectorSpec {
    /// The program whose settings, or whose files, are meant.
    pub(super) program: OneOrMany,
    /// Its flags without dashes, its configuration keys in the same spelling, or `env.NAME`.
    pub(super) settings: OneOrMany,
    /// The kind of object or file.
    pub(super) kind: OneOrMany,
    /// Kinds to leave out.
    pub(super) except_kind: OneOrMany,
    pub(super) api_version: OneOrMany,
    pub(super) name: OneOrMany,
    pub(super) namespace: OneOrMany,
    /// The file's path on the node; without a slash, its name.
    pub(super) file: OneOrMany,
    /// Where in the document, such as `spec.containers[].env[DB_HOST]`. It goes on into YAML nested in a string.
    pub(super) path: OneOrMany,
    /// Paths in the same document, or settings of the same program, each with a pattern that a value there must match.
    #[serde(rename = "where")]
    pub(super) conditions: BTreeMap<String, String>,
    /// Like `where`, but no value there may match.
    pub(super) unless: BTreeMap<String, String>,
    /// Of a text, only the lines that start with one of these, after their indentation.
    pub(super) lines: OneOrMany,
    /// Paths to the names by which a check pairs this document with others.
    pub(super) key: OneOrMany,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SelectorError {
    #[error("`settings` needs `program`, and does not go with `kind`, `name`, `file` or `path`")]
    MisplacedSettings,
    #[error("`{0}` is about documents, and does not apply beside `settings`")]
    NotForSettings(&'static str),
    #[error("a match needs `settings`, `kind`, `name`, `file` or `path`")]
    SelectsNothing,
    #[error("in the path `{path}`, {reason}")]
    Path { path: String, reason: TreePathError },
}

impl SelectorSpec {
    /// A selector is about either settings or documents, and the keys of the other sort would do nothing.
    pub(super) fn check_keys(&self) -> Result<(), SelectorError> {
        let document_keys = [&self.kind, &self.name, &self.file, &self.path];
        let names_document = document_keys.iter().any(|names| !names.is_empty());
        if self.settings.is_empty() {
            return if names_document {
                Ok(())
            } else {
                Err(SelectorError::SelectsNothing)
            };
        }
        if names_document || self.program.is_empty() {
            return Err(SelectorError::MisplacedSettings);
        }
        let narrowing_keys = [
            ("except_kind", &self.except_kind),
            ("api_version", &self.api_version),
            ("namespace", &self.namespace),
            ("lines", &self.lines),
            ("key", &self.key),
        ];
        match narrowing_keys.iter().find(|(_, names)| !names.is_empty()) {
            Some((key, _)) => Err(SelectorError::NotForSettings(key)),
            None => Ok(()),
        }
    }
}
