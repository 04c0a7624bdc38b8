//! Reduces one judged cluster to a [`RepairInput`]: who moved where, and which files, certificates and objects lag.
//! This is the only part of a repair that reads clusters and findings.

mod boot_script;
mod certificates;
mod expiry;
mod files;
mod findings;
mod lists;
mod members;
mod nodes;
mod objects;
mod prevention;
mod questions;
mod recipe;
mod requested;
mod results;
mod settings;

pub(crate) use self::questions::stranded_endpoint;
pub(crate) use self::results::still_broken;
pub(in crate::repair) use self::results::{corrected_export, stale_workloads};
use super::input::RepairInput;
use crate::address::Host;
use crate::audit::Judged;
use crate::cluster::{Client, Cluster, NodeId};
use crate::contents::{Document, Kind};
use crate::repair::Request;
use crate::rules::Finding;

pub(crate) fn survey(judged: &Judged, request: &Request) -> RepairInput {
    let cluster = &judged.cluster;
    let mut input = RepairInput {
        cluster: cluster.name.clone(),
        endpoint: endpoint(cluster),
        ranges: cluster.book.moved_ranges.clone(),
        is_unattended: request.is_unattended,
        hides_objects: hides_objects(cluster),
        knows_workloads: knows_workloads(cluster),
        ..RepairInput::default()
    };
    let is_endpoint = |host: &Host| input.endpoint == Some(host.to_string());
    if let Some(dial) = cluster
        .api
        .dials
        .iter()
        .find(|dial| is_endpoint(&dial.host))
    {
        input.endpoint_port = dial.port;
        input.is_endpoint_virtual = dial
            .host
            .ip()
            .is_some_and(|ip| cluster.book.is_provided_by_a_node(ip));
    }
    for range in &cluster.book.moved_ranges {
        input.own_ranges.extend(cluster.ranges_left_out(*range));
    }
    let mut by_name: Vec<_> = cluster.each_node().collect();
    by_name.sort_by_key(|(_, node)| &node.name);
    let mut scanned: Vec<NodeId> = Vec::new();
    for (id, node) in by_name {
        if node.machine.is_some() {
            scanned.push(id);
            input.nodes.push(nodes::state(cluster, id));
        } else if !request.without.iter().any(|name| *name == node.name) {
            input.unscanned_nodes.push(node.name.to_string());
            for (old, new) in nodes::moves_of(node).iter() {
                input.other_moves.add(old, new);
            }
        }
    }
    for former in cluster.book.planned_moves() {
        let Some(new) = former.now else { continue };
        let is_endpoint = input.endpoint == Some(former.ip.to_string());
        if !is_endpoint && input.moves_with_range(former.ip, new) {
            input.moves_in_ranges.add(former.ip, new);
        } else {
            input.other_moves.add(former.ip, new);
        }
    }

    members::survey(judged, request, &mut input);
    recipe::choose(judged, &scanned, request, &mut input);
    findings::sort_out(judged, &scanned, &mut input);
    expiry::settle(cluster, &scanned, &mut input);
    certificates::add_needs(&mut input);
    input.has_both_addresses = has_both_addresses(cluster, &input);
    requested::add(cluster, &scanned, request, &mut input);
    for (id, state) in scanned.iter().zip(&mut input.nodes) {
        state
            .new_files
            .extend(boot_script::missing_configuration(cluster.node(*id), state));
    }
    input
        .leftovers
        .extend(results::pod_ranges_left_behind(cluster, &input.own_ranges));
    // No step repairs a suspicion, so the operator hears of it before any.
    if let Some(finding) =
        Finding::likeliest_cause(&judged.findings).filter(|finding| !finding.needs_fixing())
    {
        let trouble = finding.trouble();
        input.notes.push(format!(
            "This would explain {trouble}, and no step changes it: {} {}",
            finding.message(cluster),
            finding.fix(cluster)
        ));
    }
    questions::ask(judged, &scanned, request, &mut input);
    input
}

/// A virtual IP that moves by itself counts too.
fn has_both_addresses(cluster: &Cluster, input: &RepairInput) -> bool {
    let mut formers = cluster.nodes.iter().flat_map(|node| node.formers.values());
    let has_move =
        input.has_moved() || (input.is_endpoint_virtual && input.endpoint_move().is_some());
    has_move
        && formers.all(|former| former.is_still_held)
        && input
            .nodes
            .iter()
            .all(|node| node.distribution.is_proven() && !node.renewal.is_due())
}

/// Each copy of etcd's data or of its member list.
fn databases(cluster: &Cluster) -> impl Iterator<Item = &Document> {
    cluster
        .contents()
        .flat_map(|(_, contents)| contents.of_kind(Kind::EtcdMembers))
}

fn knows_workloads(cluster: &Cluster) -> bool {
    cluster.shared.of_kind(Kind::Service).next().is_some()
        || databases(cluster).any(|data| data.tree.get("hasWorkloads").is_true())
}

/// Encrypted Secrets are usual, and hold nothing that a repair changes.
fn hides_objects(cluster: &Cluster) -> bool {
    let mut sentences = databases(cluster).flat_map(|data| data.tree.get("unreadable").scalars());
    sentences.any(|sentence| !sentence.text.starts_with(Kind::Secret.name()))
}

/// What the cluster really dials outranks what it was configured with.
fn endpoint(cluster: &Cluster) -> Option<String> {
    let dialled_by = |client| {
        cluster
            .api
            .dials
            .iter()
            .find(|dial| dial.client == client)
            .map(|dial| &dial.host)
    };
    let configured = cluster.api.endpoints.hosts.first();
    let host = dialled_by(Client::Admin)
        .or(configured)
        .or(dialled_by(Client::Kubelet));
    host.map(ToString::to_string)
}
