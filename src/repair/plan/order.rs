//! The order of a repair, which etcd decides.
//!
//! While most members are in touch, nodes are repaired one at a time and the member list is edited. Otherwise no
//! quorum can form, and all members get their new addresses at once. kubeadm's ConfigMaps come as soon as the control
//! plane is whole, then the workers, and the workloads last.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::net::IpAddr;

use super::input::{FileUser, NodeState, PlannedMember, RepairInput, StaleFile};
use super::overlap;
use super::task::{EtcdStop, EtcdWork, Finish, Task};
use crate::cluster::GivenMove;
use crate::contents::KubeadmMap;
use crate::repair::action::{
    Comparison, EditObject, ObjectName, PatchWorkloads, Precondition, Readdress, Rejoin,
    RenewForWorkers, Restore, UpdateMember,
};
use crate::repair::moves::Moves;

pub(super) type Parts<'a> = Vec<(&'a NodeState, Task)>;

/// `serves` is etcd's own word on whether it has quorum, where it was asked.
pub(super) fn needs_restore(input: &RepairInput, serves: Option<bool>) -> bool {
    let etcd = &input.etcd;
    let is_stacked = input.managed_nodes().any(|node| node.info.etcd.is_some());
    let is_cut_off =
        etcd.is_scattered() && !etcd.can_gather && !serves.unwrap_or(etcd.may_have_quorum);
    is_stacked && (is_cut_off || etcd.is_kept_by_minority)
}

pub(super) fn parts(input: &RepairInput, restores: bool) -> Parts<'_> {
    let is_restored = |node: &NodeState| restores && input.member_on(node).is_some();
    let (control_planes, mut others): (Vec<_>, Vec<_>) = input
        .managed_nodes()
        .partition(|node| is_restored(node) || needs_control_plane_restart(input, node));
    let mut parts = if restores {
        restore_all(input, &control_planes)
    } else {
        one_by_one(input, control_planes)
    };
    let is_move_held = input.leaves_moved_objects && !input.all_moves().is_empty();
    let has_object_work =
        is_move_held || !input.configmaps.is_empty() || !input.stored_settings.is_empty();
    let is_whole = |(_, task): &(_, Task)| matches!(task.finish(), Some(Finish::Whole(_)));
    if !parts.iter().any(is_whole)
        && has_object_work
        && let Some(node) = input.managed_nodes().find(|node| serves_api(input, node))
    {
        parts.push((node, Task::Objects(object_edits(input))));
    }
    others.retain(|node| {
        node.is_renamed
            || node.renewal.is_due()
            || (!node.info.recipe.is_kubeadms() && !node.moves.is_empty())
            || !node.requested.settings.is_empty()
            || node.files.values().any(|file| file.matters)
    });
    others.sort_by_key(|node| !node.is_control_plane);
    // The handoff folder goes from each part to the next, so those that need it follow each other.
    let (expired, others): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|node| node.renewal.by_control_plane.is_some());
    parts.extend(others.into_iter().map(|node| (node, Task::Kubelet)));
    parts.extend(renew_for_workers(input, &expired));
    parts.extend(expired.into_iter().map(|node| (node, Task::Kubelet)));
    if !restores {
        overlap::rearrange(input, &mut parts);
    }
    for node in input
        .managed_nodes()
        .filter(|node| !node.stale_records.is_empty())
    {
        if !parts
            .iter()
            .any(|(other, task)| other.info.name == node.info.name && task.ends_in_whole_cluster())
        {
            parts.push((node, Task::NetworkAgent));
        }
    }
    parts
}

fn renew_for_workers<'a>(
    input: &'a RepairInput,
    workers: &[&NodeState],
) -> Option<(&'a NodeState, Task)> {
    let signer = input.signer().filter(|_| !workers.is_empty())?;
    let certificate = |node: &&NodeState| {
        Some((
            node.info.name.clone(),
            node.renewal.by_control_plane.clone()?.1,
        ))
    };
    let renew = RenewForWorkers {
        certificates: workers.iter().filter_map(certificate).collect(),
        authorities: signer.authorities(),
    };
    Some((signer, Task::RenewForWorkers(renew)))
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
    // Such a service takes its address, and issues its certificates, only as it starts.
    let must_start_again =
        !node.info.recipe.is_kubeadms() && (!node.moves.is_empty() || !node.new_files.is_empty());
    let has_work = must_start_again
        || node.renewal.needs_restart
        || node.is_renamed
        || !node.requested.settings.is_empty()
        || !node.manifest_copies.is_empty()
        || node.files.values().any(is_read_by_it)
        || node.needs_signing()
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
    if member.is_stray || member.is_gone {
        Standing::Stray
    } else if member.is_stale() {
        Standing::Stale
    } else if input.node_of(member).is_some_and(|node| node.is_etcd_down) {
        Standing::Down
    } else {
        Standing::Running
    }
}

