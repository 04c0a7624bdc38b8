//! Follows one call from its client, through any proxy on the way, to its server, and asks the questions at each step.

use std::net::IpAddr;
use std::sync::atomic::{AtomicI64, Ordering};

use foldhash::{HashMap, HashSet};

use super::Link;
use super::answer::{Answer, Reason, worst};
use super::calls::{Call, MOST_SERVERS, Target};
use super::clock::Clock;
use super::scene::Scene;
use super::servers::{KUBELET_PORT, Server, Servers};
use crate::address::{Host, is_public, is_routable};
use crate::cluster::NodeId;
use crate::contents::{KUBEADM_LAYOUT, Kind, ProgramName};
use crate::layout::Service;

pub(super) struct Judge<'a, 'r> {
    pub(super) scene: Scene<'a>,
    pub(super) servers: &'a Servers<'r>,
    pub(super) clock: Clock,
    /// The nodes that reach the API at a public address, and so may be at another site.
    pub(super) outside: HashSet<NodeId>,
    /// The dialled names that some node has in its hosts file.
    pub(super) in_hosts_files: HashSet<Host>,
    /// Whether `--kubectl` fetched some of the cluster's objects.
    pub(super) has_kubectls_objects: bool,
    pub(super) has_node_objects: bool,
    /// The scanned node that has each virtual IP now.
    pub(super) virtual_ip_holders: HashMap<IpAddr, NodeId>,
    pub(super) days_left: AtomicI64,
}

/// One step of a call: the client's own, or a proxy's on its behalf.
#[derive(Clone, Copy)]
pub(super) struct Hop<'h> {
    pub(super) call: &'h Call<'h, 'h>,
    pub(super) target: &'h Target<'h>,
    pub(super) from: Option<NodeId>,
    pub(super) host: &'h Host,
    pub(super) port: u16,
    pub(super) proxies: usize,
}

/// Where one way ends, and what was found along it.
#[derive(Default)]
pub(super) struct Way {
    pub(super) answers: Vec<Answer>,
    pub(super) to: Option<NodeId>,
}

impl Way {
    pub(super) fn of(answer: Answer, to: Option<NodeId>) -> Self {
        Self {
            answers: vec![answer],
            to,
        }
    }

    pub(super) fn after(mut self, earlier: impl IntoIterator<Item = Answer>) -> Self {
        self.answers.splice(..0, earlier);
        self
    }
}

/// The best of several ways that stand in for each other, and of equals the first.
pub(super) fn best(ways: impl Iterator<Item = Way>) -> Option<Way> {
    ways.min_by_key(|way| std::cmp::Reverse(worst(&way.answers)))
}

impl<'a, 'r> Judge<'a, 'r> {
    pub(super) fn new(
        scene: Scene<'a>,
        servers: &'a Servers<'r>,
        calls: &[Call],
        clock: Clock,
    ) -> Self {
        let (mut outside, mut in_hosts_files) = (HashSet::default(), HashSet::default());
        for call in calls {
            let (Some(id), target) = (call.from, &call.targets[0]) else {
                continue;
            };
            let is_nodes_own = target.meant.is_none() && !call.when.is_empty();
            if is_nodes_own
                && call.layout.server == Service::Api
                && target.host.ip().is_some_and(is_public)
            {
                outside.insert(id);
            }
            if target.host.ip().is_none()
                && !in_hosts_files.contains(&target.host)
                && scene
                    .node(id)
                    .resolve(&target.host)
                    .into_iter()
                    .any(is_routable)
            {
                in_hosts_files.insert(target.host.clone());
            }
        }
        let mut virtual_ip_holders = HashMap::default();
        for (id, node) in scene
            .cluster
            .each_node()
            .filter(|(id, _)| scene.is_scanned(*id))
        {
            for own in node
                .addresses
                .iter()
                .filter(|own| scene.cluster.book.is_virtual(own.ip))
            {
                virtual_ip_holders.entry(own.ip).or_insert(id);
            }
        }
        Self {
            scene,
            servers,
            clock,
            virtual_ip_holders,
            outside,
            in_hosts_files,
            has_kubectls_objects: scene
                .cluster
                .shared
                .sources()
                .any(|source| source.has_whole_lists()),
            has_node_objects: scene.cluster.nodes.iter().any(|node| node.object.is_some()),
            days_left: AtomicI64::new(i64::MAX),
        }
    }

    pub(super) fn days_left(&self) -> Option<i64> {
        Some(self.days_left.load(Ordering::Relaxed)).filter(|days| *days != i64::MAX)
    }

