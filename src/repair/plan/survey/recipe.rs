//! Nodes whose layout has a recipe: their units, paths and tools, and whether kdoctor runs the steps or prints them.

use crate::address::Host;
use crate::audit::Judged;
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::Kind;
use crate::layout::{RecipeSpec, Situation, When};
use crate::repair::Request;
use crate::repair::action::WriteFile;
use crate::repair::hosts::San;
use crate::repair::node_info::{Credentials, LocalEtcd, NodeInfo, Recipe};
use crate::repair::plan::input::{NodeSetup, NodeState, PlannedMember, RepairInput};
use crate::rules::Finding;

/// With its name. A node that is only a file, as Talos's is, has a program and no layout.
fn spec_of<'a>(cluster: &'a Cluster, node: &'a Node) -> Option<(&'a str, &'a RecipeSpec)> {
    let layout = node
        .machine
        .iter()
        .filter_map(|machine| machine.layouts.first());
    let programs = node
        .contents
        .programs
        .iter()
        .map(|program| program.name.as_str());
    let mut names = layout.map(String::as_str).chain(programs);
    names.find_map(|name| Some((name, cluster.conventions.recipe_of(name)?)))
}

/// Fills in what the layout says of the node, in place of kubeadm's ways.
pub(super) fn describe(cluster: &Cluster, id: NodeId, info: &mut NodeInfo) {
    let node = cluster.node(id);
    let Some((name, spec)) = spec_of(cluster, node) else {
        return;
    };
    let program = node.contents.program_named(name);
    let data_dir = program.and_then(|program| program.get("data-dir"));
    let path = |path: &String| match (&spec.data_dir, data_dir) {
        (Some(usual), Some(given)) => {
            path.replacen(usual, given.value.text.trim_end_matches('/'), 1)
        }
        _ => path.clone(),
    };
    let files = node
        .contents
        .of_kind(Kind::Unit)
        .filter(|unit| unit.program == name);
    let found: Vec<&str> = files
        .filter_map(|unit| unit.source.file_name().strip_suffix(".service"))
        .collect();
    info.recipe = Recipe {
        service: Some(name.to_owned()),
        units: match found[..] {
            [only] => vec![only.to_owned()],
            _ if node.is_control_plane => spec.server_units.clone(),
            _ => spec.worker_units.clone(),
        },
        stop_etcd: spec.stop_etcd.clone(),
        kubectl: spec.kubectl.iter().map(path).collect(),
        admin_kubeconfig: path(&spec.admin_kubeconfig),
        kubelet_kubeconfig: path(&spec.kubelet_kubeconfig),
        back_up: spec.back_up.iter().map(path).collect(),
    };
    info.api_server = node
        .is_control_plane
        .then(|| "its own kubeconfig's".to_owned());
    let member = cluster
        .etcd
        .members
        .iter()
        .find(|member| member.node == Some(id));
    let mut listeners = node
        .contents
        .documents
        .iter()
        .map(|file| file.tree.get("listen-client-urls").text());
    let loopback = if listeners.any(|urls| urls.contains("[::1]")) {
        "[::1]"
    } else {
        "127.0.0.1"
    };
    info.etcd = spec
        .etcd
        .as_ref()
        .zip(member)
        .map(|(etcd, member)| LocalEtcd {
            name: member.name.to_string(),
            data_dir: path(&etcd.data_dir),
            client_url: format!("https://{loopback}:2379"),
            credentials: Credentials {
                ca: path(&etcd.ca),
                certificate: path(&etcd.certificate),
                key: path(&etcd.key),
            },
            ..LocalEtcd::default()
        });
}

