//! Whether an address is still right for its role and its subject.
//!
//! The same address needs a different proof in each role. A program cannot bind an address that its node lacks, but
//! it may well advertise one, since NAT can lead there. Each function here is one such proof, and answers `Unproven`
//! with the input that would settle it when it cannot tell.
//!
//! A check may also call something broken on a proof of its own, such as a certificate that lacks a dialled name.

use std::net::IpAddr;

use super::spec::{Role, Subject};
use super::{Case, MissingInput};
use crate::address::{Host, is_routable};
use crate::cluster::{Barrier, Cluster, Node, NodeId};
use crate::contents::Kind;

/// What is wrong with an address. The strongest proof comes first.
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
    /// It is a loopback address, in a place where others must reach the node.
    Loopback,
    /// An API server had it, and none of the cluster's Nodes has it.
    Departed,
    /// A file declared it at the revision of `--since`, and does no longer.
    Undeclared,
    /// It is a public address that may lead to the API through NAT, and no API server's certificate names it.
    Refused,
    /// Another machine has it too.
    Ambiguous,
    /// Its node has it, but the others cannot get there.
    OutOfReach(Barrier),
    /// It is in the service range, and no Service has it.
    NoService,
    /// It stands with a node port on the nodes' network, and no Node has it.
    NoNode,
}

impl Why {
    /// Whether the address is simply out of date. The other faults each have a case of their own.
    pub(super) fn is_out_of_date(self) -> bool {
        self.case() == Case::Usual
    }