    pub(super) fn link<'l>(&self, call: &Call<'_, 'l>) -> Link<'l> {
        let mut chosen: Option<(&Target, Way)> = None;
        for target in call.targets.iter().take(MOST_SERVERS) {
            let way = self.follow(call, target);
            if chosen
                .as_ref()
                .is_none_or(|(_, best)| worst(&way.answers) > worst(&best.answers))
            {
                chosen = Some((target, way));
            }
        }
        let (target, mut way) = chosen.unwrap_or((&call.targets[0], Way::default()));
        way.answers.extend(self.clients_certificates(call, target));
        way.answers.extend(self.signs_at_client(call));
        let mut link = Link {
            layout: call.layout,
            when: call.when,
            from: call.from,
            to: target.meant.or(way.to),
            host: target.host.clone(),
            port: target.port,
            place: target.place.clone(),
            answers: way.answers,
        };
        let unstarted = self.never_started(&link);
        link.answers.splice(..0, unstarted);
        self.take_test(call, &mut link);
        link
    }

    fn follow(&self, call: &Call, target: &Target) -> Way {
        let hop = Hop {
            call,
            target,
            from: call.from,
            host: &target.host,
            port: target.port,
            proxies: 0,
        };
        if call.layout.server == Service::ClusterIp {
            return Way {
                answers: self.way_to_service(hop),
                to: None,
            };
        }
        let Some(id) = call.from else {
            return self.dial(hop);
        };
        let is_kubelet = target
            .document
            .is_some_and(|file| file.program == ProgramName::Kubelet);
        let is_generated = || {
            self.scene.is_written_at_start(id, &target.place) || self.scene.node(id).uses_own_api
        };
        if is_kubelet && is_generated() {
            return Way::of(Reason::Generated.proven(), None);
        }
        let mut way = self.dial(hop);
        if is_kubelet && self.is_kubelet_cut_off(id, target.port) {
            way.answers.push(Reason::NotConnected.unknown());
        }
        way
    }

    /// A kubelet that works always has a connection. Only bundles that hold routes list every one that counts.
    fn is_kubelet_cut_off(&self, id: NodeId, port: u16) -> bool {
        self.scene.kernel(id).is_some_and(|kernel| {
            let mut remotes = kernel.connected.iter();
            kernel.routes.is_some()
                && self.scene.is_listening(id, KUBELET_PORT) == Some(true)
                && self
                    .servers
                    .of_service(Service::Api)
                    .any(|api| !api.is_down(self.scene))
                && remotes.all(|remote| remote.port() != port)
        })
    }

    pub(super) fn dial(&self, hop: Hop) -> Way {
        let addresses = match (hop.host.ip(), hop.from) {
            (Some(ip), _) => vec![ip],
            _ if hop.host.is_loopback() => vec![IpAddr::from([127, 0, 0, 1])],
            (None, Some(id)) => self.scene.node(id).resolve(hop.host),
            (None, None) => Vec::new(),
        };
        let ways = addresses
            .iter()
            .take(MOST_SERVERS)
            .map(|ip| self.dial_address(hop, *ip));
        match best(ways) {
            Some(way) if addresses.len() > 1 => Way { to: None, ..way },
            Some(way) => way.after(self.missing_localhost(hop)),
            None => self.dial_by_dns(hop),
        }
    }

    fn dial_address(&self, hop: Hop, ip: IpAddr) -> Way {
        let cluster = self.scene.cluster;
        let is_local = !is_routable(ip) || hop.from.is_some_and(|id| cluster.node(id).has(ip));
        if let Some(lost_by) = self.left_by(hop, ip) {
            let mut answer = Reason::Stale.failed().with(ip);
            if let Some(id) = hop.from
                && let Some(place) = cluster.node(id).hosts_line_for(hop.host, ip)
            {
                answer = answer.at(id, &place);
            }
            return Way::of(answer, lost_by);
        }
        if cluster.book.is_virtual(ip) {
            return self
                .behind_virtual(hop, ip)
                .after(self.way_to_virtual(hop, ip));
        }
        let meant = hop.target.meant.filter(|id| cluster.node(*id).has(ip));
        let holder = match meant {
            Some(id) => Some(id),
            None if is_local => hop.from,
            None => cluster.book.owner(ip),
        };
        match holder {
            Some(id) if is_local && hop.from == Some(id) => {
                self.arrive(hop, id, ip).after([Reason::Local.proven()])
            }
            Some(id) => self
                .arrive(hop, id, ip)
                .after(self.way_to_node(hop, id, ip)),
            None if self.can_only_mean_own_etcd(hop, ip) => Way::of(
                Reason::Unserved
                    .failed()
                    .with(Host::Ip(ip).with_port(hop.port)),
                hop.from,
            ),
            None => self.beyond_balancer(hop).after([self
                .misleading_hosts_line(hop, ip)
                .unwrap_or_else(|| self.way_to_stranger(hop, ip))]),
        }
    }

