//! The steps of one node's part, each with its reason. `order` decides which parts there are, and the node's recipe
//! which units, paths and tools each action takes.

use super::input::{FileUser, Leftover, NodeSetup, NodeState, StaleFile};
use super::procedure::{PlanPosition, Procedure, Step};
use super::task::{EtcdStop, EtcdWork, Finish, Signing, Task};
use super::{changes, recovery};
use crate::contents::KubeadmMap;
use crate::repair::action::{
    Action, BackUp, BackUpEtcd, BackUpServer, ClearHandoff, CompareLog, EditObject, FileReader,
    ObjectName, PatchWorkloads, Remember, RestartKubeProxy, RestartNetworkAgent, Start, Stop,
    TakeRenewed, Wait,
};
use crate::repair::error::Result;
use crate::repair::host::tools::runtime::Container;
use crate::repair::moves::Moves;

const CONTROL_PLANE: [&str; 4] = [
    "kube-controller-manager",
    "kube-scheduler",
    "kube-apiserver",
    "etcd",
];
const KUBE_PROXY: &str = "kube-proxy";

pub(super) fn procedure(
    position: &PlanPosition,
    task: &Task,
    workloads: Option<&PatchWorkloads>,
    node: &NodeState,
) -> Result<Procedure> {
    let mut steps = vec![require(node), back_up(node)];
    match task {
        Task::ControlPlane {
            etcd,
            finish,
            stop,
            signing,
            opens,
        } => {
            let mut node = node.clone();
            if let Some(url) = opens {
                steps.push(move_balancers(&mut node, url)?);
            }
            let reissues = match signing {
                Signing::DroppingOld => changes::reissues(&node, &position.moves),
                Signing::KeepingOld => changes::reissues(&node, &Moves::default()),
                Signing::Done => Vec::new(),
            };
            steps.extend(repair_control_plane(&node, etcd, stop, reissues)?);
            steps.push(remember(position));
            steps.extend(bring_back(&node, etcd, finish));
        }
        Task::Sign => {
            let reason = "During the move its programs are dialled, and dial, at either address. They read a new \
                          certificate without a restart.";
            let reissues = changes::reissues(node, &Moves::default());
            steps.push(Step::new(
                "Add the new addresses to the certificates",
                reason,
                reissues,
            ));
        }
        Task::RenewForWorkers(renew) => {
            let reason = "A kubelet renews its certificate only while that is valid, and a worker has no CA key.";
            let actions = vec![Action::RenewForWorkers(renew.clone())];
            steps.push(Step::new("Sign for the workers", reason, actions));
        }
        Task::CompareLog(comparison) => {
            let reason = "Members stop at different points, and a write may be only in a member's log. The one whose log goes \
                 furthest has every write that was acknowledged.";
            let compare = vec![Action::CompareLog(CompareLog(comparison.clone()))];
            steps.extend([
                stop_control_plane(node, Some(&EtcdStop::default())),
                Step::new(
                    "Compare this member's log with the others'",
                    reason,
                    compare,
                ),
            ]);
        }
        Task::Objects(edits) => {
            steps.push(remember(position));
            steps.push(edit_objects(edits));
            steps.push(confirm(vec![Wait::Endpoint]));
        }
        Task::Unpack(unpack) => steps.push(recovery::unpack(unpack)),
        Task::Recover(recover) => steps.extend(recovery::steps(recover, position, node)?),
        Task::NetworkAgent => steps.push(confirm(vec![Wait::Lease])),
        Task::HostServices => {
            let edits = changes::file_edits(node, changes::Scope::Everything, &[])?;
            let reason = "A balancer that binds or dials an old address serves nobody, and names follow /etc/hosts.";
            steps.push(Step::new("Correct the host's own files", reason, edits));
        }
        Task::Kubelet => {
            let edits = changes::file_edits(node, changes::Scope::ButControlPlane, &[])?;
            if !edits.is_empty()
                || node.renewal.by_control_plane.is_some()
                || !node.info.recipe.is_kubeadms()
            {
                steps.extend([stop_kubelet(node), correct_files(node, edits)]);
            }
            steps.extend([renew(node), start(node)]);
            let endpoint = node.is_control_plane.then_some(Wait::Endpoint);
            steps.push(confirm(
                endpoint.into_iter().chain(signs_of_kubelet(node)).collect(),
            ));
        }
    }
    // A webhook that must admit a patch needs the pod network, and the agent's own DaemonSet may need a patch.
    let mut known = workloads.iter().flat_map(|workloads| &workloads.known);
    let is_patched_first = known.any(|edit| edit.object.resource == "daemonset.apps");
    let is_last_chance = position.next.is_none() && (workloads.is_none() || is_patched_first);
    let mut agent =
        restart_network_agent(node, is_last_chance).filter(|_| task.ends_in_whole_cluster());
    steps.extend(agent.take_if(|_| !is_patched_first));
    if let Some(workloads) = workloads {
        let reason = "They name an address that has moved. Only those fields change, and a workload's pods are replaced. If \
                      a chart or a repository makes one of them, change it there too.";
        let actions = vec![Action::PatchWorkloads(workloads.clone())];
        steps.push(Step::new("Patch the other objects", reason, actions));
    }
    steps.extend(agent);
    steps.retain(|step| !step.actions.is_empty());
    Ok(Procedure {
        info: node.info.clone(),
        steps,
        position: position.clone(),
        afterwards: inventory_line(node).into_iter().collect(),
    })
}

