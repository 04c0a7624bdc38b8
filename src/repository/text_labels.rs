//! Labels the addresses in any text: a Vagrantfile, a script, a template, or a command inside a string.
//!
//! These languages compute, so no parser would give their values. What they share is enough for a label: a key or a
//! flag in front of the address, and brackets around it that have keys of their own.

use std::ops::Range;

use compact_str::CompactString;

use super::label::{Label, NAME_KEYS, ROLE_KEYS};
use crate::address::Host;

/// How far from an address its key, or the other words of its line, are looked for.
const REACH: usize = 200;
/// A longer block is no one machine's entry.
const LONGEST_ENTRY: usize = 1000;
const OUTER_KEYS: usize = 6;
/// The key that an address gets at the start of a line that is meant for `/etc/hosts`.
pub(super) const HOSTS_LINE: &str = "etc/hosts";

/// The labels of the addresses at `ranges`, which are in order.
pub(super) fn of(text: &str, ranges: &[Range<usize>], start: &Label) -> Vec<Label> {
    let writes_hosts = text.contains("/etc/hosts") || text.contains("localhost");
    let mut labels: Vec<Label> = Vec::with_capacity(ranges.len());
    let mut open = Vec::new();
    let mut previous_end = 0;
    for range in ranges {
        // Two ways to read an address may overlap.
        let between = previous_end.min(range.start)..range.start;
        follow_brackets(text, between.clone(), &mut open);
        let mut label = start.clone();
        if let Some(name) = hosts_line_name(text, range).filter(|_| writes_hosts) {
            label.keys.push(HOSTS_LINE.into());
            label.near.push(name.into());
            label.name = name.into();
        } else if let Some(before) = labels.last().filter(|_| continues_list(&text[between])) {
            label = before.clone();
        } else {
            label_by_keys(&mut label, text, range.start, &open);
        }
        labels.push(label);
        previous_end = range.end;
    }
    labels
}

/// Keeps the offsets of the brackets that are open. One that closes nothing, as in a shell's `case`, is passed over.
fn follow_brackets(text: &str, part: Range<usize>, open: &mut Vec<usize>) {
    let bytes = text.as_bytes();
    for at in part {
        let last = open.last().map(|at| bytes[*at]);
        match (last, bytes[at]) {
            (_, b'{' | b'[' | b'(') => open.push(at),
            (Some(b'{'), b'}') | (Some(b'['), b']') | (Some(b'('), b')') => {
                open.pop();
            }
            _ => {}
        }
    }
}

fn label_by_keys(label: &mut Label, text: &str, offset: usize, open: &[usize]) {
    label.keys = indented_keys(text, offset);
    // A Terraform resource may be a DNS record or a firewall rule as well as a machine.
    let outermost = open.first().map_or("", |at| line_before(text, *at));
    label.is_doubtful = outermost.starts_with("resource ") || outermost.starts_with("data ");
    for at in &open[open.len().saturating_sub(OUTER_KEYS)..] {
        let key = key_before(text, *at).or_else(|| block_name(text, *at));
        label.keys.extend(key.map(CompactString::from));
    }
    let line = line_before(text, offset);
    match key_before(text, offset) {
        Some(key) => label.keys.push(key.into()),
        // An address among other words, as in `ping 10.0.0.1`, is not the value of the block around it.
        None if line.contains(|c: char| c.is_ascii_alphabetic()) => label.keys.clear(),
        None => {}
    }
    label.near.push(line.into());
    if let Some(at) = open.iter().rev().find(|at| text.as_bytes()[**at] == b'{') {
        take_siblings(label, text, *at);
    }
}

/// The keys that the line at `offset` is indented below, from the outermost, as in a template of YAML.
fn indented_keys(text: &str, offset: usize) -> Vec<CompactString> {
    // An item of a list may stand at the depth of the list's key, so its dash counts as indentation.
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut lines =
        text[text.floor_char_boundary(offset.saturating_sub(LONGEST_ENTRY))..offset].rsplit('\n');
    let mut inner_depth = lines.next().map_or(0, depth);
    let mut keys = Vec::new();
    for line in lines {
        let key = line[depth(line)..].trim_end().strip_suffix(':');
        if let Some(key) = key.filter(|key| depth(line) < inner_depth && key.chars().all(is_in_key))
        {
            keys.insert(0, key.into());
            inner_depth = depth(line);
        }
    }
    keys
}

/// Takes the role and the name from the block that opens at `at`, if it is short enough to be one machine's.
fn take_siblings(label: &mut Label, text: &str, at: usize) {
    let block = &text[at + 1..text.ceil_char_boundary(at + LONGEST_ENTRY)];
    let Some((block, _)) = block.split_once('}') else {
        return;
    };
    let own_key = key_before(text, at).filter(|key| key.ends_with(|c: char| c.is_ascii_digit()));
    let is_quoted_key = line_before(text, at).trim_start().starts_with('"');
    label.name = own_key
        .or(key_before(text, at).filter(|_| is_quoted_key))
        .unwrap_or("")
        .into();
    for statement in block.split([',', '\n', ';']) {
        let mut words = statement
            .split(|c| !is_in_key(c))
            .filter(|word| !word.is_empty());
        let (Some(key), Some(value)) = (words.next(), words.next()) else {
            continue;
        };
        if ROLE_KEYS.contains(&key) {
            label.near.push(value.into());
        } else if value == "true" {
            label.near.push(key.into());
        } else if NAME_KEYS.contains(&key)
            && (label.name.is_empty() && key != "node_name" || key == "hostname")
        {
            label.near.push(value.into());
            label.name = value.into();
        }
    }
}

