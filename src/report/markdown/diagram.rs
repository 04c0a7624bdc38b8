//! Draws a cluster's links as a Mermaid flowchart: clients on the left, whom they mean on the right, and the address on
//! the arrow.
//!
//! A marked link differs in its word and its dashes as well as in colour, so that it shows in print too.

use indexmap::IndexSet;

use super::escape::label;
use super::links::{DiagramLink, LinkEnd, LinkState};
use crate::address::Host;
use crate::cluster::Cluster;
use crate::report::page::first_few;

const NAMES_IN_A_BOX: usize = 3;
const CLIENTS_IN_A_BOX: usize = 5;

pub(super) fn draw(cluster: &Cluster, links: &[DiagramLink]) -> String {
    let (mut callers, mut callees) = (IndexSet::new(), IndexSet::new());
    let (mut arrows, mut styles) = (String::new(), String::new());
    for (position, link) in links.iter().enumerate() {
        let (from, _) = callers.insert_full(caller(cluster, link));
        let (to, _) = callees.insert_full(callee(cluster, &link.target));
        let address = address(&link.target);
        let Some((word, colour)) = mark(link.target.state) else {
            arrows += &format!("  from{from} -->|\"{address}\"| to{to}\n");
            continue;
        };
        arrows += &format!("  from{from} -.->|\"{word}: {address}\"| to{to}\n");
        styles += &format!("  linkStyle {position} stroke:{colour},stroke-width:3px\n");
    }
    let mut text = String::from("flowchart LR\n");
    for (position, caller) in callers.iter().enumerate() {
        text += &format!("  from{position}[\"{caller}\"]\n");
    }
    for (position, callee) in callees.iter().enumerate() {
        text += &format!("  to{position}(\"{callee}\")\n");
    }
    text + &arrows + &styles
}

fn mark(state: LinkState) -> Option<(&'static str, &'static str)> {
    match state {
        LinkState::Stale => Some(("stale", "red")),
        LinkState::Broken => Some(("broken", "red")),
        LinkState::Suspect => Some(("suspect", "orange")),
        LinkState::Unproven => Some(("unknown", "grey")),
        LinkState::Unmarked => None,
    }
}

/// The nodes in bold, and below them a line for each client.
fn caller(cluster: &Cluster, link: &DiagramLink) -> String {
    let mut nodes = Vec::new();
    for id in &link.nodes {
        nodes.push(label(&cluster.node(*id).name));
    }
    nodes.retain(|name| !name.is_empty());
    let mut lines = Vec::new();
    if !nodes.is_empty() {
        lines.push(format!("<b>{}</b>", first_few(&nodes, NAMES_IN_A_BOX)));
    }
    for client in link.clients.iter().take(CLIENTS_IN_A_BOX) {
        lines.push(label(client));
    }
    if link.clients.len() > CLIENTS_IN_A_BOX {
        let more = link.clients.len() - CLIENTS_IN_A_BOX;
        lines.push(format!("and {more} more"));
    }
    lines.join("<br>")
}

fn callee(cluster: &Cluster, target: &LinkEnd) -> String {
    if let Some(id) = target.node {
        let node = cluster.node(id);
        let name = format!("<b>{}</b>", label(&node.name));
        let addresses: Vec<String> = node
            .own_addresses()
            .map(|address| label(&address.ip.to_string()))
            .collect();
        if addresses.is_empty() {
            return name;
        }
        return format!("{name}<br>has {}", first_few(&addresses, 2));
    }
    if target.host.is_loopback() {
        return "the same node".into();
    }
    let Host::Ip(ip) = target.host else {
        return format!("whatever {} resolves to", label(&target.host.to_string()));
    };
    if let Some(retired) = cluster.roster.change.addresses.get(&ip) {
        let owner = label(&retired.owner);
        return match &retired.successor {
            Some((now, _)) => format!("<b>{owner}</b><br>has {}", label(&now.to_string())),
            None => format!("<b>{owner}</b><br>is no longer declared"),
        };
    }
    match cluster.roster.owner(ip) {
        Some(entry) => format!("<b>{}</b>", label(&entry.describe())),
        None if cluster.book.is_virtual(ip) => format!("virtual IP {}", label(&ip.to_string())),
        None => format!("whoever has {}", label(&ip.to_string())),
    }
}

fn address(target: &LinkEnd) -> String {
    let host = label(&target.host.to_string());
    let is_ipv6 = target.host.ip().is_some_and(|ip| ip.is_ipv6());
    match target.port {
        Some(port) if is_ipv6 => format!("[{host}]:{port}"),
        Some(port) => format!("{host}:{port}"),
        None => host,
    }
}
