//! Paths into a tree, as rules and layouts write them: `data["kubeconfig.conf"].clusters[].cluster.server`.
//!
//! A path is parsed once, when its rule loads, into a list of steps. Following it visits every scalar at or below where
//! it leads, and builds a label for each on the way, which becomes the finding's `field`. A path that meets a string
//! before its end goes on into the YAML in that string, as the one above does after `kubeconfig.conf`.

use super::{Scalar, Tree, yaml};

/// A longer key is left out of labels.
const LONGEST_NAME: usize = 100;

/// Whether a text matches a pattern with `*` and `{a,b}`. Unlike in a file pattern, a lone `*` matches slashes too.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    if has_wildcard(pattern) {
        pattern == "*" || fast_glob::glob_match(pattern, text)
    } else {
        pattern == text
    }
}

fn has_wildcard(pattern: &str) -> bool {
    pattern
        .bytes()
        .any(|byte| matches!(byte, b'*' | b'{' | b'?'))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TreePathError {
    #[error("a `[\"` has no `\"]`")]
    UnclosedQuotedBracket,
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("a `[` has no `]`")]
    UnclosedBracket,
    #[error("a step is empty")]
    EmptyStep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum PathStep {
    /// `key`, `"key"` or `[key]`: a map's value, or the item of a list whose `name` it is.
    Key(String),
    /// `[]`: every item of a list.
    Items,
    /// `[type=InternalIP]`: the items that have this value.
    Where { key: String, pattern: String },
    /// `**`: any number of steps.
    Anywhere,
}

impl PathStep {
    /// The step that `text` starts with, and the text after it.
    fn parse(text: &str) -> Result<(Self, &str), TreePathError> {
        let (word, rest) = if let Some(inner) = text.strip_prefix("[\"") {
            inner
                .split_once("\"]")
                .ok_or(TreePathError::UnclosedQuotedBracket)?
        } else if let Some(inner) = text.strip_prefix('"') {
            inner.split_once('"').ok_or(TreePathError::UnclosedQuote)?
        } else if let Some(inner) = text.strip_prefix('[') {
            inner
                .split_once(']')
                .ok_or(TreePathError::UnclosedBracket)?
        } else {
            text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
        };
        let is_bare = !text.starts_with(['[', '"']);
        let step = match word {
            "" if text.starts_with('[') => Self::Items,
            "" => return Err(TreePathError::EmptyStep),
            "**" if is_bare => Self::Anywhere,
            _ => match word.split_once('=') {
                Some((key, pattern)) => Self::Where {
                    key: key.into(),
                    pattern: pattern.into(),
                },
                None => Self::Key(word.into()),
            },
        };
        Ok((step, rest))
    }
}

/// The default path is empty, and leads to the whole tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TreePath(Vec<PathStep>);

impl TreePath {
    pub(crate) fn parse(mut text: &str) -> Result<Self, TreePathError> {
        let mut steps = Vec::new();
        while !text.is_empty() {
            let (step, rest) = PathStep::parse(text)?;
            steps.push(step);
            text = rest.strip_prefix('.').unwrap_or(rest);
        }
        steps.shrink_to_fit();
        Ok(Self(steps))
    }

    /// Visits each scalar at or below the path, with a label for its field. `source` is the text that `tree` is from.
    pub(crate) fn select(&self, tree: &Tree, source: &str, visit: &mut dyn FnMut(&Scalar, &str)) {
        let mut walk = PathWalk {
            source,
            label: String::new(),
            visit,
        };
        walk.follow(tree, &self.0);
    }

    /// Whether it ends in `*`, `**` or a bare `[]`, and so names no value in particular.
    pub(crate) fn is_open_ended(&self) -> bool {
        match &self.0[..] {
            [] | [PathStep::Items] | [.., PathStep::Anywhere] => true,
            [.., PathStep::Key(key)] => key == "*",
            _ => false,
        }
    }

    /// Replaces what the path leads to with null. Only the steps `key` and `[]` are followed.
    pub(crate) fn remove_from(&self, tree: &mut Tree) {
        remove(tree, &self.0);
    }
}

fn remove(tree: &mut Tree, steps: &[PathStep]) {
    match (steps, tree) {
        ([], tree) => *tree = Tree::Null,
        ([PathStep::Key(pattern), rest @ ..], Tree::Map(entries)) => {
            for (key, value) in entries {
                if matches(pattern, &key.text) {
                    remove(value, rest);
                }
            }
        }
        ([PathStep::Items, rest @ ..], Tree::List(items)) => {
            for item in items {
                remove(item, rest);
            }
        }
        _ => {}
    }
}

struct PathWalk<'a> {
    source: &'a str,
    /// The way from the top of the tree to here. It grows on the way down and is cut back on the way up.
    label: String,
    visit: &'a mut dyn FnMut(&Scalar, &str),
}