    /// The case that words it, where a rule's text for an address that is out of date would be untrue.
    pub(super) fn case(self) -> Case {
        match self {
            Self::Loopback => Case::Loopback,
            Self::Refused => Case::Refused,
            Self::Ambiguous => Case::Ambiguous,
            Self::OutOfReach(_) => Case::OutOfReach,
            Self::NoService | Self::NoNode => Case::Unassigned,
            Self::Former
            | Self::Foreign
            | Self::Missing
            | Self::Unserved
            | Self::Differs
            | Self::Departed
            | Self::Undeclared => Case::Usual,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stale {
    pub(crate) why: Why,
    /// The node that the proof is about.
    pub(crate) owner: Option<NodeId>,
    /// What should stand in the address's place, if that is known.
    pub(crate) current: Option<IpAddr>,
    /// False if it only looks wrong, which is at most a warning.
    pub(crate) is_proven: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freshness {
    Current,
    Stale(Stale),
    Unproven(MissingInput),
}

impl Freshness {
    pub(super) fn stale_because(why: Why, owner: Option<NodeId>, current: Option<IpAddr>) -> Self {
        Self::Stale(Stale {
            why,
            owner,
            current,
            is_proven: true,
        })
    }

    /// Makes it a mere suspicion unless `is_proven`.
    pub(super) fn proven_if(self, is_proven: bool) -> Self {
        match self {
            Self::Stale(stale) => Self::Stale(Stale { is_proven, ..stale }),
            Self::Current | Self::Unproven(_) => self,
        }
    }

    pub(super) fn stale(self) -> Option<Stale> {
        match self {
            Self::Stale(stale) => Some(stale),
            Self::Current | Self::Unproven(_) => None,
        }
    }

    pub(super) fn is_stale(self) -> bool {
        self.stale().is_some()
    }

    /// The host as it will be after the repair, or `None` if that is unknown.
    pub(super) fn repaired(self, host: &Host) -> Option<Host> {
        match self.stale() {
            Some(stale) => stale.current.map(Host::Ip),
            None => Some(host.clone()),
        }
    }
}

/// The freshness of an address in the files of the node `node_id`, or with `None`, in the cluster's objects.
pub(super) fn freshness(
    cluster: &Cluster,
    role: Role,
    subject: Subject,
    node_id: Option<NodeId>,
    ip: IpAddr,
) -> Freshness {
    if !is_routable(ip) {
        return Freshness::Current;
    }
    match (subject, node_id) {
        (Subject::ThisNode, Some(id)) if role == Role::Bind => of_bound_address(cluster, id, ip),
        (Subject::ThisNode, Some(id)) => of_own_address(cluster, role, id, ip),
        (Subject::Api | Subject::ControlPlane, _) => of_api_address(cluster, subject, node_id, ip),
        _ => abandoned(cluster, ip),
    }
}

/// The freshness of a host that should be the node's own. A name is never stale, since a scan resolves none.
pub(super) fn own_freshness(cluster: &Cluster, role: Role, id: NodeId, host: &Host) -> Freshness {
    match host.ip() {
        Some(ip) => freshness(cluster, role, Subject::ThisNode, Some(id), ip),
        None => Freshness::Current,
    }
}

/// With no subject to compare with, only an address that was given up and that no node took over is stale.
pub(super) fn abandoned(cluster: &Cluster, ip: IpAddr) -> Freshness {
    if cluster.book.owner(ip).is_some() {
        return Freshness::Current;
    }
    if cluster.is_unassigned_service_address(ip) {
        return Freshness::stale_because(Why::NoService, None, None)
            .proven_if(cluster.services.are_all_known);
    }
    anyones_former(cluster, ip).unwrap_or(Freshness::Current)
}

fn anyones_former(cluster: &Cluster, ip: IpAddr) -> Option<Freshness> {
    let (owner, former) = cluster.former(ip)?;
    Some(Freshness::stale_because(Why::Former, owner, former.now))
}

fn own_former(cluster: &Cluster, id: NodeId, ip: IpAddr) -> Option<Freshness> {
    let former = cluster.node(id).former(ip)?;
    Some(Freshness::stale_because(Why::Former, Some(id), former.now))
}

/// Asks for what would complete a node's addresses. One that only an export names needs its whole bundle.
fn addresses_unknown(node: &Node) -> Freshness {
    if node.machine.is_some() {
        Freshness::Unproven(MissingInput::Addresses)
    } else {
        Freshness::Unproven(MissingInput::OtherControlPlanes)
    }
}

fn of_bound_address(cluster: &Cluster, id: NodeId, ip: IpAddr) -> Freshness {
    let node = cluster.node(id);
    if node.is_complete && node.has(ip) {
        return Freshness::Current;
    }
    if node.allows_nonlocal_bind(ip) {
        // The program starts, though nothing reaches it at an address that the node has lost.
        return own_former(cluster, id, ip)
            .map_or(Freshness::Current, |lost| lost.proven_if(false));
    }
    if let Some(former) = own_former(cluster, id, ip) {
        return former;
    }
    if !node.is_complete {
        return addresses_unknown(node);
    }
    let current = cluster.successor(node, ip);
    match cluster.book.owner(ip) {
        Some(owner) if owner != id => Freshness::stale_because(Why::Foreign, Some(owner), current),
        _ => Freshness::stale_because(Why::Missing, Some(id), current),
    }
}

/// An address that should lead to the node, but that nothing there binds.
fn of_own_address(cluster: &Cluster, role: Role, id: NodeId, ip: IpAddr) -> Freshness {
    let node = cluster.node(id);
    if let Some(former) = own_former(cluster, id, ip) {
        return former;
    }
    if node.has(ip) || cluster.book.is_virtual(ip) {
        return Freshness::Current;
    }
    if let Some((None, moved)) = cluster.former(ip) {
        return Freshness::stale_because(Why::Former, None, moved.now);
    }
    let owner = cluster.book.owner(ip);
    // Two nodes' files may claim one address. One of them must have been seen whole to say whose it is.
    if let Some(owner) = owner
        && owner != id
        && (node.is_complete || cluster.node(owner).is_complete)
    {
        return Freshness::stale_because(Why::Foreign, Some(owner), cluster.successor(node, ip));
    }
    if !node.is_complete {
        return addresses_unknown(node);
    }
    // The book gives a node an address that it lacks when NAT is known to lead there.
    if owner.is_some() {
        return Freshness::Current;
    }
    if may_be_virtual_ip(cluster, node, ip) {
        return Freshness::Unproven(MissingInput::Reachability);
    }
    // An address off the node's links may be NAT, but then it is also the one that the node advertises.
    let advertises_another =
        role != Role::Advertise && !node.advertised.is_empty() && !node.advertised.contains(&ip);
    if node.is_on_link(ip) || advertises_another {
        return Freshness::stale_because(Why::Missing, Some(id), cluster.successor(node, ip));
    }
    Freshness::Unproven(MissingInput::Reachability)
}

/// Whether it looks like a virtual IP that nobody declared: the node's certificate names it beside one of the node's
/// present addresses, and an admin.conf dials it, directly or by a name in `/etc/hosts`.
fn may_be_virtual_ip(cluster: &Cluster, node: &Node, ip: IpAddr) -> bool {
    if !node.has_san_beside_own(ip) {
        return false;
    }
    let mut ways_to_it = node.names_for(ip).into_iter().chain([Host::Ip(ip)]);
    ways_to_it.any(|host| cluster.api.admin_conf_dials(&host))
}

/// An address at which a client expects the API.
fn of_api_address(
    cluster: &Cluster,
    subject: Subject,
    node_id: Option<NodeId>,
    ip: IpAddr,
) -> Freshness {
    let is_control_plane = |id: NodeId| cluster.node(id).is_control_plane;
    // A control plane's own clients are meant for its own server, whoever has that address now.
    if subject == Subject::Api
        && let Some(id) = node_id
        && is_control_plane(id)
        && let Some(former) = own_former(cluster, id, ip)
    {
        return former;
    }
    if let Some(ambiguous) = shared_with_a_worker(cluster, node_id, ip) {
        return ambiguous;
    }
    if cluster.book.owner(ip).is_some_and(is_control_plane) {
        return Freshness::Current;
    }
    // A worker that dials its own address may have a proxy there, unless it took the address over from a server.
    let dials_itself = node_id.is_some_and(|id| cluster.node(id).has(ip));
    let was_a_servers = cluster
        .former(ip)
        .and_then(|(id, _)| id)
        .is_some_and(is_control_plane);
    if dials_itself && !was_a_servers {
        return Freshness::Current;
    }
    if let Some(former) = anyones_former(cluster, ip) {
        return former;
    }
    let why = if cluster.api.has_departed(ip) {
        Why::Departed
    } else if is_unserved(cluster, subject, ip) {
        Why::Unserved
    } else {
        return Freshness::Current;
    };
    let mut servers = cluster.control_planes();
    if why == Why::Unserved && servers.all(|(_, server)| server.may_be_behind_nat_at(ip)) {
        return Freshness::stale_because(Why::Refused, None, None);
    }
    let current = cluster
        .only_control_plane()
        .and_then(|server| cluster.successor(server, ip));
    Freshness::stale_because(why, None, current)
}

/// A worker that has its control plane's address too only ever reaches itself there. That holds for its own files,
/// and for the cluster's objects, which every node uses.
fn shared_with_a_worker(
    cluster: &Cluster,
    node_id: Option<NodeId>,
    ip: IpAddr,
) -> Option<Freshness> {
    let sharers = cluster.reach.sharers(ip);
    let server = *sharers.first()?;
    let worker = node_id.or(sharers.last().copied())?;
    let node = cluster.node(worker);
    let may_pass_it_on = node.contents.of_kind(Kind::Proxy).next().is_some();
    if !cluster.node(server).is_control_plane
        || node.is_control_plane
        || !node.has(ip)
        || may_pass_it_on
    {
        return None;
    }
    let is_proven = cluster.depends_on(server, ip) && cluster.depends_on(worker, ip);
    let current = cluster.address_in_cluster(server, ip);
    Some(Freshness::stale_because(Why::Ambiguous, Some(worker), current).proven_if(is_proven))
}

/// Whether the certificates prove that no API server answers at the address.
fn is_unserved(cluster: &Cluster, subject: Subject, ip: IpAddr) -> bool {
    let (api, host) = (&cluster.api, Host::Ip(ip));
    // If controlPlaneEndpoint and admin.conf both use this address, the operator chose it,
    // so it is the certificate that is wrong.
    let is_configured_endpoint = api.is_endpoint(&host) && api.admin_conf_dials(&host);
    if is_configured_endpoint || cluster.book.is_virtual(ip) {
        return false;
    }
    // A control plane that was not scanned may have the address, and a certificate for it.
    let is_lone_server = subject == Subject::Api && !cluster.etcd.is_shared();
    (api.knows_all_servers || is_lone_server) && api.refuses(&host)
}
