//! A node's names against each other: host name, override, client certificate, kubeadm's file and the Node.

use super::hosts::cloud_init;
use crate::address::{Host, parse_ip};
use crate::cluster::{Node, NodeId};
use crate::input::Place;
use crate::layout::{KUBEADM_LAYOUT, Kind, ProgramName};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Level, MissingInput, Rule, State};

/// The first version whose `kubeadm upgrade --config` no longer takes the node's name from that file.
const NAME_FROM_CERTIFICATE_ONLY: u32 = 30;

/// 34 for `v1.34.3`.
pub(super) fn minor_version(version: &str) -> Option<u32> {
    version
        .trim_start_matches('v')
        .strip_prefix("1.")?
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// Whether the files that could hold an override were read.
fn has_flags(node: &Node) -> bool {
    let is_flag_file =
        |kind: &str, program: &str| matches!(kind, "Environment" | "Flags") && program == "kubelet";
    let has_flag = node
        .contents
        .program(ProgramName::Kubelet)
        .is_some_and(|kubelet| kubelet.settings.iter().any(|s| s.field.starts_with("--")));
    has_flag
        || node
            .contents
            .documents
            .iter()
            .any(|file| is_flag_file(&file.kind, &file.program))
}

pub(super) fn kubelet_name<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let kubelet = node
        .contents
        .program(ProgramName::Kubelet)
        .filter(|_| node.runs(KUBEADM_LAYOUT));
    // A built-in cloud provider names the node itself.
    if kubelet.is_none_or(|kubelet| !matches!(kubelet.text("cloud-provider"), "" | "external")) {
        return;
    }
    let Some((certified, certificate)) = node.certified_name() else {
        return sink.need(rule, MissingInput::KubeletIdentity);
    };
    let finding = |state, name: &str, place: &Place| {
        let evidence = (place.identity() != certificate.identity()).then(|| certificate.clone());
        Finding::new(rule, state, Some(id), place.clone())
            .about(Host::name(name))
            .against(certified)
            .citing(evidence)
    };
    let is_variable =
        kubelet.is_some_and(|kubelet| kubelet.text("hostname-override").contains(['$', '%']));
    let saved = node.saved_hostname();
    match (&node.name_override, node.hostname()) {
        _ if is_variable => sink.need(rule, MissingInput::KubeletIdentity),
        (Some((name, place)), _) if *name != certified => {
            sink.report(finding(State::Broken, name, place).in_case("override"))
        }
        (Some(_), _) => {}
        (None, Some(host)) if host != certified && has_flags(node) => {
            let place = saved
                .as_ref()
                .filter(|(name, _)| *name == host)
                .map_or(certificate, |(_, place)| place);
            sink.report(finding(State::Broken, &host, place));
        }
        (None, Some(host)) if host == certified => {
            if let Some((name, place)) =
                saved.filter(|(name, _)| *name != certified && has_flags(node))
            {
                sink.report(finding(State::Fragile, &name, &place).in_case("saved"));
            }
        }
        (None, _) => sink.need(rule, MissingInput::KubeletIdentity),
    }
    if let Some(twin) = cluster.twin_of(node) {
        sink.report(finding(State::Fragile, &twin.name, &twin.name_place()).in_case("registered"));
    }
}

/// Old versions of `kubeadm upgrade --config` fall back to the host name when the file does not name the node.
pub(super) fn upgrade_name<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let Some(file) = node
        .contents
        .of_kind(Kind::ClusterConfiguration)
        .chain(node.contents.of_kind(Kind::InitConfiguration))
        .next()
    else {
        return;
    };
    let version = node
        .version()
        .or(Some(file.tree.get("kubernetesVersion").text()))
        .and_then(minor_version);
    let Some(host) = node
        .hostname()
        .filter(|_| version.is_some_and(|minor| minor < NAME_FROM_CERTIFICATE_ONLY))
    else {
        return;
    };
    let init = node
        .contents
        .of_kind(Kind::InitConfiguration)
        .find(|init| std::sync::Arc::ptr_eq(&init.source, &file.source));
    let named = init.and_then(|init| {
        init.value(
            init.tree.at(&["nodeRegistration", "name"]),
            "nodeRegistration.name",
        )
    });
    let (assumed, place) = match named.filter(|name| !name.scalar.text.is_empty()) {
        Some(name) => (name.scalar.text.to_lowercase(), name.place()),
        None => (
            host,
            init.unwrap_or(file)
                .place(&Default::default(), "nodeRegistration.name"),
        ),
    };
    if assumed != node.name {
        sink.report(
            Finding::new(rule, State::Fragile, Some(id), place).about(Host::name(&assumed)),
        );
    }
}

/// A name such as `10.0.0.5` or `ip-10-0-0-5`, where that is or was the node's address.
pub(super) fn named_after_address<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let numbers: Vec<&str> = node.name.split(['-', '.']).collect();
    let is_own = |ip: &std::net::IpAddr| {
        node.has(*ip) || node.former(*ip).is_some() || node.advertised.contains(ip)
    };
    let spelled = numbers
        .windows(4)
        .filter_map(|four| parse_ip(&four.join(".")))
        .find(is_own);
    let Some(ip) = parse_ip(&node.name).or(spelled) else {
        return;
    };
    let written = node
        .name_override
        .clone()
        .or_else(|| node.saved_hostname())
        .filter(|(name, _)| *name == node.name);
    let place = (written.map(|(_, place)| place))
        .or_else(|| Some(node.certified_name()?.1.clone()))
        .or_else(|| Some(cluster.object_of(node)?.name_place()));
    if let Some(place) = place {
        sink.report(Finding::new(rule, State::Fragile, Some(id), place).about(Host::Ip(ip)));
    }
}

/// cloud-init sets the name again only for a new instance or new metadata, which is rare enough for a note.
pub(super) fn hostname_managed<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let setting = cloud_init(node, "preserve_hostname")
        .filter(|(value, _)| matches!(&**value, "false" | "no" | "off"));
    if let Some((_, place)) = setting.filter(|_| node.name_override.is_none() && has_flags(node)) {
        let finding =
            Finding::new(rule, State::Fragile, Some(id), place).about(Host::name(&node.name));
        sink.report(Finding {
            level: Level::Note,
            ..finding
        });
    }
}
