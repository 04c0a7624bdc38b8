//! Text that people bring as an export, and that is none. Saying what it is helps more than a parser's complaint.

use crate::syntax::SyntaxError;

/// How the first line starts when kubectl, a shell or a proxy has answered in place of the API.
const ERROR_STARTS: [&str; 10] = [
    "error:",
    "error from server",
    "the connection to the server",
    "unable to connect to the server",
    "no resources found",
    "ssh: ",
    "sudo: ",
    "<html",
    "<!doctype html",
    "usage:",
];
const ERROR_PHRASES: [&str; 6] = [
    "command not found",
    ": not found",
    ": permission denied",
    ": no such file or directory",
    "connection refused",
    "couldn't get current server api group list",
];

/// What support tools put in place of a value. YAML takes it for an alias, so the file no longer parses.
const REDACTION_MARK: &str = "***HIDDEN***";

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
    /// The message is not repeated, since it may hold a token.
    #[error("it holds an error message, so the command that was to write it failed")]
    ErrorMessage,
    #[error("its values are redacted, and it no longer parses")]
    Redacted,
}

impl Lookalike {
    /// What a text is by its looks alone.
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

    /// What a text is, given that it does not parse. `is_export` says that it was saved from a cluster.
    pub(super) fn of_unparsed(text: &str, error: &SyntaxError, is_export: bool) -> Option<Self> {
        if error.is_limit() {
            return None;
        }
        let at_error = text.get(error.offset..).unwrap_or("");
        if at_error.starts_with(REDACTION_MARK) {
            return Some(Self::Redacted);
        }
        let mut lines = crate::syntax::lines(text);
        let fails_at_action = lines
            .find(|(start, line)| error.offset <= start + line.len())
            .is_some_and(|(_, line)| has_action_outside_quotes(line));
        match Self::of(text) {
            // Alerting rules and dashboards put braces into many a cluster's ConfigMaps.
            Some(Self::Template) if is_from_api(text) || (is_export && !fails_at_action) => None,
            None if is_error_message(text) => Some(Self::ErrorMessage),
            lookalike => lookalike,
        }
    }
}

pub(super) fn is_error_message(text: &str) -> bool {
    let first_line = text.trim_start().lines().next().unwrap_or("");
    if first_line.starts_with(['#', '{', '[']) {
        return false;
    }
    let first_line = first_line.to_lowercase();
    ERROR_STARTS
        .iter()
        .any(|start| first_line.starts_with(start))
        || ERROR_PHRASES
            .iter()
            .any(|phrase| first_line.contains(phrase))
}

fn is_from_api(text: &str) -> bool {
    text.contains(" resourceVersion: ") || text.starts_with("apiVersion: v1\nitems:")
}

fn is_template(first_line: &str, text: &str) -> bool {
    // JSON may hold `{{` in a string, so for JSON only its very start counts.
    if first_line.starts_with('{') {
        return first_line.starts_with("{{") || first_line.starts_with("{%");
    }
    text.lines().any(has_action_outside_quotes)
}

/// A string in quotes is sound YAML whatever it holds, so braces there do not explain why a text fails to parse.
fn has_action_outside_quotes(line: &str) -> bool {
    let Some(action) = line.find("{{").or_else(|| line.find("{%")) else {
        return false;
    };
    let (before, after) = line.split_at(action);
    let is_in_string =
        |quote| before.matches(quote).count() % 2 == 1 && after.matches(quote).count() == 1;
    !is_in_string('"') && !is_in_string('\'')
}
