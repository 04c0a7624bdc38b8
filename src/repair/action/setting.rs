//! A setting that a file is to have, whatever it says now. Making such a change twice is the same as making it once.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::address::hosts_in;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repair) enum WantedSetting {
    /// A flag in a static pod's command, which has a line for each flag.
    InManifest {
        name: String,
        value: String,
    },
    /// A flag in a file of variables. It is added to `variable`, if one is given and the file lacks the flag.
    InEnvironment {
        name: String,
        value: String,
        variable: Option<String>,
    },
    /// A flag that a file of variables is not to have.
    WithoutFlag(String),
    Variable {
        name: String,
        value: String,
    },
    /// In a kubeconfig, each `server` that has one of the hosts gets this URL.
    Server {
        hosts: Vec<String>,
        url: String,
    },
    /// The `host` of each probe in a manifest.
    ProbeHost(String),
}

impl WantedSetting {
    pub(super) fn name(&self) -> String {
        match self {
            Self::InManifest { name, .. }
            | Self::InEnvironment { name, .. }
            | Self::WithoutFlag(name) => format!("--{name}"),
            Self::Variable { name, .. } => name.clone(),
            Self::Server { .. } => "the server".to_owned(),
            Self::ProbeHost(_) => "the probes' host".to_owned(),
        }
    }

    /// `None` if the text has no place for it, or the value would need quotes.
    pub(in crate::repair) fn set_in(&self, text: &str) -> Option<String> {
        match self {
            Self::InManifest { name, value } => replace_values(text, name, plain(value)?)
                .or_else(|| add_to_command(text, &format!("--{name}={value}"))),
            Self::InEnvironment {
                name,
                value,
                variable,
            } => Some(
                match (replace_values(text, name, plain(value)?), variable) {
                    (Some(edited), _) => edited,
                    (None, Some(variable)) => {
                        add_to_variable(text, variable, &format!("--{name}={value}"))
                    }
                    (None, None) => text.to_owned(),
                },
            ),
            Self::WithoutFlag(name) => Some(remove_flag(text, name)),
            Self::Variable { name, value } => Some(set_variable(text, name, plain(value)?)),
            Self::Server { hosts, url } => {
                let is_meant = |old: &str| {
                    hosts_in(old)
                        .iter()
                        .any(|found| hosts.contains(&found.host.to_string()))
                };
                Some(set_keys(text, "server:", plain(url)?, is_meant))
            }
            Self::ProbeHost(host) => Some(set_keys(text, "host:", plain(host)?, |_| true)),
        }
    }
}

fn plain(value: &str) -> Option<&str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/=,[]".contains(c);
    value.chars().all(is_plain).then_some(value)
}

/// Gives a new value to each line of YAML that has this key, and an old value that is meant.
fn set_keys(text: &str, key: &str, value: &str, is_meant: impl Fn(&str) -> bool) -> String {
    let mut edited = String::new();
    for line in text.split_inclusive('\n') {
        let after_key = line.trim_start().strip_prefix(key);
        let old = after_key.and_then(|rest| rest.split_whitespace().next());
        match old.map(|old| old.trim_matches(['"', '\''])) {
            Some(old) if !old.is_empty() && is_meant(old) => {
                edited.push_str(&line.replacen(old, value, 1))
            }
            _ => edited.push_str(line),
        }
    }
    edited
}

fn set_variable(text: &str, name: &str, value: &str) -> String {
    let assignment = format!("{name}=");
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    match lines.iter().rposition(|line| line.starts_with(&assignment)) {
        Some(last) => lines[last] = format!("{assignment}{value}"),
        None => lines.push(format!("{assignment}{value}")),
    }
    lines.join("\n") + "\n"
}

fn remove_flag(text: &str, name: &str) -> String {
    let mut edited = String::new();
    for line in text.split_inclusive('\n') {
        let mut line = line.to_owned();
        while let Some(value) = value_range(&line, name) {
            let start = value.start - "--=".len() - name.len();
            let space_after = usize::from(line[value.end..].starts_with(' '));
            line.replace_range(start..value.end + space_after, "");
        }
        edited.push_str(&line);
    }
    edited
}

