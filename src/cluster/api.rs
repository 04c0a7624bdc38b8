//! Who dials the API server at which host, and which hosts its certificates allow.

use std::net::IpAddr;

use foldhash::HashSet;

use super::{Cluster, Node, NodeId};
use crate::address::Host;
use crate::input::Place;
use crate::layout::{Document, Kind, KubeadmMap, ProgramName};
use crate::syntax::{Tree, yaml};

/// One kubeconfig's way to the API.
#[derive(Clone, Debug)]
pub(crate) struct Dial {
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) place: Place,
    /// The node whose file it is; `None` for a ConfigMap or a loose file.
    pub(crate) node_id: Option<NodeId>,
    /// The program that dials, or the ConfigMap's name.
    pub(crate) client: compact_str::CompactString,
    /// The host that it expects in the certificate; `None` if it does not check.
    pub(crate) expects: Option<Host>,
    /// False for a personal kubeconfig that names no authority, and so may be another cluster's.
    pub(crate) is_certain: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Api {
    pub(crate) dials: Vec<Dial>,
    /// The configured endpoint, from each place that names one.
    pub(crate) endpoints: Vec<(Host, Place)>,
    /// Whether every control plane is known, at least by name and address.
    pub(crate) knows_all_servers: bool,
    pub(crate) servers: Vec<NodeId>,
    /// The names in the API servers' certificates; empty if none was read.
    certified: HashSet<Host>,
    wildcards: Vec<Host>,
    /// Hosts that some kubeconfig dials without expecting them in the certificate.
    unchecked: HashSet<Host>,
    administered: HashSet<Host>,
    /// Addresses that a server had, and that none of the cluster's Nodes has.
    departed: HashSet<IpAddr>,
}

impl Api {
    pub(super) fn read(cluster: &Cluster, endpoints: Vec<(Host, Place)>) -> Self {
        let mut api = Self {
            endpoints,
            ..Self::default()
        };
        for (node_id, contents) in cluster.contents() {
            for config in contents
                .of_kind(Kind::Kubeconfig)
                .filter(|config| !config.program.is_empty())
            {
                api.add(config, &config.tree, node_id, &config.program);
            }
        }
        for (name, key) in [
            (KubeadmMap::KubeProxy, "kubeconfig.conf"),
            (KubeadmMap::ClusterInfo, "kubeconfig"),
        ] {
            let Some(map) = cluster.config_map(name) else {
                continue;
            };
            let nested = map
                .tree
                .at(&["data", key])
                .scalar()
                .map(|text| yaml::nested(&map.source.text, text));
            nested
                .iter()
                .flatten()
                .for_each(|config| api.add(map, config, None, name.name()));
        }
        api.administered = api
            .dials
            .iter()
            .filter(|dial| dial.client == "kubeadm")
            .map(|dial| dial.host.clone())
            .collect();
        api.servers = cluster
            .each_node()
            .filter(|(_, node)| node.is_control_plane)
            .map(|(id, _)| id)
            .collect();
        let mut has_other_certificates = false;
        for node in api.servers.iter().map(|id| cluster.node(*id)) {
            has_other_certificates |= node
                .contents
                .program(ProgramName::ApiServer)
                .is_some_and(|api| api.get("tls-sni-cert-key").is_some());
            let certificate = node
                .contents
                .api_certificate()
                .and_then(|file| file.certificate.as_ref());
            api.certified.extend(
                certificate
                    .iter()
                    .flat_map(|certificate| certificate.names.clone()),
            );
        }
        if has_other_certificates {
            api.certified.clear();
        }
        api.wildcards = api
            .certified
            .iter()
            .filter(|name| matches!(name, Host::Name(name) if name.starts_with('*')))
            .cloned()
            .collect();

        // Without an endpoint kubeadm cannot add a control plane, and admin.conf then holds the node's own address.
        let is_own = |dial: &Dial, id: NodeId| {
            dial.host
                .ip()
                .is_some_and(|ip| cluster.node(id).has(ip) || cluster.node(id).former(ip).is_some())
        };
        let is_alone = !cluster.etcd.is_shared()
            && api.dials.iter().any(|dial| {
                dial.client == "kubeadm" && dial.node_id.is_some_and(|id| is_own(dial, id))
            });
        let has_objects = api
            .servers
            .iter()
            .any(|id| cluster.node(*id).object.is_some());
        let has_members = !cluster.etcd.members.is_empty()
            && cluster
                .etcd
                .members
                .iter()
                .all(|member| member.node.is_some());
        api.knows_all_servers = is_alone || has_objects || has_members;
        api.departed = departed(cluster, &api.servers, has_objects);
        api
    }