fn is_learner(input: &RepairInput, node: &NodeState) -> bool {
    input
        .member_on(node)
        .is_some_and(|member| member.is_learner)
}

/// Whether the cluster's objects can be reached through this node's API server.
fn serves_api(input: &RepairInput, node: &NodeState) -> bool {
    node.is_control_plane && !is_learner(input, node)
}

fn one_by_one<'a>(input: &'a RepairInput, mut nodes: Vec<&'a NodeState>) -> Parts<'a> {
    let etcd = &input.etcd;
    nodes.sort_by_key(|node| {
        let member = input.member_on(node);
        (
            is_learner(input, node),
            member.map_or(Standing::Running, |member| standing(input, member)),
            // One that runs can be spared only once the others are back.
            !node.is_etcd_down,
        )
    });
    let last_voter = nodes.iter().rposition(|node| !is_learner(input, node));
    // Each voter that runs, with the URL at which it does.
    let mut running: BTreeMap<&str, Option<&String>> = BTreeMap::new();
    for member in etcd.members.iter().filter(|member| member.is_source()) {
        if member.old_client_url.is_some() {
            running.insert(&member.name, member.old_client_url.as_ref());
        } else if standing(input, member) == Standing::Running {
            running.insert(&member.name, member.client_url.as_ref());
        }
    }

    let mut parts = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let (mut work, mut stop) = (EtcdWork::None, EtcdStop::default());
        if let Some(member) = input.member_on(node) {
            running.remove(member.name.as_str());
            let others = running.values().flatten().copied().cloned().collect();
            work = work_with_quorum(input, member, others);
            stop = EtcdStop {
                quorum: quorum_without(input, member),
                is_data_given_up: member.is_given_up,
            };
            if !member.is_learner {
                running.insert(&member.name, member.client_url.as_ref());
            }
        }
        let finish = if is_learner(input, node) {
            Finish::Learner
        } else if Some(index) == last_voter {
            Finish::Whole(object_edits(input))
        } else if etcd.members.is_empty() || running.len() >= etcd.majority() {
            Finish::Serving
        } else {
            Finish::WithoutQuorum
        };
        parts.push((*node, Task::control_plane(work, finish, stop)));
    }
    parts
}

/// `None` where its stop takes nothing from the cluster, or must take the quorum. Then the plan says so first.
fn quorum_without(input: &RepairInput, member: &PlannedMember) -> Option<Precondition> {
    if !member.is_source() || input.etcd.needs_every_voter() {
        return None;
    }
    let mut others = Vec::new();
    for other in &input.etcd.members {
        if other.name != member.name && other.can_vote() {
            let urls = other.client_url.iter().chain(&other.old_client_url);
            others.push((other.name.clone(), urls.cloned().collect()));
        }
    }
    Some(Precondition::QuorumWithout {
        others,
        majority: input.etcd.majority(),
    })
}

/// `others` are the client URLs of the voters that run meanwhile.
fn work_with_quorum(input: &RepairInput, member: &PlannedMember, others: Vec<String>) -> EtcdWork {
    let peer_urls = match &member.named_url {
        Some(url) => vec![url.clone()],
        None => member.wanted_urls.clone(),
    };
    if member.is_stray {
        let cluster = input.etcd.initial_cluster(|_| true);
        rejoin(member, peer_urls, others, cluster)
    } else if peer_urls != member.stored_urls {
        let others_have_quorum = others.len() >= input.etcd.majority();
        EtcdWork::Update(UpdateMember {
            peer_urls,
            others,
            others_have_quorum,
        })
    } else {
        EtcdWork::None
    }
}

fn rejoin(
    member: &PlannedMember,
    peer_urls: Vec<String>,
    others: Vec<String>,
    cluster: String,
) -> EtcdWork {
    let Some(old_id) = member.id else {
        return EtcdWork::None;
    };
    EtcdWork::Rejoin(
        Rejoin {
            old_id,
            peer_urls,
            others,
            is_learner: member.is_learner,
        },
        cluster,
    )
}