/// `None` if the flag is nowhere but in comments.
fn replace_values(text: &str, name: &str, value: &str) -> Option<String> {
    let (mut edited, mut is_found) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let mut line = line.to_owned();
        if let Some(range) = value_range(&line, name) {
            line.replace_range(range, value);
            is_found = true;
        }
        edited.push_str(&line);
    }
    is_found.then_some(edited)
}

/// Of a flag that a line has twice, the last counts.
fn value_range(line: &str, name: &str) -> Option<Range<usize>> {
    if line.trim_start().starts_with('#') {
        return None;
    }
    let after_name = ['=', ' '].map(|separator| line.rfind(&format!("--{name}{separator}")));
    let start = after_name.into_iter().max()?? + "--".len() + name.len() + 1;
    let length = line[start..].find(|c: char| c.is_whitespace() || c == '"' || c == '\'');
    Some(start..length.map_or(line.len(), |length| start + length))
}

/// Before the first flag, and indented like it.
fn add_to_command(text: &str, flag: &str) -> Option<String> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let item = line.trim_start();
        if item.starts_with("- --") {
            let indent = &line[..line.len() - item.len()];
            return Some(format!(
                "{}{indent}- {flag}\n{}",
                &text[..offset],
                &text[offset..]
            ));
        }
        offset += line.len();
    }
    None
}

fn add_to_variable(text: &str, variable: &str, flag: &str) -> String {
    let assignment = format!("{variable}=");
    let Some(line) = text.lines().rfind(|line| line.starts_with(&assignment)) else {
        let separator = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        return format!("{text}{separator}{assignment}\"{flag}\"\n");
    };
    let value = &line[assignment.len()..];
    let new = match value.chars().next() {
        Some(quote @ ('"' | '\'')) if value[1..].starts_with(quote) => {
            format!("{quote}{flag}{}", &value[1..])
        }
        Some(quote @ ('"' | '\'')) => format!("{quote}{flag} {}", &value[1..]),
        _ => format!("\"{}\"", format!("{flag} {value}").trim_end()),
    };
    text.replace(line, &format!("{assignment}{new}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_replaced_or_added_once() {
        let flag = WantedSetting::InEnvironment {
            name: "n".into(),
            value: "v".into(),
            variable: Some("A".into()),
        };
        for (before, after) in [
            ("A=\"--x --n=old\"\n", "A=\"--x --n=v\"\n"),
            ("A='--n old --x'\n", "A='--n v --x'\n"),
            ("# --n=old\nA=\"--x\"\n", "# --n=old\nA=\"--n=v --x\"\n"),
            ("A=\"\"\n", "A=\"--n=v\"\n"),
            ("A=--x\n", "A=\"--n=v --x\"\n"),
            ("B=1", "B=1\nA=\"--n=v\"\n"),
        ] {
            assert_eq!(flag.set_in(before).unwrap(), after);
            assert_eq!(flag.set_in(after).unwrap(), after);
        }
        let flag = |value: &str| WantedSetting::InManifest {
            name: "n".into(),
            value: value.into(),
        };
        assert_eq!(
            flag("v").set_in("  - etcd\n  - --n-x=1\n").unwrap(),
            "  - etcd\n  - --n=v\n  - --n-x=1\n"
        );
        assert_eq!(flag("v\n  - --other").set_in("  - --n=1\n"), None);
    }

    #[test]
    fn only_the_servers_of_this_cluster_get_the_new_url() {
        let setting = WantedSetting::Server {
            hosts: vec!["fd00::2".into()],
            url: "https://api:443".into(),
        };
        let before =
            "  server: \"https://[FD00:0::2]:6443\" # ours\n  server: https://other:6443\n";
        assert_eq!(
            setting.set_in(before).unwrap(),
            "  server: \"https://api:443\" # ours\n  server: https://other:6443\n"
        );
    }

    #[test]
    fn a_flag_is_removed_and_its_neighbours_stay() {
        let without = WantedSetting::WithoutFlag("n".into());
        assert_eq!(
            without
                .set_in("A=\"--x --n=1 --n-y=2\"\nB=--n=3\n")
                .unwrap(),
            "A=\"--x --n-y=2\"\nB=\n"
        );
    }
}
