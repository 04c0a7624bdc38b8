//! Stored service account tokens against the keys that each API server accepts. Only key ids are ever seen here.

use crate::layout::Kind;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, MissingInput, Rule, State};

pub(super) fn signing_keys<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut servers: Vec<(&str, Vec<&str>)> = Vec::new();
    for node in cluster.api.servers.iter().map(|id| cluster.node(*id)) {
        let keys = node
            .machine
            .iter()
            .flat_map(|machine| &machine.signing_keys)
            .map(Option::as_deref);
        let keys = keys
            .collect::<Option<Vec<&str>>>()
            .filter(|keys| !keys.is_empty());
        if let Some(keys) =
            keys.filter(|keys| servers.len() < 16 && servers.iter().all(|(_, known)| known != keys))
        {
            servers.push((&node.name, keys));
        }
    }
    for (node_id, contents) in cluster.contents() {
        for secret in contents.of_kind(Kind::Secret) {
            let key = secret.tree.get("keyId");
            if key.text().is_empty() {
                sink.need(rule, MissingInput::TokenKeyId);
            } else if servers.is_empty() {
                sink.need(rule, MissingInput::SigningKeys);
            } else if let Some((server, keys)) =
                servers.iter().find(|(_, keys)| !keys.contains(&key.text()))
            {
                let finding = Finding::new(
                    rule,
                    State::Broken,
                    node_id,
                    secret.place(key, "data.token"),
                )
                .against(server);
                sink.report(Finding {
                    detail: format!("signed by {}; accepted: {}", key.text(), keys.join(", ")),
                    ..finding
                });
            }
        }
    }
}