    /// Whether an API server that trusts the lone etcd beside it has one address for it, on its own network.
    fn can_only_mean_own_etcd(&self, hop: Hop, ip: IpAddr) -> bool {
        let Some(id) = hop.from.filter(|_| hop.call.layout.server == Service::Etcd) else {
            return false;
        };
        let contents = self.scene.contents(id);
        let pair = contents
            .program(ProgramName::ApiServer)
            .zip(contents.program(ProgramName::Etcd));
        let is_stacked = pair.is_some_and(|(api, etcd)| {
            etcd.pod.is_some() && api.text("etcd-cafile") == etcd.text("trusted-ca-file")
        });
        is_stacked
            && hop.call.targets.len() == 1
            && !self.scene.cluster.etcd.is_shared()
            && self.scene.node(id).is_on_link(ip)
            && !self.is_connected(hop, ip)
    }

    /// Whose address it was, if the server that is meant has left it. That is no node's if something else moved.
    fn left_by(&self, hop: Hop, ip: IpAddr) -> Option<Option<NodeId>> {
        let cluster = self.scene.cluster;
        if let Some(id) = hop.target.meant {
            return cluster.node(id).former(ip).map(|_| Some(id));
        }
        let (node, _) = cluster.former(ip)?;
        cluster.book.owner(ip).is_none().then_some(node)
    }

    /// What happens at the node that has the address.
    pub(super) fn arrive(&self, hop: Hop, id: NodeId, ip: IpAddr) -> Way {
        let (scene, service) = (self.scene, hop.call.layout.server);
        let firewall = self.firewall(hop, id, ip);
        if service == Service::Pods {
            return Way {
                answers: Vec::from_iter(firewall),
                to: Some(id),
            };
        }
        for server in self
            .servers
            .on(id)
            .filter(|server| server.layout.serves == service)
        {
            let Some(socket) = server.socket_at(ip, hop.port) else {
                continue;
            };
            if server.layout.relays {
                return Way::of(Reason::Generated.proven(), None);
            }
            let mut way = self.meet(hop, server).after(firewall);
            if matches!((socket.is_plain, hop.target.is_plain), (Some(server), Some(client)) if server != client)
            {
                way.answers.push(Reason::WrongScheme.failed());
            }
            return way;
        }
        if let Some(way) = self.through_proxy(hop, id, ip) {
            return way.after(firewall);
        }

        let server = self.servers.serving(id, service);
        if let Some(server) = server.filter(|server| {
            server
                .answers
                .iter()
                .any(|why| why.reason == Reason::CannotBind)
        }) {
            return Way {
                answers: server.answers.clone(),
                to: Some(id),
            };
        }
        let is_connected = self.is_connected(hop, ip);
        if !scene.is_scanned(id) {
            let answer = if is_connected {
                Reason::Connected.proven()
            } else {
                Reason::NotScanned.unknown()
            };
            return Way::of(answer, Some(id));
        }
        if service == Service::EtcdPeer
            && server.is_none()
            && scene.is_listening(id, hop.port) == Some(false)
        {
            let answer = Reason::MemberGone.unknown().with(&scene.node(id).name);
            return Way::of(answer, Some(id)).after(firewall);
        }
        // A program that no layout knows has the port. On the server's own port, that is the server itself.
        let is_its_own_port = server
            .is_some_and(|server| server.sockets.iter().any(|socket| socket.port == hop.port));
        let is_listening = scene.is_listening(id, hop.port);
        if !is_its_own_port && (is_listening == Some(true) || is_connected) {
            return self.beyond_balancer(hop).after(firewall);
        }
        let is_proven = match service {
            Service::Api => {
                (is_its_own_port || is_listening == Some(false)) && self.knows_every_pod(id)
            }
            _ => server.is_some(),
        };
        Way::of(
            Reason::Unserved
                .failed_if(is_proven)
                .with(Host::Ip(ip).with_port(hop.port)),
            Some(id),
        )
        .after(firewall)
    }

    /// Whether the hop's node had a connection to the address, at the hop's port.
    pub(super) fn is_connected(&self, hop: Hop, ip: IpAddr) -> bool {
        hop.from
            .is_some_and(|id| self.scene.is_connected(id, ip, Some(hop.port)))
    }

    /// A static pod whose program is not known may be a proxy.
    fn knows_every_pod(&self, id: NodeId) -> bool {
        let node = self.scene.node(id);
        node.runs(KUBEADM_LAYOUT)
            && node.machine.iter().any(|machine| machine.has_all_manifests)
            && node
                .contents
                .of_kind(Kind::Pod)
                .all(|pod| !pod.program.is_empty())
    }

    pub(super) fn meet(&self, hop: Hop, server: &Server) -> Way {
        let mut answers = server.answers.clone();
        answers.extend(self.handshake(hop, server));
        if server.layout.serves == Service::EtcdPeer {
            answers.extend(self.between_members(hop, server));
        }
        Way {
            answers,
            to: Some(server.node),
        }
    }
}
