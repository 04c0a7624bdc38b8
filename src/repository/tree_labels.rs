//! Labels the addresses in YAML, JSON or an inventory by the keys that lead to them.

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use super::label::{Label, NAME_KEYS, ROLE_KEYS};
use crate::address::{addresses_in, has_address};
use crate::syntax::{Scalar, Tree, yaml};

/// Keys that hold the key of the `value` beside them, as in a variable of a container or in a JSON patch.
const KEY_KEYS: [&str; 3] = ["name", "path", "key"];
const SSH_PORT_KEYS: [&str; 3] = ["port", "ansible_port", "ansible_ssh_port"];
/// Each level of YAML in a string is parsed anew, so this bounds the work.
const MAX_NESTED_YAML: usize = 2;
/// Each address gets a copy of the words near it, and no machine has more roles than this.
const MAX_NEAR_WORDS: usize = 64;

#[derive(Default)]
pub(super) struct Labels {
    /// The label of each address, by the offset at which it starts.
    pub(super) written: HashMap<u32, Label>,
    /// The values and host names that may come to an address once Ansible has worked them out.
    pub(super) computed: Vec<(Scalar, Label)>,
}

/// `start` holds what is known of the whole document.
pub(super) fn add(labels: &mut Labels, source: &str, tree: &Tree, start: Label) {
    let mut groups = HashMap::default();
    note_groups(tree, &mut Vec::new(), &mut groups);
    let mut walk = Walk {
        source,
        groups,
        labels,
        label: start,
        nested_yaml: 0,
    };
    walk.tree(tree);
}

/// An inventory gives a host's address in one group, and its role by naming it again in others.
fn note_groups<'a>(
    tree: &'a Tree,
    path: &mut Vec<&'a str>,
    groups: &mut HashMap<&'a str, Vec<&'a str>>,
) {
    for (key, value) in tree.entries() {
        if key.text == "hosts" {
            for (host, _) in value.entries() {
                groups.entry(&host.text).or_default().extend(&*path);
            }
        } else {
            path.push(&key.text);
            note_groups(value, path, groups);
            path.pop();
        }
    }
}

struct Walk<'a> {
    source: &'a str,
    /// The groups of each host.
    groups: HashMap<&'a str, Vec<&'a str>>,
    labels: &'a mut Labels,
    /// The label of the place that the walk has reached.
    label: Label,
    nested_yaml: usize,
}

/// What to put back in the label when the walk leaves an entry.
struct OuterLabel {
    name: CompactString,
    near: usize,
    is_doubtful: bool,
}

