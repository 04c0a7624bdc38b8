//! One address or DNS name, in the form in which two can be compared.

use std::fmt;
use std::net::IpAddr;

use compact_str::CompactString;

/// What a URL, a flag or a certificate names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Host {
    Ip(IpAddr),
    /// Lower case, without a final dot.
    Name(CompactString),
}

impl Host {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Some(ip) = parse_ip(text) {
            return Some(Self::Ip(ip));
        }
        let name = text.strip_suffix('.').unwrap_or(text);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        let valid = name.len() <= 253
            && name.split('.').all(is_label)
            && name.bytes().any(|b| b.is_ascii_alphabetic());
        valid.then(|| Self::name(name))
    }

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

    /// Whether a certificate that holds `self` is valid for `dialled`. A wildcard stands for one label.
    pub(crate) fn is_san_for(&self, dialled: &Self) -> bool {
        match (self, dialled) {
            (Self::Name(san), Self::Name(name)) if san.starts_with("*.") => name
                .split_once('.')
                .is_some_and(|(_, parent)| parent == &san[2..]),
            _ => self == dialled,
        }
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

/// Parses any spelling: brackets, a zone, and IPv4 mapped into IPv6.
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    let bare = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(text);
    let bare = if bare.contains(':') {
        bare.split('%').next()?
    } else {
        bare
    };
    bare.parse::<IpAddr>().ok().map(|ip| ip.to_canonical())
}

/// Whether the address can belong to a machine: not loopback, wildcard, link-local, multicast or a netmask.
pub(crate) fn is_routable(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(v4) => !v4.is_link_local() && !matches!(v4.octets()[0], 0 | 127 | 224..),
        IpAddr::V6(v6) => {
            matches!(v6.segments()[0], 0x2000..=0x3fff | 0xfc00..=0xfdff | 0xfec0..=0xfeff)
        }
    }
}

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
