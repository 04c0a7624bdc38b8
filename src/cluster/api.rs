//! The cluster's API: its servers, its configured endpoint, and which hosts lead to it.
//!
//! Each question here is asked once for every pin, so each has an index. The answer must not depend on how many
//! workers a cluster has, or on the order in which they were read.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::{Client, Cluster, Dial, Node, NodeId, Ranges, Sans, dials};
use crate::address::{AddressTable, Host};
use crate::input::Place;

/// The endpoints that the cluster's configuration names, such as kubeadm's `controlPlaneEndpoint`.
#[derive(Debug, Default)]
pub(crate) struct Endpoints {
    /// In the order in which they were read.
    pub(crate) hosts: IndexSet<Host>,
    /// The one in a ConfigMap. An upgrade reads that one, and never a file's.
    pub(crate) stored: Option<(Host, Place)>,
}

#[derive(Debug, Default)]
pub(crate) struct Api {
    pub(crate) dials: Vec<Dial>,
    pub(crate) endpoints: Endpoints,
    /// The control planes.
    pub(crate) servers: Vec<NodeId>,
    /// Whether every control plane is known, at least by name and address.
    pub(crate) knows_all_servers: bool,
    /// Positions in `dials`, by the node whose file it is.
    dials_by_node: HashMap<Option<NodeId>, Vec<usize>>,
    /// The first of the dials that is an admin.conf's.
    first_admin: Option<usize>,
    /// The hosts that some admin.conf dials.
    admin_hosts: HashSet<Host>,
    /// The hosts that some kubeconfig dials without expecting them in the certificate.
    unverified: HashSet<Host>,
    /// The names in all the API servers' certificates. It is empty if they are not all known.
    sans: Sans,
    /// The networks that the servers are on.
    links: Ranges,
    /// The addresses that a server had, and that none of the cluster's nodes has.
    departed: HashSet<IpAddr>,
}

impl Api {
    pub(super) fn read(cluster: &Cluster, endpoints: Endpoints) -> Self {
        let mut api = Self {
            endpoints,
            ..Self::default()
        };
        for dial in dials::read(cluster) {
            api.add_dial(dial);
        }
        for (id, node) in cluster.each_node() {
            if node.is_control_plane {
                api.add_server(id, node);
            }
        }
        // A server with SNI certificates accepts names that the scan has not seen.
        if api
            .servers
            .iter()
            .any(|id| cluster.node(*id).has_sni_certificates())
        {
            api.sans = Sans::default();
        }

        let has_nodes = api
            .servers
            .iter()
            .any(|id| cluster.node(*id).object.is_some());
        let members = &cluster.etcd.members;
        let has_members = !members.is_empty() && members.iter().all(|member| member.node.is_some());
        // Without an endpoint kubeadm cannot add a control plane, and admin.conf then holds the node's own address.
        let has_no_endpoint = api
            .dials
            .iter()
            .any(|dial| is_admin_at_own_node(cluster, dial));
        let is_alone = has_no_endpoint && !cluster.etcd.is_shared();
        api.knows_all_servers = is_alone || has_nodes || has_members;
        api.departed = departed(cluster, &api.servers, has_nodes);
        api
    }

    fn add_dial(&mut self, dial: Dial) {
        let position = self.dials.len();
        self.dials_by_node
            .entry(dial.node_id)
            .or_default()
            .push(position);
        if dial.client == Client::Admin {
            self.first_admin.get_or_insert(position);
            self.admin_hosts.insert(dial.host.clone());
        }
        if dial.expects.as_ref() != Some(&dial.host) {
            self.unverified.insert(dial.host.clone());
        }
        self.dials.push(dial);
    }

    fn add_server(&mut self, id: NodeId, node: &Node) {
        self.servers.push(id);
        if let Some(certificate) = node.api_certificate() {
            self.sans.add(&certificate.names);
        }
        for link in node.addresses.iter().filter_map(|address| address.link()) {
            self.links.insert(link);
        }
    }

    /// The dials in one node's files, or with `None`, those in ConfigMaps and loose files.
    pub(crate) fn dials_of(&self, node_id: Option<NodeId>) -> impl Iterator<Item = &Dial> {
        let positions = self.dials_by_node.get(&node_id).into_iter().flatten();
        positions.map(|position| &self.dials[*position])
    }

    /// The first admin.conf's way to the API.
    pub(crate) fn admin_dial(&self) -> Option<&Dial> {
        self.first_admin.map(|position| &self.dials[position])
    }

    pub(crate) fn admin_conf_dials(&self, host: &Host) -> bool {
        self.admin_hosts.contains(host)
    }

    pub(crate) fn is_endpoint(&self, host: &Host) -> bool {
        self.endpoints.hosts.contains(host)
    }

    /// Whether a client of this host is certain to be refused or unanswered, because no API server's certificate
    /// names it. An endpoint that several servers share is in each one's certificate.
    pub(crate) fn refuses(&self, host: &Host) -> bool {
        !self.sans.is_empty() && !self.sans.cover(host) && !self.unverified.contains(host)
    }

    pub(crate) fn is_on_a_servers_link(&self, ip: IpAddr) -> bool {
        self.links.contains(ip)
    }

    /// Whether an API server had the address, and no node has it now.
    pub(crate) fn has_departed(&self, ip: IpAddr) -> bool {
        self.departed.contains(&ip)
    }
}

fn is_admin_at_own_node(cluster: &Cluster, dial: &Dial) -> bool {
    let (Client::Admin, Some(id), Some(ip)) = (dial.client, dial.node_id, dial.host.ip()) else {
        return false;
    };
    cluster.node(id).has_or_had(ip)
}

/// The servers' addresses that some worker remembers and that no node has.
fn departed(cluster: &Cluster, servers: &[NodeId], has_nodes: bool) -> HashSet<IpAddr> {
    let servers = || servers.iter().map(|id| cluster.node(*id));
    let scanned = servers().filter(|server| server.is_complete).count();
    let addresses = servers().flat_map(|server| &server.addresses);
    let present: AddressTable<()> = addresses.map(|address| (address.ip, ())).collect();

    let mut departed = HashSet::default();
    for worker in cluster.nodes.iter().filter(|node| !node.is_control_plane) {
        // Without the Nodes, an address that no scanned server has may be that of a server that was not scanned.
        if !has_nodes && worker.known_servers.len() > scanned {
            continue;
        }
        for &ip in &worker.known_servers {
            // A Node lists one network only. On a link where no server is listed, this may be a server's second
            // address.
            let links = worker.addresses.iter().filter_map(|address| address.link());
            let may_be_second_address = links
                .filter(|link| link.contains(ip))
                .any(|link| present.inside(link.into()).is_empty());
            let is_in_use = cluster.book.owner(ip).is_some() || cluster.book.is_virtual(ip);
            if !may_be_second_address && !is_in_use {
                departed.insert(ip);
            }
        }
    }
    departed
}
