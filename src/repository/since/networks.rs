//! Finds the networks that every node has left.

use std::collections::BTreeMap;

use ipnetwork::IpNetwork;

use super::Change;
use super::fates::Fate;
use crate::repository::{Roster, RosterEntry};

/// Each with a network that the nodes have gone to.
pub(super) fn left(
    roster: &Roster,
    fates: &[Fate],
    change: &Change,
) -> BTreeMap<IpNetwork, IpNetwork> {
    let is_in_list = |entry: &RosterEntry| {
        entry.owner.is_node() && (entry.address.is_certain() || entry.file.is_cluster_file)
    };
    let mut left = BTreeMap::new();
    for fate in fates.iter().filter(|fate| is_in_list(&fate.old)) {
        if let Some(new) = fate
            .new
            .filter(|new| !new.address.network().contains(fate.old.address.ip))
        {
            left.insert(fate.old.address.network(), new.address.network());
        }
    }
    // A line that is left behind shows no node there.
    let staying = roster
        .entries()
        .filter(|entry| is_in_list(entry) && change.left(entry.file, entry.address).is_none());
    for entry in staying {
        left.retain(|network, _| !network.contains(entry.address.ip));
    }
    left
}
