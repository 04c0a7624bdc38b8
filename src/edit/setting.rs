//! A setting that a file is to have, whatever it says now. Making such a change twice is the same as making it once.

use serde::{Deserialize, Serialize};

use super::splice::{Editor, Splice};
use super::values::{self, COMMAND, Format, Value};
use super::{Refusal, proposals};
use crate::address::hosts_in;
use crate::syntax::env;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum WantedSetting {
    /// A flag in a static pod's command.
    InManifest {
        name: String,
        value: String,
    },
    /// A flag in a file of variables or a unit. It is added to `variable`, if one is given and the file lacks the flag.
    InEnvironment {
        name: String,
        value: String,
        variable: Option<String>,
    },
    /// A flag that a file of variables or a unit is not to have.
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
    fn refusal(&self) -> Refusal {
        Refusal::NoPlace(match self {
            Self::InManifest { name, .. }
            | Self::InEnvironment { name, .. }
            | Self::WithoutFlag(name) => format!("--{name}"),
            Self::Variable { name, .. } => name.clone(),
            Self::Server { .. } => "the server".to_owned(),
            Self::ProbeHost(_) => "the probes' host".to_owned(),
        })
    }

    fn format(&self) -> Format {
        match self {
            Self::InManifest { .. } | Self::Server { .. } | Self::ProbeHost(_) => Format::Yaml,
            Self::InEnvironment { .. } | Self::WithoutFlag(_) | Self::Variable { .. } => {
                Format::Variables
            }
        }
    }

    /// `None` if the setting is to go.
    fn value(&self) -> Option<&str> {
        match self {
            Self::InManifest { value, .. }
            | Self::InEnvironment { value, .. }
            | Self::Variable { value, .. }
            | Self::Server { url: value, .. }
            | Self::ProbeHost(value) => Some(value),
            Self::WithoutFlag(_) => None,
        }
    }

    fn is_about(&self, value: &Value) -> bool {
        match self {
            Self::InManifest { name, .. }
            | Self::InEnvironment { name, .. }
            | Self::WithoutFlag(name) => value.flag.as_ref() == Some(name),
            Self::Variable { name, .. } => value.key == *name,
            Self::Server { hosts, .. } => {
                let mut dialled = hosts_in(&value.text).into_iter();
                value.key == ".clusters[].cluster.server"
                    && dialled.any(|found| hosts.contains(&found.host.to_string()))
            }
            Self::ProbeHost(_) => value.key.contains("Probe.") && value.key.ends_with(".host"),
        }
    }

    /// Whether a text has the setting already.
    pub(crate) fn is_in(&self, text: &str) -> bool {
        let mut editor = Editor::new(text.as_bytes());
        editor.set(self).is_ok() && editor.text() == text
    }
}

impl Editor {
    /// Changes nothing unless it can do all of it.
    pub(crate) fn set(&mut self, setting: &WantedSetting) -> Result<(), Refusal> {
        *self = self.with(setting).ok_or_else(|| setting.refusal())?;
        Ok(())
    }

    fn with(&self, setting: &WantedSetting) -> Option<Self> {
        // A value that is none of these would need escapes, which differ from format to format.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/=,[]".contains(c);
        if !setting.value().unwrap_or_default().chars().all(is_plain) {
            return None;
        }
        let mut editor = self.clone();
        let mut values = values::read(self.text(), setting.format())?;
        if !values.iter().any(|value| setting.is_about(value)) {
            return self.with_added(setting, values);
        }
        let is_wrong =
            |value: &Value| setting.is_about(value) && Some(value.text.as_str()) != setting.value();
        while let Some(index) = values.iter().position(is_wrong) {
            let old = values.remove(index);
            let splices = match setting.value() {
                Some(new) => {
                    values.insert(index, Value::unplaced(&old.key, old.flag.as_deref(), new));
                    proposals::to_change(editor.text(), &old, new)
                }
                None => proposals::to_remove(editor.text(), &old),
            };
            editor = editor.first_that_says(&values, splices, setting.format())?;
            values = values::read(editor.text(), setting.format())?;
        }
        Some(editor)
    }

    fn with_added(&self, setting: &WantedSetting, mut values: Vec<Value>) -> Option<Self> {
        let (text, line_end) = (self.text(), self.line_end());
        let splices = match setting {
            WantedSetting::InManifest { name, value } => {
                let first = values.iter().position(|word| word.flag.is_some())?;
                let splices = proposals::to_add_to_command(
                    text,
                    &values[first],
                    &format!("--{name}={value}"),
                    line_end,
                );
                values.insert(first, Value::unplaced(COMMAND, Some(name), value));
                splices
            }
            WantedSetting::InEnvironment {
                name,
                value,
                variable: Some(variable),
            } if !values::is_unit(text) => {
                values.insert(0, Value::unplaced(variable, Some(name), value));
                let flag = format!("--{name}={value}");
                match env::parse(text).get(variable).scalar() {
                    Some(old) => proposals::to_add_to_variable(text, old, &flag),
                    None => proposals::to_append(text, &format!("{variable}=\"{flag}\""), line_end),
                }
            }
            WantedSetting::Variable { name, value } => {
                values.push(Value::unplaced(name, None, value));
                proposals::to_append(text, &format!("{name}={value}"), line_end)
            }
            _ => return Some(self.clone()),
        };
        self.first_that_says(&values, splices, setting.format())
    }