impl Walk<'_> {
    fn tree(&mut self, tree: &Tree) {
        match tree {
            Tree::Null => {}
            Tree::Scalar(scalar) => self.scalar(scalar),
            Tree::List(items) => {
                for (position, item) in items.iter().enumerate() {
                    let has_role = !item.get("role").is_null();
                    let name = has_role.then(|| format_compact!("host {}", position + 1));
                    self.entry(item, name);
                }
            }
            Tree::Map(_) => self.entry(tree, None),
        }
    }

    /// Walks what may be one machine's entry. `fallback` names the machine if nothing in the entry does.
    fn entry(&mut self, tree: &Tree, fallback: Option<CompactString>) {
        if tree.entries().is_empty() {
            if !matches!(tree, Tree::Map(_)) {
                self.tree(tree);
            }
            return;
        }
        let outer = self.outer();
        self.take_siblings(tree, fallback);
        let is_of_machines =
            self.label.keys.last().is_some_and(|key| key == "hosts") || has_like_entries(tree);
        for (key, value) in tree.entries() {
            self.keyed(tree, key, value, is_of_machines);
        }
        self.return_to(outer);
    }

    fn take_siblings(&mut self, map: &Tree, fallback: Option<CompactString>) {
        let hostname = map.get("hostname").text();
        if !hostname.is_empty() {
            self.label.name = hostname.into();
        } else if self.label.name.is_empty() && !self.label.keys.is_empty() {
            // The outermost name counts, since an inner one is an interface's or a disk's.
            let own = NAME_KEYS.iter().find_map(|key| map.get(key).scalar());
            self.label.name = own
                .map(|name| name.text.clone())
                .or(fallback)
                .unwrap_or_default();
        }
        for (key, value) in map.entries() {
            if ROLE_KEYS.contains(&&*key.text) {
                self.label
                    .near
                    .extend(value.scalars().map(|role| role.text.clone()));
            } else if value.is_true() && !self.label.keys.is_empty() {
                self.label.near.push(key.text.clone());
            } else if (SSH_PORT_KEYS.contains(&&*key.text) && value.text() != "22")
                || (key.text == "enabled" && value.text() == "false")
            {
                self.label.is_doubtful = true;
            }
        }
        self.label.near.truncate(MAX_NEAR_WORDS);
    }

    fn keyed(&mut self, map: &Tree, key: &Scalar, value: &Tree, is_of_machines: bool) {
        let outer = self.outer();
        if is_of_machines && let Some(groups) = self.groups.get(&*key.text) {
            self.label
                .near
                .extend(groups.iter().map(|group| CompactString::from(*group)));
        }
        if has_address(&key.text) && is_plain(&key.text) && !key.text.contains('/') {
            self.record(key);
        } else if is_of_machines && key.text.contains('[') {
            self.labels.computed.push((key.clone(), self.label.clone()));
        } else if is_of_machines {
            self.label.name = key.text.clone();
        }
        let mut real_key = key;
        if key.text == "value"
            && let Some(beside) = KEY_KEYS.iter().find_map(|key| map.get(key).scalar())
        {
            real_key = beside;
        }
        // A file for one machine has its name at the top, where it could also be a chart's or a play's.
        if self.label.keys.is_empty() && self.label.name.is_empty() && value.scalar().is_some() {
            self.label.name = map.get("name").text().into();
        }
        self.label.keys.push(real_key.text.clone());
        self.tree(value);
        self.label.keys.pop();
        self.return_to(outer);
    }

    fn outer(&self) -> OuterLabel {
        OuterLabel {
            name: self.label.name.clone(),
            near: self.label.near.len(),
            is_doubtful: self.label.is_doubtful,
        }
    }

    fn return_to(&mut self, outer: OuterLabel) {
        self.label.name = outer.name;
        self.label.near.truncate(outer.near);
        self.label.is_doubtful = outer.is_doubtful;
    }

    fn scalar(&mut self, scalar: &Scalar) {
        if !has_address(&scalar.text) {
            if scalar.text.contains("{{") && !self.label.is_in_object {
                self.labels
                    .computed
                    .push((scalar.clone(), self.label.clone()));
            }
            return;
        }
        self.record(scalar);
        // If the string is YAML, its addresses get better labels in place of those.
        if scalar.text.contains('\n') && self.nested_yaml < MAX_NESTED_YAML {
            self.nested_yaml += 1;
            for tree in yaml::nested(self.source, scalar) {
                if tree.scalar().is_none() {
                    self.tree(&tree);
                }
            }
            self.nested_yaml -= 1;
        }
    }

    fn record(&mut self, scalar: &Scalar) {
        let is_in_text = !is_plain(&scalar.text);
        let alignment = scalar.alignment(self.source);
        for mention in addresses_in(&scalar.text) {
            let label = Label {
                is_in_text,
                ..self.label.clone()
            };
            self.labels
                .written
                .insert(alignment.span(mention.range).start, label);
        }
    }
}

/// Whether its values are maps of one shape under numbered or alike keys, as machines by their names are.
fn has_like_entries(map: &Tree) -> bool {
    let Some((first_key, first)) = map.entries().first() else {
        return false;
    };
    let Some((shared_key, _)) = first.entries().first() else {
        return false;
    };
    let is_numbered = first_key.text.ends_with(|c: char| c.is_ascii_digit());
    let are_alike = map
        .entries()
        .iter()
        .all(|(_, entry)| !entry.get(&shared_key.text).is_null());
    let are_groups = ["hosts", "children", "vars"].contains(&&*shared_key.text);
    are_alike && !are_groups && (is_numbered || map.entries().len() > 1)
}

/// Whether a value is an address, a URL or a list of such, and no command or sentence.
fn is_plain(value: &str) -> bool {
    let mut words = value.split_whitespace();
    !value.contains('=') && words.all(|word| has_address(word) || word == "-")
}