fn restart_network_agent(node: &NodeState, is_last_chance: bool) -> Option<Step> {
    if node.stale_records.is_empty() && !node.may_have_stale_record {
        return None;
    }
    let restart = RestartNetworkAgent {
        stale: node
            .stale_records
            .iter()
            .chain(&node.info.old_addresses)
            .copied()
            .collect(),
        is_last_chance,
    };
    let reason = "flannel, Calico and Cilium find the node's address only as they start, and the other nodes send this \
                  one's pod traffic there.";
    let actions = vec![
        Action::Wait(Wait::NodeAddress),
        Action::RestartNetworkAgent(restart),
    ];
    Some(Step::new(
        "Restart the pod network's agent",
        reason,
        actions,
    ))
}

/// kubespray writes every file anew from its inventory, so its next run would bring the old address back.
fn inventory_line(node: &NodeState) -> Option<Leftover> {
    let address = node.info.new_addresses.first()?;
    let (ip, access_ip) = if address.is_ipv4() {
        ("ip", "access_ip")
    } else {
        ("ip6", "access_ip6")
    };
    (node.distribution == NodeSetup::Kubespray).then(|| Leftover {
        place: "kubespray's inventory".to_owned(),
        problem: "Its next run would bring the old address back.".to_owned(),
        advice: "Change those of these values that it sets, and pass --flush-cache to the next playbook. Leave \
                 force_etcd_cert_refresh on for that run, or the first etcd node hands out the old certificates again.".to_owned(),
        commands: vec![format!("{} ansible_host={address} {ip}={address} {access_ip}={address}", node.info.name)],
        is_broken: false,
    })
}

fn require(node: &NodeState) -> Step {
    let checks = node
        .requested
        .preconditions
        .iter()
        .cloned()
        .map(Action::Require);
    let reason = "Nothing is changed unless this node can use what it is about to depend on.";
    Step::new("Check the new way to the cluster", reason, checks.collect())
}

pub(super) fn remember(position: &PlanPosition) -> Step {
    let moves = &position.lasting_moves;
    let note = (!moves.is_empty()).then(|| Action::Remember(Remember(moves.to_vec())));
    let reason = "Later scans then keep reporting whatever still holds an old address.";
    Step::new("Remember the move", reason, note.into_iter().collect())
}

/// Takes the balancers' files out of the node's, so that no later step has them.
fn move_balancers(node: &mut NodeState, url: &str) -> Result<Step> {
    let is_balancers = |_: &String, file: &mut StaleFile| {
        matches!(file.user, FileUser::Program(FileReader::Unit(_)))
    };
    let balancers = NodeState {
        files: node.files.extract_if(.., is_balancers).collect(),
        sources: node.sources.clone(),
        ..NodeState::default()
    };
    let mut actions = changes::file_edits(&balancers, changes::Scope::Everything, &[])?;
    actions.push(Action::Wait(Wait::NewEndpoint(url.to_owned())));
    let reason = "The new virtual IP must answer before a client is sent there. The nodes that come later hold the old one.";
    Ok(Step::new("Move the balancers", reason, actions))
}

