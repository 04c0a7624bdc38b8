//! A node's addresses, in the form that `ip -j address` prints. Its text form is left to `ip_output`.

use std::net::IpAddr;

use compact_str::CompactString;
use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};

use crate::address::parse_ip;

/// The lifetime that the kernel gives an address that is not leased.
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

#[derive(Debug, thiserror::Error)]
pub(crate) enum InterfaceError {
    #[error("not an IP address")]
    Address,
    #[error("not a prefix length")]
    Prefix,
    /// serde's own words would quote the file.
    #[error("not the output of `ip -j address` (line {})", .0.line())]
    Json(#[from] serde_json::Error),
    #[error("the output of `ip address`, cut short")]
    CutShort,
    #[error("it lists no address; save the output of `ip -j address`")]
    Empty,
}

impl Interface {
    /// Reads `IP` or `IP/PREFIX`.
    pub(crate) fn parse(text: &str) -> Result<Self, InterfaceError> {
        let (address, prefix) = match text.split_once('/') {
            Some((address, prefix)) => (address, Some(prefix)),
            None => (text, None),
        };
        let ip = parse_ip(address).ok_or(InterfaceError::Address)?;
        let prefix = match prefix.map(str::parse) {
            None => None,
            Some(Ok(length)) if IpNetwork::new(ip, length).is_ok() => Some(length),
            Some(_) => return Err(InterfaceError::Prefix),
        };
        Ok(Self {
            prefix,
            ..Self::unnamed(ip)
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

    /// A link that is up and has no address is listed with 0.0.0.0, as a DHCP client that waits for a lease calls itself.
    pub(super) fn without_address(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::unnamed(IpAddr::from([0; 4]))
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
struct LinkJson {
    #[serde(default)]
    ifname: CompactString,
    #[serde(default)]
    addr_info: Vec<AddressJson>,
    #[serde(skip_serializing)]
    flags: Option<Vec<CompactString>>,
    /// The bridge or bond that it is a port of.
    #[serde(skip_serializing)]
    master: Option<CompactString>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AddressJson {
    family: CompactString,
    local: CompactString,
    prefixlen: Option<u8>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dynamic: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    temporary: bool,
    /// Another machine on the link had the address first, so nothing can bind it here.
    #[serde(skip_serializing)]
    dadfailed: bool,
    #[serde(skip_serializing)]
    valid_life_time: Option<u64>,
}

pub(super) fn parse_json(text: &str) -> Result<Vec<Interface>, InterfaceError> {
    let links: Vec<LinkJson> = serde_json::from_str(text)?;
    let mut interfaces = Vec::new();
    for link in links {
        let is_up = link
            .flags
            .as_ref()
            .is_none_or(|flags| flags.iter().any(|flag| flag == "UP"));
        if link.addr_info.is_empty() && is_up && link.master.is_none() {
            interfaces.push(Interface::without_address(&link.ifname));
        }
        for address in link.addr_info {
            // With a filter such as `scope global`, `ip` prints an empty object for each address that it leaves out.
            let Some(ip) = parse_ip(&address.local) else {
                continue;
            };
            if address.dadfailed {
                continue;
            }
            let expires = address
                .valid_life_time
                .is_some_and(|seconds| seconds < FOREVER);
            interfaces.push(Interface {
                name: link.ifname.clone(),
                ip,
                prefix: address.prefixlen,
                leased: address.dynamic || expires,
                temporary: address.temporary,
            });
        }
    }
    Ok(interfaces)
}

pub(crate) fn write_interfaces(interfaces: &[Interface]) -> serde_json::Result<String> {
    let mut links = Vec::new();
    for on_one_link in interfaces.chunk_by(|a, b| a.name == b.name) {
        links.push(LinkJson {
            ifname: on_one_link[0].name.clone(),
            addr_info: on_one_link.iter().map(AddressJson::of).collect(),
            flags: None,
            master: None,
        });
    }
    serde_json::to_string_pretty(&links)
}

impl AddressJson {
    fn of(interface: &Interface) -> Self {
        let family = if interface.ip.is_ipv4() {
            "inet"
        } else {
            "inet6"
        };
        Self {
            family: family.into(),
            local: interface.ip.to_string().into(),
            prefixlen: interface.prefix,
            dynamic: interface.leased,
            temporary: interface.temporary,
            ..Self::default()
        }
    }
}
