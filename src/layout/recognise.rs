//! Tells a file's format from its name and content.

use super::spec::Format;

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| {
        extensions
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    })
}

pub(super) fn guess(path: &str, text: &str) -> Format {
    let starts_line = |start: &str| {
        text.lines()
            .take(400)
            .any(|line| line.trim_start().starts_with(start))
    };
    let has_object = || {
        ["apiVersion:", "kind:", "\"apiVersion\":"]
            .iter()
            .any(|key| starts_line(key))
    };
    if has_extension(path, &["yaml", "yml", "json", "kubeconfig"])
        || text.trim_start().starts_with('{')
        || has_object()
        || ambiguity(text).is_some()
    {
        Format::Yaml
    } else if text.contains("-----BEGIN ") {
        Format::Certificate
    } else if has_extension(path, &["env"]) {
        Format::Env
    } else if starts_line("[Service]") {
        Format::Unit
    } else {
        Format::Text
    }
}

pub(crate) const TEMPLATE: &str =
    "a template, searched only as text; render it first, as with `helm template`";

/// Why a text that looks like an export is none.
pub(super) fn ambiguity(text: &str) -> Option<&'static str> {
    let first = text.trim_start().lines().next().unwrap_or_default();
    let has_line = |start: &str| text.lines().take(60).any(|line| line.starts_with(start));
    if first.starts_with("Name:  ") && has_line("Labels:") {
        Some(
            "the output of `kubectl describe`, searched only as text; export with `kubectl get -o yaml`",
        )
    } else if (first.starts_with("NAME  ") || first.starts_with("NAMESPACE  "))
        && first.contains("AGE")
    {
        Some("a table from `kubectl get`, searched only as text; export with `-o yaml`")
    } else if first.starts_with("```") {
        Some(
            "it starts with a Markdown code fence, and was searched only as text; remove the fence",
        )
    } else if has_line("<<<<<<< ") || text.contains("\n<<<<<<< ") {
        Some("it holds an unresolved merge conflict, and was searched only as text")
    } else if !first.starts_with('{') && (text.contains("{{") || text.contains("{%"))
        || first.starts_with("{{")
    {
        Some(TEMPLATE)
    } else {
        None
    }
}
