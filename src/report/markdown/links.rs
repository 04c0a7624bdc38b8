//! Who dials whom at which address, as the diagram shows it.
//!
//! These are the links that decide the verdicts, and beside them the findings about any other setting that is dialled,
//! such as a balancer's backends. In a repository, a file that repeats a declared address counts too.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use foldhash::HashSet;

use crate::address::{Host, is_routable, leading_port};
use crate::audit::Judged;
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;
use crate::layout::Service;
use crate::links::{self, Reason};
use crate::report::place_names::object_name;
use crate::rules::{Finding, Role};

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LinkState {
    /// Its address is proven out of date.
    Stale,
    /// It fails for another reason.
    Broken,
    /// Its address looks wrong, without proof.
    Suspect,
    /// Nothing shows that it works.
    Unproven,
    /// No finding says anything against it.
    Unmarked,
}

impl LinkState {
    fn of(finding: &Finding, cluster: &Cluster) -> Self {
        match finding.stale {
            Some(stale) if !stale.is_proven => Self::Suspect,
            Some(_) if finding.was_right_once(cluster) => Self::Stale,
            _ if finding.is_broken() => Self::Broken,
            Some(_) => Self::Suspect,
            None => Self::Unmarked,
        }
    }
}

/// The far end of a link.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LinkEnd {
    pub(super) state: LinkState,
    pub(super) host: Host,
    pub(super) port: Option<u16>,
    /// The node that is meant, which for a stale address is not the one that has it now.
    pub(super) node: Option<NodeId>,
}

/// Clients that dial one target, with the nodes that each run exactly those.
pub(super) struct DiagramLink {
    pub(super) nodes: Vec<NodeId>,
    pub(super) clients: BTreeSet<String>,
    pub(super) target: LinkEnd,
}

/// The clients of each target, by the node that they are on.
type Clients = BTreeMap<(LinkEnd, Option<NodeId>), BTreeSet<String>>;

/// The worst come first.
pub(super) fn links(judged: &Judged) -> Vec<DiagramLink> {
    let mut clients = Clients::new();
    add_links(&mut clients, judged);
    add_other_settings(&mut clients, judged);

    let mut folded: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for ((target, node), names) in clients {
        folded.entry((target, names)).or_default().extend(node);
    }
    let mut links = Vec::new();
    for ((target, clients), nodes) in folded {
        links.push(DiagramLink {
            nodes,
            clients,
            target,
        });
    }
    links
}

fn add_links(clients: &mut Clients, judged: &Judged) {
    let cluster = &judged.cluster;
    for link in &judged.links.all {
        let is_stale = link
            .answers
            .iter()
            .any(|answer| matches!(answer.reason, Reason::Stale | Reason::OneWay));
        let state = match link.state() {
            // Behind a proxy on loopback, it is the proxy's own setting that is stale.
            _ if is_stale && !link.host.is_loopback() => LinkState::Stale,
            links::LinkState::Failed => LinkState::Broken,
            links::LinkState::Unknown => LinkState::Unproven,
            links::LinkState::Proven => LinkState::Unmarked,
        };
        // What the servers announce gives an arrow for each pair of nodes, which would bury the rest.
        let is_configured = link.layout.server == Service::EtcdPeer
            || (link.layout.server == Service::Api && !link.layout.dials.is_empty());
        let is_to_itself = link.host.is_loopback() && link.to == link.from;
        if is_to_itself
            || (!is_configured && matches!(state, LinkState::Unmarked | LinkState::Unproven))
        {
            continue;
        }
        let node = link
            .to
            .or_else(|| meant_node(cluster, link.host.ip()?, state));
        let target = LinkEnd {
            state,
            host: link.host.clone(),
            port: Some(link.port).filter(|port| *port != 0),
            node,
        };
        clients
            .entry((target, link.from))
            .or_default()
            .insert(link.layout.client.clone());
    }
}

fn add_other_settings(clients: &mut Clients, judged: &Judged) {
    let cluster = &judged.cluster;
    let mut told: HashSet<_> = judged
        .links
        .all
        .iter()
        .map(|link| link.place.identity())
        .collect();
    // A declaration says whose an address is, and dials nothing.
    for entry in cluster
        .roster
        .entries()
        .filter(|entry| entry.owner.is_of_cluster())
    {
        told.insert(entry.place().identity());
    }
    for finding in &judged.findings {
        let Some(ip) = finding.ip().filter(|ip| is_routable(*ip)) else {
            continue;
        };
        let is_declared = cluster
            .roster
            .owner(ip)
            .is_some_and(|entry| entry.owner.is_of_cluster());
        let is_repeated = is_declared || cluster.roster.change.addresses.contains_key(&ip);
        let is_dialled =
            finding.rule.role == Some(Role::Dial) || (is_repeated && finding.is_in_unknown_place());
        if !is_dialled || told.contains(&finding.place().identity()) {
            continue;
        }
        let (host, state) = (Host::Ip(ip), LinkState::of(finding, cluster));
        let (node, place) = (meant_node(cluster, ip, state), finding.place());
        // A node's ways to itself, such as probes, and the sound lines of every hosts file would bury the rest.
        let is_to_itself = node.is_some() && node == finding.node;
        let is_sound_name = state == LinkState::Unmarked && place.source.file_name() == "hosts";
        if is_to_itself || is_sound_name {
            continue;
        }
        let target = LinkEnd {
            state,
            host,
            port: port_at(place),
            node,
        };
        clients
            .entry((target, finding.node))
            .or_default()
            .insert(client_at(place));
    }
}

fn port_at(place: &Place) -> Option<u16> {
    leading_port(place.source.text.get(place.span.end as usize..)?)
}

/// The object that holds a setting, or else its file.
fn client_at(place: &Place) -> String {
    object_name(place).unwrap_or_else(|| place.source.file_name().into())
}

fn meant_node(cluster: &Cluster, ip: IpAddr, state: LinkState) -> Option<NodeId> {
    if cluster.book.is_virtual(ip) {
        return None;
    }
    let former_owner = cluster.former(ip).and_then(|(id, _)| id);
    if state == LinkState::Stale {
        former_owner
    } else {
        cluster.book.owner(ip)
    }
}
