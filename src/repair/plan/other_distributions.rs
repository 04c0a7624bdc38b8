//! Nodes whose steps kdoctor only prints, as they were not run on a real cluster. Their hosts files and balancers are
//! repaired as on any node.

use super::input::{NodeSetup, NodeState, PlannedMember, RepairInput};
use super::procedure::{PlanPosition, Procedure, Step};
use super::task::Task;
use super::{by_hand, changes};
use crate::layout::StepSpec;
use crate::quote::words;
use crate::repair::action::{Action, ByHand, FileReader};
use crate::repair::error::Result;

/// The nodes, each with only the files that are host services' or with only the others.
fn nodes_with(input: &RepairInput, host_services: bool) -> Vec<NodeState> {
    let others = input
        .nodes
        .iter()
        .filter(|node| !node.distribution.is_managed());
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
    let mut nodes = nodes_with(input, false);
    nodes.retain(|node| {
        let is_member_stale = input.member_on(node).is_some_and(PlannedMember::is_stale);
        is_member_stale
            || node.files.values().any(|file| file.matters)
            || (!node.by_hand.is_empty() && !node.moves.is_empty())
    });
    let mut procedures = Vec::new();
    // The servers come first, and share one procedure.
    for alike in nodes.chunk_by(|one, next| one.is_control_plane == next.is_control_plane) {
        for run in alike[0].by_hand.chunk_by(|one, next| one.on == next.on) {
            let count = if run[0].on.is_some() { 1 } else { alike.len() };
            for node in &alike[..count] {
                procedures.push(procedure(run, node)?);
            }
        }
        for node in alike.iter().filter(|_| alike[0].by_hand.is_empty()) {
            procedures.push(procedure(&usual_steps(node), node)?);
        }
    }
    procedures.retain(|procedure| !procedure.steps.is_empty());
    Ok(procedures)
}

fn procedure(specs: &[StepSpec], node: &NodeState) -> Result<Procedure> {
    let mut info = node.info.clone();
    info.name = specs[0].on.clone().unwrap_or(info.name);
    let mut steps = specs
        .iter()
        .map(|spec| filled_in(spec, node))
        .collect::<Result<Vec<_>>>()?;
    steps.retain(|step| !step.actions.is_empty() || !step.reason.is_empty());
    Ok(Procedure {
        steps,
        info,
        position: PlanPosition::default(),
        afterwards: Vec::new(),
    })
}

fn filled_in(spec: &StepSpec, node: &NodeState) -> Result<Step> {
    let (old, new) = match node.moves.iter().next() {
        Some((old, new)) => (old.to_string(), new.to_string()),
        None => ("OLD".into(), "NEW".into()),
    };
    let commands = spec
        .commands
        .iter()
        .map(|command| command.replace("{old}", &old).replace("{new}", &new))
        .map(|command| Action::ByHand(ByHand(command)));
    let mut step = Step::new(&spec.title, &spec.reason, commands.collect());
    if spec.edits {
        let mut edits = changes::file_edits(node, changes::Scope::Everything, &[])?;
        edits.retain(|action| {
            !matches!(action, Action::Restart(FileReader::Unknown(_)))
                || node.info.recipe.is_kubeadms()
        });
        if edits.is_empty() && step.actions.is_empty() {
            step.reason.clear();
        }
        step.actions.splice(..0, edits);
    }
    Ok(step)
}

/// For a node whose layout has no procedure of its own.
fn usual_steps(node: &NodeState) -> Vec<StepSpec> {
    let step = |title: &str, reason: &str, commands: Vec<String>| StepSpec {
        title: title.into(),
        reason: reason.into(),
        commands,
        ..StepSpec::default()
    };
    let reason =
        "Take a snapshot of the cluster's data too, in the way that the distribution documents.";
    let back_up = step("Back up", reason, vec![by_hand::back_up(node)]);
    let advice = Vec::from_iter(node.advice.iter().map(String::as_str)).join(" ");
    let advice = step(
        "Read what the rules advise, as an edit may not be enough",
        &advice,
        Vec::new(),
    );
    let reason = "They hold an address that has moved. If an installer or an inventory wrote them, change it there too, or \
                  its next run brings the old address back.";
    let edits = StepSpec {
        edits: true,
        ..step("Correct the files", reason, Vec::new())
    };
    let mut steps = vec![back_up, advice, edits];
    let recipe = &node.info.recipe;
    if !recipe.is_kubeadms() && !recipe.units.is_empty() {
        let commands = vec![
            "systemctl daemon-reload".into(),
            format!("systemctl restart --no-block {}", words(&recipe.units)),
        ];
        steps.push(step(
            "Restart",
            "The programs read their files only at start.",
            commands,
        ));
    }
    steps
}