/// Lets kdoctor run each node's steps where its layout allows that. The others get the procedure to print.
pub(super) fn choose(
    judged: &Judged,
    scanned: &[NodeId],
    request: &Request,
    input: &mut RepairInput,
) {
    let cluster = &judged.cluster;
    let etcd = &input.etcd;
    // Only kubeadm's members are ever rebuilt, or made to join anew.
    let are_members_sound = !etcd.is_split
        && request.without.is_empty()
        && etcd.members.iter().all(|member| !member.is_learner);
    let of_servers = situation_of_servers(cluster, input);
    // The others could elect one that has stayed, before the member with every write has told them the new URLs.
    let are_members_sound = are_members_sound
        && (of_servers != Situation::AllServers
            || etcd.members.iter().all(PlannedMember::is_stale));
    for (id, state) in scanned.iter().zip(&mut input.nodes) {
        let node = cluster.node(*id);
        let Some((name, spec)) = spec_of(cluster, node) else {
            continue;
        };
        let situation = if node.is_control_plane {
            of_servers
        } else {
            Situation::Worker
        };
        let needs_a_person = |finding: &Finding| {
            finding.node == Some(*id)
                && finding.is_broken()
                && finding.stale.is_some()
                && finding.when.contains(&When::Restart)
                && finding.is_for_a_person()
        };
        // Without its data, nothing says which member it is.
        let is_member_unknown = spec.etcd.is_some()
            && node.is_control_plane
            && state.info.etcd.is_none()
            && !node.peers.is_empty();
        if matches!(state.distribution, NodeSetup::Other(_))
            && spec.runs.contains(&situation)
            && (are_members_sound || !node.is_control_plane)
            && !is_member_unknown
            && !judged.findings.iter().any(needs_a_person)
        {
            state.distribution = NodeSetup::Recipe(name.to_owned());
            input.caveats.extend(spec.caveat.clone());
            add_sans(spec, node, request, state);
            if let Some(former) = node.formers.values().find(|former| former.is_still_held) {
                input.questions.insert(format!(
                    "{} still has {}, and {name} may go on using that. Remove it from the node first.",
                    node.name, former.ip
                ));
            }
        } else if let Some(procedure) = spec
            .by_hand
            .iter()
            .find(|procedure| procedure.when.contains(&situation))
        {
            state.by_hand.clone_from(&procedure.step);
        }
    }
}

/// The store's own list of its members counts where it is at hand, and otherwise the servers that are.
fn situation_of_servers(cluster: &Cluster, input: &RepairInput) -> Situation {
    let servers = || cluster.nodes.iter().filter(|node| node.is_control_plane);
    let peers = servers()
        .map(|node| &node.peers)
        .max_by_key(|peers| peers.len());
    let (mut all, mut moved) = (0, 0);
    for peer in peers.into_iter().flatten() {
        all += 1;
        moved += usize::from(cluster.former(*peer).is_some());
    }
    if all == 0
        && servers().all(|node| {
            node.machine
                .as_ref()
                .is_some_and(|machine| machine.layouts.is_empty())
        })
    {
        all = servers().count();
        moved = servers().filter(|node| !node.formers.is_empty()).count();
    }
    if all.max(input.etcd.members.len()) <= 1 {
        Situation::LoneServer
    } else if !input.etcd.is_split && (input.etcd.can_gather || all - moved > all / 2) {
        Situation::OneOfSeveral
    } else {
        Situation::AllServers
    }
}

/// Each name gets a drop-in of its own, so that no file of the operator's has to be understood. It sorts last, since a
/// later file could replace the list.
fn add_sans(spec: &RecipeSpec, node: &Node, request: &Request, state: &mut NodeState) {
    let Some(folder) = spec.san_drop_ins.as_ref().filter(|_| node.is_control_plane) else {
        return;
    };
    state.takes_sans = true;
    for San(san) in &request.sans {
        let certificate = node
            .contents
            .certificate_of(state.info.recipe.what_runs(), "tls-cert-file");
        let names = certificate
            .iter()
            .flat_map(|file| &file.certificate)
            .flat_map(|found| &found.names);
        if !names.map(Host::to_string).any(|name| name == *san) {
            state.new_files.push(WriteFile {
                path: format!("{folder}/zz-san-{}.yaml", crate::quote::file_name(san)),
                text: format!("tls-san+:\n  - \"{san}\"\n"),
            });
        }
    }
}
