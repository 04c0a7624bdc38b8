//! The order of a kubeadm repair, which etcd decides.
//!
//! While most members are in touch, or still where etcd's data says they are, nodes are repaired one at a time and the
//! member list is edited. Otherwise no quorum can form, and every member is restored from one database. The cluster's objects come
//! as soon as the control plane is whole, and the workers last.

use super::action::Action;
use super::situation::{Machine, Member, Situation};
use super::{Stage, Step, edits, steps};

pub(crate) fn needs_restore(situation: &Situation) -> bool {
    let reachable = situation
        .members
        .iter()
        .filter(|member| !member.is_stale())
        .count();
    let is_scattered = reachable < majority(situation) && !situation.has_quorum;
    let is_stacked = situation
        .kubeadm_machines()
        .any(|machine| machine.etcd.is_some());
    is_stacked && situation.members.len() > 1 && (is_scattered || situation.half_restored)
}

fn majority(situation: &Situation) -> usize {
    situation.members.len() / 2 + 1
}

pub(crate) fn stages(situation: &Situation) -> Vec<Stage> {
    let restore = needs_restore(situation);
    let (control_planes, mut others): (Vec<_>, Vec<_>) =
        situation.kubeadm_machines().partition(|machine| {
            (restore && situation.member_on(machine).is_some())
                || needs_control_plane_restart(situation, machine)
        });
    let mut stages = if restore {
        restore_all(situation, &control_planes)
    } else {
        one_by_one(situation, control_planes)
    };

    let first_control_plane = situation
        .kubeadm_machines()
        .find(|machine| machine.control_plane);
    if let (true, Some(machine)) = (
        stages.is_empty() && !situation.configmaps.is_empty(),
        first_control_plane,
    ) {
        let check = steps::check(situation, machine, false, vec![Action::RequireAdmin]);
        stages.push(stage(
            machine,
            [
                Some(check),
                Some(steps::back_up(machine)),
                steps::edit_configmaps(situation),
            ],
        ));
    }

    others.retain(|machine| machine.renamed || machine.files.iter().any(|(_, file)| file.matters));
    others.sort_by_key(|machine| !machine.control_plane);
    stages.extend(
        others
            .into_iter()
            .map(|machine| kubelet_only(situation, machine)),
    );
    stages
}

fn needs_control_plane_restart(situation: &Situation, machine: &Machine) -> bool {
    // A pod gets its copy of /etc/hosts when it starts.
    let resolves_peers =
        situation.members.len() > 1 && situation.members.iter().any(|member| member.by_name);
    let read_by_it = |path: &str| {
        edits::is_read_by_control_plane(path) || (resolves_peers && path == "/etc/hosts")
    };
    machine.control_plane
        && (machine.renamed
            || !machine.manifest_copies.is_empty()
            || machine
                .files
                .iter()
                .any(|(path, file)| file.matters && read_by_it(path))
            || situation.member_on(machine).is_some_and(Member::is_stale)
            || !steps::reissues(situation, machine).is_empty())
}

fn stage(machine: &Machine, steps: impl IntoIterator<Item = Option<Step>>) -> Stage {
    Stage {
        node: machine.name.clone(),
        host: machine.host.clone(),
        steps: steps.into_iter().flatten().collect(),
    }
}

fn correct_and_start(situation: &Situation, machine: &Machine) -> [Option<Step>; 4] {
    [
        steps::edit_files(situation, machine, true),
        steps::pin_name(machine),
        steps::reissue_certificates(situation, machine),
        Some(steps::start()),
    ]
}

fn one_by_one(situation: &Situation, mut machines: Vec<&Machine>) -> Vec<Stage> {
    let is_down = |member: &Member| {
        member.is_stale()
            || situation
                .machine_of(member)
                .and_then(|machine| machine.etcd.as_ref())
                .is_some_and(|etcd| etcd.down)
    };
    // Members that only need to start come first, as an edit of the member list needs their votes. Those that run
    // come last, when the cluster can spare them.
    machines.sort_by_key(|machine| match situation.member_on(machine) {
        Some(member) if member.is_stale() => 1,
        Some(member) if is_down(member) => 0,
        _ => 2,
    });
    let mut running: Vec<&Member> = situation
        .members
        .iter()
        .filter(|member| !is_down(member))
        .collect();
    let lone = situation.knows_members && situation.members.len() == 1;

    let mut stages = Vec::new();
    for (index, machine) in machines.iter().enumerate() {
        let member = situation.member_on(machine);
        running.retain(|other| member.is_none_or(|member| member.name != other.name));
        let peers: Vec<String> = running
            .iter()
            .filter_map(|other| other.client_url.clone())
            .collect();
        let update = member.filter(|member| member.is_stale());
        let quorum = update
            .filter(|_| !peers.is_empty())
            .map(|_| Action::RequireQuorum(peers.clone()));
        running.extend(member);
        let last = index + 1 == machines.len();
        let serves = last || situation.members.is_empty() || running.len() >= majority(situation);

        let mut list = vec![
            Some(steps::check(
                situation,
                machine,
                true,
                quorum.into_iter().collect(),
            )),
            Some(steps::back_up(machine)),
            Some(steps::stop_control_plane(machine, lone)),
        ];
        list.extend(correct_and_start(situation, machine));
        list.push(update.map(|member| steps::update_member(machine, member, peers)));
        list.push(serves.then(|| steps::wait_for_control_plane(machine, false)));
        list.push(steps::edit_configmaps(situation).filter(|_| last));
        list.push(serves.then(|| steps::confirm(machine, true)));
        stages.push(stage(machine, list));
    }
    stages
}

fn restore_all(situation: &Situation, machines: &[&Machine]) -> Vec<Stage> {
    let opening = |machine: &Machine, offered: Vec<String>| {
        let mut checks = vec![Action::RequireEtcdutl];
        checks.extend((!offered.is_empty()).then_some(Action::RequireHandoff(offered)));
        vec![
            Some(steps::check(situation, machine, true, checks)),
            Some(steps::back_up(machine)),
            Some(steps::stop_control_plane(machine, false)),
        ]
    };
    let mut stages = Vec::new();
    let mut offered = Vec::new();
    for machine in machines {
        let Some(member) = situation.member_on(machine) else {
            continue;
        };
        let mut list = opening(machine, offered.clone());
        list.push(steps::offer_database(machine));
        stages.push(stage(machine, list));
        offered.push(member.name.clone());
    }
    for (index, machine) in machines.iter().enumerate() {
        let mut list = opening(machine, offered.clone());
        list.push(steps::restore_database(situation, machine));
        list.extend(correct_and_start(situation, machine));
        if index + 1 == machines.len() {
            list.push(Some(steps::wait_for_control_plane(machine, true)));
            list.push(steps::edit_configmaps(situation));
            list.push(Some(steps::confirm(machine, true)));
        }
        stages.push(stage(machine, list));
    }
    stages
}

fn kubelet_only(situation: &Situation, machine: &Machine) -> Stage {
    let list = [
        Some(steps::check(situation, machine, false, Vec::new())),
        Some(steps::back_up(machine)),
        Some(steps::stop_kubelet()),
        steps::edit_files(situation, machine, false),
        steps::pin_name(machine),
        Some(steps::start()),
        Some(steps::confirm(machine, false)),
    ];
    stage(machine, list)
}
