//! Finds addresses, names and ranges in a string, with their exact positions.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;

use ipnetwork::IpNetwork;

use super::{Host, parse_ip};

/// One occurrence of a host in a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    pub(crate) host: Host,
    /// The bytes of the host alone, without brackets or port.
    pub(crate) range: Range<usize>,
    pub(crate) port: Option<u16>,
    /// The length after a slash, as in `10.0.0.0/8`.
    pub(crate) prefix: Option<u8>,
}

impl Mention {
    /// Whether this names a network, as `10.0.0.0/8` does and `10.0.0.5/8` and `10.0.0.5/32` do not.
    pub(crate) fn is_range(&self) -> bool {
        self.network().is_some_and(|net| {
            net.network() == net.ip() && net.prefix() < if net.is_ipv4() { 31 } else { 127 }
        })
    }

    pub(crate) fn network(&self) -> Option<IpNetwork> {
        IpNetwork::new(self.host.ip()?, self.prefix?).ok()
    }
}

/// Every IP address in free text. Versions (`v1.2.3.4`, `5.15.160.4-generic`) and a URL's password are not addresses.
pub(crate) fn addresses_in(text: &str) -> impl Iterator<Item = Mention> + '_ {
    let bytes = text.as_bytes();
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let mark = from + memchr::memchr2(b'.', b':', bytes.get(from..)?)?;
            let found = if bytes[mark] == b'.' {
                ipv4_at(text, mark)
            } else {
                ipv6_at(text, mark)
            };
            from = found
                .as_ref()
                .map_or(mark + 1, |(_, range)| range.end.max(mark + 1));
            if let Some((ip, range)) =
                found.filter(|(_, range)| bytes.get(range.end) != Some(&b'@'))
            {
                return Some(with_suffix(text, Host::Ip(ip), range));
            }
        }
    })
}

pub(crate) fn has_address(text: &str) -> bool {
    text.len() >= 3 && addresses_in(text).next().is_some()
}

pub(crate) fn ranges_in(text: &str) -> impl Iterator<Item = IpNetwork> + '_ {
    addresses_in(text).filter_map(|mention| mention.network())
}

/// The hosts of a value that is known to list them: `URL`, `NAME=URL`, `HOST:PORT` or `HOST`, split by commas.
pub(crate) fn hosts_in(text: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut offset = 0;
    for item in text.split([',', ' ', '\t', '\n', '\r']) {
        found.extend(
            host_of(item)
                .map(|(host, at)| with_suffix(text, host, offset + at.start..offset + at.end)),
        );
        offset += item.len() + 1;
    }
    found
}

fn host_of(item: &str) -> Option<(Host, Range<usize>)> {
    let start = match item.find("://") {
        Some(_) if item.starts_with("unix") => return None,
        Some(scheme) => item
            .rfind('@')
            .filter(|at| *at > scheme)
            .map_or(scheme + 3, |at| at + 1),
        None => item.rfind(['=', '@']).map_or(0, |at| at + 1),
    };
    let authority = item[start..].split(['/', '?', '#']).next()?;
    if let Some(inner) = authority.strip_prefix('[') {
        let ip = &inner[..inner.find(']')?];
        return Some((Host::Ip(parse_ip(ip)?), start + 1..start + 1 + ip.len()));
    }
    if let Some(ip) = parse_ip(authority) {
        return Some((Host::Ip(ip), start..start + authority.len()));
    }
    let name = match authority.rsplit_once(':') {
        Some((name, port))
            if port.bytes().all(|b| b.is_ascii_digit()) || parse_ip(name).is_some() =>
        {
            name
        }
        Some(_) => return None,
        None => authority,
    };
    Some((Host::parse(name)?, start..start + name.len()))
}

