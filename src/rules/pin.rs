//! A pin: an address or a name, and the exact place that holds it.

use std::net::IpAddr;
use std::sync::Arc;

use crate::address::Host;
use crate::cluster::NodeId;
use crate::input::{Place, SourceId};

/// The rule that selected a pin gives it its role and its subject.
pub(super) struct Pin {
    pub(super) host: Host,
    pub(super) place: Place,
    /// The node whose file or Node object holds it.
    pub(super) node_id: Option<NodeId>,
}

impl Pin {
    pub(super) fn new(host: Host, place: Place, node_id: Option<NodeId>) -> Self {
        Self {
            host,
            place,
            node_id,
        }
    }
}

/// Tells one pin from all others. The address is part of it because a certificate holds many in one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PinId {
    place: (SourceId, u32, Option<Arc<str>>),
    ip: Option<IpAddr>,
}

impl PinId {
    pub(super) fn new(place: &Place, ip: Option<IpAddr>) -> Self {
        Self {
            place: place.identity(),
            ip,
        }
    }
}

/// The pins that some rule has spoken for, so that a fallback rule or the catch-all need not.
pub(super) type Claims = foldhash::HashSet<PinId>;
