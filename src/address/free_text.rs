//! Finds IP addresses in any text, with their exact positions.
//!
//! This runs over every value of every file, so it must be fast. It jumps from one dot or colon to the next, and looks
//! only at the few bytes around each. No look is longer than the longest address, so the time stays linear on any input.
//!
//! Most of the code rejects what only looks like an address: versions (`v1.2.3.4`, `5.15.160.4-generic`), times,
//! fingerprints, and a password in a URL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use ipnetwork::IpNetwork;

use super::{Host, Mention};

/// The length of `255.255.255.255`.
const LONGEST_IPV4: usize = 15;
/// The length of six full groups followed by an IPv4 address.
const LONGEST_IPV6: usize = 45;
/// These domains resolve a name such as `app.10.0.0.5.nip.io` to the address in it, so that address counts.
const ADDRESS_DOMAINS: [&str; 2] = [".nip.io", ".sslip.io"];

/// Every IP address in the text, in order.
pub(crate) fn addresses_in(text: &str) -> impl Iterator<Item = Mention> + '_ {
    let mut from = 0;
    std::iter::from_fn(move || {
        let mention = next_address(text, from)?;
        from = mention.range.end;
        Some(mention)
    })
}

pub(crate) fn has_address(text: &str) -> bool {
    text.len() >= "::1".len() && next_address(text, 0).is_some()
}

/// Every address that has a prefix length, as a network.
pub(crate) fn ranges_in(text: &str) -> impl Iterator<Item = IpNetwork> + '_ {
    addresses_in(text).filter_map(|mention| mention.network())
}

fn next_address(text: &str, mut from: usize) -> Option<Mention> {
    let bytes = text.as_bytes();
    loop {
        let mark = from + memchr::memchr2(b'.', b':', bytes.get(from..)?)?;
        let found = if bytes[mark] == b'.' {
            ipv4_at(text, mark)
        } else {
            ipv6_at(text, mark)
        };
        let Some((ip, range)) = found else {
            from = mark + 1;
            continue;
        };
        // What stands before an `@` is a password, as in `postgres://me:10.0.0.5@db`, unless a DNS server's port follows.
        if bytes.get(range.end) == Some(&b'@') && !starts_with_lone_number(&bytes[range.end + 1..])
        {
            from = range.end;
            continue;
        }
        return Some(Mention::at(text, Host::Ip(ip), range));
    }
}

/// The IPv4 address whose first dot is at `dot`.
fn ipv4_at(text: &str, dot: usize) -> Option<(IpAddr, Range<usize>)> {
    let bytes = text.as_bytes();
    // Each look goes a little past what is valid, so that a longer run fails to parse and is not cut to fit.
    let mut start = dot - run_at_end(&bytes[..dot], 5, u8::is_ascii_digit);
    // In a URL, an escape such as `%20` ends in digits of its own.
    if bytes[..start].ends_with(b"%") {
        start = dot.min(start + 2);
    }
    if start == dot {
        return None;
    }
    let length = run_at_start(&bytes[start..], LONGEST_IPV4 + 2, is_in_ipv4);
    // A dot at the end closes a sentence.
    let candidate = text[start..start + length].trim_end_matches('.');
    let ip: Ipv4Addr = candidate.parse().ok()?;
    let end = start + candidate.len();

    let before = &bytes[..start];
    let is_tail_of_name = before.ends_with(b".") && !starts_with_address_domain(&text[end..]);
    // As in `nmap 10.0.0.21-22`.
    let opens_short_range = ip.is_private()
        && bytes.get(end) == Some(&b'-')
        && starts_with_lone_number(&bytes[end + 1..]);
    if ends_in_word(before)
        || is_tail_of_name
        || (is_version_suffix(&bytes[end..]) && !opens_short_range)
        || starts_interpolation(&text[end..])
    {
        return None;
    }
    Some((IpAddr::V4(ip), start..end))
}

/// Whether the last number goes on with a computed part, as in `10.0.0.1#{i}`.
fn starts_interpolation(after: &str) -> bool {
    let starts = ["#{", "${", "{{", "{%", "%d", "%s", "%0", "$(", "<%"];
    let is_variable = after
        .strip_prefix('$')
        .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphanumeric()));
    let is_host_range = after
        .strip_prefix(['[', '{'])
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_variable || is_host_range || starts.iter().any(|start| after.starts_with(start))
}

fn starts_with_address_domain(text: &str) -> bool {
    ADDRESS_DOMAINS
        .iter()
        .any(|domain| text.starts_with(domain))
}