/// A control plane whose files are all right keeps running.
fn repair_control_plane(
    node: &NodeState,
    etcd: &EtcdWork,
    stop: &EtcdStop,
    reissues: Vec<Action>,
) -> Result<Vec<Step>> {
    let mut etcd_flags = Vec::new();
    let data = match etcd {
        EtcdWork::Restore(restore) => {
            let reason = "Without quorum etcd cannot change its member list, so each member is rebuilt from the same \
                          data with the new peer URLs. etcd is asked first, and nothing is restored if it serves.";
            let actions = vec![Action::Restore(restore.clone())];
            Some(Step::new("Restore etcd", reason, actions))
        }
        EtcdWork::Readdress(readdress) => {
            let reason = "Without quorum etcd cannot change its member list. The member with every write gets the change in \
                          its log, and passes it on once it has dialled the others. No data is rebuilt or copied.";
            Some(Step::new(
                "Tell etcd where its members are",
                reason,
                vec![Action::Readdress(readdress.clone())],
            ))
        }
        EtcdWork::Rejoin(rejoin, cluster) => {
            etcd_flags = vec![
                ("initial-cluster", cluster.as_str()),
                ("initial-cluster-state", "existing"),
            ];
            let reason = "Its own data is lost, or is of another history than the one that is kept. It joins the others as a \
                          new member and gets their data.";
            let actions = vec![Action::Rejoin(rejoin.clone())];
            Some(Step::new("Join etcd's majority again", reason, actions))
        }
        EtcdWork::None | EtcdWork::Update(_) => None,
    };
    let edits = changes::file_edits(node, changes::Scope::Everything, &etcd_flags)?;
    let keeps_running = node.info.recipe.is_kubeadms() && !node.renewal.needs_restart;
    if data.is_none() && edits.is_empty() && reissues.is_empty() && keeps_running {
        return Ok(vec![renew(node), start(node)]);
    }
    let files = [correct_files(node, edits), sign(reissues), renew(node)];

    // If the power fails in between, etcd starts with what is there. With old data it must still have its old files,
    // or it would go on from the data that was just compared. With no data it must already be told to join.
    let stops_etcd = !matches!(etcd, EtcdWork::None) || node.etcd_reads_what_changes();
    let mut steps = vec![stop_control_plane(node, stops_etcd.then_some(stop))];
    if matches!(etcd, EtcdWork::Rejoin(..)) {
        steps.extend(files.into_iter().chain(data));
    } else {
        steps.extend(data.into_iter().chain(files));
    }
    steps.push(start(node));
    Ok(steps)
}

pub(super) fn bring_back(node: &NodeState, etcd: &EtcdWork, finish: &Finish) -> Vec<Step> {
    let mut steps = Vec::new();
    if let EtcdWork::Update(update) = etcd {
        let reason = "etcd keeps each member's peer URL in its data, whatever the flags say. The cluster can look \
                      healthy with the old one until a member has to catch up or join.";
        let actions = vec![Action::UpdateMember(update.clone())];
        steps.push(Step::new("Update etcd's member list", reason, actions));
    }
    match finish {
        Finish::WithoutQuorum => return steps,
        Finish::Learner => {
            steps.push(confirm(vec![Wait::Learner]));
            return steps;
        }
        Finish::WithoutEndpoint | Finish::Serving | Finish::Whole(_) => {}
    }
    let mut waits = Vec::new();
    if node.info.etcd.is_some() {
        waits.push(Action::Wait(Wait::Etcd));
    }
    waits.push(Action::Wait(Wait::OwnApiServer));
    if etcd.is_second_round() {
        waits.push(Action::ClearHandoff(ClearHandoff));
    }
    steps.push(Step::new(
        "Wait for the API server",
        "What follows needs it.",
        waits,
    ));

    if matches!(finish, Finish::WithoutEndpoint) {
        return steps;
    }
    let mut signs = changes::mirror_pods(node);
    if let Finish::Whole(edits) = finish {
        steps.push(edit_objects(edits));
        signs.push(Wait::Endpoint);
    }
    signs.extend(signs_of_kubelet(node));
    steps.push(confirm(signs));
    steps
}

/// kubeadm's kubelet has reported its address by the time that it has run the new pods.
fn signs_of_kubelet(node: &NodeState) -> impl Iterator<Item = Wait> {
    let may_lag = !node.info.recipe.is_kubeadms() && !node.moves.is_empty();
    std::iter::once(Wait::Lease).chain(may_lag.then_some(Wait::NodeAddress))
}

fn back_up(node: &NodeState) -> Step {
    let reason = if node.info.recipe.is_kubeadms() {
        "The copy goes outside manifests/, where the kubelet would run it in place of the original."
    } else {
        "An undo takes the files from there."
    };
    Step::new("Back up", reason, vec![Action::BackUp(BackUp)])
}

pub(super) fn stop_all() -> Stop {
    Stop(
        CONTROL_PLANE
            .into_iter()
            .chain([KUBE_PROXY])
            .map(Container::of_system)
            .collect(),
    )
}

