//! Static pods: files that hide each other, copies in the API, and references to the API.

use std::net::IpAddr;

use super::identity::minor_version;
use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;
use crate::layout::{Document, Kind};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State, When};
use crate::syntax::TreePath;

fn addresses(document: &Document) -> Vec<(IpAddr, Place)> {
    let mut found = Vec::new();
    document.select(&TreePath::default(), &mut |value| {
        found.extend(
            value
                .addresses()
                .into_iter()
                .filter(|(mention, _)| !mention.is_range())
                .filter_map(|(mention, place)| Some((mention.host.ip()?, place))),
        );
    });
    found.retain(|(ip, _)| is_routable(*ip));
    found
}

/// It is broken when the file that wins has lost the node's address, which the hidden one has.
pub(super) fn shadowed<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let holds = |file: &Place, wanted: &dyn Fn(IpAddr) -> bool| {
        let mut pods = node
            .contents
            .of_kind(Kind::Pod)
            .filter(|pod| std::sync::Arc::ptr_eq(&pod.source, &file.source));
        pods.any(|pod| addresses(pod).iter().any(|(ip, _)| wanted(*ip)))
    };
    for (winner, hidden) in node
        .machine
        .iter()
        .flat_map(|machine| &machine.shadowed)
        .take(64)
    {
        let is_disowned = |ip| {
            node.lacks(ip)
                && sink.cluster.book.owner(ip) != Some(id)
                && node.advertised.contains(&ip)
        };
        let is_outdated = holds(hidden, &|ip| node.has(ip))
            && !holds(winner, &|ip| node.has(ip))
            && holds(winner, &is_disowned);
        let finding = Finding::new(
            rule,
            if is_outdated {
                State::Broken
            } else {
                State::Fragile
            },
            Some(id),
            winner.clone(),
        );
        sink.report(
            finding
                .against(hidden.source.file_name())
                .citing([hidden.clone()]),
        );
    }
}

pub(super) fn mirror_differs<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    // The manifest that wins was read first.
    let mut seen = Vec::new();
    for manifest in node
        .contents
        .of_kind(Kind::Pod)
        .filter(|_| !node.mirrors.is_empty())
    {
        let mirror = manifest
            .label
            .as_deref()
            .and_then(|label| node.mirror_of(label));
        let Some(mirror) = mirror.filter(|_| !seen.contains(&&manifest.label)) else {
            continue;
        };
        seen.push(&manifest.label);
        let mut known: foldhash::HashSet<IpAddr> =
            addresses(manifest).into_iter().map(|(ip, _)| ip).collect();
        for (ip, place) in addresses(mirror)
            .into_iter()
            .filter(|(ip, _)| known.insert(*ip))
        {
            let finding = Finding::new(rule, State::Harmless, Some(id), place).about(Host::Ip(ip));
            sink.report(
                finding
                    .against(&manifest.source.local)
                    .citing([manifest.name_place()]),
            );
        }
    }
}

/// From 1.34 the kubelet refuses a static pod that names a service account. kubeadm writes instance-config.yaml
/// from the same version on.
fn refuses_accounts(cluster: &Cluster, node: &Node) -> bool {
    let reported = cluster.object_of(node).map(|object| {
        object
            .tree
            .at(&["status", "nodeInfo", "kubeletVersion"])
            .text()
    });
    let has_instance_file = || {
        node.contents
            .documents
            .iter()
            .any(|file| file.source.file_name() == "instance-config.yaml")
    };
    reported
        .and_then(minor_version)
        .map_or_else(has_instance_file, |minor| minor >= 34)
}

/// The selected references, in the static pods through which the node reaches the API.
pub(super) fn api_references<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let proxy = || super::proxy::kubelet_proxy_pod(node);
    let is_running = |pod: &Document| {
        node.contents
            .program_named(&pod.program)
            .and_then(|program| program.pod.as_ref())
            .is_some_and(|running| std::sync::Arc::ptr_eq(&running.source, &pod.source))
    };
    let is_on_path = |pod: &&Document| {
        is_running(pod)
            && (matches!(&*pod.program, "etcd" | "kube-apiserver")
                || proxy().is_some_and(|proxy| std::ptr::eq(proxy, *pod)))
    };
    for pod in node
        .contents
        .of_kind(Kind::Pod)
        .filter(|pod| pod.uid().is_empty())
        .filter(is_on_path)
    {
        for selector in &rule.selectors {
            selector.each_in(pod, &mut |value| {
                let finding = Finding::new(rule, State::Broken, Some(id), value.place());
                if !value.field.contains("serviceAccount") || refuses_accounts(cluster, node) {
                    return sink.report(finding);
                }
                let finding =
                    Finding::new(rule, State::Fragile, Some(id), value.place()).in_case("account");
                sink.report(Finding {
                    when: &[When::Upgrade],
                    ..finding
                });
            });
        }
    }
}