/// The key that is given the value at `offset`, as in `key = "`, `key: https://`, `:key => [` or `--key `.
///
/// A bare word in front of a value is no key, since it may be a password.
pub(super) fn key_before(text: &str, offset: usize) -> Option<&str> {
    let mut before = line_before(text, offset);
    if let Some(scheme) = before.trim_end_matches('[').strip_suffix("://") {
        before = scheme.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    }
    let before = before.trim_end_matches([' ', '\t', '"', '\'', '[', '(']);
    let signs = ["=>", ":=", "?=", "||=", ":-", "=", ":"];
    let assigned = signs.iter().find_map(|sign| before.strip_suffix(sign));
    let front = assigned
        .unwrap_or(before)
        .trim_end_matches([' ', '\t', '"', '\'']);
    let mut rest = front.trim_end_matches(is_in_key);
    // An annotation has its domain in front, as in `lbipam.cilium.io/ips`.
    if rest.ends_with(".io/") {
        rest = rest.trim_end_matches('/').trim_end_matches(is_in_key);
    }
    let key = &front[rest.len()..];
    let is_key = assigned.is_some() || key.starts_with("--") || front.ends_with("kubeadm join");
    (is_key && !key.is_empty()).then_some(key)
}

/// The last word in front of a block, as `nodes` is in `variable "nodes" {`.
fn block_name(text: &str, at: usize) -> Option<&str> {
    let front = line_before(text, at).trim_end_matches([' ', '"']);
    let name = &front[front.trim_end_matches(is_in_key).len()..];
    (text.as_bytes()[at] == b'{' && !name.is_empty()).then_some(name)
}

fn is_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

pub(super) fn line_before(text: &str, offset: usize) -> &str {
    let before = &text[text.floor_char_boundary(offset.saturating_sub(REACH))..offset];
    before.rsplit_once('\n').map_or(before, |(_, line)| line)
}

/// Whether only a port, a prefix length and a list's punctuation lie between two addresses.
fn continues_list(between: &str) -> bool {
    let between = between
        .trim_end_matches("https://")
        .trim_end_matches("http://");
    let is_punctuation = |c: char| c.is_ascii_digit() || c.is_whitespace() || "\"',-:/".contains(c);
    between.chars().all(is_punctuation) && (between.contains([',', '"']) || !between.contains('\n'))
}

/// The short name after an address that starts a line or a quoted string, as in `10.0.0.5 cp1.example.test cp1`.
fn hosts_line_name<'a>(text: &'a str, address: &Range<usize>) -> Option<&'a str> {
    let before = line_before(text, address.start).trim_end();
    let after = &text[address.end..text.ceil_char_boundary(address.end + REACH)];
    let starts_line =
        before.is_empty() || (before.ends_with(['"', '\'']) && !before.ends_with("=\""));
    if !starts_line || !after.starts_with([' ', '\t']) {
        return None;
    }
    let name = after
        .split(['\n', '"', '\''])
        .next()?
        .split_whitespace()
        .next()?;
    let is_name = Host::parse(name).is_some_and(|host| host.ip().is_none())
        && name.starts_with(char::is_alphabetic);
    name.split('.').next().filter(|_| is_name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::addresses_in;

    fn labels(text: &str) -> Vec<Label> {
        let ranges: Vec<_> = addresses_in(text).map(|mention| mention.range).collect();
        of(text, &ranges, &Label::default())
    }

    #[test]
    fn finds_the_key_in_many_languages() {
        for (text, key) in [
            ("variable \"vip\" {\n  default = \"10.0.0.1\"\n}", "vip"),
            ("masters = [\n \"10.0.0.2\",\n \"10.0.0.1\",\n]", "masters"),
            ("{ :ip => '10.0.0.1' }", "ip"),
            ("k3s agent --server https://10.0.0.1:6443", "--server"),
            ("MASTER=${MASTER:-10.0.0.1}", "MASTER"),
            ("WORKERS=(10.0.0.2 10.0.0.1)", "WORKERS"),
            ("addresses:\n{% if a %}\n- 10.0.0.1/24", "addresses"),
            ("echo \"10.0.0.1 cp1.lan cp1\" >> /etc/hosts", HOSTS_LINE),
            ("masters() {\n sshpass -p hunter2 10.0.0.1\n}", ""),
            ("url=postgres://me:hunter2@10.0.0.1", ""),
        ] {
            assert_eq!(labels(text).last().unwrap().key(), key, "{text}");
        }
    }

    #[test]
    fn takes_a_machines_name_and_role_from_its_block() {
        let label =
            &labels("nodes = {\n \"fig\" = {\n  ip = \"10.0.0.1\"\n  role = \"worker\"\n }\n}")[0];
        assert_eq!(label.name, "fig");
        assert!(label.near.contains(&"worker".into()));
    }
}