fn restore_all<'a>(input: &'a RepairInput, nodes: &[&'a NodeState]) -> Parts<'a> {
    let etcd = &input.etcd;
    let sources = etcd.members.iter().filter(|member| member.is_source());
    let mut comparison = Comparison {
        compared: Vec::new(),
        sources: sources.map(|member| member.name.clone()).collect(),
        // A side that is too small for the others may well serve by itself.
        endpoints: if etcd.is_kept_by_minority {
            Vec::new()
        } else {
            etcd.client_urls()
        },
    };
    // A restore makes every member a voter, so a learner joins afterwards.
    let (learners, voters): (Vec<&NodeState>, Vec<&NodeState>) =
        nodes.iter().partition(|node| is_learner(input, node));
    let mut parts = Vec::new();
    for node in &voters {
        if let Some(member) = input.member_on(node).filter(|member| !member.is_given_up) {
            parts.push((*node, Task::CompareLog(comparison.clone())));
            comparison.compared.push(member.name.clone());
        }
    }

    for (index, node) in voters.iter().chain(&learners).enumerate() {
        let (mut work, mut stop) = (EtcdWork::None, EtcdStop::default());
        if let Some(member) = input.member_on(node) {
            stop.is_data_given_up = member.is_given_up;
            work = if member.is_embedded {
                EtcdWork::Readdress(Readdress {
                    comparison: comparison.clone(),
                    members: etcd
                        .members
                        .iter()
                        .filter_map(PlannedMember::update)
                        .collect(),
                })
            } else if member.is_learner {
                let cluster = etcd.initial_cluster(|other| !other.is_gone);
                rejoin(
                    member,
                    member.wanted_urls.clone(),
                    etcd.client_urls(),
                    cluster,
                )
            } else {
                EtcdWork::Restore(Restore {
                    comparison: Some(comparison.clone()),
                    peer_urls: member.wanted_urls.join(","),
                    cluster: etcd.initial_cluster(PlannedMember::can_vote),
                })
            };
        }
        let finish = match (index + 1).cmp(&voters.len()) {
            Ordering::Less => Finish::WithoutQuorum,
            Ordering::Equal => Finish::Whole(object_edits(input)),
            Ordering::Greater => Finish::Learner,
        };
        parts.push((*node, Task::control_plane(work, finish, stop)));
    }
    parts
}

/// A ConfigMap is also looked at where the scan saw nothing wrong in it, since the scan may not have read it.
pub(super) fn object_edits(input: &RepairInput) -> Vec<EditObject> {
    if !input
        .nodes
        .iter()
        .any(|node| node.distribution.follows_kubeadm())
    {
        return Vec::new();
    }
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
        let mut moves = moves.given();
        if map == KubeadmMap::KubeProxy && (found.is_some() || !moves.is_empty()) {
            moves.extend(input.ranges.iter().copied().map(GivenMove::Range));
        }
        if !moves.is_empty() || !settings.is_empty() {
            edits.push(EditObject {
                object: ObjectName::of(map),
                moves,
                own_ranges: input.own_ranges.clone(),
                settings,
            });
        }
    }
    edits
}

/// Gives the workloads to the plan's last part, after adding one on a control plane if the last is a worker's.
pub(super) fn add_workloads<'a>(
    input: &'a RepairInput,
    parts: &mut Parts<'a>,
) -> Option<PatchWorkloads> {
    // An address that another node took over is right where it stands.
    let is_a_nodes = |old: &IpAddr| {
        input
            .nodes
            .iter()
            .any(|node| node.info.new_addresses.contains(old))
    };
    let singles: Moves = input
        .named_moves()
        .iter()
        .filter(|(old, _)| !is_a_nodes(old))
        .collect();
    let moves = input.given_with_ranges(&singles);
    if input.is_unattended || (moves.is_empty() && input.workloads.is_empty()) {
        return None;
    }
    if !parts
        .last()
        .is_some_and(|(node, _)| serves_api(input, node))
    {
        let may_be_unseen = input.hides_objects || (!input.knows_workloads && !parts.is_empty());
        if input.workloads.is_empty() && !may_be_unseen {
            return None;
        }
        let node = input.managed_nodes().find(|node| serves_api(input, node))?;
        parts.push((node, Task::Objects(Vec::new())));
    }
    let known = input.workloads.iter().map(|(object, moves)| EditObject {
        object: object.clone(),
        moves: moves.iter().copied().collect(),
        own_ranges: input.own_ranges.clone(),
        settings: Vec::new(),
    });
    Some(PatchWorkloads {
        known: known.collect(),
        moves,
        own_ranges: input.own_ranges.clone(),
    })
}
