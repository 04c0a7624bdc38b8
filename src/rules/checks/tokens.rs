//! Stored service account tokens against the keys that each API server accepts. Only key ids are ever seen here.

use crate::rules::inquiry::Inquiry;
use crate::rules::{Finding, Need, Rule, State};

pub(super) fn signing_keys<'r>(inquiry: &mut Inquiry<'_, 'r>, rule: &'r Rule) {
    let cluster = inquiry.cluster;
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
    for (holder, holdings) in cluster.holdings() {
        for secret in holdings.of_kind("Secret") {
            let key = secret.tree.get("keyId");
            if key.text().is_empty() {
                inquiry.need(rule, Need::TokenKeyId);
            } else if servers.is_empty() {
                inquiry.need(rule, Need::SigningKeys);
            } else if let Some((server, keys)) =
                servers.iter().find(|(_, keys)| !keys.contains(&key.text()))
            {
                let finding =
                    Finding::new(rule, State::Broken, holder, secret.place(key, "data.token"))
                        .against(server);
                inquiry.report(Finding {
                    detail: format!("signed by {}; accepted: {}", key.text(), keys.join(", ")),
                    ..finding
                });
            }
        }
    }
}
