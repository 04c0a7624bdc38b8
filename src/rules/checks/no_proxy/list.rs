//! A `NO_PROXY` list, as Go's HTTP client reads it.
//!
//! Go splits it at commas only, resolves nothing, and knows neither `10.0.*` nor `10.0.0.1-9`.

use foldhash::HashSet;
use ipnetwork::IpNetwork;

use crate::address::{Host, Interval, parse_ip};
use crate::rules::checks::intervals::IntervalSet;

#[derive(Default)]
pub(super) struct NoProxy {
    pub(super) is_everything: bool,
    /// Its networks and its single addresses.
    pub(super) addresses: IntervalSet,
    /// Its networks alone.
    pub(super) networks: IntervalSet,
    /// The names that are exempt themselves.
    names: HashSet<String>,
    /// The names below which everything is exempt.
    domains: HashSet<String>,
}

impl NoProxy {
    pub(super) fn parse(list: &str) -> Self {
        let mut parsed = Self::default();
        let mut addresses: Vec<Interval> = Vec::new();
        for entry in list.split(',') {
            let entry = entry.trim().to_lowercase();
            let host = without_port(&entry);
            if entry == "*" {
                parsed.is_everything = true;
            } else if let Some(network) = network(&entry).or(parse_ip(host).map(IpNetwork::from)) {
                addresses.push(network.into());
            } else if let Some(domain) = host.strip_prefix("*.").or(host.strip_prefix('.')) {
                parsed.domains.insert(domain.into());
            } else {
                parsed.names.insert(host.into());
                parsed.domains.insert(host.into());
            }
        }
        parsed.networks = addresses
            .iter()
            .copied()
            .filter(|interval| !interval.is_single())
            .collect();
        parsed.addresses = addresses.into_iter().collect();
        parsed
    }

    pub(super) fn covers(&self, host: &Host) -> bool {
        if self.is_everything || host.is_loopback() {
            return true;
        }
        match host {
            Host::Ip(ip) => self.addresses.contains(*ip),
            Host::Name(name) => {
                let mut parents = name.match_indices('.').map(|(at, _)| &name[at + 1..]);
                self.names.contains(name.as_str())
                    || parents.any(|parent| self.domains.contains(parent))
            }
        }
    }
}

/// An entry with a port is taken for its whole host, which errs towards silence.
fn without_port(entry: &str) -> &str {
    match entry.rsplit_once(':') {
        Some((host, _)) if parse_ip(entry).is_none() => host,
        _ => entry,
    }
}

/// Go takes a prefix length, and not a netmask such as `/255.0.0.0`.
fn network(entry: &str) -> Option<IpNetwork> {
    let (ip, length) = entry.split_once('/')?;
    IpNetwork::new(parse_ip(ip)?, length.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_go_does() {
        let covers =
            |list: &str, host: &str| NoProxy::parse(list).covers(&Host::parse(host).unwrap());
        for (list, host) in [
            ("a, 10.0.0.0/24", "10.0.0.5"),
            ("10.0.0.9/24", "10.0.0.5"),
            ("10.0.0.5:6443", "10.0.0.5"),
            ("[FD00::5]:6443", "fd00::5"),
            ("fd00::5", "fd00::5"),
            ("fd00::/64", "fd00::5"),
            ("Example.test", "api.example.test"),
            ("example.test", "example.test"),
            ("*.example.test", "api.example.test"),
            ("*", "10.0.0.5"),
            ("", "127.0.0.1"),
        ] {
            assert!(covers(list, host), "{list} {host}");
        }
        for (list, host) in [
            ("10.0.0.*", "10.0.0.5"),
            ("10.0.0.1-10.0.0.9", "10.0.0.5"),
            ("10.0.0.4 10.0.0.5", "10.0.0.5"),
            ("10.0.0.0/255.0.0.0", "10.0.0.5"),
            (".example.test", "example.test"),
            ("ample.test", "example.test"),
            ("10.0.0.0/8", "api.example.test"),
        ] {
            assert!(!covers(list, host), "{list} {host}");
        }
    }
}
