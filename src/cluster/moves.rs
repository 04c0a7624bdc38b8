//! A change of address that the user gives with `--move`: of one address, or of a whole range.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};

use crate::address::parse_ip;

/// One address that changes to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Move {
    pub(crate) old: IpAddr,
    pub(crate) new: IpAddr,
}

/// A range that changes to another of the same size. Each address in it keeps its host part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RangeMove {
    pub(crate) old: IpNetwork,
    pub(crate) new: IpNetwork,
}

/// `OLD=NEW`, as the command line and a node's record of its moves have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) enum GivenMove {
    Address(Move),
    Range(RangeMove),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidMove {
    #[error("expected OLD=NEW, two IP addresses, two ranges such as 10.0.0.0/24, or two names")]
    NotTwoAddresses,
    #[error("the two addresses are the same")]
    SameAddress,
    #[error(
        "the two ranges must be of one family and size, so that each address keeps its host part"
    )]
    UnequalRanges,
    #[error(
        "{0} is an address with its prefix; give it without, or give the range's first address"
    )]
    NotARange(IpNetwork),
}

impl RangeMove {
    /// Where an address goes, if it is in the range.
    pub(crate) fn apply(self, ip: IpAddr) -> Option<IpAddr> {
        if !self.old.contains(ip) {
            return None;
        }
        match (ip, self.new) {
            (IpAddr::V4(ip), IpNetwork::V4(new)) => Some((new.network() | ip & !new.mask()).into()),
            (IpAddr::V6(ip), IpNetwork::V6(new)) => Some((new.network() | ip & !new.mask()).into()),
            _ => None,
        }
    }

    /// Whether all of a network moves with it. A wider one stays, as the rest of that is still where it was.
    pub(crate) fn takes_along(self, network: IpNetwork) -> bool {
        self.old.contains(network.ip()) && network.prefix() >= self.old.prefix()
    }
}

impl GivenMove {
    /// Whether it leads to an address that `other` leaves, as in a swap or a chain.
    pub(crate) fn takes_over_from(self, other: Self) -> bool {
        let (arrives, leaves) = (self.sides().1, other.sides().0);
        arrives.contains(leaves.ip()) || leaves.contains(arrives.ip())
    }

    /// Those whose old address no other takes over. After A→B and B→C, a second B→C would move what was at A.
    pub(crate) fn safe_to_repeat(moves: &[Self]) -> Vec<Self> {
        let is_given_up = |change: &Self| !moves.iter().any(|other| other.takes_over_from(*change));
        moves.iter().copied().filter(is_given_up).collect()
    }

    /// Both sides as ranges. A single address is a range of one.
    pub(crate) fn sides(self) -> (IpNetwork, IpNetwork) {
        match self {
            Self::Address(Move { old, new }) => (old.into(), new.into()),
            Self::Range(RangeMove { old, new }) => (old, new),
        }
    }

    /// Both sides as a person writes them.
    pub(crate) fn texts(self) -> (String, String) {
        match self {
            Self::Address(Move { old, new }) => (old.to_string(), new.to_string()),
            Self::Range(RangeMove { old, new }) => (old.to_string(), new.to_string()),
        }
    }

    pub(crate) fn address(self) -> Option<Move> {
        match self {
            Self::Address(change) => Some(change),
            Self::Range(_) => None,
        }
    }

    pub(crate) fn range(self) -> Option<RangeMove> {
        match self {
            Self::Address(_) => None,
            Self::Range(change) => Some(change),
        }
    }
}

fn parse_range(text: &str) -> Result<IpNetwork, InvalidMove> {
    let (address, prefix) = text.split_once('/').ok_or(InvalidMove::NotTwoAddresses)?;
    let (Some(ip), Ok(prefix)) = (parse_ip(address), prefix.parse()) else {
        return Err(InvalidMove::NotTwoAddresses);
    };
    let range = IpNetwork::new(ip, prefix).map_err(|_| InvalidMove::NotTwoAddresses)?;
    if range.network() != ip {
        return Err(InvalidMove::NotARange(range));
    }
    Ok(range)
}

impl FromStr for GivenMove {
    type Err = InvalidMove;

    fn from_str(text: &str) -> Result<Self, InvalidMove> {
        let (old, new) = text.split_once('=').ok_or(InvalidMove::NotTwoAddresses)?;
        let change = if let (Some(old), Some(new)) = (parse_ip(old), parse_ip(new)) {
            Self::Address(Move { old, new })
        } else {
            let (old, new) = (parse_range(old)?, parse_range(new)?);
            if old.prefix() != new.prefix() || old.is_ipv4() != new.is_ipv4() {
                return Err(InvalidMove::UnequalRanges);
            }
            Self::Range(RangeMove { old, new })
        };
        let (old, new) = change.sides();
        if old == new {
            return Err(InvalidMove::SameAddress);
        }
        Ok(change)
    }
}

impl fmt::Display for GivenMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (old, new) = self.texts();
        write!(f, "{old}={new}")
    }
}

impl From<GivenMove> for String {
    fn from(change: GivenMove) -> Self {
        change.to_string()
    }
}

impl TryFrom<String> for GivenMove {
    type Error = InvalidMove;

    fn try_from(text: String) -> Result<Self, InvalidMove> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(change: &str, address: &str) -> Option<String> {
        let range = change.parse::<GivenMove>().unwrap().range().unwrap();
        Some(range.apply(address.parse().unwrap())?.to_string())
    }

    #[test]
    fn an_address_keeps_its_host_part() {
        let office = "192.168.64.0/22=10.20.4.0/22";
        assert_eq!(moved(office, "192.168.66.7").unwrap(), "10.20.6.7");
        assert_eq!(moved(office, "192.168.68.7"), None);
        assert_eq!(
            moved("fd00:1::/64=fd00:2::/64", "fd00:1::a:b").unwrap(),
            "fd00:2::a:b"
        );
    }

    #[test]
    fn ranges_that_do_not_fit_each_other_are_refused() {
        for text in [
            "10.0.0.0/24=10.1.0.0/16",
            "10.0.0.0/24=fd00::/24",
            "10.0.0.5/24=10.1.0.5/24",
            "10.0.0.0/24=10.1.0.5",
            "10.0.0.0/24=10.0.0.0/24",
            "10.0.0.0/40=10.1.0.0/40",
        ] {
            assert!(text.parse::<GivenMove>().is_err(), "{text}");
        }
    }
}
