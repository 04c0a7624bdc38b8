//! Does a name resolve on the client's own node, where no line of its hosts file has it?
//!
//! A scan asks no DNS server. But a cluster behind a DNS name is ordinary and good, so a connection that the kernel
//! lists counts as the proof.

use std::net::IpAddr;

use super::answer::{Answer, Reason};
use super::judge::{Hop, Judge, Way};
use crate::address::{Host, is_routable};
use crate::cluster::{Client, NodeId};
use crate::contents::Kind;
use crate::read::Machine;

const DNS_PORT: u16 = 53;

impl Judge<'_, '_> {
    pub(super) fn dial_by_dns(&self, hop: Hop) -> Way {
        let named = self.node_called(hop.host);
        let at_its_address =
            named.and_then(|id| Some((id, self.scene.node(id).own_addresses().next()?.ip)));
        let way = match at_its_address {
            // The name may lead to any of its addresses, so only a server that listens on this one is sure to be met.
            Some((id, ip))
                if self
                    .servers
                    .on(id)
                    .any(|server| server.socket_at(ip, hop.port).is_some()) =>
            {
                self.arrive(hop, id, ip)
            }
            _ => self.beyond_balancer(hop),
        };
        way.after([self.resolution(hop, named)])
    }

    /// Go's programs look `localhost` up as they do any name. Of DNS servers, only systemd's own is sure to know it.
    pub(super) fn missing_localhost(&self, hop: Hop) -> Option<Answer> {
        if hop.host.ip().is_some() || !hop.host.is_loopback() {
            return None;
        }
        let node = self.scene.node(hop.from?);
        node.contents.of_kind(Kind::Hosts).next()?;
        let resolver = node.contents.of_kind(Kind::Resolver).next()?;
        let is_missing =
            node.resolve(hop.host).is_empty() && !resolver.source.text.contains("127.0.0.53");
        is_missing.then(|| Reason::Unresolved.unknown().with("DNS seldom has it"))
    }

    /// A line that sends a node's name to an address which no node has. That may still be NAT in front of the node.
    pub(super) fn misleading_hosts_line(&self, hop: Hop, ip: IpAddr) -> Option<Answer> {
        let (from, meant) = hop.from.zip(hop.target.meant)?;
        let line = self.scene.node(from).hosts_line_for(hop.host, ip)?;
        let is_wrong = self.scene.node(meant).lacks(ip) && !self.scene.is_connected(from, ip, None);
        is_wrong.then(|| Reason::ResolvesElsewhere.unknown().with(ip).at(from, &line))
    }

    fn node_called(&self, host: &Host) -> Option<NodeId> {
        let Host::Name(name) = host else { return None };
        let cluster = self.scene.cluster;
        cluster
            .named(name)
            .or_else(|| cluster.named(name.split('.').next()?))
    }

    fn resolution(&self, hop: Hop, named: Option<NodeId>) -> Answer {
        let name = hop.host.to_string();
        let client = hop.from.map(|id| self.scene.node(id));
        let has_hosts_file =
            client.is_some_and(|node| node.contents.of_kind(Kind::Hosts).next().is_some());
        let is_container =
            client.is_some_and(|node| node.contents.of_kind(Kind::Container).next().is_some());
        // The C library can answer for these two without any server.
        let may_need_no_dns = name.ends_with(".local") || (named.is_some() && named == hop.from);

        if is_container && named.is_some() {
            return Reason::Container.proven();
        }
        if has_hosts_file && !may_need_no_dns && hop.from.is_some_and(|id| self.has_no_dns(id)) {
            return Reason::Unresolved
                .failed()
                .with("/etc/resolv.conf names no DNS server");
        }
        if hop.from.is_some_and(|id| self.has_connection(hop, id)) {
            return Reason::Connected.proven();
        }
        // Of a workstation there is only its kubeconfig.
        let is_told = has_hosts_file || (hop.from.is_none() && hop.call.when.is_empty());
        if is_told && self.in_hosts_files.contains(hop.host) {
            return Reason::Unresolved
                .unknown()
                .with("other machines need such a line for it");
        }
        if self.has_answered_kubectl(hop.host) {
            return Reason::AnsweredKubectl.proven();
        }
        if self.is_used_by_others(hop) {
            return Reason::Connected.proven();
        }
        if is_told && !name.contains('.') && !may_need_no_dns && !is_container {
            return Reason::Unresolved
                .unknown()
                .with("DNS seldom has a name without a domain");
        }
        if is_told
            && name
                .strip_suffix(".local")
                .is_some_and(|host| !host.contains('.'))
        {
            return Reason::Unresolved
                .unknown()
                .with("a program that is linked statically does not ask mDNS");
        }
        Reason::NeedsDns.unknown()
    }

    fn has_no_dns(&self, id: NodeId) -> bool {
        let Some(file) = self.scene.node(id).contents.of_kind(Kind::Resolver).next() else {
            return false;
        };
        // Without any such line, the node's own port is asked.
        let mut lines = file.source.text.lines();
        !lines.any(|line| line.trim_start().starts_with("nameserver"))
            && self.scene.is_listening(id, DNS_PORT) == Some(false)
    }

    /// A connection to the port that no address in the node's other kubeconfigs explains is this name's.
    fn has_connection(&self, hop: Hop, id: NodeId) -> bool {
        let Some(Machine { info, .. }) = &self.scene.node(id).machine else {
            return false;
        };
        let is_explained = |ip| match hop.target.meant {
            Some(meant) => !self.scene.node(meant).has(ip),
            None => self
                .scene
                .cluster
                .api
                .dials_of(Some(id))
                .any(|other| other.host.ip() == Some(ip)),
        };
        let mut remotes = info.connected.iter();
        !info.hosts_changed
            && remotes.any(|remote| {
                remote.port() == hop.port && is_routable(remote.ip()) && !is_explained(remote.ip())
            })
    }

    /// A control plane that the name leads back to has no connection of its own to show, so another node's counts.
    fn is_used_by_others(&self, hop: Hop) -> bool {
        let cluster = self.scene.cluster;
        let is_control_plane = hop.from.is_none_or(|id| cluster.node(id).is_control_plane);
        let is_unchanged = hop
            .from
            .and_then(|id| self.scene.kernel(id))
            .is_none_or(|kernel| !kernel.hosts_changed);
        hop.target.meant.is_none()
            && is_control_plane
            && is_unchanged
            && cluster
                .each_node()
                .any(|(id, node)| self.has_connection(hop, id) && node.resolve(hop.host).is_empty())
    }

    /// kubectl went through this host if it fetched the objects, and every kubeconfig that it could have used names it.
    pub(super) fn has_answered_kubectl(&self, host: &Host) -> bool {
        let cluster = self.scene.cluster;
        let dials = cluster.api.dials.iter();
        let mut of_kubectl =
            dials.filter(|other| matches!(other.client, Client::Admin | Client::Person));
        self.has_kubectls_objects
            && cluster.api.admin_conf_dials(host)
            && of_kubectl.all(|other| other.host == *host)
    }
}