/// Whether what follows four numbers makes them a version, as `rc1`, `+build` and `-generic` do.
fn is_version_suffix(after: &[u8]) -> bool {
    match after {
        [next, ..] if is_in_word(next) => true,
        [b'+' | b'~', next, ..] => is_in_word(next),
        [b'-', rest @ ..] if rest.first().is_some_and(is_in_word) => {
            // A dash may also lead to the last address of a pool, as in `10.1.1.1-10.1.1.9`.
            let numbers = &rest[..run_at_start(rest, LONGEST_IPV4 + 1, is_in_ipv4)];
            let dots = numbers.iter().filter(|byte| **byte == b'.').count();
            dots != 3
        }
        _ => false,
    }
}

/// The IPv6 address whose first colon is at `colon`.
fn ipv6_at(text: &str, colon: usize) -> Option<(IpAddr, Range<usize>)> {
    let bytes = text.as_bytes();
    let start = colon - run_at_end(&bytes[..colon], 5, u8::is_ascii_hexdigit);
    if is_inside_longer_run(&bytes[..start]) {
        return None;
    }
    let run_end = start + run_at_start(&bytes[start..], LONGEST_IPV6 + 1, is_in_ipv6);
    if bytes.get(run_end).is_some_and(is_in_word) {
        return None;
    }
    // A dot or a single colon at the end is the sentence's, as in `cannot reach fd00::2: timed out`.
    let mut candidate = text[start..run_end].trim_end_matches('.');
    if candidate.ends_with(':') && !candidate.ends_with("::") {
        candidate = &candidate[..candidate.len() - 1];
    }
    let ip: Ipv6Addr = candidate.parse().ok()?;
    Some((ip.to_canonical(), start..start + candidate.len()))
}

/// Whether the text before a possible IPv6 address shows that it is only the tail of something else.
fn is_inside_longer_run(before: &[u8]) -> bool {
    match before {
        [.., b':', b':'] => true,
        // `IP:fd00::2` is a label and an address, but `ab:cd:…` is the middle of a fingerprint.
        [earlier @ .., b':'] => {
            let label = &earlier[earlier.len() - run_at_end(earlier, 5, is_in_word)..];
            label.iter().all(u8::is_ascii_hexdigit)
        }
        _ => ends_in_word(before),
    }
}

/// The letter of an escaped line break or tab, as in a JSON string, is not part of a word.
fn ends_in_word(text: &[u8]) -> bool {
    match text {
        [] | [.., b'\\', b'n' | b't'] => false,
        // An escape in a URL, and a host after its option, as in `mysql -h10.0.0.5`.
        [.., b'%', first, second] if first.is_ascii_hexdigit() && second.is_ascii_hexdigit() => {
            false
        }
        [.., b' ', b'-', b'h' | b'H'] => false,
        [.., last] => is_in_word(last),
    }
}

/// Whether it starts with a number that is no part of a name or an address.
fn starts_with_lone_number(text: &[u8]) -> bool {
    let digits = run_at_start(text, 6, u8::is_ascii_digit);
    digits > 0
        && !text
            .get(digits)
            .is_some_and(|next| is_in_word(next) || matches!(next, b'.' | b'-'))
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_in_ipv4(byte: &u8) -> bool {
    byte.is_ascii_digit() || *byte == b'.'
}

fn is_in_ipv6(byte: &u8) -> bool {
    byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.')
}

/// How many of the first bytes belong, counting no further than `at_most`.
fn run_at_start(bytes: &[u8], at_most: usize, belongs: impl Fn(&u8) -> bool) -> usize {
    bytes
        .iter()
        .take(at_most)
        .take_while(|byte| belongs(byte))
        .count()
}

/// How many of the last bytes belong, counting no further than `at_most`.
fn run_at_end(bytes: &[u8], at_most: usize, belongs: impl Fn(&u8) -> bool) -> usize {
    bytes
        .iter()
        .rev()
        .take(at_most)
        .take_while(|byte| belongs(byte))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_addresses_in_free_text() {
        let text = "a=https://10.0.0.5:2380,[fd00::2]:1 IP:fd00::3 10.1.1.1-10.1.1.9 x.10.2.2.2 (10.3.3.3).";
        let found: Vec<&str> = addresses_in(text)
            .map(|mention| &text[mention.range])
            .collect();
        assert_eq!(
            found,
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
            "10.0.0.1#{i}",
            "10.0.0.1${count.index}",
            "10.0.0.1$i",
            "10.0.0.1[0:9]",
            "postgres://me:10.0.0.5@db",
        ] {
            assert!(!has_address(text), "{text}");
        }
    }

    #[test]
    fn tells_a_range_from_an_interface_address() {
        let is_range = |text| addresses_in(text).all(|mention| mention.is_range());
        assert!(is_range("10.96.0.0/12"));
        assert!(!is_range("10.14.0.57/24"));
        assert!(!is_range("10.14.0.56/32"));
    }
}
