//! `leftover`: what stays behind when a machine is renamed, replaced or set up again, and that nothing clears away.

use crate::address::Host;
use crate::cluster::{Client, Cluster, NodeId};
use crate::contents::{Document, KUBEADM_LAYOUT, Kind, ProgramName};
use crate::layout::When;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::own_freshness;
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

const NAME: &str = "leftover";

pub(in crate::rules) const ADDRESS: Check = Check {
    variant: Some("address"),
    about: "Warns of a Node's InternalIP that its host lacks. A kubelet corrects it once it gets through, so it is only \
            a note while one of that kubelet's own settings is out of date.",
    ..Check::new(NAME, Run::OnEachNode(address))
};

fn address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for (ip, place) in cluster.listed(node, "InternalIP") {
        if node.former(ip).is_none_or(|former| former.is_planned) {
            continue;
        }
        let host = Host::Ip(ip);
        let freshness = own_freshness(cluster, Role::Record, id, &host).proven_if(false);
        let finding = Finding::of_pin(rule, Pin::new(host, place, Some(id)), freshness);
        let mut dials = cluster.api.dials_of(Some(id));
        let is_explained = node.bound.contains_key(&ip)
            || dials.any(|dial| {
                dial.client == Client::Kubelet
                    && dial
                        .host
                        .ip()
                        .is_some_and(|ip| cluster.former(ip).is_some())
            });
        sink.report(finding.only_a_note_if(is_explained));
    }
}

pub(in crate::rules) const NODE: Check = Check {
    variant: Some("node"),
    about: "Warns of a Node that is not Ready while a live one has its machine or its address.",
    other: Some("The live Node."),
    ..Check::new(NAME, Run::OnEachNode(replaced_node))
};

fn replaced_node<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let (Some(live), Some(object)) = (node.replaced_by, cluster.object_of(node)) else {
        return;
    };
    let live = cluster.node(live);
    let finding = Finding::new(rule, State::Fragile, Some(id), object.name_place());
    let evidence = cluster.object_of(live).map(|object| object.name_place());
    sink.report(
        finding
            .about(Host::name(&node.name))
            .against(&live.name)
            .citing(evidence),
    );
}

pub(in crate::rules) const MEMBERS: Check = Check {
    variant: Some("control-plane"),
    about: "On a kubeadm cluster whose control planes run etcd, its members against the Nodes. A control plane's Node \
            that is no member is broken if it is not Ready.",
    cases: &[
        (Case::Missing, "A member has no Node."),
        (
            Case::Unlisted,
            "A control plane's Node lacks the label that marks it as one.",
        ),
    ],
    detail: Some("The member's id."),
    ..Check::new(NAME, Run::OnCluster(control_planes))
};

fn control_planes<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    if !cluster.etcd.is_exact
        || !cluster
            .control_planes()
            .any(|(id, _)| has_stacked_member(cluster, id))
    {
        return;
    }
    // A member that could not be matched to its node may be any of these.
    let are_all_matched = cluster
        .etcd
        .members
        .iter()
        .all(|member| member.node.is_some());
    for (id, node) in cluster.control_planes() {
        let Some(object) = cluster.object_of(node) else {
            continue;
        };
        let finding = Finding::new(rule, State::Fragile, Some(id), object.name_place());
        let mut finding = finding.about(Host::name(&node.name));
        if node.machine.is_none() && are_all_matched && cluster.etcd.member(id).is_none() {
            if node.is_ready == Some(false) {
                finding.set_state(State::Broken);
            }
            sink.report(finding);
        } else if lacks_role_label(cluster, object) {
            sink.report(finding.in_case(Case::Unlisted));
        }
    }
    for member in &cluster.etcd.members {
        if member.node.is_none()
            && let Some((host, places)) = member.peers.first()
            && let Some(place) = places.first()
            && !host.ip().is_some_and(|ip| cluster.knows(ip))
        {
            let finding = Finding::new(rule, State::Fragile, None, place.clone());
            let finding = finding
                .about(Host::name(&member.name))
                .in_case(Case::Missing);
            sink.report(
                finding
                    .with_detail(format!("{:x}", member.id))
                    .mattering_at(&[When::Join, When::Upgrade]),
            );
        }
    }
}

fn has_stacked_member(cluster: &Cluster, id: NodeId) -> bool {
    let node = cluster.node(id);
    let etcd = node.contents.program(ProgramName::Etcd);
    node.runs(KUBEADM_LAYOUT)
        && node.object.is_some()
        && etcd.is_some_and(|etcd| etcd.pod.is_some())
        && cluster.etcd.member(id).is_some()
}

/// A Node without any label was trimmed by whoever exported it.
fn lacks_role_label(cluster: &Cluster, object: &Document) -> bool {
    let labels = object.tree.at(&["metadata", "labels"]).entries();
    let mut names = labels.iter().map(|(name, _)| &name.text);
    !labels.is_empty() && !names.any(|name| cluster.conventions.is_control_plane_label(name))
}

pub(in crate::rules) const KUBECONFIG: Check = Check {
    variant: Some("kubeconfig"),
    about: "Broken when a person's kubeconfig dials this cluster's API and trusts another CA.",
    other: Some("A kubeconfig on the node that works."),
    ..Check::new(NAME, Run::OnEachNode(kubeconfig))
};

fn kubeconfig<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(machine) = &node.machine else { return };
    let working = cluster
        .api
        .dials_of(Some(id))
        .filter(|dial| dial.client != Client::Person);
    let Some(working) = working.min_by_key(|dial| dial.client != Client::Admin) else {
        return;
    };
    for file in node.contents.of_kind(Kind::Kubeconfig) {
        if file.program != ProgramName::Kubectl || machine.cas.is_empty() {
            continue;
        }
        for (mention, place) in file.servers_of_another_ca() {
            let host = mention.host;
            let is_this_node = host
                .ip()
                .is_some_and(|ip| node.advertised.contains(&ip) || node.former(ip).is_some());
            if mention.port == Some(working.port) && (host == working.host || is_this_node) {
                let finding = Finding::new(rule, State::Broken, Some(id), place).about(host);
                sink.report(
                    finding
                        .against(&working.place.source.local)
                        .citing([working.place.clone()]),
                );
            }
        }
    }
}
