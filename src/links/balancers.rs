//! What stands between a client and the servers: a proxy on a node, a virtual IP, or a balancer that was not scanned.

use std::net::IpAddr;

use super::answer::{LinkState, Reason, worst};
use super::calls::MOST_SERVERS;
use super::judge::{Hop, Judge, Way, best};
use crate::address::{Host, parse_ip};
use crate::cluster::NodeId;
use crate::cluster::routes::{route_on, routes};
use crate::input::Place;
use crate::layout::Service;

/// A local proxy may lead to a balancer on another node. Proxies that lead to each other end here.
const MOST_PROXIES: usize = 2;

impl Judge<'_, '_> {
    /// A virtual IP that a scanned node holds leads to whatever has the port there.
    pub(super) fn behind_virtual(&self, hop: Hop, ip: IpAddr) -> Way {
        let scene = self.scene;
        let is_to_any_api = hop.call.layout.server == Service::Api && hop.target.meant.is_none();
        let Some(&id) = self.virtual_ip_holders.get(&ip).filter(|_| is_to_any_api) else {
            return self.beyond_balancer(hop);
        };
        let mut way = self.arrive(hop, id, ip);
        let is_unseen =
            |reason| matches!(reason, Reason::Unserved | Reason::NeedsDns | Reason::Unseen);
        if way.answers.iter().any(|answer| is_unseen(answer.reason)) {
            // A balancer whose configuration was not read may serve the port, and a connection shows that one does.
            let shows_nothing = scene.is_listening(id, hop.port).is_none()
                && routes(scene.node(id)).next().is_none()
                && worst(&way.answers) == LinkState::Unknown;
            if self.is_connected(hop, ip) || shows_nothing {
                return self.beyond_balancer(hop);
            }
        }
        // Another node may take the address over, so only what fails at every server is proven.
        let anywhere = self.beyond_balancer(hop);
        if worst(&anywhere.answers) == LinkState::Failed {
            return anywhere;
        }
        for answer in &mut way.answers {
            answer.state = answer.state.max(LinkState::Unknown);
        }
        Way { to: None, ..way }
    }

    /// `None` unless a proxy on the node listens at the address.
    pub(super) fn through_proxy(&self, hop: Hop, id: NodeId, ip: IpAddr) -> Option<Way> {
        let route =
            route_on(self.scene.node(id), hop.port).filter(|_| hop.proxies < MOST_PROXIES)?;
        let is_elsewhere =
            |host: &str| parse_ip(host).is_some_and(|own| own.is_loopback() && !ip.is_loopback());
        if route
            .listeners_on(hop.port)
            .all(|(host, _)| is_elsewhere(host))
        {
            return None;
        }
        let upstreams = route.upstreams();
        let ways = upstreams
            .iter()
            .take(MOST_SERVERS)
            .map(|(upstream, place)| {
                let mut way = self.dial(Hop {
                    from: Some(id),
                    host: &upstream.host,
                    port: upstream.port.unwrap_or(hop.port),
                    proxies: hop.proxies + 1,
                    ..hop
                });
                for answer in &mut way.answers {
                    answer.at.get_or_insert_with(|| (Some(id), place.clone()));
                }
                way
            });
        let mut way = best(ways)?;
        // A pod outside the host's network gets its port from the kernel, with no listener.
        let node = self.scene.node(id);
        let needs_listener = route.pod(node).is_none() || route.runs_on_host(node);
        if needs_listener && self.scene.is_listening(id, hop.port) == Some(false) {
            let answer = Reason::Unserved
                .unknown()
                .with(Host::Ip(ip).with_port(hop.port));
            way.answers
                .push(answer.at(id, &Place::file(&route.file.source)));
        }
        if route.ends_tls(hop.port) {
            let answer = Reason::EndsTls.unknown().with(&route.file.program);
            way.answers
                .push(answer.at(id, &Place::file(&route.file.source)));
        }
        Some(Way {
            to: way.to.filter(|_| upstreams.len() == 1),
            ..way
        })
    }

    /// Something stands in front of the servers, so any one of them will do.
    pub(super) fn beyond_balancer(&self, hop: Hop) -> Way {
        let meant = hop.target.meant;
        let service = hop.call.layout.server;
        // A stranger's etcd need not be the one on the nodes.
        if meant.is_none() && service != Service::Api {
            return Way::default();
        }
        let servers = match meant {
            Some(id) => Vec::from_iter(self.servers.serving(id, service)),
            None => self
                .servers
                .of_service(service)
                .take(MOST_SERVERS)
                .collect(),
        };
        let way = best(servers.into_iter().map(|server| {
            self.meet(hop, server)
                .after(self.firewall_behind_balancer(server))
        }));
        Way {
            to: meant,
            ..way.unwrap_or_default()
        }
    }
}
