//! The steps on one node, each with its reason. `order` decides which a node gets.

use super::action::{Action, Reissue};
use super::situation::{CertificateKind, Machine, Member, Situation};
use super::{Step, edits};

const CONTROL_PLANE: [&str; 5] = [
    "kube-controller-manager",
    "kube-scheduler",
    "kube-apiserver",
    "etcd",
    "kube-proxy",
];

const CONFIGMAPS: [(&str, &str); 3] = [
    ("kube-system", "kube-proxy"),
    ("kube-system", "kubeadm-config"),
    ("kube-public", "cluster-info"),
];

pub(crate) fn is_kubeadm_configmap(namespace: &str, name: &str) -> bool {
    CONFIGMAPS.contains(&(namespace, name))
}

fn step(title: &str, reason: &str, actions: Vec<Action>) -> Step {
    Step {
        title: title.to_owned(),
        reason: reason.to_owned(),
        actions,
    }
}

pub(crate) fn check(
    situation: &Situation,
    machine: &Machine,
    control_plane: bool,
    more: Vec<Action>,
) -> Step {
    let mut actions = vec![Action::RequireNode(machine.host.clone())];
    let addresses: std::collections::BTreeSet<_> =
        machine.moves.iter().map(|(_, new)| new).collect();
    if !addresses.is_empty() {
        actions.push(Action::RequireAddresses(addresses.into_iter().collect()));
    }
    if control_plane {
        let reissues = reissues(situation, machine);
        actions.extend(
            (!reissues.is_empty() && !machine.external_ca)
                .then_some(Action::RequireAuthority(reissues)),
        );
        actions.push(Action::RequireAdmin);
        actions.extend(machine.etcd.as_ref().map(|_| Action::RequireEtcd));
    }
    actions.extend(more);
    step(
        "Check the node",
        "A repair that stops half way is worse than none, so everything it needs comes first.",
        actions,
    )
}

pub(crate) fn back_up(machine: &Machine) -> Step {
    let others = machine
        .files
        .keys()
        .filter(|path| !path.starts_with("/etc/kubernetes/"))
        .cloned()
        .collect();
    let reason = "The copy goes outside manifests/, where the kubelet would run it in place of the original.";
    step("Back up", reason, vec![Action::BackUp(others)])
}

pub(crate) fn stop_control_plane(machine: &Machine, lone_member: bool) -> Step {
    let mut actions = vec![Action::Stop(CONTROL_PLANE.to_vec())];
    if let Some(etcd) = &machine.etcd {
        actions.push(Action::BackUpEtcd {
            data_dir: etcd.data_dir.clone(),
            undo_restores: lone_member,
        });
    }
    let reason = "Its programs read their files only at start, and a kubelet that cannot reach the API keeps them \
                  running even if their manifests go. With etcd stopped, a copy of its data is whole.";
    step("Stop the control plane", reason, actions)
}

pub(crate) fn stop_kubelet() -> Step {
    let reason = "They read their settings only at start. Workloads keep running.";
    step(
        "Stop the kubelet and kube-proxy",
        reason,
        vec![Action::Stop(vec!["kube-proxy"])],
    )
}

pub(crate) fn edit_files(
    situation: &Situation,
    machine: &Machine,
    control_plane: bool,
) -> Option<Step> {
    let mut actions = Vec::new();
    if control_plane {
        actions.push(Action::SetAsideManifestCopies(
            machine.manifest_copies.iter().cloned().collect(),
        ));
    }
    actions.extend(edits::for_machine(situation, machine, control_plane));
    if control_plane && machine.etcd.is_some() && situation.members.len() > 1 {
        actions.push(Action::SetInitialCluster(situation.initial_cluster()));
    }
    let readers = edits::of_other_programs(machine);
    actions.extend((!readers.is_empty()).then_some(Action::RestartReaders(readers)));
    let reason = if control_plane {
        "etcd cannot bind an address that the node lacks, and clients dial what their kubeconfigs say. The manifests' \
         annotations count too: kubeadm upgrade would write the old address back from them."
    } else {
        "The node reaches the API, and reports its own address, through what these files say."
    };
    (!actions.is_empty()).then(|| step("Correct the files", reason, actions))
}

pub(crate) fn pin_name(machine: &Machine) -> Option<Step> {
    let reason = format!(
        "The kubelet's certificate lets it act only as {}, and it takes the host's name unless told otherwise.",
        machine.name
    );
    machine.renamed.then(|| {
        step(
            "Keep the node's name",
            &reason,
            vec![Action::PinNodeName(machine.name.clone())],
        )
    })
}