fn with_suffix(text: &str, host: Host, range: Range<usize>) -> Mention {
    let rest = &text[range.end..];
    let number = |after: &str| {
        let digits = after.bytes().take(6).take_while(u8::is_ascii_digit).count();
        after[..digits].parse::<u16>().ok()
    };
    let port = rest
        .strip_prefix(']')
        .unwrap_or(rest)
        .strip_prefix(':')
        .and_then(number);
    let in_url = text[..range.start].ends_with("//");
    let prefix = rest
        .strip_prefix('/')
        .filter(|_| !in_url)
        .and_then(number)
        .and_then(|n| u8::try_from(n).ok());
    Mention {
        host,
        range,
        port,
        prefix,
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The IPv4 address whose first dot is at `dot`.
fn ipv4_at(text: &str, dot: usize) -> Option<(IpAddr, Range<usize>)> {
    let bytes = text.as_bytes();
    let start = dot
        - bytes[..dot]
            .iter()
            .rev()
            .take(4)
            .take_while(|b| b.is_ascii_digit())
            .count();
    if start == dot {
        return None;
    }
    let run = bytes[start..]
        .iter()
        .take(17)
        .take_while(|b| b.is_ascii_digit() || **b == b'.')
        .count();
    let candidate = text[start..start + run].trim_end_matches('.');
    let ip: Ipv4Addr = candidate.parse().ok()?;
    let end = start + candidate.len();
    let escaped_break = bytes[..start].ends_with(b"\\n") || bytes[..start].ends_with(b"\\t");
    // These domains resolve a name to the address that it spells.
    let is_spelled = || {
        [".nip.io", ".sslip.io"]
            .iter()
            .any(|domain| text[end..].starts_with(domain))
    };
    if start > 0
        && (is_word(bytes[start - 1]) || bytes[start - 1] == b'.' && !is_spelled())
        && !escaped_break
    {
        return None;
    }
    let is_version = match bytes[end..] {
        [next, ..] if is_word(next) => true,
        [b'+' | b'~', next, ..] => is_word(next),
        // A dash starts either the end of a range or the suffix of a version.
        [b'-', next, ..] if is_word(next) => {
            bytes[end + 1..]
                .iter()
                .take(16)
                .take_while(|b| b.is_ascii_digit() || **b == b'.')
                .filter(|b| **b == b'.')
                .count()
                != 3
        }
        _ => false,
    };
    (!is_version).then_some((IpAddr::V4(ip), start..end))
}

/// The IPv6 address whose first colon is at `colon`.
fn ipv6_at(text: &str, colon: usize) -> Option<(IpAddr, Range<usize>)> {
    let bytes = text.as_bytes();
    let start = colon
        - bytes[..colon]
            .iter()
            .rev()
            .take(5)
            .take_while(|b| b.is_ascii_hexdigit())
            .count();
    let before = &bytes[..start];
    let escaped_break = before.ends_with(b"\\n") || before.ends_with(b"\\t");
    let inside_longer_run = match before {
        [.., b':', b':'] => true,
        // `IP:fd00::2` is a label and an address; `ab:cd:…` is the middle of a fingerprint.
        [.., b':'] => before[..start - 1]
            .iter()
            .rev()
            .take(5)
            .take_while(|b| is_word(**b))
            .all(u8::is_ascii_hexdigit),
        [.., last] => is_word(*last) && !escaped_break,
        [] => false,
    };
    if inside_longer_run {
        return None;
    }
    let run = bytes[start..]
        .iter()
        .take(46)
        .take_while(|b| b.is_ascii_hexdigit() || b":.".contains(b))
        .count();
    if bytes.get(start + run).is_some_and(|next| is_word(*next)) {
        return None;
    }
    let candidate = text[start..start + run].trim_end_matches('.');
    let candidate = candidate
        .strip_suffix(':')
        .filter(|rest| !rest.ends_with(':'))
        .unwrap_or(candidate);
    let ip = candidate.parse::<std::net::Ipv6Addr>().ok()?;
    Some((ip.to_canonical(), start..start + candidate.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str, found: impl IntoIterator<Item = Mention>) -> Vec<&str> {
        found
            .into_iter()
            .map(|mention| &text[mention.range])
            .collect()
    }

    #[test]
    fn finds_addresses_in_free_text() {
        let text = "a=https://10.0.0.5:2380,[fd00::2]:1 IP:fd00::3 10.1.1.1-10.1.1.9 x.10.2.2.2 (10.3.3.3).";
        assert_eq!(
            cut(text, addresses_in(text)),
            [
                "10.0.0.5", "fd00::2", "fd00::3", "10.1.1.1", "10.1.1.9", "10.3.3.3"
            ]
        );
    }

    #[test]
    fn versions_times_and_fingerprints_are_not_addresses() {
        for text in [
            "v1.2.3.4",
            "5.15.160.4-generic",
            "1.2.3.4-1",
            "1.3.6.1.4.1",
            "2026-01-02T10:04:31Z",
            "a6:a5:af:dd:c4:91",
            "2a:01:02:03:04:05:06:07:28:29:2a:2b",
            "std::fmt",
            "postgres://me:10.0.0.5@db",
        ] {
            assert!(!has_address(text), "{text}");
        }
    }

    #[test]
    fn finds_hosts_in_lists() {
        let text = "cp1=https://CP1.lab:2380,https://me:p/w@[fd00::2]:2379/x,fd00::3,10.0.0.5:6443,unix://a:1,$(IP)";
        let found = hosts_in(text);
        assert_eq!(
            found.iter().map(|m| m.port).collect::<Vec<_>>(),
            [Some(2380), Some(2379), None, Some(6443)]
        );
        assert_eq!(
            cut(text, found),
            ["CP1.lab", "fd00::2", "fd00::3", "10.0.0.5"]
        );
    }

    #[test]
    fn tells_a_range_from_an_interface_address() {
        let is_range = |text| addresses_in(text).all(|mention| mention.is_range());
        assert!(is_range("10.96.0.0/12"));
        assert!(!is_range("10.14.0.57/24"));
        assert!(!is_range("10.14.0.56/32"));
    }
}
