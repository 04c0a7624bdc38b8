//! Hides the findings that the configuration or a comment names, and keeps count.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use rayon::prelude::*;
use serde::Serialize;

use super::config::{Ignore, Value};
use super::{Audit, Config, Judged};
use crate::input::Source;
use crate::rules::Finding;

static MARK: LazyLock<Finder> = LazyLock::new(|| Finder::new("kdoctor:"));

/// What the report leaves out.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Hidden {
    pub(crate) ignored: usize,
    pub(crate) baselined: usize,
    /// Paths, not findings.
    pub(crate) excluded: usize,
    /// Ignores that hid nothing.
    pub(crate) unused_ignores: Vec<String>,
}

/// For each file and each line that a comment speaks for, the rules that it names, each with the comment's own line
/// and whether it hid anything.
type Comments = BTreeMap<String, BTreeMap<u32, Vec<(String, u32, bool)>>>;

impl Audit<'_> {
    /// Applies the configuration's levels and ignores, and the ignores in comments.
    pub(crate) fn configure(&mut self, config: &Config) {
        let mut comments = comments(&self.clusters);
        let mut is_used = vec![false; config.ignores.len()];
        for judged in &mut self.clusters {
            let before = judged.findings.len();
            judged.findings.retain_mut(|finding| {
                let mut is_hidden = false;
                for (ignore, is_used) in config.ignores.iter().zip(&mut is_used) {
                    if ignore.matches(finding, config) {
                        (*is_used, is_hidden) = (true, true);
                    }
                }
                let place = finding.place();
                let named = comments
                    .get_mut(&place.source.path)
                    .and_then(|lines| lines.get_mut(&place.start().line));
                for (.., is_used) in named
                    .into_iter()
                    .flatten()
                    .filter(|(id, ..)| *id == finding.rule.id)
                {
                    (*is_used, is_hidden) = (true, true);
                }
                match config.levels.get(&finding.rule.id) {
                    Some(Some(level)) => finding.level = *level,
                    Some(None) => is_hidden = true,
                    None => {}
                }
                !is_hidden
            });
            self.hidden.ignored += before - judged.findings.len();
        }
        let unused = config
            .ignores
            .iter()
            .zip(is_used)
            .filter(|(_, is_used)| !is_used);
        self.hidden
            .unused_ignores
            .extend(unused.map(|(ignore, _)| ignore.label.clone()));
        for (path, lines) in comments {
            let unused = lines
                .into_values()
                .flatten()
                .filter(|(.., is_used)| !is_used);
            self.hidden
                .unused_ignores
                .extend(unused.map(|(id, line, _)| format!("{path}:{line}: {id}")));
        }
    }
}

impl Ignore {
    fn matches(&self, finding: &Finding, config: &Config) -> bool {
        let source = &finding.place().source;
        let is_value = |value: &Value| match value {
            Value::Range(range) => finding.ip().is_some_and(|ip| range.contains(ip)),
            Value::Name(name) => finding.value.as_ref() == Some(name),
        };
        let is_path = |pattern: &String| {
            let on_node = || {
                config.covers(
                    &format!("/{}", pattern.trim_start_matches('/')),
                    &source.local,
                )
            };
            config.covers(pattern, &source.path) || source.local.starts_with('/') && on_node()
        };
        self.rule.as_ref().is_none_or(|id| *id == finding.rule.id)
            && self.value.as_ref().is_none_or(is_value)
            && self.path.as_ref().is_none_or(is_path)
    }
}

fn comments(clusters: &[Judged]) -> Comments {
    let mut sources: Vec<&Arc<Source>> = Vec::new();
    for (_, contents) in clusters.iter().flat_map(|judged| judged.cluster.contents()) {
        sources.extend(contents.documents.iter().map(|document| &document.source));
        sources.extend(contents.certificates.iter().map(|file| &file.place.source));
    }
    sources.sort_unstable_by_key(|source| Arc::as_ptr(source));
    sources.dedup_by(|a, b| Arc::ptr_eq(a, b));
    let marked: Vec<_> = sources
        .into_par_iter()
        .with_min_len(64)
        .filter(|source| MARK.find(source.text.as_bytes()).is_some())
        .collect();
    marked
        .into_iter()
        .map(|source| (source.path.clone(), in_text(&source.text)))
        .collect()
}

/// `# kdoctor: ignore[a, b]` speaks for its own line, or for the next line with content if it stands alone.
fn in_text(text: &str) -> BTreeMap<u32, Vec<(String, u32, bool)>> {
    let (mut found, mut waiting) = (BTreeMap::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let comment = line
            .split_once("kdoctor:")
            .filter(|(before, _)| before.trim_end().ends_with('#'));
        let list = comment
            .and_then(|(_, rest)| rest.trim_start().strip_prefix("ignore[")?.split_once(']'));
        let is_id = |id: &&str| {
            id.len() <= 64
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        };
        let ids = list
            .into_iter()
            .flat_map(|(ids, _)| ids.split(',').map(str::trim).filter(is_id));
        waiting.extend(ids.map(|id| (id.to_owned(), number, false)));
        if !waiting.is_empty() && !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            found.insert(number, std::mem::take(&mut waiting));
        }
    }
    found.insert(0, waiting);
    found
}