/// The certificates that may lack a host. One that was not read is left for the script to look at.
pub(crate) fn reissues(situation: &Situation, machine: &Machine) -> Vec<Reissue> {
    let api_moves = situation.api_moves();
    let endpoint = situation
        .endpoint_address()
        .filter(|ip| api_moves.iter().any(|(_, new)| new == *ip));
    let mut reissues = Vec::new();
    for (&kind, certificate) in &machine.certificates {
        let sans = certificate.sans.iter().filter_map(|san| san.parse().ok());
        let moved = sans.filter_map(|san| machine.moves.get(san));
        let endpoint = endpoint.filter(|_| kind == CertificateKind::ApiServer);
        let mut needed: Vec<String> = moved.chain(endpoint).map(|new| new.to_string()).collect();
        needed.extend(certificate.lacks.iter().cloned());
        let may_lack = certificate.sans.is_empty() && !machine.moves.is_empty();
        if !certificate.missing
            && !may_lack
            && needed.iter().all(|host| certificate.sans.contains(host))
        {
            continue;
        }
        let mut hosts: Vec<String> = certificate
            .address
            .iter()
            .map(ToString::to_string)
            .collect();
        for host in needed {
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        reissues.push(Reissue {
            kind,
            signing: certificate.signing.clone(),
            hosts,
            moves: situation.all_moves(),
            sans: certificate.sans.clone(),
            missing: certificate.missing,
            external_ca: machine.external_ca,
        });
    }
    reissues
}

pub(crate) fn reissue_certificates(situation: &Situation, machine: &Machine) -> Option<Step> {
    let actions: Vec<_> = reissues(situation, machine)
        .into_iter()
        .map(Action::Reissue)
        .collect();
    let reason = "Clients and etcd's peers refuse a certificate that does not name the address. kubeadm certs renew \
                  would keep the old SANs; this keeps the key and every other SAN.";
    (!actions.is_empty()).then(|| step("Sign the certificates again", reason, actions))
}

pub(crate) fn offer_database(machine: &Machine) -> Option<Step> {
    let reason = "Members stop at different revisions, and only the highest has every write. Copy \
                  /var/lib/kdoctor/handoff/ to the next node afterwards.";
    let data_dir = machine.etcd.as_ref()?.data_dir.clone();
    Some(step(
        "Offer this member's database",
        reason,
        vec![Action::OfferDatabase { data_dir }],
    ))
}

pub(crate) fn restore_database(situation: &Situation, machine: &Machine) -> Option<Step> {
    let member = situation.member_on(machine)?;
    let action = Action::RestoreDatabase {
        data_dir: machine.etcd.as_ref()?.data_dir.clone(),
        member: member.name.clone(),
        urls: member.wanted_urls.clone(),
        cluster: situation.initial_cluster(),
    };
    let reason = "Without quorum etcd cannot change its member list, so each member is rebuilt from the same database \
                  with the new peer URLs. The old data stays beside it.";
    Some(step(
        "Restore etcd from the highest revision",
        reason,
        vec![action],
    ))
}

pub(crate) fn start() -> Step {
    let reason = "It starts everything else from the corrected files.";
    step("Start the kubelet", reason, vec![Action::Start])
}

pub(crate) fn update_member(machine: &Machine, member: &Member, through: Vec<String>) -> Step {
    let (node, urls) = (machine.name.clone(), member.wanted_urls.clone());
    let reason = format!(
        "etcd keeps {} in its data, whatever the flags say. The cluster can look healthy with it until a member has \
         to catch up or join.",
        member.stored_urls
    );
    let action = Action::UpdateMember {
        node,
        member: member.name.clone(),
        urls,
        through,
    };
    step("Update etcd's member list", &reason, vec![action])
}

pub(crate) fn wait_for_control_plane(machine: &Machine, restored: bool) -> Step {
    let mut actions: Vec<_> = machine.etcd.iter().map(|_| Action::WaitForEtcd).collect();
    actions.push(Action::WaitForApi);
    actions.extend(restored.then_some(Action::ClearHandoff));
    step("Wait for the API server", "What follows needs it.", actions)
}

pub(crate) fn edit_configmaps(situation: &Situation) -> Option<Step> {
    let (api, abandoned) = (situation.api_moves(), situation.all_moves().abandoned());
    // Behind a name or a virtual IP that stays, only kubeadm's own settings can hold a node's address.
    let endpoint_moved = situation.endpoint.as_ref().is_none_or(|host| {
        host.parse().is_ok_and(|address: std::net::IpAddr| {
            api.iter()
                .any(|(old, new)| old == address || new == address)
        })
    });
    let mut actions = Vec::new();
    let mut restart = false;
    for (namespace, name) in CONFIGMAPS {
        let found = situation.configmaps.get(name).cloned();
        let moves = match name {
            "kubeadm-config" if found.is_some() || !api.is_empty() => api.and(&abandoned),
            _ if found.is_some() || endpoint_moved => api.clone(),
            _ => continue,
        };
        let moves = moves.and(&found.unwrap_or_default());
        if !moves.is_empty() {
            restart |= name == "kube-proxy";
            actions.push(Action::RewriteConfigMap {
                namespace,
                name,
                moves,
            });
        }
    }
    actions.extend(restart.then_some(Action::RestartKubeProxy));
    let reason = if restart {
        "kube-proxy dials the address in its ConfigMap, and shows Ready while no Service works. A join reads \
         cluster-info, and an upgrade kubeadm-config."
    } else {
        "A join and an upgrade take their addresses from them."
    };
    (!actions.is_empty()).then(|| step("Correct the ConfigMaps", reason, actions))
}

pub(crate) fn confirm(machine: &Machine, control_plane: bool) -> Step {
    let mut actions: Vec<_> = control_plane
        .then_some(Action::WaitForMirrorPods)
        .into_iter()
        .collect();
    actions.push(Action::WaitForKubelet(machine.name.clone()));
    let reason = "A Node can read Ready from before the change. A lease that is renewed cannot.";
    step("Confirm that the node is back", reason, actions)
}
