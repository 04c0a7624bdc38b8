//! Steps for nodes that kubeadm does not manage. They come from the findings and were not run on a real
//! cluster, so they never become a script.

use super::quote::{word, words};
use super::situation::{Machine, Situation, Variety};
use super::{Stage, Step, edits};

pub(crate) fn stages(situation: &Situation) -> Vec<Stage> {
    let has_work = |machine: &&Machine| {
        machine.files.values().any(|file| file.matters)
            || situation
                .member_on(machine)
                .is_some_and(|member| member.is_stale())
    };
    let mut machines: Vec<_> = situation
        .machines
        .iter()
        .filter(|machine| !machine.variety.follows_kubeadm())
        .filter(has_work)
        .collect();
    machines.sort_by_key(|machine| !machine.control_plane);
    let stage = |machine: &Machine| Stage {
        node: machine.name.clone(),
        host: None,
        steps: steps(situation, machine),
    };
    machines.into_iter().map(stage).collect()
}

fn steps(situation: &Situation, machine: &Machine) -> Vec<Step> {
    let distribution = if let Variety::Other(name) = &machine.variety {
        name.to_lowercase()
    } else {
        String::new()
    };
    let mut steps = Vec::new();
    if !machine.advice.is_empty() {
        let advice: Vec<_> = machine.advice.iter().map(String::as_str).collect();
        steps.push(Step::manual(
            "Read what the rules advise, as an edit may not be enough",
            &advice.join(" "),
            [],
        ));
    }
    if !machine.files.is_empty() {
        steps.push(Step::manual(
            "Back up",
            "Take a snapshot of the cluster's data too, in the way that the distribution documents.",
            [format!(
                "mkdir -p -m 700 /var/backups/kdoctor && cp -an --parents {} /var/backups/kdoctor/",
                words(machine.files.keys())
            )],
        ));
        steps.push(Step {
            title: "Correct the files".to_owned(),
            reason: "They hold an address that has moved. If an installer or an inventory wrote them, change it there \
                     too, or its next run brings the old address back."
                .to_owned(),
            actions: edits::as_seen(machine),
        });
    }
    if let Some(member) = situation
        .member_on(machine)
        .filter(|member| member.is_stale())
    {
        steps.push(Step::manual(
            "Update etcd's member list",
            "etcd keeps each peer URL in its data. This needs quorum; without it, restore a snapshot as the \
             distribution documents.",
            [
                "etcdctl member list".to_owned(),
                format!("etcdctl member update MEMBER_ID --peer-urls {}", word(&member.wanted_urls)),
            ],
        ));
    }
    let restart = match (distribution.as_str(), machine.control_plane) {
        ("k3s", true) => "systemctl restart k3s",
        ("k3s", false) => "systemctl restart k3s-agent",
        ("rke2", true) => "systemctl restart rke2-server",
        ("rke2", false) => "systemctl restart rke2-agent",
        ("k0s", true) => "systemctl restart k0scontroller",
        ("k0s", false) => "systemctl restart k0sworker",
        ("microk8s", _) => "snap restart microk8s",
        _ => {
            "systemctl restart kubelet  # and each service or static pod that reads one of the files"
        }
    };
    let commands = ["systemctl daemon-reload".to_owned(), restart.to_owned()];
    steps.push(Step::manual(
        "Restart",
        "The programs read their files only at start.",
        commands,
    ));
    steps
}
