//! The order of a kubeadm repair, which etcd decides.
//!
//! While most members are in touch, nodes are repaired one at a time and the member list is edited. Otherwise no
//! quorum can form, and every member is restored from one database. The cluster's objects come as soon as the control
//! plane is whole, and the workers last.

use std::net::IpAddr;

use super::input::{FileUser, NodeState, PlannedMember, RepairInput, StaleFile};
use super::task::{EtcdWork, Finish, Task};
use crate::contents::KubeadmMap;
use crate::repair::action::{Comparison, EditObject, ObjectName, Rejoin, Restore, UpdateMember};
use crate::repair::moves::Moves;

type Parts<'a> = Vec<(&'a NodeState, Task)>;

/// `serves` is etcd's own word on whether it has quorum, where it was asked.
pub(super) fn needs_restore(input: &RepairInput, serves: Option<bool>) -> bool {
    let etcd = &input.etcd;
    let is_stacked = input.kubeadm_nodes().any(|node| node.info.etcd.is_some());
    let is_cut_off =
        etcd.is_scattered() && !etcd.can_gather && !serves.unwrap_or(etcd.may_have_quorum);
    is_stacked && (is_cut_off || etcd.is_kept_by_minority)
}

pub(super) fn parts(input: &RepairInput, restores: bool) -> Parts<'_> {
    let is_restored = |node: &NodeState| restores && input.member_on(node).is_some();
    let (control_planes, mut others): (Vec<_>, Vec<_>) = input
        .kubeadm_nodes()
        .partition(|node| is_restored(node) || needs_control_plane_restart(input, node));
    let mut parts = if restores {
        restore_all(input, &control_planes)
    } else {
        one_by_one(input, control_planes)
    };
    // The operator may put off an object that no step patches, so then the move must be remembered.
    let is_move_held = !input.all_moves().is_empty()
        && input
            .leftovers
            .iter()
            .any(|leftover| !leftover.commands.is_empty());
    let has_object_work = is_move_held
        || !input.configmaps.is_empty()
        || !input.workloads.is_empty()
        || !input.stored_settings.is_empty();
    if parts.is_empty()
        && has_object_work
        && let Some(node) = input.kubeadm_nodes().find(|node| node.is_control_plane)
    {
        parts.push((node, Task::Objects(object_edits(input))));
    }
    others.retain(|node| {
        node.is_renamed
            || !node.requested.settings.is_empty()
            || node.files.values().any(|file| file.matters)
    });
    others.sort_by_key(|node| !node.is_control_plane);
    parts.extend(others.into_iter().map(|node| (node, Task::Kubelet)));
    parts
}

fn needs_control_plane_restart(input: &RepairInput, node: &NodeState) -> bool {
    let members = &input.etcd.members;
    let resolves_peers =
        members.len() > 1 && members.iter().any(|member| member.is_dialled_by_name);
    let is_read_by_it = |file: &StaleFile| match file.user {
        FileUser::ControlPlane => file.matters,
        FileUser::Resolver => resolves_peers,
        _ => false,
    };
    let has_work = node.is_renamed
        || !node.requested.settings.is_empty()
        || !node.manifest_copies.is_empty()
        || node.files.values().any(is_read_by_it)
        || node
            .certificates
            .values()
            .any(|certificate| certificate.needs_signing())
        || input.member_on(node).is_some_and(|member| {
            member.is_stale() || member.is_stray || member.named_url.is_some()
        });
    node.is_control_plane && has_work
}

/// Members do their parts in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It only needs to start, and an edit of the member list needs its vote.
    Down,
    Stale,
    /// It is restarted when the cluster can spare it.
    Running,
    /// It can join only when the list has every other member where it is.
    Stray,
}

fn standing(input: &RepairInput, member: &PlannedMember) -> Standing {
    if member.is_stray {
        Standing::Stray
    } else if member.is_stale() {
        Standing::Stale
    } else if input.node_of(member).is_some_and(|node| node.is_etcd_down) {
        Standing::Down
    } else {
        Standing::Running
    }
}

