//! Sets of address changes, and the subsets that are safe to apply twice.
//!
//! Applying A→B and B→A again undoes them. A set in which no new address is also an old one has no such trouble, so
//! whatever is looked at anew during a repair, such as a ConfigMap, gets one of those.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::cluster::{GivenMove, Move};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moves(BTreeMap<IpAddr, IpAddr>);

impl Moves {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (IpAddr, IpAddr)> + '_ {
        self.0.iter().map(|(old, new)| (*old, *new))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, old: IpAddr) -> Option<IpAddr> {
        self.0.get(&old).copied()
    }

    pub(crate) fn apply(&self, address: IpAddr) -> IpAddr {
        self.get(address).unwrap_or(address)
    }

    /// Records a move, unless the old address already has one.
    pub(crate) fn add(&mut self, old: IpAddr, new: IpAddr) {
        if old != new {
            self.0.entry(old).or_insert(new);
        }
    }

    fn leads_to(&self, address: IpAddr) -> bool {
        self.0.values().any(|new| *new == address)
    }

    /// These moves, and those of `others` that keep the set safe to apply twice.
    pub(crate) fn and(&self, others: &Moves) -> Moves {
        let mut joined = Moves::default();
        for (old, new) in self.iter().chain(others.iter()) {
            if !joined.leads_to(old) && joined.get(new).is_none() {
                joined.add(old, new);
            }
        }
        joined
    }

    /// The moves whose old address nobody took over, which are right wherever that address stands.
    pub(crate) fn abandoned(&self) -> Moves {
        self.iter()
            .filter(|(old, _)| !self.leads_to(*old))
            .collect()
    }

    /// For a list of interchangeable servers, where only the set matters: each abandoned address becomes the one that
    /// entered the set. After A→B and B→C that is A→C, and after a swap it is nothing.
    pub(crate) fn as_a_pool(&self) -> Moves {
        let end = |start| {
            std::iter::successors(Some(start), |at| self.get(*at))
                .take(self.0.len() + 1)
                .last()
        };
        self.abandoned()
            .iter()
            .filter_map(|(old, new)| Some((old, end(new)?)))
            .collect()
    }

    pub(crate) fn given(&self) -> Vec<GivenMove> {
        self.iter()
            .map(|(old, new)| GivenMove::Address(Move { old, new }))
            .collect()
    }

    /// As `OLD=NEW` arguments.
    pub(crate) fn words(&self) -> Vec<String> {
        self.iter()
            .map(|(old, new)| format!("{old}={new}"))
            .collect()
    }
}

impl FromIterator<(IpAddr, IpAddr)> for Moves {
    fn from_iter<I: IntoIterator<Item = (IpAddr, IpAddr)>>(pairs: I) -> Self {
        let mut moves = Moves::default();
        for (old, new) in pairs {
            moves.add(old, new);
        }
        moves
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn host(number: u8) -> IpAddr {
        IpAddr::from([10, 0, 0, number])
    }

    fn moves(pairs: &[(u8, u8)]) -> Moves {
        pairs
            .iter()
            .map(|(old, new)| (host(*old), host(*new)))
            .collect()
    }

    #[test]
    fn a_swap_leaves_a_pool_alone() {
        assert!(moves(&[(1, 2), (2, 1)]).as_a_pool().is_empty());
    }

    #[test]
    fn the_first_set_wins_a_conflict() {
        assert_eq!(
            moves(&[(1, 2)]).and(&moves(&[(2, 1), (1, 9), (3, 4)])),
            moves(&[(1, 2), (3, 4)])
        );
    }

    proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn a_pool_ends_up_with_every_new_address(new in Just((1..=8).collect::<Vec<u8>>()).prop_shuffle()) {
            let all: Moves = (1..=4).map(host).zip(new.iter().copied().map(host)).collect();
            let pool = all.as_a_pool();
            let repaired: BTreeSet<_> = (1..=4).map(|old| pool.apply(host(old))).collect();
            prop_assert_eq!(repaired, new[..4].iter().copied().map(host).collect::<BTreeSet<_>>());
            prop_assert_eq!(pool.abandoned(), pool);
        }

        #[test]
        fn joined_moves_can_be_applied_twice(first: Vec<(u8, u8)>, second: Vec<(u8, u8)>, address: u8) {
            let joined = moves(&first).and(&moves(&second));
            let once = joined.apply(host(address));
            prop_assert_eq!(joined.apply(once), once);
        }
    }
}
