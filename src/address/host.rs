//! One address or DNS name, in the form in which two can be compared.
//!
//! Parsing removes every difference that does not change which machine is meant: case, a final dot, brackets, a zone,
//! and IPv4 written as IPv6. After that, `==` is the right comparison.

use std::fmt;
use std::net::IpAddr;

use compact_str::{CompactString, format_compact};

/// What a URL, a flag or a certificate names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Host {
    Ip(IpAddr),
    /// Lower case, without a final dot.
    Name(CompactString),
}

impl Host {
    /// `None` if the text is neither an address nor a valid name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Some(ip) = parse_ip(text) {
            return Some(Self::Ip(ip));
        }
        let name = text.strip_suffix('.').unwrap_or(text);
        if !is_dns_name(name) {
            return None;
        }
        Some(Self::name(name))
    }

    /// A name that is taken as it is, such as a certificate's `*.example.test`.
    pub(crate) fn name(text: &str) -> Self {
        Self::Name(CompactString::from(text).to_ascii_lowercase())
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Ip(ip) => Some(*ip),
            Self::Name(_) => None,
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self {
            Self::Ip(ip) => ip.is_loopback(),
            Self::Name(name) => name == "localhost",
        }
    }

    /// As it is dialled, such as `[fd00::5]:6443`. Port 0 is left out.
    pub(crate) fn with_port(&self, port: u16) -> CompactString {
        match self {
            _ if port == 0 => format_compact!("{self}"),
            Self::Ip(IpAddr::V6(ip)) => format_compact!("[{ip}]:{port}"),
            _ => format_compact!("{self}:{port}"),
        }
    }

    /// Whether a certificate that holds `self` is valid for `dialled`. A wildcard stands for one label.
    pub(crate) fn is_san_for(&self, dialled: &Self) -> bool {
        if let (Self::Name(san), Self::Name(name)) = (self, dialled)
            && let Some(domain) = san.strip_prefix("*.")
        {
            return name
                .split_once('.')
                .is_some_and(|(_, parent)| parent == domain);
        }
        self == dialled
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// A name needs a letter, or a mistyped address such as `10.0.0.256` would pass for one.
fn is_dns_name(name: &str) -> bool {
    name.len() <= 253
        && name.split('.').all(is_dns_label)
        && name.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Underscores are not allowed in host names, but resolvers accept them and people use them.
fn is_dns_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && label
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Parses any spelling: in brackets, with a zone as in `fe80::1%eth0`, or IPv4 mapped into IPv6.
pub(crate) fn parse_ip(mut text: &str) -> Option<IpAddr> {
    if let Some(rest) = text.strip_prefix('[') {
        text = rest.strip_suffix(']')?;
    }
    if text.contains(':')
        && let Some((address, _zone)) = text.split_once('%')
    {
        text = address;
    }
    let ip: IpAddr = text.parse().ok()?;
    Some(ip.to_canonical())
}

/// Whether the address can belong to a machine: not loopback, wildcard, link-local, multicast or a netmask.
pub(crate) fn is_routable(ip: IpAddr) -> bool {
    match ip {
        // From 224 on, addresses are multicast or reserved, and that takes in netmasks such as 255.255.255.0.
        IpAddr::V4(v4) => !v4.is_link_local() && !matches!(v4.octets()[0], 0 | 127 | 224..),
        // These are the global, the unique local and the old site-local ranges.
        IpAddr::V6(v6) => {
            matches!(v6.segments()[0], 0x2000..=0x3fff | 0xfc00..=0xfdff | 0xfec0..=0xfeff)
        }
    }
}

/// Whether the address is one of the internet's, and in none of the ranges that every site may use for itself.
pub(crate) fn is_public(ip: IpAddr) -> bool {
    let is_private = match ip {
        // Providers' NAT and some VPNs use 100.64.0.0/10.
        IpAddr::V4(v4) => v4.is_private() || matches!(v4.octets(), [100, 64..=127, ..]),
        IpAddr::V6(v6) => v6.segments()[0] >= 0xfc00,
    };
    is_routable(ip) && !is_private
}

/// Whether this is a well-known public DNS server, whose address is meant to be written down and does not change.
pub(crate) fn is_public_resolver(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(v4) => matches!(
            v4.octets(),
            [8, 8, 8, 8]
                | [8, 8, 4, 4]
                | [1, 1, 1, 1..=3]
                | [1, 0, 0, 1..=3]
                | [9, 9, 9, 9..=11]
                | [149, 112, 112, 112]
                | [208, 67, 222, 222]
                | [208, 67, 220, 220]
                | [114, 114, 114, 114]
                | [223, 5, 5, 5]
                | [223, 6, 6, 6]
        ),
        IpAddr::V6(v6) => matches!(
            v6.segments(),
            [0x2001, 0x4860, 0x4860, 0, 0, 0, 0, 0x8888 | 0x8844]
                | [0x2606, 0x4700, 0x4700, 0, 0, 0, 0, 0x1111 | 0x1001]
                | [0x2620, 0xfe, 0, 0, 0, 0, 0, 0xfe | 9]
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_equal() {
        assert_eq!(Host::parse("[FD00:0:0::0002]"), Host::parse("fd00::2"));
        assert_eq!(Host::parse("::ffff:10.0.0.5"), Host::parse("10.0.0.5"));
        assert_eq!(
            Host::parse("API.Example.test."),
            Host::parse("api.example.test")
        );
        assert_eq!(Host::parse("10.0.0.256"), None);
    }

    #[test]
    fn a_wildcard_covers_one_label() {
        let san = Host::name("*.example.test");
        assert!(san.is_san_for(&Host::name("api.example.test")));
        assert!(!san.is_san_for(&Host::name("a.b.example.test")));
        assert!(!san.is_san_for(&Host::name("example.test")));
    }
}
