//! Stored service account tokens against the keys that each API server accepts. Only key ids are ever seen here.

use indexmap::IndexMap;

use crate::cluster::Cluster;
use crate::contents::{KUBEADM_LAYOUT, Kind};
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    about: "Broken when a stored service account token was signed by a key that some API server does not accept.",
    other: Some("That server's node."),
    detail: Some("The ids of the token's key and of the accepted ones."),
    ..Check::new("token-keys", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let accepted = accepted_keys(cluster);
    for (node_id, contents) in cluster.contents() {
        for secret in contents.of_kind(Kind::Secret) {
            let key = secret.tree.get("keyId");
            if key.text().is_empty() {
                sink.lacks(rule, MissingInput::TokenKeyId);
            } else if embeds_api_server(cluster) {
                sink.lacks(rule, MissingInput::PublicSigningKey);
            } else if accepted.is_empty() {
                sink.lacks(rule, MissingInput::SigningKeys);
            } else if let Some((keys, server)) = accepted
                .iter()
                .find(|(keys, _)| !keys.contains(&key.text()))
            {
                let detail = format!("signed by {}; accepted: {}", key.text(), keys.join(", "));
                let finding = Finding::new(
                    rule,
                    State::Broken,
                    node_id,
                    secret.place(key, "data.token"),
                );
                sink.report(finding.against(server).with_detail(detail));
            }
        }
    }
}

/// Such a distribution makes the key itself, and hands it to every server through its datastore.
fn embeds_api_server(cluster: &Cluster) -> bool {
    let mut machines = cluster
        .control_planes()
        .filter_map(|(_, node)| Some((node, node.machine.as_ref()?)));
    machines.any(|(node, machine)| {
        !machine.layouts.is_empty() && machine.signing_keys.is_empty() && !node.runs(KUBEADM_LAYOUT)
    })
}

/// Each different list of key ids, with the first server that has it.
fn accepted_keys(cluster: &Cluster) -> IndexMap<Vec<&str>, &str> {
    let mut lists = IndexMap::new();
    for (_, node) in cluster.control_planes() {
        let Some(machine) = &node.machine else {
            continue;
        };
        // A key whose id is unknown may be the one that signed any token, so such a server proves nothing.
        let ids: Option<Vec<&str>> = machine.signing_keys.iter().map(Option::as_deref).collect();
        if let Some(ids) = ids
            && !ids.is_empty()
        {
            lists.entry(ids).or_insert(node.name.as_str());
        }
    }
    lists
}
