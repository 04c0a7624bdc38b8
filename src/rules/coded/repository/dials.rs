//! Addresses that are dialled as if they were the cluster's, and that the repository gives to nothing in it.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::{certain_entries, node_networks};
use crate::address::{Host, is_routable};
use crate::cluster::Cluster;
use crate::input::Place;
use crate::layout::Owner;
use crate::repository::Roster;
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

/// etcd, the node exporter, kube-proxy, the kubelet, the controller manager and the scheduler.
const PORTS_OF_NODES: [u16; 7] = [2379, 2381, 9100, 10249, 10250, 10257, 10259];
const API_PORT: u16 = 6443;

const OF_NODES: Parameter = Parameter {
    name: "of_nodes",
    about: "Targets that can only be nodes, whatever their port.",
};

pub(in crate::rules) const ENDPOINT: Check = Check {
    variant: Some("api"),
    about: "An API endpoint that is neither the virtual IP nor a control plane, in a repository that declares those. \
            It looks at declared endpoints, at the rule's matches, and at port 6443 on the nodes' network.",
    matches: Some("Further places where a client is given the API's address."),
    other: Some("The address that the repository declares for the API."),
    ..Check::new("undeclared-target", Run::OnRepository(endpoint))
};

pub(in crate::rules) const SCRAPED: Check = Check {
    variant: Some("scrape"),
    about: "A target on the declared nodes' network that nothing declares. It counts if it is listed beside a node with \
            the same port, if it can only be a node, or if it has a port of a node's programs and is named nowhere else.",
    matches: Some("The targets."),
    parameters: &[OF_NODES],
    other: Some("The nodes' network."),
    ..Check::new("undeclared-target", Run::OnRepository(scraped))
};

fn endpoint<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let roster = &cluster.roster;
    let servers = certain_entries(roster).filter(|entry| entry.owner <= Owner::ControlPlane);
    let Some(server) = servers.min_by_key(|entry| entry.owner) else {
        return;
    };
    let networks = node_networks(roster);
    let mut dials = rule.selectors.addresses(&cluster.shared);
    // A client of the declared endpoint is right whatever that is, so only the endpoint itself is judged.
    dials.retain(|(ip, place)| {
        !roster.of(*ip).any(|entry| {
            entry.owner == Owner::Endpoint && !place.field.ends_with(&*entry.address.key)
        })
    });
    for file in &roster.files {
        for address in file.addresses.iter().filter(|address| !address.is_remark) {
            // An installer that is told an endpoint often sets up the virtual IP for it.
            let is_endpoint = address.owner() == Some(Owner::Endpoint)
                && (address.is_certain() || server.owner == Owner::VirtualIp);
            let is_client = address.port == Some(API_PORT)
                && networks.contains(address.ip)
                && !roster.is(address.ip, Owner::Endpoint);
            if is_endpoint || is_client {
                dials.push((address.ip, file.place(address)));
            }
        }
    }
    for (ip, place) in dials {
        if ip.is_ipv4() == server.address.ip.is_ipv4() && !may_lead_to_api(cluster, ip) {
            let finding = Finding::new(rule, State::Fragile, None, place).about(Host::Ip(ip));
            sink.report(finding.against(server.address.ip).citing([server.place()]));
        }
    }
}

/// A machine that is no node may be a balancer, and a node of no known role a control plane.
fn may_lead_to_api(cluster: &Cluster, ip: IpAddr) -> bool {
    let roster = &cluster.roster;
    let knows_roles = || certain_entries(roster).any(|entry| entry.owner == Owner::ControlPlane);
    let is_worker = roster
        .owner(ip)
        .is_some_and(|entry| entry.owner == Owner::Node && entry.address.is_certain());
    if is_worker && knows_roles() {
        return roster.is(ip, Owner::ControlPlane);
    }
    let mut owners = roster.of(ip).map(|entry| entry.owner);
    !is_routable(ip)
        || cluster.book.is_virtual(ip)
        || cluster.has_or_had_owner(ip)
        || cluster.book.services.contains(ip)
        || owners.any(|owner| !matches!(owner, Owner::Endpoint | Owner::Pool))
}

struct Dialled {
    ip: IpAddr,
    port: Option<u16>,
    place: Place,
}

impl Dialled {
    /// Equal for the targets of one list that have one port.
    fn list(&self) -> (&str, Option<&str>, &str, Option<u16>) {
        (
            &self.place.source.path,
            self.place.object.as_deref(),
            &self.place.field,
            self.port,
        )
    }
}

fn scraped<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let roster = &cluster.roster;
    let networks = node_networks(roster);
    // Nodes that are only guessed at may be some of many.
    if !certain_entries(roster).any(|entry| entry.owner.is_node()) {
        return;
    }
    let mut targets = Vec::new();
    rule.selectors.each(&cluster.shared, &mut |value| {
        for (mention, place) in value.addresses() {
            targets.extend(mention.host.ip().map(|ip| Dialled {
                ip,
                port: mention.port,
                place,
            }));
        }
    });
    let is_node = |ip| roster.of(ip).any(|entry| entry.owner.is_node());
    let with_nodes: HashSet<_> = targets
        .iter()
        .filter(|target| is_node(target.ip))
        .map(Dialled::list)
        .collect();
    let files_naming = count_files(roster);

    let mut suspects = rule.with(&OF_NODES).addresses(&cluster.shared);
    for target in &targets {
        let has_nodes_port = target
            .port
            .is_some_and(|port| PORTS_OF_NODES.contains(&port));
        let is_named_nowhere_else = files_naming.get(&target.ip).is_none_or(|files| *files == 1);
        if (with_nodes.contains(&target.list()) || has_nodes_port) && is_named_nowhere_else {
            suspects.push((target.ip, target.place.clone()));
        }
    }
    for (ip, place) in suspects {
        if let Some(network) = networks.around(ip)
            && roster.owner(ip).is_none()
            && !cluster.knows(ip)
        {
            let finding = Finding::new(rule, State::Fragile, None, place).about(Host::Ip(ip));
            sink.report(finding.against(format!("{}/{}", network.network(), network.prefix())));
        }
    }
}

/// In how many files each address is used.
fn count_files(roster: &Roster) -> HashMap<IpAddr, usize> {
    let mut counts = HashMap::default();
    for file in &roster.files {
        let used = file.addresses.iter().filter(|address| !address.is_remark);
        for ip in used.map(|address| address.ip).collect::<HashSet<_>>() {
            *counts.entry(ip).or_default() += 1;
        }
    }
    counts
}
