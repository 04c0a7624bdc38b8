//! Placeholders in a rule's texts, and the wording that all rules share, from `rules/wording.toml`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub(super) const PLACEHOLDERS: [&str; 11] = [
    "address", "current", "node", "owner", "why", "field", "file", "object", "other", "detail",
    "title",
];

/// An input that would settle what a scan left open.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MissingInput {
    Node,
    Addresses,
    ControlPlane,
    OtherControlPlanes,
    Manifests,
    Objects,
    ClusterInfo,
    Kubeconfigs,
    BootScript,
    TokenKeyId,
    Certificate,
    Members,
    KubeletIdentity,
    SigningKeys,
    Listeners,
    Settings,
    Datastore,
    Reachability,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NeedText {
    pub(crate) needs: String,
    pub(crate) hint: String,
    /// Without it a verdict is unknown.
    pub(crate) decides: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wording {
    pub(super) message: BTreeMap<String, String>,
    pub(super) fix: BTreeMap<String, String>,
    pub(super) why: BTreeMap<String, String>,
    pub(super) cause: BTreeMap<String, String>,
    /// What stands for a placeholder whose value is unknown, or outside any finding.
    pub(super) generic: BTreeMap<String, String>,
    need: BTreeMap<MissingInput, NeedText>,
}

pub(super) static WORDING: LazyLock<Wording> =
    LazyLock::new(|| toml::from_str(include_str!("../../rules/wording.toml")).unwrap_or_default());

impl MissingInput {
    pub(crate) fn text(self) -> &'static NeedText {
        static NONE: NeedText = NeedText {
            needs: String::new(),
            hint: String::new(),
            decides: true,
        };
        WORDING.need.get(&self).unwrap_or(&NONE)
    }
}

/// Each `{name}` after its offset. Other braces, as in a JSON patch or `${NAME}`, are plain text.
pub(super) fn placeholders(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('{').filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let length = rest
            .bytes()
            .take_while(|byte| byte.is_ascii_lowercase() || *byte == b'_')
            .count();
        (length > 0 && rest[length..].starts_with('}') && !text[..at].ends_with('$'))
            .then(|| (at, &rest[..length]))
    })
}

/// An empty value gives way to the placeholder's generic words.
pub(super) fn fill<'a>(template: &str, value: &dyn Fn(&str) -> Cow<'a, str>) -> String {
    let (mut filled, mut done) = (String::with_capacity(template.len() + 48), 0);
    for (at, name) in placeholders(template) {
        filled.push_str(&template[done..at]);
        match value(name) {
            text if text.is_empty() => filled.extend(WORDING.generic.get(name).map(String::as_str)),
            text => filled.push_str(&text),
        }
        done = at + name.len() + 2;
    }
    filled + &template[done..]
}

/// A rule's text as it reads outside any finding.
pub(crate) fn generic(template: &str) -> String {
    fill(template, &|_| "".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_wording_is_complete() {
        let wording: Wording = toml::from_str(include_str!("../../rules/wording.toml")).unwrap();
        assert_eq!(wording.need.len(), MissingInput::Reachability as usize + 1);
        assert!(
            PLACEHOLDERS
                .iter()
                .all(|name| wording.generic.contains_key(*name))
        );
    }

    #[test]
    fn only_plain_names_are_placeholders() {
        assert_eq!(
            fill(r#"{"a":{node}} ${node} {}"#, &|_| "cp1".into()),
            r#"{"a":cp1} ${node} {}"#
        );
    }
}
