//! Ansible's inventory in INI form.
//!
//! The tree is that of the same inventory in YAML: each group has `hosts`, `vars` and `children`, and each host is a
//! map of its variables. So whatever reads one form reads both.

use indexmap::IndexMap;

use super::{Scalar, Tree, lines, words};

type MapEntries = Vec<(Scalar, Tree)>;

pub(crate) fn parse(text: &str) -> Tree {
    let mut groups: IndexMap<&str, IndexMap<&str, MapEntries>> = IndexMap::new();
    let (mut group, mut part) = ("ungrouped", "hosts");
    for (offset, line) in lines(text) {
        let content = line.trim();
        if content.starts_with(['#', ';']) {
            continue;
        }
        if let Some((heading, _)) = content
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
        {
            (group, part) = heading.split_once(':').unwrap_or((heading, "hosts"));
            continue;
        }
        let (part, entry) = match variable(offset, line) {
            Some(variable) => ("vars", Some(variable)),
            None => (part, host(text, offset, line)),
        };
        let entries = groups.entry(group).or_default().entry(part).or_default();
        entries.extend(entry);
    }
    Tree::map(groups.into_iter().map(|(group, parts)| {
        let parts = parts
            .into_iter()
            .map(|(part, entries)| (part, Tree::map_where_last_wins(entries)));
        (group, Tree::map(parts))
    }))
}

/// `name=value`, or `name = value`. A host's line has more than one word before its first `=`.
fn variable(offset: usize, text: &str) -> Option<(Scalar, Tree)> {
    let (name, rest) = text.split_once('=')?;
    if name.split_whitespace().count() != 1 {
        return None;
    }
    let value = rest.trim_start_matches([' ', '\t', '"', '\'']);
    let start = offset + text.len() - value.len();
    let value = value.split_once(" #").map_or(value, |(value, _)| value);
    let value = Scalar::at(start, value.trim_end_matches([' ', '\t', '"', '\'']));
    Some((Scalar::unplaced(name.trim()), Tree::Scalar(value)))
}

/// A host's name, and the `name=value` words after it.
fn host(source: &str, offset: usize, line: &str) -> Option<(Scalar, Tree)> {
    let mut words = words::split(source, &Scalar::at(offset, line)).into_iter();
    let name = words.next()?;
    let mut variables = Vec::new();
    for word in words {
        if let Some((key, _)) = word.text.split_once('=') {
            let value = word.part(source, key.len() + 1..word.text.len());
            variables.push((Scalar::unplaced(key), Tree::Scalar(value)));
        }
    }
    Some((name, Tree::map_where_last_wins(variables)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_tree_of_a_yaml_inventory() {
        let text = "[cp]\n; old\na ansible_host='10.0.0.1' ip=10.0.1.1 # first\n10.0.0.2\n\
                    [cp:vars]\nvip = \"10.0.0.9\"\n[all:children]\ncp\n";
        let tree = parse(text);
        let host = tree.at(&["cp", "hosts", "a", "ansible_host"]).scalar();
        assert_eq!(&text[host.unwrap().span.range()], "10.0.0.1");
        assert_eq!(tree.at(&["cp", "hosts"]).entries()[1].0.text, "10.0.0.2");
        assert_eq!(tree.at(&["cp", "vars", "vip"]).text(), "10.0.0.9");
        assert_eq!(tree.at(&["all", "children"]).entries()[0].0.text, "cp");
    }
}