fn one_by_one<'a>(input: &'a RepairInput, mut nodes: Vec<&'a NodeState>) -> Parts<'a> {
    let etcd = &input.etcd;
    nodes.sort_by_key(|node| {
        input
            .member_on(node)
            .map_or(Standing::Running, |member| standing(input, member))
    });
    let mut running: Vec<&PlannedMember> = etcd.members.iter().collect();
    running.retain(|member| standing(input, member) == Standing::Running);

    let mut parts = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let mut work = EtcdWork::None;
        if let Some(member) = input.member_on(node) {
            running.retain(|other| other.name != member.name);
            work = work_with_quorum(input, member, &running);
            running.push(member);
        }
        let finish = if index + 1 == nodes.len() {
            Finish::Whole(object_edits(input))
        } else if etcd.members.is_empty() || running.len() >= etcd.majority() {
            Finish::Serving
        } else {
            Finish::WithoutQuorum
        };
        parts.push((*node, Task::ControlPlane { etcd: work, finish }));
    }
    parts
}

fn work_with_quorum(
    input: &RepairInput,
    member: &PlannedMember,
    running: &[&PlannedMember],
) -> EtcdWork {
    let peer_urls = match &member.named_url {
        Some(url) => vec![url.clone()],
        None => member.wanted_urls.clone(),
    };
    let others = running
        .iter()
        .filter_map(|other| other.client_url.clone())
        .collect();
    match member.id {
        Some(old_id) if member.is_stray => EtcdWork::Rejoin(
            Rejoin {
                old_id,
                peer_urls,
                others,
            },
            input.etcd.initial_cluster(),
        ),
        _ if peer_urls != member.stored_urls => EtcdWork::Update(UpdateMember {
            peer_urls,
            others,
            others_have_quorum: running.len() >= input.etcd.majority(),
        }),
        _ => EtcdWork::None,
    }
}

fn restore_all<'a>(input: &'a RepairInput, nodes: &[&'a NodeState]) -> Parts<'a> {
    let etcd = &input.etcd;
    let sources = etcd
        .members
        .iter()
        .filter(|member| !member.is_stray && !member.is_learner);
    let mut comparison = Comparison {
        compared: Vec::new(),
        sources: sources.map(|member| member.name.clone()).collect(),
        endpoints: etcd.client_urls(),
    };
    let mut parts = Vec::new();
    for node in nodes {
        if let Some(member) = input.member_on(node) {
            parts.push((*node, Task::CompareLog(comparison.clone())));
            comparison.compared.push(member.name.clone());
        }
    }
    for (index, node) in nodes.iter().enumerate() {
        let work = input.member_on(node).map_or(EtcdWork::None, |member| {
            EtcdWork::Restore(Restore {
                comparison: comparison.clone(),
                peer_urls: member.wanted_urls.join(","),
                cluster: etcd.initial_cluster(),
            })
        });
        let finish = if index + 1 == nodes.len() {
            Finish::Whole(object_edits(input))
        } else {
            Finish::WithoutQuorum
        };
        parts.push((*node, Task::ControlPlane { etcd: work, finish }));
    }
    parts
}

/// A ConfigMap is also looked at where the scan saw nothing wrong in it, since the scan may not have read it.
fn object_edits(input: &RepairInput) -> Vec<EditObject> {
    let api = input.api_moves();
    let is_moved = |address: IpAddr| {
        api.iter()
            .any(|(old, new)| old == address || new == address)
    };
    // Behind a name or a virtual IP that stays, only kubeadm's own settings can hold a node's address.
    let has_endpoint_moved = input
        .endpoint
        .as_ref()
        .is_none_or(|host| host.parse().is_ok_and(is_moved));
    let mut edits = Vec::new();
    for map in KubeadmMap::IN_ORDER {
        let found = input.configmaps.get(&map);
        let likely = match map {
            KubeadmMap::KubeadmConfig if found.is_some() || !api.is_empty() => {
                api.and(&input.named_moves().abandoned())
            }
            _ if found.is_some() || has_endpoint_moved => api.clone(),
            _ => Moves::default(),
        };
        let moves = found.map_or(likely.clone(), |found| likely.and(found));
        let settings = input.stored_settings.get(&map).cloned().unwrap_or_default();
        if !moves.is_empty() || !settings.is_empty() {
            edits.push(EditObject {
                object: ObjectName::of(map),
                moves: moves.given(),
                settings,
            });
        }
    }
    for (object, moves) in &input.workloads {
        edits.push(EditObject {
            object: object.clone(),
            moves: moves.iter().copied().collect(),
            settings: Vec::new(),
        });
    }
    edits
}
