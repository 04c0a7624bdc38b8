//! Lines that resolve a name without DNS: in a node's `/etc/hosts`, and in a cluster's own list of hosts.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::address::{Host, is_routable};
use crate::cluster::{Client, Cluster, HostsLine, Node, NodeId};
use crate::contents::{Kind, ProgramName};
use crate::rules::check::{Check, JUDGES_PINS, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::{Freshness, abandoned, own_freshness};
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

/// The names that the cluster's programs dial, by where they dial them from.
#[derive(Default)]
pub(super) struct DialledNames {
    /// Under `None` are those that every node dials, as kube-proxy's.
    by_node: HashMap<Option<NodeId>, HashSet<Host>>,
    /// The names in etcd's peer URLs, which each member dials.
    peers: HashSet<Host>,
    members: HashSet<NodeId>,
}

impl DialledNames {
    pub(super) fn of(cluster: &Cluster) -> Self {
        let mut names = Self::default();
        for dial in &cluster.api.dials {
            // Neither a person nor a node that has yet to join keeps the cluster running.
            if !matches!(dial.client, Client::Person | Client::Joiner) {
                names.add(dial.node_id, &dial.host);
            }
        }
        for (id, node) in cluster.control_planes() {
            if let Some(api) = node.contents.program(ProgramName::ApiServer) {
                for host in api.hosts("etcd-servers") {
                    names.add(Some(id), &host);
                }
            }
            if cluster.etcd.is_shared() && node.contents.program(ProgramName::Etcd).is_some() {
                names.members.insert(id);
            }
        }
        let peers = cluster
            .etcd
            .members
            .iter()
            .flat_map(|member| member.peers.keys());
        names.peers = peers
            .filter(|host| needs_resolving(host))
            .cloned()
            .collect();
        names
    }

    fn add(&mut self, node_id: Option<NodeId>, host: &Host) {
        if needs_resolving(host) {
            self.by_node
                .entry(node_id)
                .or_default()
                .insert(host.clone());
        }
    }

    /// The first name on the line that this node dials.
    pub(super) fn on_line(&self, id: NodeId, line: &HostsLine) -> Option<Host> {
        let dials = |node_id, name: &Host| {
            self.by_node
                .get(&node_id)
                .is_some_and(|names| names.contains(name))
        };
        line.names().find(|name| {
            let is_peer = self.members.contains(&id) && self.peers.contains(name);
            is_peer || dials(Some(id), name) || dials(None, name)
        })
    }
}

fn needs_resolving(host: &Host) -> bool {
    host.ip().is_none() && !host.is_loopback()
}

/// Whether it is the node's host name, with or without a domain.
pub(super) fn is_own_name(node: &Node, name: &Host) -> bool {
    let (Some(own), Host::Name(name)) = (node.hostname(), name) else {
        return false;
    };
    own.split('.').next() == name.split('.').next()
}

pub(in crate::rules) const ENTRIES: Check = Check {
    about: "The lines of `/etc/hosts` for a name that the node's programs dial. A name is broken when all of its lines \
            are stale. Another stale line is harmless.",
    reads: JUDGES_PINS,
    detail: Some("The name."),
    ..Check::new("hosts-entries", Run::OnCluster(entries))
};

fn entries<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let dialled = DialledNames::of(cluster);
    for (id, node) in cluster.each_node() {
        let is_container = node.contents.of_kind(Kind::Container).next().is_some();
        let mut by_name: BTreeMap<Host, Vec<Finding>> = BTreeMap::new();
        for line in node
            .hosts_lines()
            .iter()
            .filter(|line| is_routable(line.ip))
        {
            let pin = Pin::new(Host::Ip(line.ip), line.place(), Some(id));
            let mut finding = sink.judge(rule, pin, freshness(cluster, line));
            // The runtime writes a container's own line again at each start.
            let is_rewritten = |name: &Host| is_container && is_own_name(node, name);
            match dialled.on_line(id, line) {
                Some(name) if !is_rewritten(&name) => {
                    let finding = finding.with_detail(&name);
                    by_name.entry(name).or_default().push(finding);
                }
                _ if finding.stale.is_some() => {
                    finding.set_state(State::Harmless);
                    finding.detail = finding.place().field.as_str().into();
                    sink.report(finding);
                }
                _ => {}
            }
        }
        for findings in by_name.into_values() {
            sink.report_failover(findings, false);
        }
    }
}

/// A line with a node's name must hold that node's address. Any other is stale only if its address was given up.
fn freshness(cluster: &Cluster, line: &HostsLine) -> Freshness {
    let named_node = line.names().find_map(|name| match name {
        Host::Name(name) => cluster.named(&name),
        Host::Ip(_) => None,
    });
    if let Some(id) = named_node
        && let Freshness::Stale(stale) =
            own_freshness(cluster, Role::Advertise, id, &Host::Ip(line.ip))
    {
        return Freshness::Stale(stale);
    }
    abandoned(cluster, line.ip)
}

pub(in crate::rules) const ADDED: Check = Check {
    about: "Notes the lines that are no Node's in a list of hosts that is written from the Nodes.",
    matches: Some("The list, in the form of `/etc/hosts`."),
    ..Check::new("added-hosts", Run::OnCluster(added))
};

fn added<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    rule.selectors.each(&cluster.shared, &mut |value| {
        for (mention, place) in value.addresses() {
            let name = value.scalar.text[mention.range.end..]
                .split_ascii_whitespace()
                .next();
            // A name without a dot may be that of a Node which was not exported.
            let is_no_nodes_name =
                name.is_some_and(|name| name.contains('.') && cluster.named(name).is_none());
            let is_no_nodes_address = mention
                .host
                .ip()
                .is_some_and(|ip| is_routable(ip) && cluster.book.owner(ip).is_none());
            if is_no_nodes_name && is_no_nodes_address {
                let finding = Finding::new(rule, State::Fragile, None, place);
                sink.report(finding.about(mention.host).only_a_note());
            }
        }
    });
}
