//! Whether an address that its node still has is right for those who must dial it.
//!
//! `freshness` asks whether the owner gave an address up. This asks the other two questions: does a second machine
//! have it, and can its users get there? Every rule whose value others dial gets both, through `reached_by`.

use std::net::IpAddr;

use super::Rule;
use super::freshness::{Freshness, Why};
use super::pin::Pin;
use super::spec::Audience;
use crate::cluster::{Barrier, Choice, Cluster, NodeId};

/// The judgement of a configured pin, given its freshness. A stale address has the graver fault.
pub(super) fn of_pin(cluster: &Cluster, rule: &Rule, pin: &Pin, freshness: Freshness) -> Freshness {
    if !freshness.is_stale()
        && let (Some(audience), Some(id), Some(ip)) = (rule.audience(), pin.node_id, pin.host.ip())
        && let Some(fault) = fault(cluster, audience, id, ip, Choice::Configured)
    {
        return fault;
    }
    freshness
}

/// What keeps the audience from reaching the node at one of its own addresses.
pub(super) fn fault(
    cluster: &Cluster,
    audience: Audience,
    id: NodeId,
    ip: IpAddr,
    choice: Choice,
) -> Option<Freshness> {
    if !cluster.node(id).has(ip) {
        return None;
    }
    let is_in_audience =
        |other: NodeId| audience == Audience::Nodes || cluster.node(other).is_control_plane;
    let node = cluster.node(id);
    let mut sharers = cluster.reach.sharers(ip).iter().copied();
    // The control planes come first, so if any of the sharers dials it, this one does.
    if let Some(other) = sharers.find(|other| cluster.node(*other).name != node.name)
        && node.replaced_by.is_none()
    {
        let is_proven =
            is_in_audience(other) && cluster.depends_on(id, ip) && cluster.depends_on(other, ip);
        let current = cluster.address_in_cluster(id, ip);
        return Some(
            Freshness::stale_because(Why::Ambiguous, Some(other), current).proven_if(is_proven),
        );
    }
    let barrier = cluster.barrier(id, ip, choice)?;
    let has_other_server = cluster.api.servers.iter().any(|server| *server != id);
    let is_proven = barrier == Barrier::Bridge && (audience == Audience::Nodes || has_other_server);
    let current = cluster.address_in_cluster(id, ip);
    Some(Freshness::stale_because(Why::OutOfReach(barrier), Some(id), current).proven_if(is_proven))
}
