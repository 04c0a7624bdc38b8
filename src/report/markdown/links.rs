//! Who dials whom at which address, as the diagram shows it.
//!
//! The links come from three places: the kubeconfigs, etcd's member list, and the findings about any other setting that
//! is dialled, such as a balancer's backends. In a repository, a file that repeats a declared address counts too.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use crate::address::{Host, is_routable, leading_port};
use crate::audit::Judged;
use crate::cluster::{Client, Cluster, Dial, NodeId};
use crate::input::Place;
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
    add_kubeconfigs(&mut clients, judged);
    add_etcd_peers(&mut clients, &judged.cluster);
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

fn add_kubeconfigs(clients: &mut Clients, judged: &Judged) {
    let cluster = &judged.cluster;
    let mut states = HashMap::default();
    for finding in &judged.findings {
        let state = LinkState::of(finding, cluster);
        if state != LinkState::Unmarked {
            for place in &finding.locations {
                // Findings come with the gravest first.
                states.entry(place.identity()).or_insert(state);
            }
        }
    }
    for dial in &cluster.api.dials {
        let state = states.get(&dial.place.identity()).copied();
        if !dial.is_of_this_cluster && state.is_none() {
            continue;
        }
        let ip = dialled_address(cluster, dial);
        let state = state.unwrap_or_else(|| state_without_finding(cluster, ip));
        let target = LinkEnd {
            state,
            host: dial.host.clone(),
            port: Some(dial.port),
            node: ip.and_then(|ip| meant_node(cluster, ip, state)),
        };
        let name = match dial.client {
            Client::Joiner => "joining nodes",
            Client::Other => dial.place.source.file_name(),
            client => client.name(),
        };
        clients
            .entry((target, dial.node_id))
            .or_default()
            .insert(name.into());
    }
}

/// For a name, what the client's hosts file says. A ConfigMap is for every node, so a control plane's file stands in.
fn dialled_address(cluster: &Cluster, dial: &Dial) -> Option<IpAddr> {
    if let Some(ip) = dial.host.ip() {
        return Some(ip);
    }
    let id = dial.node_id.or(cluster.api.servers.first().copied())?;
    cluster.node(id).resolve(&dial.host).first().copied()
}

/// The finding may be ignored, or be about the hosts file, and the link is stale all the same.
fn state_without_finding(cluster: &Cluster, ip: Option<IpAddr>) -> LinkState {
    match ip {
        Some(ip) if cluster.is_surely_former(ip) && cluster.book.owner(ip).is_none() => {
            LinkState::Stale
        }
        _ => LinkState::Unmarked,
    }
}

fn add_etcd_peers(clients: &mut Clients, cluster: &Cluster) {
    // Nobody dials the only member.
    if cluster.etcd.members.len() < 2 {
        return;
    }
    for member in &cluster.etcd.members {
        for host in member.peers.keys() {
            let target = LinkEnd {
                state: if member.is_stale {
                    LinkState::Stale
                } else {
                    LinkState::Unmarked
                },
                host: host.clone(),
                port: None,
                node: member.node,
            };
            clients
                .entry((target, None))
                .or_default()
                .insert("etcd peers".into());
        }
    }
}

fn add_other_settings(clients: &mut Clients, judged: &Judged) {
    let cluster = &judged.cluster;
    let kubeconfigs = cluster.api.dials.iter().map(|dial| dial.place.identity());
    let mut told: HashSet<_> = kubeconfigs.collect();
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
        let is_repeated = is_declared || cluster.roster.retired.contains_key(&ip);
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
