//! What the operator should know before the first step: what changed, what the plan assumes, and why it has no script.

use super::situation::{Machine, Situation, Variety};
use super::{Stage, order, steps};

pub(super) fn changes(situation: &Situation) -> Vec<String> {
    let mut changes = Vec::new();
    for machine in &situation.machines {
        let name = &machine.name;
        changes.extend(
            machine
                .moves
                .iter()
                .map(|(old, new)| format!("{name} moves from {old} to {new}.")),
        );
        if machine.renamed {
            changes.push(format!(
                "{name}'s kubelet takes another name than the one in its certificate."
            ));
        }
    }
    changes.extend(
        situation
            .other_moves
            .iter()
            .map(|(old, new)| format!("{old} becomes {new}.")),
    );
    changes
}

/// The names of the members whose files are not in the input, as a list.
pub(super) fn unscanned_members(situation: &Situation) -> String {
    let unscanned = situation
        .members
        .iter()
        .filter(|member| !member.is_embedded && situation.machine_of(member).is_none());
    unscanned
        .map(|member| member.name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn notes(situation: &Situation, stages: &[Stage]) -> Vec<String> {
    if stages.is_empty() {
        return blind_spots(situation);
    }
    let mut notes = Vec::new();
    let unscanned = unscanned_members(situation);
    let touches_etcd = situation.members.iter().any(|member| member.is_stale());
    if order::needs_restore(situation) {
        notes.push(restore(situation));
    } else if touches_etcd && !unscanned.is_empty() {
        notes.push(format!(
            "The input has no files from {unscanned}, so the plan takes them to be running."
        ));
    }
    if touches_etcd && !situation.knows_members {
        let names: Vec<_> = situation
            .members
            .iter()
            .map(|member| member.name.as_str())
            .collect();
        notes.push(format!(
            "etcd's data is not in the input, so the plan takes its members from the manifests: {}. If there are \
             more, plan again with a bundle from `kdoctor collect`.",
            names.join(", ")
        ));
    }
    let has_moved = |machine: &Machine| machine.control_plane && !machine.moves.is_empty();
    if situation.machines.iter().any(has_moved) && !situation.unscanned_nodes.is_empty() {
        notes.push(format!(
            "These nodes may hold the old address too, and their files are not in the input: {}. Plan for each with \
             `--move {}`.",
            situation.unscanned_nodes.join(", "),
            situation.all_moves().words().join(" --move ")
        ));
    }
    notes
}

/// Why finding nothing may not mean that nothing is wrong.
fn blind_spots(situation: &Situation) -> Vec<String> {
    let mut notes = Vec::new();
    let unknown = situation
        .machines
        .iter()
        .filter(|machine| !machine.knows_addresses);
    let unknown: Vec<_> = unknown.map(|machine| machine.name.as_str()).collect();
    if !unknown.is_empty() {
        notes.push(format!(
            "The input lacks the present addresses of {}, so a move would not show. Give --address, or a bundle.",
            unknown.join(", ")
        ));
    }
    if situation
        .machines
        .iter()
        .all(|machine| !machine.control_plane)
    {
        notes.push(
            "The input has no control plane's files, so it does not show whether one moved."
                .to_owned(),
        );
    }
    notes
}

fn restore(situation: &Situation) -> String {
    let revision = |machine: &Machine| {
        Some(format!(
            "{} {}",
            machine.name,
            machine.etcd.as_ref()?.revision?
        ))
    };
    let revisions: Vec<_> = situation.machines.iter().filter_map(revision).collect();
    let seen = if revisions.is_empty() {
        String::new()
    } else {
        format!(" (in this scan: {})", revisions.join(", "))
    };
    let cause = if situation.half_restored {
        "Only some of etcd's members were restored, and they no longer accept the others"
    } else {
        "Most of etcd's members are not where its data says, so it has no quorum"
    };
    format!(
        "{cause}. All are restored from the database with the highest revision{seen}. After each control plane's \
         turn, copy /var/lib/kdoctor/handoff/ to the next."
    )
}

pub(super) fn unproven(situation: &Situation, stages: &[Stage]) -> Option<String> {
    let has_steps = |machine: &&Machine| stages.iter().any(|stage| stage.node == machine.name);
    situation.machines.iter().filter(has_steps).find_map(|machine| {
        let name = &machine.name;
        match &machine.variety {
            Variety::OnKubeadm(distribution) | Variety::Other(distribution) => {
                Some(format!("{name} runs {distribution}, and the scripts are proven only on plain kubeadm"))
            }
            Variety::Loose => Some("loose files do not say where on a node they are".to_owned()),
            Variety::Kubeadm if machine.external_ca && !steps::reissues(situation, machine).is_empty() => {
                Some(format!("{name} has no CA key, so an external CA must sign its certificates"))
            }
            Variety::Kubeadm if machine.control_plane && machine.etcd.is_none() && !machine.moves.is_empty() => Some(
                format!("{name} has no etcd manifest, and the scripts are proven only with kubeadm's stacked etcd"),
            ),
            Variety::Kubeadm => None,
        }
    })
}