impl PathWalk<'_> {
    fn follow(&mut self, tree: &Tree, steps: &[PathStep]) {
        match (tree, steps) {
            (Tree::Null, _) => {}
            (Tree::Scalar(scalar), _) => self.follow_into_scalar(scalar, steps),
            // At the end of the path, everything below is selected.
            (_, [] | [PathStep::Anywhere]) => self.enter_children(tree, &[]),
            (_, [PathStep::Anywhere, rest @ ..]) => {
                self.follow(tree, rest);
                self.enter_children(tree, steps);
            }
            (Tree::List(_), [PathStep::Items, rest @ ..]) => self.enter_children(tree, rest),
            (Tree::Map(entries), [PathStep::Key(pattern), rest @ ..]) => {
                let is_exact = !has_wildcard(pattern);
                for (key, value) in entries {
                    if key.text == pattern || !is_exact && matches(pattern, &key.text) {
                        self.enter_entry(key, value, rest);
                    }
                }
            }
            (Tree::List(items), [PathStep::Key(pattern), rest @ ..]) => {
                for item in items {
                    if let Some(name) = item.get("name").scalar()
                        && matches(pattern, &name.text)
                    {
                        self.enter_item(item, rest);
                    }
                }
            }
            (Tree::List(items), [PathStep::Where { key, pattern }, rest @ ..]) => {
                for item in items {
                    if matches(pattern, item.get(key).text()) {
                        self.enter_item(item, rest);
                    }
                }
            }
            (Tree::Map(_), [PathStep::Items | PathStep::Where { .. }, ..]) => {}
        }
    }

    fn follow_into_scalar(&mut self, scalar: &Scalar, steps: &[PathStep]) {
        match steps {
            // Many settings take one value or a list of them, so a last `[]` accepts a scalar too.
            [] | [PathStep::Items | PathStep::Anywhere] => (self.visit)(scalar, &self.label),
            // `**` does not go into strings, as it would have to parse every one.
            [PathStep::Anywhere, ..] => {}
            _ if may_hold(&scalar.text, steps) => {
                for document in yaml::nested(self.source, scalar) {
                    self.follow(&document, steps);
                }
            }
            _ => {}
        }
    }

    fn enter_children(&mut self, tree: &Tree, steps: &[PathStep]) {
        // `**` finds nothing more in a string, and most values are strings, so those are spared their label.
        let is_searching = matches!(steps, [PathStep::Anywhere, _, ..]);
        let is_dead_end = |child: &Tree| is_searching && child.scalar().is_some();
        for item in tree.items().iter().filter(|item| !is_dead_end(item)) {
            self.enter_item(item, steps);
        }
        for (key, value) in tree
            .entries()
            .iter()
            .filter(|(_, value)| !is_dead_end(value))
        {
            self.enter_entry(key, value, steps);
        }
    }

    fn enter_entry(&mut self, key: &Scalar, value: &Tree, steps: &[PathStep]) {
        let outer_length = self.label.len();
        let name = safe_name(&key.text);
        if key.text.contains('.') {
            self.label.extend(["[\"", name, "\"]"]);
        } else if self.label.is_empty() {
            self.label.push_str(name);
        } else {
            self.label.extend([".", name]);
        }
        self.follow(value, steps);
        self.label.truncate(outer_length);
    }

    /// An item is labelled by its name, never its index, so that labels survive reordering.
    fn enter_item(&mut self, item: &Tree, steps: &[PathStep]) {
        let outer_length = self.label.len();
        let name = item.get("name").text();
        self.label.extend(["[", safe_name(name), "]"]);
        // A `{name, value}` pair stands for its value, so `args[a]` reads both `{a: 1}` and `[{name: a, value: 1}]`.
        let is_pair = steps.is_empty() && !name.is_empty() && item.get("value").scalar().is_some();
        self.follow(if is_pair { item.get("value") } else { item }, steps);
        self.label.truncate(outer_length);
    }
}

/// Whether a string is worth parsing as YAML: it has a colon, and each key that the path spells out.
fn may_hold(text: &str, steps: &[PathStep]) -> bool {
    text.contains(':')
        && steps.iter().all(|step| match step {
            PathStep::Key(key) => has_wildcard(key) || text.contains(key.as_str()),
            _ => true,
        })
}

/// A key that is too long or odd to be a name is shown as `…`, since it may be text that holds a secret.
fn safe_name(key: &str) -> &str {
    let is_name = key.len() <= LONGEST_NAME
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '/' | '+' | '*'));
    if is_name { key } else { "…" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(text: &str, path: &str) -> Vec<String> {
        let mut found = Vec::new();
        TreePath::parse(path).unwrap().select(
            &yaml::parse(text).unwrap()[0],
            text,
            &mut |scalar, label| {
                found.push(format!("{label}={}", &text[scalar.span.range()]));
            },
        );
        found
    }

    #[test]
    fn goes_on_into_nested_yaml_with_exact_spans() {
        let path = r#"data["a.conf"].clusters[].server"#;
        let expected = [r#"data["a.conf"].clusters[].server=https://10.0.0.5:1"#];
        assert_eq!(
            select(
                "data:\n  a.conf: |- # c\n    clusters:\n    - server: https://10.0.0.5:1\n",
                path
            ),
            expected
        );
        assert_eq!(
            select(
                r#"{"data":{"a.conf":"n: \"\u00e9\"\nclusters:\n- server: https://10.0.0.5:1\n"}}"#,
                path
            ),
            expected
        );
    }

    #[test]
    fn one_path_reads_a_map_and_a_list_of_pairs() {
        assert_eq!(select("args: {a: 1, b: 2}", "args[a]"), ["args.a=1"]);
        assert_eq!(
            select(
                "args: [{name: a, value: 1}, {name: b, value: 2}]",
                "args[a]"
            ),
            ["args[a]=1"]
        );
    }

    #[test]
    fn filters_items_and_descends() {
        assert_eq!(
            select("s: {l: [{t: a, v: 1}, {t: b, v: 2}]}", "**.l[t=b].v"),
            ["s.l[].v=2"]
        );
    }
}
