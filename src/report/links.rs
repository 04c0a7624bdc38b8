//! The links as reports list them. Those that differ only in their nodes make one row.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::page::first_few;
use crate::audit::Judged;
use crate::cluster::{Cluster, NodeId};
use crate::layout::When;
use crate::links::{Link, LinkState};

const NAMES_SHOWN: usize = 3;
/// Beyond this many links, those that are proven are folded whatever they dial.
const MOST_APART: usize = 100;

#[derive(Serialize)]
pub(super) struct LinkRow<'a> {
    cluster: &'a str,
    pub(super) from: String,
    pub(super) to: String,
    pub(super) dials: String,
    when: Vec<When>,
    pub(super) state: LinkState,
    pub(super) why: String,
}

/// The worst come first.
pub(super) fn rows<'a>(judged: &'a Judged) -> Vec<LinkRow<'a>> {
    let (cluster, all) = (&judged.cluster, &judged.links.all);
    let mut alike: IndexMap<_, Vec<&Link>> = IndexMap::new();
    for link in all {
        let is_folded = all.len() > MOST_APART && link.state() == LinkState::Proven;
        let server = (!is_folded).then_some((link.to, &link.host, link.port));
        let why = link
            .deciding()
            .map(|answer| (answer.state, answer.reason, &answer.detail));
        let (client, service) = (&link.layout.client, link.layout.server);
        let likeness = (client, service, link.when, server, why);
        alike.entry(likeness).or_default().push(link);
    }

    let mut rows = Vec::new();
    for links in alike.into_values() {
        let first = links[0];
        let dials: BTreeSet<_> = links.iter().map(|link| link.dials()).collect();
        let clients = links.iter().filter_map(|link| link.clients_node());
        let servers = links.iter().filter_map(|link| link.to);
        rows.push(LinkRow {
            cluster: &cluster.name,
            from: on_nodes(&first.layout.client, clients, cluster),
            to: on_nodes(first.layout.server.describe(), servers, cluster),
            dials: first_few(&Vec::from_iter(dials), NAMES_SHOWN),
            // What a restart needs, an upgrade and a join need too.
            when: if first.when.contains(&When::Restart) {
                vec![When::Restart, When::Upgrade, When::Join]
            } else {
                first.when.to_vec()
            },
            state: first.state(),
            why: first.why(),
        });
    }
    rows.sort_by_key(|row| row.state);
    rows
}

fn on_nodes(program: &str, nodes: impl Iterator<Item = NodeId>, cluster: &Cluster) -> String {
    let names: BTreeSet<&str> = nodes
        .map(|id| cluster.node(id).name.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    if names.is_empty() {
        return program.to_owned();
    }
    let names = first_few(&Vec::from_iter(names), NAMES_SHOWN);
    format!("{program} on {names}")
}
