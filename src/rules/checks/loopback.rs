//! Clients on a node against what listens there.

use super::proxy::{is_proxied, serves_api_on_loopback};
use crate::address::{Host, Mention};
use crate::cluster::NodeId;
use crate::layout::{KUBEADM_LAYOUT, Kind, ProgramName};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, MissingInput, Rule, State};

/// The kubelet's way to the API has a check of its own. Every node runs the kube-proxy of the ConfigMap.
pub(super) fn api_clients<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let is_checked = |client: &str| {
        matches!(
            client,
            "kube-proxy" | "kube-scheduler" | "kube-controller-manager" | "kubeadm"
        )
    };
    for dial in cluster
        .api
        .dials
        .iter()
        .filter(|dial| dial.host.is_loopback() && is_checked(&dial.client))
    {
        let users: Vec<_> = dial.node_id.map_or_else(
            || cluster.each_node().collect(),
            |id| vec![(id, cluster.node(id))],
        );
        let mut unserved = users.into_iter().filter_map(|(id, node)| {
            let machine = node
                .machine
                .as_ref()
                .filter(|machine| node.runs(KUBEADM_LAYOUT) && machine.has_all_manifests)?;
            let is_listening = machine
                .info
                .listening
                .as_ref()
                .map(|ports| ports.contains(&dial.port));
            let has_unknown_pod = node
                .contents
                .of_kind(Kind::Pod)
                .any(|pod| pod.program.is_empty());
            let is_served = serves_api_on_loopback(node, dial.port)
                || is_proxied(node, dial.port)
                || has_unknown_pod;
            (!is_served && is_listening != Some(true)).then_some((is_listening.is_none(), id))
        });
        let Some((is_unproven, id)) = unserved.by_ref().min() else {
            continue;
        };
        if is_unproven {
            sink.need(rule, MissingInput::Listeners);
        }
        let state = if is_unproven {
            State::Fragile
        } else {
            State::Broken
        };
        let finding = Finding::new(rule, state, Some(id), dial.place.clone())
            .about(dial.host.clone())
            .against(dial.port);
        sink.report(Finding {
            detail: dial.client.to_string(),
            ..finding
        });
    }
}

/// An API server whose one etcd server is meant to be the static pod beside it, which does not listen there.
pub(super) fn stacked_etcd<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let (Some(api), Some(etcd)) = (
        node.contents.program(ProgramName::ApiServer),
        node.contents.program(ProgramName::Etcd),
    ) else {
        return;
    };
    let hosts = |settings: &mut dyn Iterator<Item = &crate::layout::Setting>| {
        settings
            .flat_map(|setting| setting.selected().hosts())
            .collect::<Vec<_>>()
    };
    let (servers, listeners) = (
        hosts(&mut api.all("etcd-servers")),
        hosts(&mut etcd.all("listen-client-urls")),
    );
    let is_stacked = etcd.pod.is_some() && api.text("etcd-cafile") == etcd.text("trusted-ca-file");
    let ([(server, place)], [(_, evidence), ..]) = (&servers[..], &listeners[..]) else {
        return;
    };
    let serves = |listener: &Mention| {
        let is_local = server.host.is_loopback() || server.host.ip().is_some_and(|ip| node.has(ip));
        let is_any = listener.host.ip().is_some_and(|ip| ip.is_unspecified());
        let is_same = listener.host == server.host
            || listener.host.is_loopback() && server.host.is_loopback();
        listener.port == server.port && (is_same || is_any && is_local)
    };
    // A former address has a finding of its own, and another node's may be another member's.
    let is_nobodys = |ip| {
        cluster.book.owner(ip).is_none()
            && cluster.former(ip).is_none()
            && !cluster.book.is_virtual(ip)
    };
    let leads_nowhere_else = match server.host {
        _ if server.host.is_loopback() => !is_proxied(node, server.port.unwrap_or_default()),
        Host::Ip(ip) => node.is_on_link(ip) && is_nobodys(ip) && !cluster.etcd.is_shared(),
        Host::Name(_) => false,
    };
    let has_variable = etcd.text("listen-client-urls").contains('$');
    if is_stacked
        && leads_nowhere_else
        && !has_variable
        && !listeners.iter().any(|(listener, _)| serves(listener))
    {
        let finding =
            Finding::new(rule, State::Broken, Some(id), place.clone()).about(server.host.clone());
        sink.report(finding.citing([evidence.clone()]));
    }
}
