//! What the operator should know before the first step: what changed, what the plan assumes, and why kdoctor may not
//! run it.

use super::input::{NodeSetup, NodeState, PlannedMember, RepairInput};
use super::overlap;
use super::procedure::Procedure;

pub(super) fn changes(input: &RepairInput) -> Vec<String> {
    let mut changes = Vec::new();
    for node in &input.nodes {
        let name = &node.info.name;
        for (old, new) in node.moves.iter() {
            changes.push(if node.doubted.contains(&old) {
                format!("{name} does not have {old}, and {new} takes its place.")
            } else {
                format!("{name} moves from {old} to {new}.")
            });
        }
        if node.renewal.is_due() {
            changes.push(format!("{name} has certificates that have expired."));
        }
        if node.is_renamed {
            changes.push(format!(
                "{name}'s kubelet takes another name than the one in its certificate."
            ));
        }
    }
    for (old, new) in input.other_moves.iter() {
        changes.push(format!("{old} becomes {new}."));
    }
    for range in &input.ranges {
        changes.push(format!(
            "Every other address in {} keeps its host part in {}.",
            range.old, range.new
        ));
    }
    for range in &input.own_ranges {
        changes.push(format!(
            "{range} is left out, as the cluster's pods or Services have their addresses in it."
        ));
    }
    if let Some(endpoint) = &input.new_endpoint {
        changes.push(format!("Clients dial the API at {endpoint}."));
    }
    let (given_up, others): (Vec<_>, Vec<_>) = input
        .etcd
        .members
        .iter()
        .partition(|member| member.is_given_up);
    for member in others.iter().filter(|member| member.is_stray) {
        changes.push(format!(
            "{} holds another history of etcd than the one that is kept, as after a restore or --force-new-cluster that \
             not every member went through. Its data is set aside, with any write that only it has.",
            member.name
        ));
    }
    for member in given_up {
        let fate = if member.is_gone {
            "is gone for good"
        } else {
            "gets the other members' data in place of its own"
        };
        changes.push(format!("{} {fate}.", member.name));
    }
    changes
}

