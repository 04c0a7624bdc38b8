//! Runs of consecutive addresses, and a sorted table that finds what lies inside or outside them.
//!
//! An interval stands for a network such as `10.0.0.0/24` and for a pool such as `10.0.0.5-10.0.0.9` alike. The table
//! lets a check compare thousands of nodes with thousands of ranges without trying every pair.

use std::net::IpAddr;

use ipnetwork::IpNetwork;

use super::Mention;

/// From one address to another, both included. IPv4 sorts before IPv6, so a run never spans both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub(crate) first: IpAddr,
    pub(crate) last: IpAddr,
}

impl Interval {
    /// `None` unless the ends are of one family and in order.
    pub(crate) fn between(first: IpAddr, last: IpAddr) -> Option<Self> {
        if first.is_ipv4() != last.is_ipv4() || first > last {
            return None;
        }
        Some(Self { first, last })
    }

    /// The network that a mention gives, or else its one address. `None` for a name.
    pub(crate) fn of(mention: &Mention) -> Option<Self> {
        if let Some(network) = mention.network() {
            return Some(network.into());
        }
        let ip = mention.host.ip()?;
        Self::between(ip, ip)
    }

    pub(crate) fn contains(self, ip: IpAddr) -> bool {
        (self.first..=self.last).contains(&ip)
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.contains(other.first) && self.contains(other.last)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub(crate) fn is_single(self) -> bool {
        self.first == self.last
    }
}

impl From<IpNetwork> for Interval {
    fn from(network: IpNetwork) -> Self {
        Self {
            first: network.network(),
            last: network.broadcast(),
        }
    }
}

/// Addresses in order, each with a value. A search costs the logarithm of their number.
#[derive(Debug)]
pub(crate) struct AddressTable<T>(Vec<(IpAddr, T)>);

impl<T> FromIterator<(IpAddr, T)> for AddressTable<T> {
    fn from_iter<I: IntoIterator<Item = (IpAddr, T)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(ip, _)| *ip);
        Self(entries)
    }
}

impl<T> Default for AddressTable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> AddressTable<T> {
    /// The entries that the interval holds, in order.
    pub(crate) fn inside(&self, interval: Interval) -> &[(IpAddr, T)] {
        let start = self.0.partition_point(|(ip, _)| *ip < interval.first);
        let end = self.0.partition_point(|(ip, _)| *ip <= interval.last);
        &self.0[start..end]
    }

    /// The entries that none of the intervals holds, in order.
    pub(crate) fn outside(&self, intervals: &[Interval]) -> impl Iterator<Item = &(IpAddr, T)> {
        let mut intervals = intervals.to_vec();
        intervals.sort_unstable();
        let mut gaps = Vec::new();
        let mut rest = &self.0[..];
        for interval in intervals {
            let start = rest.partition_point(|(ip, _)| *ip < interval.first);
            let end = rest.partition_point(|(ip, _)| *ip <= interval.last);
            gaps.push(&rest[..start]);
            rest = &rest[end..];
        }
        gaps.push(rest);
        gaps.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(text: &str) -> Interval {
        text.parse::<IpNetwork>().unwrap().into()
    }

    #[test]
    fn a_table_splits_by_overlapping_intervals_and_by_family() {
        let addresses = ["fd00::1", "10.0.2.1", "10.0.0.255", "10.0.1.0", "9.0.0.1"];
        let table: AddressTable<&str> = addresses
            .into_iter()
            .map(|text| (text.parse().unwrap(), text))
            .collect();
        let outside = |intervals: &[Interval]| {
            table
                .outside(intervals)
                .map(|(_, text)| *text)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            outside(&[network("10.0.0.0/24"), network("10.0.0.0/23")]),
            ["9.0.0.1", "10.0.2.1", "fd00::1"]
        );
        assert_eq!(outside(&[network("0.0.0.0/0")]), ["fd00::1"]);
        assert_eq!(table.inside(network("10.0.0.7/24")).len(), 1);
    }
}
