//! Nodes that kubeadm does not manage. Their hosts files and balancers are repaired as on any node. The other steps
//! come from the findings and were not run on a real cluster, so kdoctor only prints them.

use super::input::{NodeSetup, NodeState, PlannedMember, RepairInput};
use super::procedure::{PlanPosition, Procedure, Step};
use super::task::Task;
use super::{by_hand, changes};
use crate::quote::word;
use crate::repair::action::{Action, FileReader};
use crate::repair::error::Result;

/// The nodes, each with only the files that are host services' or with only the others.
fn nodes_with(input: &RepairInput, host_services: bool) -> Vec<NodeState> {
    let others = input
        .nodes
        .iter()
        .filter(|node| !node.distribution.follows_kubeadm());
    let mut nodes: Vec<NodeState> = others.cloned().collect();
    nodes.sort_by_key(|node| !node.is_control_plane);
    for node in &mut nodes {
        let is_on_a_node = node.distribution != NodeSetup::LooseFiles;
        node.files
            .retain(|_, file| (is_on_a_node && file.user.is_host_service()) == host_services);
    }
    nodes
}

/// The part that kdoctor runs.
pub(super) fn tasks(input: &RepairInput) -> Vec<(NodeState, Task)> {
    let mut nodes = nodes_with(input, true);
    nodes.retain(|node| node.files.values().any(|file| file.matters));
    nodes
        .into_iter()
        .map(|node| (node, Task::HostServices))
        .collect()
}

/// The part that it prints.
pub(super) fn procedures(input: &RepairInput) -> Result<Vec<Procedure>> {
    let mut procedures = Vec::new();
    for node in nodes_with(input, false) {
        let stale_member = input.member_on(&node).filter(|member| member.is_stale());
        if stale_member.is_some() || node.files.values().any(|file| file.matters) {
            procedures.push(Procedure {
                steps: steps(&node, stale_member)?,
                info: node.info,
                position: PlanPosition::default(),
                afterwards: Vec::new(),
            });
        }
    }
    Ok(procedures)
}

fn steps(node: &NodeState, stale_member: Option<&PlannedMember>) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    if !node.advice.is_empty() {
        let advice: Vec<&str> = node.advice.iter().map(String::as_str).collect();
        steps.push(Step::by_hand(
            "Read what the rules advise, as an edit may not be enough",
            &advice.join(" "),
            [],
        ));
    }
    let mut edits = changes::file_edits(node, changes::Scope::Everything, &[])?;
    let mut restarts: Vec<Action> = edits
        .extract_if(.., |action| matches!(action, Action::Restart(_)))
        .collect();
    if !edits.is_empty() {
        let reason = "Take a snapshot of the cluster's data too, in the way that the distribution documents.";
        steps.push(Step::by_hand("Back up", reason, [by_hand::back_up(node)]));
        let reason = "They hold an address that has moved. If an installer or an inventory wrote them, change it \
                      there too, or its next run brings the old address back.";
        steps.push(Step::new("Correct the files", reason, edits));
    }
    if let Some(member) = stale_member {
        let reason = "etcd keeps each peer URL in its data. This needs quorum; without it, restore a snapshot as the \
                      distribution documents.";
        let update = format!(
            "etcdctl member update MEMBER_ID --peer-urls {}",
            word(&member.wanted_urls.join(","))
        );
        steps.push(Step::by_hand(
            "Update etcd's member list",
            reason,
            ["etcdctl member list".to_owned(), update],
        ));
    }
    let commands = restart_command(node)
        .map(|restart| ["systemctl daemon-reload".to_owned(), restart.to_owned()]);
    if commands.is_some() {
        restarts.retain(|action| !matches!(action, Action::Restart(FileReader::Unknown(_))));
    }
    let mut restart = Step::by_hand(
        "Restart",
        "The programs read their files only at start.",
        commands.into_iter().flatten(),
    );
    restart.actions.extend(restarts);
    if !restart.actions.is_empty() {
        steps.push(restart);
    }
    Ok(steps)
}

fn restart_command(node: &NodeState) -> Option<&'static str> {
    let NodeSetup::Other(name) = &node.distribution else {
        return None;
    };
    match (name.to_lowercase().as_str(), node.is_control_plane) {
        ("k3s", true) => Some("systemctl restart k3s"),
        ("k3s", false) => Some("systemctl restart k3s-agent"),
        ("rke2", true) => Some("systemctl restart rke2-server"),
        ("rke2", false) => Some("systemctl restart rke2-agent"),
        ("k0s", true) => Some("systemctl restart k0scontroller"),
        ("k0s", false) => Some("systemctl restart k0sworker"),
        ("microk8s", _) => Some("snap restart microk8s"),
        _ => None,
    }
}