fn names(input: &RepairInput, is_meant: impl Fn(&PlannedMember) -> bool) -> String {
    let members = input.etcd.members.iter().filter(|member| is_meant(member));
    members
        .map(|member| member.name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

/// The names of the members whose files are not in the input, as a list.
pub(super) fn unscanned_members(input: &RepairInput) -> String {
    names(input, |member| {
        !member.is_gone && input.node_of(member).is_none()
    })
}

pub(super) fn notes(input: &RepairInput, procedures: &[Procedure], restores: bool) -> Vec<String> {
    let mut notes = input.notes.clone();
    if procedures.is_empty() {
        notes.extend(blind_spots(input));
        return notes;
    }
    let unscanned = unscanned_members(input);
    let touches_etcd = input.etcd.members.iter().any(PlannedMember::is_stale);
    notes.extend(input.caveats.iter().cloned());
    notes.extend(overlap::note(input).filter(|_| !restores));
    if restores && input.etcd.members.iter().any(|member| member.is_embedded) {
        notes.push(
            "etcd can have no quorum as its members are, so all stop, and the one whose log goes furthest brings the \
             others their new addresses. Nothing is reset, and no snapshot is restored."
                .to_owned(),
        );
    } else if restores {
        notes.push(format!(
            "etcd can have no quorum as its members are, so all are restored from the data of the one whose log goes \
             furthest, of {}.",
            names(input, PlannedMember::is_source)
        ));
    } else if input.etcd.is_scattered() && input.etcd.can_gather {
        notes.push(
            "Most of etcd's members have moved, but they can still dial one that stayed. So the first to be repaired \
             gives etcd its quorum back, and nothing is restored."
                .to_owned(),
        );
    } else if input.etcd.is_scattered() && input.etcd.may_have_quorum {
        notes.push(
            "Most of etcd's members are not where its data says, but they can still be in touch, so nothing is \
             restored. `kdoctor repair` asks etcd first, and plans a restore if it has no quorum."
                .to_owned(),
        );
    } else if touches_etcd && !unscanned.is_empty() {
        notes.push(format!(
            "The input has no files from {unscanned}, so the plan takes them to be running."
        ));
    }
    let learners = names(input, |member| member.is_learner);
    if restores && !learners.is_empty() {
        notes.push(format!("{learners} joins afterwards, and stays a learner."));
    }
    let stops_etcd = procedures.iter().any(Procedure::stops_etcd);
    if stops_etcd && !restores && input.etcd.members.len() > 1 && input.etcd.needs_every_voter() {
        notes.push("etcd needs each of these members for its quorum, so the API is away while one is stopped.".to_owned());
    }
    if touches_etcd && !input.etcd.knows_members {
        notes.push(format!(
            "etcd's data is not in the input, so the plan takes its members from the manifests: {}. If there are \
             more, plan again with a bundle from `kdoctor collect`.",
            names(input, |_| true)
        ));
    }
    let has_moved = |node: &NodeState| node.is_control_plane && !node.moves.is_empty();
    if input.nodes.iter().any(has_moved) && !input.unscanned_nodes.is_empty() {
        notes.push(format!(
            "These nodes may hold the old address too, and their files are not in the input: {}. Repair each with \
             `--move {}`.",
            input.unscanned_nodes.join(", "),
            input.lasting_moves().iter().map(ToString::to_string).collect::<Vec<_>>().join(" --move ")
        ));
    }
    if input.new_endpoint.is_some() && !input.unscanned_nodes.is_empty() {
        notes.push(format!(
            "These nodes' files are not in the input, so their kubelets keep the old endpoint: {}. Their kube-proxy \
             gets the new one, and must be able to reach it.",
            input.unscanned_nodes.join(", ")
        ));
    }
    if !input.all_moves().is_empty() && (input.hides_objects || !input.knows_workloads) {
        let reason = if input.hides_objects {
            "Some of etcd's objects are encrypted or cannot be decoded"
        } else {
            "The input has no Services, volumes or workloads"
        };
        notes.push(format!(
            "{reason}, so the plan cannot list those that name an old address. A repair with a control plane asks the \
             API for them once it answers."
        ));
    }
    notes
}

/// Why finding nothing may not mean that nothing is wrong.
fn blind_spots(input: &RepairInput) -> Vec<String> {
    let mut notes = Vec::new();
    let unknown = input.nodes.iter().filter(|node| !node.knows_addresses);
    let unknown: Vec<&str> = unknown.map(|node| node.info.name.as_str()).collect();
    if !unknown.is_empty() {
        notes.push(format!(
            "The input lacks the present addresses of {}, so a move would not show. Give --address, or a bundle.",
            unknown.join(", ")
        ));
    }
    if input.nodes.iter().all(|node| !node.is_control_plane) {
        notes.push(
            "The input has no control plane's files, so it does not show whether one moved."
                .to_owned(),
        );
    }
    notes
}

/// Why kdoctor only prints the steps of a node.
pub(super) fn unproven(node: &NodeState) -> Option<String> {
    let name = &node.info.name;
    let has_external_etcd = node.is_control_plane && node.info.etcd.is_none();
    match &node.distribution {
        NodeSetup::OnKubeadm(distribution) | NodeSetup::Other(distribution) => Some(format!(
            "{name} runs {distribution}, and these steps are from its source and were not run on a real cluster"
        )),
        NodeSetup::Recipe(_) => None,
        NodeSetup::LooseFiles => Some("loose files do not say where on a node they are".to_owned()),
        _ if node.has_external_ca && node.needs_signing() => Some(format!(
            "{name} has no CA key, so an external CA must sign its certificates"
        )),
        _ if has_external_etcd && !node.moves.is_empty() => Some(format!(
            "{name} runs no etcd of its own, and the repair is proven only with a member on each control plane"
        )),
        _ => None,
    }
}
