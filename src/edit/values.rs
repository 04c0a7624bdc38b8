//! Everything that a file says, as one flat list. The editor finds its places in it, and compares it before and after.

use std::ops::Range;

use crate::read::command_line;
use crate::syntax::{Scalar, Tree, env, unit, words, yaml};

/// The key of the words of a static pod's command.
pub(super) const COMMAND: &str = "the command";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// A static pod, a kubeconfig, or any other YAML.
    Yaml,
    /// A file of variables, or a systemd unit.
    Variables,
}

/// One value. In a command line that is a flag with its value, or any other word.
#[derive(Clone, Debug)]
pub(super) struct Value {
    /// A variable's name, or a path such as `clusters[].cluster.server`.
    pub(super) key: String,
    /// Without its dashes.
    pub(super) flag: Option<String>,
    pub(super) text: String,
    pub(super) span: Range<usize>,
    /// The word that holds it, which for `--a=b` starts before the value.
    pub(super) word: Scalar,
    /// Where the flag starts, which for `--a b` is in the word before.
    pub(super) start: usize,
}

impl Value {
    pub(super) fn unplaced(key: &str, flag: Option<&str>, text: &str) -> Self {
        Self {
            flag: flag.map(str::to_owned),
            ..Self::plain(key, &Scalar::unplaced(text))
        }
    }

    fn plain(key: &str, word: &Scalar) -> Self {
        Self {
            key: key.to_owned(),
            flag: None,
            text: word.text.to_string(),
            span: word.span.range(),
            word: word.clone(),
            start: word.span.start as usize,
        }
    }
}

/// Whether two lists say the same. Only the order within one key has a meaning.
pub(super) fn are_same(one: &[Value], other: &[Value]) -> bool {
    fn meaning(values: &[Value]) -> Vec<(&str, Option<&str>, &str)> {
        let mut meaning = Vec::new();
        for value in values {
            meaning.push((
                value.key.as_str(),
                value.flag.as_deref(),
                value.text.as_str(),
            ));
        }
        meaning.sort_by_key(|(key, _, _)| *key);
        meaning
    }
    meaning(one) == meaning(other)
}

/// `None` if the text does not parse.
pub(super) fn read(text: &str, format: Format) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    match format {
        Format::Yaml => {
            for mut document in yaml::parse(text).ok()? {
                take_command(text, &mut document, &mut values);
                add_tree("", &document, &mut values);
            }
        }
        Format::Variables if is_unit(text) => add_unit(text, &mut values),
        Format::Variables => {
            for (name, value) in env::parse(text).entries() {
                add_words(
                    text,
                    &name.text,
                    &words::split(text, value.scalar()?),
                    &mut values,
                );
            }
        }
    }
    Some(values)
}

pub(super) fn is_unit(text: &str) -> bool {
    text.lines().any(|line| line.trim() == "[Service]")
}

/// A static pod has the name of its program, and so has that program's container. Any other is a sidecar.
fn take_command(text: &str, pod: &mut Tree, values: &mut Vec<Value>) {
    let name = pod.at(&["metadata", "name"]).text().to_owned();
    let Some(Tree::List(containers)) = pod
        .get_mut("spec")
        .and_then(|spec| spec.get_mut("containers"))
    else {
        return;
    };
    let own = containers
        .iter()
        .position(|container| container.get("name").text() == name);
    if let Some(container) = containers.get_mut(own.unwrap_or(0)) {
        add_words(text, COMMAND, &command_line(text, container), values);
        container.remove("command");
        container.remove("args");
    }
}

fn add_tree(key: &str, tree: &Tree, values: &mut Vec<Value>) {
    values.extend(tree.scalar().map(|scalar| Value::plain(key, scalar)));
    for item in tree.items() {
        add_tree(&format!("{key}[]"), item, values);
    }
    for (name, value) in tree.entries() {
        add_tree(&format!("{key}.{}", name.text), value, values);
    }
}

fn add_unit(text: &str, values: &mut Vec<Value>) {
    for setting in unit::parse(text).items() {
        let (name, Some(value)) = (setting.get("name").text(), setting.get("value").scalar())
        else {
            continue;
        };
        let words = words::split(text, value);
        if name != "Environment" {
            add_words(text, name, &words, values);
            continue;
        }
        for assignment in words {
            let (variable, _) = assignment.text.split_once('=').unwrap_or_default();
            let value_start = (variable.len() + 1).min(assignment.text.len());
            let value = assignment.part(
                text,
                assignment.text.ceil_char_boundary(value_start)..assignment.text.len(),
            );
            add_words(text, variable, &words::split(text, &value), values);
        }
    }
}

fn add_words(text: &str, key: &str, words: &[Scalar], values: &mut Vec<Value>) {
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let mut next = 0;
    for flag in words::flags(&texts) {
        let holder = &words[flag.word];
        let is_split = !holder.text.starts_with('-');
        let first = flag.word - usize::from(is_split);
        values.extend(
            words[next..first]
                .iter()
                .map(|word| Value::plain(key, word)),
        );
        let value = holder.part(text, flag.value);
        // `--a ""` is not the same as a bare `--a`.
        let meaning = if is_split && holder.text.is_empty() {
            "\"\""
        } else {
            &value.text
        };
        values.push(Value {
            text: meaning.to_owned(),
            // Kubernetes' programs take an underscore for a dash.
            flag: Some(flag.name.replace('_', "-")),
            word: holder.clone(),
            start: words[first].span.start as usize,
            ..Value::plain(key, &value)
        });
        next = flag.word + 1;
    }
    values.extend(words[next..].iter().map(|word| Value::plain(key, word)));
}
