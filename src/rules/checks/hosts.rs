//! The lines of `/etc/hosts` that resolve a name which the cluster dials.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;

use crate::address::{Host, is_routable, parse_ip};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;
use crate::layout::{Kind, ProgramName};
use crate::rules::freshness::{Freshness, abandoned, own_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Role;
use crate::rules::{Finding, Rule, State};

struct Line {
    ip: IpAddr,
    place: Place,
    names: Vec<Host>,
}

fn lines(node: &Node) -> Vec<Line> {
    let mut found = Vec::new();
    for file in node.contents.of_kind(Kind::Hosts) {
        for entry in file.tree.items() {
            let Some(ip) = parse_ip(entry.get("address").text()) else {
                continue;
            };
            let names: Vec<Host> = entry
                .get("names")
                .scalars()
                .filter_map(|name| Host::parse(&name.text))
                .collect();
            let field = names.first().map(ToString::to_string).unwrap_or_default();
            found.push(Line {
                ip,
                place: file.place(entry.get("address"), &field),
                names,
            });
        }
    }
    found
}

/// The names that each node's programs dial; under `None`, those that every node's do.
fn dialled_names(cluster: &Cluster) -> HashMap<Option<NodeId>, Vec<Host>> {
    let mut names: HashMap<Option<NodeId>, Vec<Host>> = HashMap::default();
    let mut add = |node_id, host: &Host| {
        if host.ip().is_none() && !host.is_loopback() {
            let known = names.entry(node_id).or_default();
            known.extend((known.len() < 64 && !known.contains(host)).then(|| host.clone()));
        }
    };
    let is_node_client = |client: &str| client != "kubectl" && client != "cluster-info";
    cluster
        .api
        .dials
        .iter()
        .filter(|dial| is_node_client(&dial.client))
        .for_each(|dial| add(dial.node_id, &dial.host));
    for (id, node) in cluster
        .each_node()
        .filter(|(_, node)| node.is_control_plane)
    {
        node.contents
            .program(ProgramName::ApiServer)
            .iter()
            .flat_map(|api| api.hosts("etcd-servers"))
            .for_each(|host| add(Some(id), &host));
        if cluster.etcd.is_shared() && node.contents.program(ProgramName::Etcd).is_some() {
            cluster
                .etcd
                .members
                .iter()
                .take(16)
                .flat_map(|member| &member.peers)
                .for_each(|(host, _)| add(Some(id), host));
        }
    }
    names
}

fn dialled_on<'a>(
    names: &HashMap<Option<NodeId>, Vec<Host>>,
    id: NodeId,
    line: &'a Line,
) -> Option<&'a Host> {
    line.names.iter().find(|name| {
        [Some(id), None]
            .iter()
            .any(|node_id| names.get(node_id).is_some_and(|known| known.contains(name)))
    })
}

fn is_own_name(node: &Node, name: &Host) -> bool {
    let short = |name: &str| name.split('.').next().map(str::to_owned);
    node.hostname()
        .is_some_and(|own| short(&own) == short(&name.to_string()))
}

pub(super) fn entries<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let names = dialled_names(cluster);
    for (id, node) in cluster.each_node() {
        // The container runtime writes a container's own line at each start.
        let is_container = node.contents.of_kind(Kind::Container).next().is_some();
        let mut by_name: BTreeMap<Host, Vec<Finding>> = BTreeMap::new();
        for line in lines(node).into_iter().filter(|line| is_routable(line.ip)) {
            let named = line.names.iter().find_map(|name| {
                if let Host::Name(name) = name {
                    cluster.named(name)
                } else {
                    None
                }
            });
            let freshness = match named
                .map(|named| own_freshness(cluster, Role::Advertise, named, &Host::Ip(line.ip)))
            {
                Some(Freshness::Stale(stale)) => Freshness::Stale(stale),
                _ => abandoned(cluster, line.ip),
            };
            let dialled = dialled_on(&names, id, &line)
                .filter(|name| !is_container || !is_own_name(node, name));
            let mut finding = sink.pin(
                rule,
                Some(id),
                Host::Ip(line.ip),
                line.place.clone(),
                freshness,
            );
            finding.detail = dialled
                .or(line.names.first())
                .map(ToString::to_string)
                .unwrap_or_default();
            if let Some(name) = dialled {
                by_name.entry(name.clone()).or_default().push(finding);
            } else if finding.stale.is_some() {
                finding.restate(State::Harmless);
                sink.report(finding);
            }
        }
        by_name
            .into_values()
            .for_each(|findings| sink.report_failover(findings, false));
    }
}

/// The last value of a setting in cloud-init's files; `None` if it is unset or cloud-init is off.
pub(super) fn cloud_init(node: &Node, key: &str) -> Option<(String, Place)> {
    let is_on = node
        .contents
        .of_kind(Kind::CloudInitDisabled)
        .next()
        .is_none();
    let files = node
        .contents
        .of_kind(Kind::CloudInit)
        .filter(|file| is_on && file.tree.get(key).scalar().is_some());
    files.last().map(|file| {
        (
            file.tree.get(key).text().to_lowercase(),
            file.place(file.tree.get(key), key),
        )
    })
}

/// Whether DNS knows the name too cannot be seen from files, so this is never more than a warning.
pub(super) fn rewritten<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let names = std::cell::LazyCell::new(|| dialled_names(cluster));
    for (id, node) in cluster.each_node() {
        let setting = cloud_init(node, "manage_etc_hosts")
            .filter(|(value, _)| matches!(&**value, "true" | "yes" | "on" | "template"));
        let Some((_, setting)) = setting else {
            continue;
        };
        let is_in_template = |name: &Host| {
            let mut words = node
                .contents
                .of_kind(Kind::HostsTemplate)
                .flat_map(|template| crate::syntax::hosts::rows(&template.source.text))
                .flatten();
            words.any(|word| Host::parse(&word.text).as_ref() == Some(name))
        };
        for line in lines(node) {
            if let Some(name) = dialled_on(&names, id, &line)
                .filter(|name| !is_own_name(node, name) && !is_in_template(name))
            {
                let finding = Finding::new(rule, State::Fragile, Some(id), line.place.clone())
                    .about(name.clone());
                sink.report(finding.citing([setting.clone()]));
            }
        }
    }
}