    fn first_that_says(
        &self,
        wanted: &[Value],
        splices: Vec<Splice>,
        format: Format,
    ) -> Option<Self> {
        let mut results = splices.into_iter().map(|splice| self.spliced(&[splice]));
        results.find(|result| {
            values::read(result.text(), format)
                .is_some_and(|values| values::are_same(&values, wanted))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_edits(setting: &WantedSetting, cases: &[(&str, &str)]) {
        for (before, after) in cases {
            let mut editor = Editor::new(before.as_bytes());
            editor
                .set(setting)
                .unwrap_or_else(|refusal| panic!("{before}: {refusal}"));
            assert_eq!(editor.text(), *after);
            assert!(setting.is_in(after), "{after}");
        }
    }

    #[test]
    fn a_flag_in_a_variable_is_replaced_or_added_once() {
        let flag = WantedSetting::InEnvironment {
            name: "n".into(),
            value: "v".into(),
            variable: Some("A".into()),
        };
        assert_edits(
            &flag,
            &[
                ("A=\"--x --n=old\"\n", "A=\"--x --n=v\"\n"),
                ("A='--n old --x'\n", "A='--n v --x'\n"),
                ("A=--x=\"1\" --n=\"old\"\n", "A=--x=\"1\" --n=\"v\"\n"),
                ("# --n=old\nA=\"--x\"\n", "# --n=old\nA=\"--n=v --x\"\n"),
                ("A=\"\"\n", "A=\"--n=v\"\n"),
                ("A=\r\n", "A=\"--n=v\"\r\n"),
                ("A=--x\n", "A=\"--n=v --x\"\n"),
                ("B=1\r\nC=2", "B=1\r\nC=2\r\nA=\"--n=v\"\r\n"),
            ],
        );
    }

    #[test]
    fn a_flag_is_removed_with_its_quotes_and_its_neighbours_stay() {
        assert_edits(
            &WantedSetting::WithoutFlag("n".into()),
            &[
                (
                    "A=\"--x --n=1 --n-y=2\"\nB=--n=3\n",
                    "A=\"--x --n-y=2\"\nB=\n",
                ),
                ("A=--n=\"1\" --x=\"cp1\"\n", "A=--x=\"cp1\"\n"),
                ("A=\"--x '--n=1'\"\n", "A=\"--x\"\n"),
                ("A=\"--n \\\"1\\\"\" # ours\n", "A=\"\" # ours\n"),
                (
                    "[Service]\nEnvironment=\"A=--n 1 --x\"\n",
                    "[Service]\nEnvironment=\"A=--x\"\n",
                ),
            ],
        );
    }

    #[test]
    fn a_flag_in_a_manifest_is_found_in_any_spelling() {
        let flag = WantedSetting::InManifest {
            name: "n".into(),
            value: "https://[::]:1".into(),
        };
        let pod = |command| format!("spec:\n  containers:\n  - command:{command}\n");
        for (before, after) in [
            (
                "\n    - etcd\n    - --n\n    - old # ours",
                "\n    - etcd\n    - --n\n    - https://[::]:1 # ours",
            ),
            (
                "\n    - etcd\n    - '--n-x=1'",
                "\n    - etcd\n    - --n=https://[::]:1\n    - '--n-x=1'",
            ),
            (" [etcd, --n=old]", " [etcd, \"--n=https://[::]:1\"]"),
            (" [etcd, --x]", " [etcd, \"--n=https://[::]:1\", --x]"),
        ] {
            assert_edits(&flag, &[(&pod(before), &pod(after))]);
        }
    }

    #[test]
    fn a_value_cannot_bring_in_another_flag() {
        let flag = WantedSetting::InManifest {
            name: "n".into(),
            value: "v\n    - --other".into(),
        };
        let mut editor = Editor::new(b"spec:\n  containers:\n  - command:\n    - --n=1\n");
        assert_eq!(editor.set(&flag), Err(Refusal::NoPlace("--n".into())));
    }

    #[test]
    fn only_the_servers_of_this_cluster_get_the_new_url() {
        let setting = WantedSetting::Server {
            hosts: vec!["fd00::2".into()],
            url: "https://api:443".into(),
        };
        let config = |url| {
            format!(
                "clusters:\n- cluster:\n    server: \"{url}\" # ours\n- cluster: {{server: 'https://other:6443'}}\n"
            )
        };
        assert_edits(
            &setting,
            &[(
                &config("https://[FD00:0::2]:6443"),
                &config("https://api:443"),
            )],
        );
    }
}
