//! Whether an address is still right for its role and subject. Every `broken` pin rests on a proof made here.

use std::net::IpAddr;

use super::MissingInput;
use super::spec::{Role, Subject};
use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Dial, Node, NodeId};

/// What proves an address stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Why {
    /// Its owner had it, and has it no longer.
    Former,
    /// It is another node's.
    Foreign,
    /// Its node's complete list of addresses lacks it.
    Missing,
    /// No node has it, and no API server's certificate names it.
    Unserved,
    /// It is a record of a value that is now another.
    Differs,
    Loopback,
    /// An API server had it, and none of the cluster's Nodes has it.
    Departed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stale {
    pub(crate) why: Why,
    /// The node that the reason is about.
    pub(crate) owner: Option<NodeId>,
    pub(crate) current: Option<IpAddr>,
}

impl Stale {
    /// Its entry in the shared wording.
    pub(super) fn key(self) -> &'static str {
        match self.why {
            Why::Former if self.owner.is_none() => "moved",
            why => [
                "former", "foreign", "missing", "unserved", "differs", "loopback", "departed",
            ][why as usize],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freshness {
    Current,
    Stale(Stale),
    Unproven(MissingInput),
}

impl Freshness {
    pub(super) fn stale(self) -> Option<Stale> {
        if let Self::Stale(stale) = self {
            Some(stale)
        } else {
            None
        }
    }

    /// The host as it will be after the repair; `None` if that is unknown.
    pub(super) fn repaired(self, host: &Host) -> Option<Host> {
        self.stale()
            .map_or_else(|| Some(host.clone()), |stale| stale.current.map(Host::Ip))
    }
}

pub(super) fn freshness(
    cluster: &Cluster,
    role: Role,
    subject: Subject,
    node_id: Option<NodeId>,
    ip: IpAddr,
) -> Freshness {
    match (subject, node_id) {
        _ if !is_routable(ip) => Freshness::Current,
        (Subject::ThisNode, Some(id)) if role == Role::Bind => bound(cluster, id, ip),
        (Subject::ThisNode, Some(id)) => own(cluster, role, id, ip),
        (Subject::Api | Subject::ControlPlane, _) => api(cluster, subject, node_id, ip),
        _ => abandoned(cluster, ip),
    }
}

/// [`freshness`] for an address or name that a node's own setting holds.
pub(super) fn own_freshness(cluster: &Cluster, role: Role, id: NodeId, host: &Host) -> Freshness {
    host.ip().map_or(Freshness::Current, |ip| {
        freshness(cluster, role, Subject::ThisNode, Some(id), ip)
    })
}

/// The freshness of a member's stored peer address. `need` is what would settle one that may have been updated since,
/// in a log that was not read.
pub(super) fn stored_freshness(
    cluster: &Cluster,
    member: Option<NodeId>,
    ip: IpAddr,
    need: MissingInput,
) -> Freshness {
    let is_current = cluster.etcd.is_exact || cluster.etcd.members.is_empty();
    match member.map(|id| cluster.node(id)) {
        Some(node) if node.former(ip).is_some() || node.is_complete && is_current => {
            freshness(cluster, Role::Advertise, Subject::ThisNode, member, ip)
        }
        Some(node) if node.lacks(ip) => Freshness::Unproven(need),
        _ => abandoned(cluster, ip),
    }
}

fn former(cluster: &Cluster, ip: IpAddr) -> Option<Stale> {
    cluster.former(ip).map(|(owner, former)| Stale {
        why: Why::Former,
        owner,
        current: former.now,
    })
}

fn own_former(node: &Node, id: NodeId, ip: IpAddr) -> Option<Freshness> {
    node.former(ip).map(|former| {
        Freshness::Stale(Stale {
            why: Why::Former,
            owner: Some(id),
            current: former.now,
        })
    })
}

/// With no subject to compare with, only an address that was given up and not taken over is stale.
pub(super) fn abandoned(cluster: &Cluster, ip: IpAddr) -> Freshness {
    former(cluster, ip)
        .filter(|_| cluster.book.owner(ip).is_none())
        .map_or(Freshness::Current, Freshness::Stale)
}

/// What would complete a node's addresses. One that only an export names needs its whole bundle.
fn incomplete(node: &Node) -> MissingInput {
    if node.machine.is_some() {
        MissingInput::Addresses
    } else {
        MissingInput::OtherControlPlanes
    }
}

fn bound(cluster: &Cluster, id: NodeId, ip: IpAddr) -> Freshness {
    let node = cluster.node(id);
    if node.allows_nonlocal_bind(ip) || node.is_complete && node.has(ip) {
        return Freshness::Current;
    }
    own_former(node, id, ip).unwrap_or_else(|| match node.is_complete {
        true => Freshness::Stale(Stale {
            why: Why::Missing,
            owner: Some(id),
            current: cluster.successor(node, ip),
        }),
        false => Freshness::Unproven(incomplete(node)),
    })
}

fn own(cluster: &Cluster, role: Role, id: NodeId, ip: IpAddr) -> Freshness {
    let node = cluster.node(id);
    let stale = |why, owner| {
        Freshness::Stale(Stale {
            why,
            owner: Some(owner),
            current: cluster.successor(node, ip),
        })
    };
    if let Some(former) = own_former(node, id, ip) {
        return former;
    }
    match cluster.book.owner(ip) {
        _ if node.has(ip) || cluster.book.is_virtual(ip) => Freshness::Current,
        Some(owner) if owner != id && (node.is_complete || cluster.node(owner).is_complete) => {
            stale(Why::Foreign, owner)
        }
        _ if !node.is_complete => Freshness::Unproven(incomplete(node)),
        Some(_) => Freshness::Current,
        None if may_be_balancer(cluster, id, ip) => Freshness::Unproven(MissingInput::Reachability),
        None if node.is_on_link(ip) => stale(Why::Missing, id),
        // Off the link it may be NAT, but then it is the address that the node advertises.
        None if role != Role::Advertise
            && !node.advertised.is_empty()
            && !node.advertised.contains(&ip) =>
        {
            stale(Why::Missing, id)
        }
        None => Freshness::Unproven(MissingInput::Reachability),
    }
}

/// Whether it looks like a virtual IP that nobody declared: the administrator dials it, and the node's certificate
/// names it beside one of the node's present addresses.
fn may_be_balancer(cluster: &Cluster, id: NodeId, ip: IpAddr) -> bool {
    let node = cluster.node(id);
    let is_resolved =
        |dial: &Dial| dial.client == "kubeadm" && node.resolve(&dial.host).any(|found| found == ip);
    node.has_san_beside_own(ip)
        && (cluster.api.administered_at(&Host::Ip(ip))
            || cluster.api.dials.iter().take(64).any(is_resolved))
}

fn api(cluster: &Cluster, subject: Subject, node_id: Option<NodeId>, ip: IpAddr) -> Freshness {
    let (api, host) = (&cluster.api, Host::Ip(ip));
    let is_server = cluster
        .book
        .owner(ip)
        .is_some_and(|owner| cluster.node(owner).is_control_plane);
    // A control plane's own clients are meant for its own server, whoever has that address now.
    let own = node_id.filter(|id| subject == Subject::Api && cluster.node(*id).is_control_plane);
    // A worker that dials its own address may have a proxy there, unless it took the address over from a server.
    let was_server = cluster
        .former(ip)
        .and_then(|(id, _)| id)
        .is_some_and(|id| cluster.node(id).is_control_plane);
    if let Some(former) = own.and_then(|id| own_former(cluster.node(id), id, ip)) {
        return former;
    } else if is_server || !was_server && node_id.is_some_and(|id| cluster.node(id).has(ip)) {
        return Freshness::Current;
    } else if let Some(former) = former(cluster, ip) {
        return Freshness::Stale(former);
    }
    let is_decidable =
        api.knows_all_servers || subject == Subject::Api && !cluster.etcd.is_shared();
    // An endpoint that is both configured and dialled is meant, so there the certificate is what is wrong.
    let is_meant =
        cluster.book.is_virtual(ip) || api.is_endpoint(&host) && api.administered_at(&host);
    if api.has_departed(ip) || is_decidable && !is_meant && api.refuses(&host) {
        let only = api
            .servers
            .first()
            .filter(|_| api.servers.len() == 1)
            .map(|id| cluster.node(*id));
        let current = only.and_then(|server| cluster.successor(server, ip));
        let why = if api.has_departed(ip) {
            Why::Departed
        } else {
            Why::Unserved
        };
        return Freshness::Stale(Stale {
            why,
            owner: None,
            current,
        });
    }
    Freshness::Current
}
