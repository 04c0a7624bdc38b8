//! Hides the findings that the configuration or a comment names, and keeps count.
//!
//! An ignore that hides nothing is reported, since it has outlived its reason or holds a mistake.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::config::{Config, Ignore, IgnoredValue};
use super::ignore_index::IgnoreIndex;
use super::outcome::{Audit, Judged};
use crate::input::Source;
use crate::rules::Finding;

const MARK: &str = "kdoctor:";
const COMMENT_MARKS: [&str; 7] = ["#", "//", ";", "-- ", "/*", "<!--", "{#"];
static MARK_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(MARK));

/// An unused id is printed. A longer word is no id, and may be anything.
const MAX_ID_LENGTH: usize = 64;

/// One rule that a `# kdoctor: ignore[…]` comment names.
struct CommentIgnore {
    rule: String,
    /// The comment's own line.
    line: u32,
    is_used: bool,
}

/// A file's comments, by the line that they speak for.
type CommentsByLine = BTreeMap<u32, Vec<CommentIgnore>>;

/// Every ignore of a scan, and whether it has hidden anything.
struct Ignores<'a> {
    config: &'a Config,
    index: IgnoreIndex,
    /// One for each of the configuration's ignores.
    is_used: Vec<bool>,
    /// By the file's reported path.
    comments: BTreeMap<String, CommentsByLine>,
}

impl Audit<'_> {
    /// Applies the configuration's levels and ignores, and the ignores in comments.
    pub(crate) fn configure(&mut self, config: &Config) {
        let mut ignores = Ignores {
            config,
            index: IgnoreIndex::of(&config.ignores),
            is_used: vec![false; config.ignores.len()],
            comments: find_comments(&self.clusters),
        };
        for judged in &mut self.clusters {
            let before = judged.findings.len();
            judged.findings.retain_mut(|finding| {
                let is_ignored = ignores.hide(finding);
                match config.levels.get(&finding.rule.id) {
                    Some(Some(level)) => finding.level = *level,
                    Some(None) => return false,
                    None => {}
                }
                !is_ignored
            });
            self.hidden.ignored += before - judged.findings.len();
        }
        self.hidden.unused_ignores.extend(ignores.unused());
    }
}

impl Ignores<'_> {
    /// Whether any ignore names the finding. Each one that does counts as used.
    fn hide(&mut self, finding: &Finding) -> bool {
        let mut is_hidden = false;
        for position in self.index.candidates(finding, self.config) {
            if self.config.ignores[position].matches(finding, self.config) {
                self.is_used[position] = true;
                is_hidden = true;
            }
        }
        let place = finding.place();
        if let Some(by_line) = self.comments.get_mut(&place.source.path)
            && let Some(comments) = by_line.get_mut(&place.start().line)
        {
            for comment in comments
                .iter_mut()
                .filter(|comment| comment.rule == finding.rule.id)
            {
                comment.is_used = true;
                is_hidden = true;
            }
        }
        is_hidden
    }

    fn unused(&self) -> Vec<String> {
        let mut labels = Vec::new();
        for (ignore, is_used) in self.config.ignores.iter().zip(&self.is_used) {
            if !is_used {
                labels.push(ignore.label.clone());
            }
        }
        for (path, by_line) in &self.comments {
            for comment in by_line
                .values()
                .flatten()
                .filter(|comment| !comment.is_used)
            {
                labels.push(format!("{path}:{}: {}", comment.line, comment.rule));
            }
        }
        labels
    }
}

impl Ignore {
    fn matches(&self, finding: &Finding, config: &Config) -> bool {
        let source = &finding.place().source;
        self.rule.as_ref().is_none_or(|id| *id == finding.rule.id)
            && self.value.as_ref().is_none_or(|value| value.is_in(finding))
            && self
                .path
                .as_ref()
                .is_none_or(|pattern| covers_source(config, pattern, source))
    }
}

impl IgnoredValue {
    fn is_in(&self, finding: &Finding) -> bool {
        match self {
            Self::Range(range) => finding.ip().is_some_and(|ip| range.contains(ip)),
            Self::Name(name) => finding.value.as_ref() == Some(name),
        }
    }
}

/// A pattern may give a file's reported path, or its path on the node.
fn covers_source(config: &Config, pattern: &str, source: &Source) -> bool {
    let from_root = || format!("/{}", pattern.trim_start_matches('/'));
    config.covers(pattern, &source.path)
        || (source.is_on_node() && config.covers(&from_root(), &source.local))
}

fn find_comments(clusters: &[Judged]) -> BTreeMap<String, CommentsByLine> {
    let mut sources: Vec<&Arc<Source>> = Vec::new();
    for (_, contents) in clusters.iter().flat_map(|judged| judged.cluster.contents()) {
        sources.extend(contents.sources());
        sources.extend(contents.certificates.iter().map(|file| &file.place.source));
    }
    let written = clusters
        .iter()
        .flat_map(|judged| &judged.cluster.roster.files);
    sources.extend(written.map(|file| &file.source));
    sources.sort_unstable_by_key(|source| source.id);
    sources.dedup_by(|a, b| a.id == b.id);
    sources
        .into_par_iter()
        .with_min_len(64)
        .filter(|source| MARK_FINDER.find(source.text.as_bytes()).is_some())
        .map(|source| (source.path.clone(), comments_in(&source.text)))
        .collect()
}

/// A comment speaks for its own line, or for the next line with content if it stands alone.
fn comments_in(text: &str) -> CommentsByLine {
    let mut by_line = CommentsByLine::new();
    let mut waiting = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        for rule in ignored_rules(line) {
            waiting.push(CommentIgnore {
                rule: rule.into(),
                line: number,
                is_used: false,
            });
        }
        let has_content = !line.trim().is_empty()
            && !COMMENT_MARKS
                .iter()
                .any(|mark| line.trim_start().starts_with(mark));
        if has_content && !waiting.is_empty() {
            by_line.insert(number, std::mem::take(&mut waiting));
        }
    }
    // A comment at the end speaks for no line. No finding is on line 0, so it is reported as unused.
    by_line.insert(0, waiting);
    by_line
}

/// The ids in `# kdoctor: ignore[a, b]`.
fn ignored_rules(line: &str) -> Vec<&str> {
    if let Some((before, after)) = line.split_once(MARK)
        && COMMENT_MARKS
            .iter()
            .any(|mark| before.trim_end().ends_with(mark.trim_end()))
        && let Some(list) = after.trim_start().strip_prefix("ignore[")
        && let Some((ids, _)) = list.split_once(']')
    {
        return ids
            .split(',')
            .map(str::trim)
            .filter(|word| is_id(word))
            .collect();
    }
    Vec::new()
}

fn is_id(word: &str) -> bool {
    word.len() <= MAX_ID_LENGTH
        && word
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
