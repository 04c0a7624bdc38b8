//! Paths into a tree, as rules and layouts write them: `data["kubeconfig.conf"].clusters[].cluster.server`.

use super::{Scalar, Tree, yaml};

/// Whether a text matches a pattern with `*` and `{a,b}`. Unlike in a file pattern, a lone `*` matches slashes too.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    if pattern
        .bytes()
        .any(|byte| matches!(byte, b'*' | b'{' | b'?'))
    {
        pattern == "*" || fast_glob::glob_match(pattern, text)
    } else {
        pattern == text
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    /// `key`, `"key"` or `[key]`: a map's value, or the item of a list whose `name` it is.
    Key(String),
    /// `[]`: every item of a list.
    Items,
    /// `[type=InternalIP]`: the items that have this value.
    Where(String, String),
    /// `**`: any number of steps.
    Anywhere,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TreePath(Vec<Step>);

impl TreePath {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (word, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
                quoted.split_once("\"]").ok_or("a `[\"` has no `\"]`")?
            } else if let Some(quoted) = rest.strip_prefix('"') {
                quoted.split_once('"').ok_or("a quote is not closed")?
            } else if let Some(inner) = rest.strip_prefix('[') {
                inner.split_once(']').ok_or("a `[` has no `]`")?
            } else {
                rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
            };
            steps.push(match (word, word.split_once('=')) {
                ("", _) if rest.starts_with('[') => Step::Items,
                ("", _) => return Err("a step is empty".into()),
                ("**", _) if !rest.starts_with(['[', '"']) => Step::Anywhere,
                (_, Some((key, value))) => Step::Where(key.into(), value.into()),
                _ => Step::Key(word.into()),
            });
            rest = after.strip_prefix('.').unwrap_or(after);
        }
        steps.shrink_to_fit();
        Ok(Self(steps))
    }

    /// Visits each scalar at or below the path, with a label for its field. A path goes on into the YAML in a string.
    pub(crate) fn select(&self, tree: &Tree, source: &str, visit: &mut dyn FnMut(&Scalar, &str)) {
        Walk {
            source,
            label: String::new(),
            visit,
        }
        .step(tree, &self.0);
    }

    /// Removes what the path leads to.
    pub(crate) fn remove_from(&self, tree: &mut Tree) {
        remove(tree, &self.0);
    }
}

fn remove(tree: &mut Tree, steps: &[Step]) {
    match (steps, tree) {
        ([], tree) => *tree = Tree::Null,
        ([Step::Key(pattern), rest @ ..], Tree::Map(entries)) => {
            entries
                .iter_mut()
                .filter(|(key, _)| matches(pattern, &key.text))
                .for_each(|(_, value)| remove(value, rest));
        }
        ([Step::Items, rest @ ..], Tree::List(items)) => {
            items.iter_mut().for_each(|item| remove(item, rest))
        }
        _ => {}
    }
}

struct Walk<'a> {
    source: &'a str,
    label: String,
    visit: &'a mut dyn FnMut(&Scalar, &str),
}

impl Walk<'_> {
    fn step(&mut self, tree: &Tree, steps: &[Step]) {
        match (tree, steps) {
            (Tree::Null, _) => {}
            (Tree::Scalar(scalar), [] | [Step::Items | Step::Anywhere]) => {
                (self.visit)(scalar, &self.label)
            }
            (Tree::Scalar(_), [Step::Anywhere, ..]) => {}
            (Tree::Scalar(scalar), _) if may_hold(&scalar.text, steps) => {
                yaml::nested(self.source, scalar)
                    .iter()
                    .for_each(|document| self.step(document, steps));
            }
            (Tree::Scalar(_), _) => {}
            (_, [] | [Step::Anywhere]) => self.children(tree, &[]),
            (_, [Step::Anywhere, rest @ ..]) => {
                self.step(tree, rest);
                self.children(tree, steps);
            }
            (Tree::List(_), [Step::Items, rest @ ..]) => self.children(tree, rest),
            (Tree::Map(entries), [Step::Key(pattern), rest @ ..]) => {
                for (key, value) in entries
                    .iter()
                    .filter(|(key, _)| matches(pattern, &key.text))
                {
                    self.entry(key, value, rest);
                }
            }
            (Tree::List(items), [Step::Key(pattern), rest @ ..]) => {
                for item in items.iter().filter(|item| {
                    item.get("name")
                        .scalar()
                        .is_some_and(|n| matches(pattern, &n.text))
                }) {
                    self.item(item, rest);
                }
            }
            (Tree::List(items), [Step::Where(key, pattern), rest @ ..]) => {
                items
                    .iter()
                    .filter(|item| matches(pattern, item.get(key).text()))
                    .for_each(|item| self.item(item, rest));
            }
            _ => {}
        }
    }

    fn children(&mut self, tree: &Tree, steps: &[Step]) {
        tree.items().iter().for_each(|item| self.item(item, steps));
        tree.entries()
            .iter()
            .for_each(|(key, value)| self.entry(key, value, steps));
    }

    fn entry(&mut self, key: &Scalar, value: &Tree, steps: &[Step]) {
        let length = self.label.len();
        if key.text.contains('.') {
            self.label.extend(["[\"", short(&key.text), "\"]"]);
        } else {
            self.label
                .extend([if length == 0 { "" } else { "." }, short(&key.text)]);
        }
        self.step(value, steps);
        self.label.truncate(length);
    }

    /// An item is labelled by its name, never its index, so that labels survive reordering.
    fn item(&mut self, item: &Tree, steps: &[Step]) {
        let length = self.label.len();
        let name = item.get("name").text();
        self.label.extend(["[", short(name), "]"]);
        // A `{name, value}` pair stands for its value, so one path reads both forms of kubeadm's extraArgs.
        let is_pair = steps.is_empty() && !name.is_empty() && item.get("value").scalar().is_some();
        self.step(if is_pair { item.get("value") } else { item }, steps);
        self.label.truncate(length);
    }
}

/// Whether a string is worth parsing as YAML: it has a key, and each key that the path spells out.
fn may_hold(text: &str, steps: &[Step]) -> bool {
    let is_missing = |step: &Step| matches!(step, Step::Key(key) if !key.contains(['*', '{', '?']) && !text.contains(key.as_str()));
    text.contains(':') && !steps.iter().any(is_missing)
}

/// A key that is too long or odd to be a name is left out of labels; it may be text that holds a secret.
fn short(key: &str) -> &str {
    let is_name = key.len() <= 100
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./+*".contains(c));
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