/// Without `etcd`, that keeps running.
pub(super) fn stop_control_plane(node: &NodeState, etcd: Option<&EtcdStop>) -> Step {
    let mut stop = stop_all();
    stop.0
        .retain(|container| container.name != "etcd" || etcd.is_some());
    let mut actions = Vec::from_iter(
        etcd.and_then(|stop| stop.quorum.clone())
            .map(Action::Require),
    );
    actions.push(Action::Stop(stop));
    if node.info.etcd.is_some() && etcd.is_some_and(|stop| !stop.is_data_given_up) {
        actions.push(Action::BackUpEtcd(BackUpEtcd));
    }
    if let Some(service) = &node.info.recipe.service {
        actions.push(Action::BackUpServer(BackUpServer));
        let reason = "It takes its address and its settings only at start, and a copy of its data is whole only while it is stopped.";
        return Step::new(&format!("Stop {service}"), reason, actions);
    }
    let reason = "Its programs read their files only at start, and a kubelet that cannot reach the API keeps them \
                  running even if their manifests go. etcd stops only if something of its own changes, and a copy of its data is then whole.";
    Step::new("Stop the control plane", reason, actions)
}

fn stop_kubelet(node: &NodeState) -> Step {
    let reason = "Settings are read only at start. Workloads keep running.";
    let stop = Stop(vec![Container::of_system(KUBE_PROXY)]);
    let service = node.info.recipe.service.as_deref();
    let title = format!("Stop {}", service.unwrap_or("the kubelet and kube-proxy"));
    Step::new(&title, reason, vec![Action::Stop(stop)])
}

pub(super) fn correct_files(node: &NodeState, edits: Vec<Action>) -> Step {
    let mut reasons = Vec::new();
    if node.is_control_plane && !node.moves.is_empty() && node.info.recipe.is_kubeadms() {
        reasons.push(
            "etcd cannot bind an address that the node lacks, and clients dial what their kubeconfigs say. The \
             manifests' annotations count too: kubeadm upgrade would write the old address back from them.",
        );
    } else if !node.files.is_empty() || !node.requested.settings.is_empty() || !node.is_renamed {
        reasons.push("The node reaches the API and its peers, and reports its own address, through what these files say.");
    }
    if node.is_renamed {
        reasons.push(
            "The kubelet may act only as the node that its certificate names, and it takes the host's name unless \
             told otherwise.",
        );
    }
    Step::new("Correct the files", &reasons.join(" "), edits)
}

pub(super) fn sign(reissues: Vec<Action>) -> Step {
    let reason = "Clients and etcd's peers refuse a certificate that does not name the address. The CA that issued it \
                  signs it again, with its key and every other SAN. kubeadm certs renew would keep the old SANs.";
    Step::new("Sign the certificates again", reason, reissues)
}

pub(super) fn renew(node: &NodeState) -> Step {
    let mut actions = Vec::from_iter(node.renewal.own.clone().map(Action::Renew));
    if let Some((path, _)) = &node.renewal.by_control_plane {
        actions.push(Action::TakeRenewed(TakeRenewed(path.clone())));
    }
    let reason = "Each is signed for another year, with the same key and the same names.";
    Step::new("Renew the expired certificates", reason, actions)
}

pub(super) fn start(node: &NodeState) -> Step {
    let reason = "It starts everything else from the corrected files.";
    let title = format!("Start {}", node.info.recipe.what_runs());
    Step::new(&title, reason, vec![Action::Start(Start)])
}

fn edit_objects(maps: &[EditObject]) -> Step {
    let mut actions: Vec<Action> = maps.iter().cloned().map(Action::EditObject).collect();
    let mut reason = "A join and an upgrade take their addresses from them.";
    if maps
        .iter()
        .any(|edit| edit.object == ObjectName::of(KubeadmMap::KubeProxy))
    {
        actions.push(Action::RestartKubeProxy(RestartKubeProxy));
        reason = "kube-proxy dials the address in its ConfigMap, and shows Ready while no Service works. A join reads \
                  cluster-info, and an upgrade kubeadm-config.";
    }
    Step::new("Correct the ConfigMaps", reason, actions)
}

fn confirm(signs: Vec<Wait>) -> Step {
    let reason = "A Node can read Ready from before the change. An answer now, and a lease that is renewed, cannot.";
    let actions = signs.into_iter().map(Action::Wait).collect();
    Step::new("Confirm that the node is back", reason, actions)
}
