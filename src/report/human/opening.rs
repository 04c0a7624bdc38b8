//! The first lines of the human report: which nodes and files were recognised.
//!
//! They let the reader see at once whether kdoctor looked at the right thing, before they trust what it found.

use std::collections::BTreeMap;

use super::options::HumanOptions;
use crate::audit::Audit;
use crate::cluster::Node;
use crate::contents::ProgramName;
use crate::input::Source;
use crate::report::page::{BOLD, PLAIN, Page, count, first_few, first_that_fit};

/// The nodes take at most `room` lines. The other files and the configuration take one more each.
pub(super) fn write(page: &mut Page, audit: &Audit, options: &HumanOptions, room: usize) {
    let recognised: Vec<&Node> = all_nodes(audit)
        .filter(|node| is_recognised(node))
        .collect();
    if recognised.len() > room {
        write_node_groups(page, &recognised, room);
    } else {
        for node in recognised {
            write_node(page, node);
        }
    }
    if audit.is_recognised {
        write_cluster_files(page, audit);
    }
    if let Some(path) = options.config {
        page.line(&[(PLAIN, &format!("Configuration from {path}"))]);
    }
}

fn all_nodes<'a>(audit: &'a Audit) -> impl Iterator<Item = &'a Node> {
    audit
        .clusters
        .iter()
        .flat_map(|judged| &judged.cluster.nodes)
}

/// Whether the node's own files were scanned, and held something that kdoctor knows.
fn is_recognised(node: &Node) -> bool {
    node.machine
        .as_ref()
        .is_some_and(|machine| machine.is_loose || !machine.layouts.is_empty())
}

fn write_node(page: &mut Page, node: &Node) {
    let name = if node.name.is_empty() {
        "node"
    } else {
        &node.name
    };
    let addresses = if node.is_complete {
        let ips: Vec<_> = node.own_addresses().map(|address| address.ip).collect();
        first_few(&ips, 4)
    } else {
        "addresses unknown".into()
    };
    page.line(&[
        (BOLD, name),
        (PLAIN, &format!(": {}, {addresses}", describe(node))),
    ]);
}

fn write_node_groups(page: &mut Page, nodes: &[&Node], room: usize) {
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        groups.entry(describe(node)).or_default().push(&node.name);
    }
    if groups.len() > room {
        let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
        groups = BTreeMap::from([("of several kinds".to_owned(), names)]);
    }
    for (description, names) in &groups {
        page.line(&[
            (BOLD, &count(names.len(), "node")),
            (PLAIN, &format!(": {description} ({})", first_few(names, 3))),
        ]);
    }
}

/// Such as `kubeadm v1.34.3, control plane`.
fn describe(node: &Node) -> String {
    let layout = node
        .machine
        .as_ref()
        .and_then(|machine| machine.layouts.first());
    let mut description = layout.map_or("loose files", String::as_str).to_owned();
    if let Some(version) = node.version() {
        description.extend([" ", version]);
    }
    if node.is_control_plane {
        description.push_str(", control plane");
    } else if node.contents.program(ProgramName::Etcd).is_some() {
        description.push_str(", etcd member");
    } else if layout.is_some() {
        // Loose files may be only a part of a node, so they do not show that it is a worker.
        description.push_str(", worker");
    }
    description
}

/// The files that belong to a cluster and to no one node, such as an export of its objects.
fn write_cluster_files(page: &mut Page, audit: &Audit) {
    let mut files: Vec<&str> = Vec::new();
    for judged in &audit.clusters {
        for source in judged.cluster.shared.sources() {
            files.push(origin(source));
        }
        for certificate in &judged.cluster.shared.certificates {
            files.push(&certificate.place.source.path);
        }
    }
    if files.is_empty() {
        return;
    }
    files.sort_unstable();
    files.dedup();
    let mut line = format!("Objects and files from {}", first_that_fit(&files, 80));
    let not_scanned = all_nodes(audit)
        .filter(|node| node.machine.is_none())
        .count();
    if not_scanned > 0 {
        line += &format!(", which name {} not scanned", count(not_scanned, "node"));
    }
    page.line(&[(PLAIN, &line)]);
}

fn origin(source: &Source) -> &str {
    if source.has_whole_lists() {
        "kubectl"
    } else if source.is_on_node() && !source.has_text() {
        "etcd's data"
    } else {
        &source.path
    }
}