    fn add(&mut self, document: &Document, config: &Tree, node_id: Option<NodeId>, client: &str) {
        for entry in config
            .get("clusters")
            .items()
            .iter()
            .map(|entry| entry.get("cluster"))
        {
            let Some(server) = document.value(entry.get("server"), "server") else {
                continue;
            };
            for (mention, place) in server.hosts() {
                let is_checked = !entry.get("insecure-skip-tls-verify").is_true()
                    && !server.scalar.text.starts_with("http:");
                let expects = Host::parse(entry.get("tls-server-name").text())
                    .or(Some(mention.host.clone()))
                    .filter(|_| is_checked);
                if expects.as_ref() != Some(&mention.host) {
                    self.unchecked.insert(mention.host.clone());
                }
                self.dials.push(Dial {
                    host: mention.host,
                    port: mention.port.unwrap_or(443),
                    place,
                    node_id,
                    client: client.into(),
                    expects,
                    is_certain: document.is_of_this_cluster(),
                });
            }
        }
    }

    /// Whether a client of this host is certain to be refused or unanswered, because no API server's certificate
    /// names it. An endpoint that several servers share is in each one's certificate.
    pub(crate) fn refuses(&self, host: &Host) -> bool {
        let is_named = self.certified.contains(host)
            || self.wildcards.iter().any(|name| name.is_san_for(host));
        !self.certified.is_empty() && !is_named && !self.unchecked.contains(host)
    }

    pub(crate) fn has_departed(&self, ip: IpAddr) -> bool {
        self.departed.contains(&ip)
    }

    /// Whether some node's admin.conf dials this host.
    pub(crate) fn administered_at(&self, host: &Host) -> bool {
        self.administered.contains(host)
    }

    pub(crate) fn is_endpoint(&self, host: &Host) -> bool {
        self.endpoints
            .iter()
            .take(16)
            .any(|(endpoint, _)| endpoint == host)
    }
}

/// The servers' addresses that some worker remembers and no node has. Without the Nodes, that counts only when at
/// least as many servers were scanned as the worker remembers.
fn departed(cluster: &Cluster, servers: &[NodeId], has_objects: bool) -> HashSet<IpAddr> {
    let present: Vec<IpAddr> = servers
        .iter()
        .flat_map(|id| &cluster.node(*id).addresses)
        .map(|address| address.ip)
        .take(64)
        .collect();
    let is_gone = |node: &Node, ip: IpAddr| {
        // A Node lists one network only. On a link where no server is listed, the address may be a server's second.
        let mut links = node.addresses.iter().filter(|link| link.is_on_link(ip));
        let is_comparable = links.all(|link| present.iter().any(|server| link.is_on_link(*server)));
        is_comparable && cluster.book.owner(ip).is_none() && !cluster.book.is_virtual(ip)
    };
    let scanned = servers
        .iter()
        .filter(|id| cluster.node(**id).is_complete)
        .count();
    let is_decidable = |node: &&Node| {
        !node.is_control_plane
            && (has_objects || node.known_servers.iter().collect::<HashSet<_>>().len() <= scanned)
    };
    let gone = cluster.nodes.iter().filter(is_decidable).flat_map(|node| {
        node.known_servers
            .iter()
            .filter(move |ip| is_gone(node, **ip))
    });
    gone.copied().collect()
}
