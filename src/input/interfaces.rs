//! A node's addresses, in the form that `ip -j address` prints.

use std::net::IpAddr;

use compact_str::CompactString;
use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};

use crate::address::parse_ip;

const FOREVER: u64 = u32::MAX as u64;

/// One address on one network interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) name: CompactString,
    pub(crate) ip: IpAddr,
    /// Unknown for an address given without one on the command line.
    pub(crate) prefix: Option<u8>,
    /// The kernel gives it a finite lifetime.
    pub(crate) leased: bool,
    /// An IPv6 privacy address, which nothing should be pinned to.
    pub(crate) temporary: bool,
}

impl Interface {
    /// `IP` or `IP/PREFIX`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (address, prefix) = text
            .split_once('/')
            .map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let ip = parse_ip(address).ok_or("not an IP address")?;
        let valid = |prefix: &str| {
            prefix
                .parse()
                .ok()
                .filter(|length| IpNetwork::new(ip, *length).is_ok())
        };
        let prefix = prefix
            .map(|prefix| valid(prefix).ok_or("not a prefix length"))
            .transpose()?;
        Ok(Self {
            name: CompactString::default(),
            ip,
            prefix,
            leased: false,
            temporary: false,
        })
    }

    /// An address of which nothing else is known.
    pub(crate) fn unnamed(ip: IpAddr) -> Self {
        Self {
            name: CompactString::default(),
            ip,
            prefix: None,
            leased: false,
            temporary: false,
        }
    }

    /// The network that it is on, if its prefix is known.
    pub(crate) fn link(&self) -> Option<IpNetwork> {
        IpNetwork::new(self.ip, self.prefix?).ok()
    }

    pub(crate) fn is_on_link(&self, other: IpAddr) -> bool {
        self.link().is_some_and(|link| link.contains(other))
    }
}

#[derive(Serialize, Deserialize)]
struct Link {
    #[serde(default)]
    ifname: CompactString,
    #[serde(default)]
    addr_info: Vec<Address>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Address {
    family: CompactString,
    local: CompactString,
    prefixlen: Option<u8>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dynamic: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    temporary: bool,
    #[serde(skip_serializing)]
    valid_life_time: Option<u64>,
}

pub(super) fn read_interfaces(text: &str) -> Result<Vec<Interface>, String> {
    let links: Vec<Link> = serde_json::from_str(text)
        .map_err(|error| format!("not the output of `ip -j address` (line {})", error.line()))?;
    let describe = |link: &Link, address: &Address| {
        Some(Interface {
            name: link.ifname.clone(),
            ip: parse_ip(&address.local)?,
            prefix: address.prefixlen,
            leased: address.dynamic
                || address
                    .valid_life_time
                    .is_some_and(|seconds| seconds < FOREVER),
            temporary: address.temporary,
        })
    };
    let found: Vec<_> = links
        .iter()
        .flat_map(|link| link.addr_info.iter().filter_map(|a| describe(link, a)))
        .collect();
    if found.is_empty() {
        Err("it lists no address; save the output of `ip -j address`".into())
    } else {
        Ok(found)
    }
}

pub(crate) fn write_interfaces(interfaces: &[Interface]) -> serde_json::Result<String> {
    let describe = |interface: &Interface| Address {
        family: if interface.ip.is_ipv4() {
            "inet"
        } else {
            "inet6"
        }
        .into(),
        local: interface.ip.to_string().into(),
        prefixlen: interface.prefix,
        dynamic: interface.leased,
        temporary: interface.temporary,
        valid_life_time: None,
    };
    let links: Vec<Link> = interfaces
        .chunk_by(|a, b| a.name == b.name)
        .map(|group| Link {
            ifname: group[0].name.clone(),
            addr_info: group.iter().map(describe).collect(),
        })
        .collect();
    serde_json::to_string_pretty(&links)
}
