//! Works out the addresses that an inventory gives through plain variables and host ranges.

use std::ops::RangeInclusive;

use compact_str::CompactString;
use foldhash::HashMap;

use super::declarations::ByLabel;
use super::file::{RepositoryFile, WrittenAddress};
use super::read::{is_ansibles, tree_labels, trees};
use crate::address::addresses_in;
use crate::input::Source;
use crate::layout::Layouts;
use crate::syntax::{Scalar, Tree};

/// A variable may be made of others, and one that is made of itself ends here.
const MOST_STEPS: usize = 16;
const LONGEST_VALUE: usize = 256;

/// By its host, which is empty for a group's, and its name. Each has the position of its file.
type Variables = HashMap<(CompactString, CompactString), (usize, Scalar)>;

/// Whether its path is that of an inventory or of its variables, which count even without a whole address.
pub(super) fn may_compute(source: &Source) -> bool {
    ["_vars/", "inventor", "hosts"]
        .iter()
        .any(|word| source.local.contains(word))
}

pub(super) fn resolve(files: &mut [RepositoryFile], layouts: &Layouts) {
    let own: Vec<usize> = (0..files.len())
        .filter(|at| is_ansibles(&files[*at]) && files[*at].file_use.may_declare())
        .collect();
    let mut variables = None;
    for &position in &own {
        let source = files[position].source.clone();
        if !source.text.contains("{{") && !source.text.contains(".[") {
            continue;
        }
        let variables = variables.get_or_insert_with(|| variables_in(files, &own));
        let by_label = ByLabel::for_text(&source.text, &layouts.repository);
        let mut computed = Vec::new();
        for (scalar, label) in tree_labels(&files[position], layouts).computed {
            let Some((text, used)) = filled_in(&scalar.text, &label.name, variables) else {
                continue;
            };
            for text in expanded(&text) {
                let Some(mut address) = addresses_in(&text)
                    .next()
                    .and_then(|mention| WrittenAddress::new(&mention, scalar.span))
                else {
                    continue;
                };
                let Some(declaration) = by_label.declaration(&address, &label) else {
                    continue;
                };
                if let Some((file, span)) = used.iter().find_map(|(file, value)| {
                    files[*file]
                        .span_of(address.ip, value.span)
                        .map(|span| (*file, span))
                }) {
                    files[file].declare(span, declaration, &label.name);
                } else {
                    (address.key, address.name) = (label.key().into(), label.name.clone());
                    address.declares = Some(declaration);
                    computed.push(address);
                }
            }
        }
        files[position].add_computed(computed);
    }
}

fn variables_in(files: &[RepositoryFile], own: &[usize]) -> Variables {
    let mut variables = Variables::default();
    for &position in own {
        let file = &files[position];
        let of_host = file.source.local.split_once("host_vars/");
        let host = of_host
            .and_then(|(_, name)| name.split(['.', '/']).next())
            .unwrap_or("");
        for tree in trees(file) {
            collect(&mut variables, position, &tree, host, "", file.is_node_list);
        }
    }
    variables
}

/// In an inventory, `is_of_groups` holds until the walk is inside a host or a group's `vars`.
fn collect(
    variables: &mut Variables,
    file: usize,
    tree: &Tree,
    host: &str,
    path: &str,
    is_of_groups: bool,
) {
    for (key, value) in tree.entries() {
        match (is_of_groups, key.text.as_str()) {
            (true, "hosts") => {
                for (host, own) in value.entries() {
                    collect(variables, file, own, &host.text, "", false);
                }
            }
            (true, name) => collect(variables, file, value, "", "", name != "vars"),
            (false, name) => match value.scalar() {
                Some(scalar) => {
                    variables
                        .entry((host.into(), format!("{path}{name}").into()))
                        .or_insert((file, scalar.clone()));
                }
                None => {
                    let path = format!("{path}{name}.");
                    collect(variables, file, value, host, &path, false);
                }
            },
        }
    }
}

/// The text with each `{{ name }}` replaced, and the definitions that went into it. `None` if it needs more than that.
fn filled_in<'a>(
    template: &str,
    host: &str,
    variables: &'a Variables,
) -> Option<(String, Vec<&'a (usize, Scalar)>)> {
    let (mut text, mut used) = (template.to_owned(), Vec::new());
    while let Some(start) = text.find("{{") {
        let end = start + text[start..].find("}}")?;
        let name = text
            .get(start + 2..end)?
            .trim()
            .replace("inventory_hostname", &format!("'{host}'"));
        let name = name.replace(['[', '\'', '"', ']'], ".");
        let name = Vec::from_iter(name.split('.').filter(|part| !part.is_empty())).join(".");
        let definition = [host, ""]
            .iter()
            .find_map(|host| variables.get(&((*host).into(), name.as_str().into())))?;
        text.replace_range(start..end + 2, &definition.1.text);
        used.push(definition);
        if used.len() > MOST_STEPS || text.len() > LONGEST_VALUE {
            return None;
        }
    }
    Some((text, used))
}

/// One text for each number of a range such as `10.0.0.[11:13]`, or else the text itself.
fn expanded(text: &str) -> Vec<String> {
    let range = || -> Option<(&str, RangeInclusive<u8>, &str)> {
        let (before, rest) = text.split_once('[')?;
        let (range, after) = rest.split_once(']')?;
        let (first, last) = range.split_once(':')?;
        Some((before, first.parse().ok()?..=last.parse().ok()?, after))
    };
    match range() {
        Some((before, numbers, after)) => numbers
            .map(|number| format!("{before}{number}{after}"))
            .collect(),
        None => vec![text.to_owned()],
    }
}
