//! Reads the hosts of a value that is known to list them, such as `--initial-cluster` or `NO_PROXY`.
//!
//! Any word could be a DNS name, so names can be found only where a rule says that hosts stand. Each item of the list
//! is a `URL`, `NAME=URL`, `HOST:PORT` or `HOST`. An item that is none of these, such as `$(IP)`, is skipped.

use std::ops::Range;

use super::{Host, Mention, parse_ip};

/// The hosts of a list whose items are split by commas or white space.
pub(crate) fn hosts_in(text: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut offset = 0;
    for item in text.split([',', ' ', '\t', '\n', '\r']) {
        if let Some((host, range)) = host_of(item) {
            found.push(Mention::at(
                text,
                host,
                offset + range.start..offset + range.end,
            ));
        }
        offset += item.len() + 1;
    }
    found
}

/// The host of one item, and where in the item it is.
fn host_of(item: &str) -> Option<(Host, Range<usize>)> {
    let start = host_start(item)?;
    let host_and_port = item[start..].split(['/', '?', '#']).next()?;
    if let Some(bracketed) = host_and_port.strip_prefix('[') {
        let (ip, _port) = bracketed.split_once(']')?;
        return Some((Host::Ip(parse_ip(ip)?), start + 1..start + 1 + ip.len()));
    }
    // This comes before the search for a port, which would take the last group of `fd00::3` for one.
    if let Some(ip) = parse_ip(host_and_port) {
        return Some((Host::Ip(ip), start..start + host_and_port.len()));
    }
    let host = without_port(host_and_port)?;
    Some((Host::parse(host)?, start..start + host.len()))
}

/// The offset after any `NAME=`, scheme and credentials. `None` for a Unix socket, which has no host.
fn host_start(item: &str) -> Option<usize> {
    let Some(scheme_end) = item.find("://") else {
        return Some(item.rfind(['=', '@']).map_or(0, |at| at + 1));
    };
    if item.starts_with("unix") {
        return None;
    }
    match item.rfind('@') {
        Some(at) if at > scheme_end => Some(at + 1),
        _ => Some(scheme_end + "://".len()),
    }
}

/// After an address, anything may stand for the port, as in `10.0.0.5:$PORT`. After a name it must be a number, or
/// `image:latest` would pass for a host.
fn without_port(host_and_port: &str) -> Option<&str> {
    let Some((host, port)) = host_and_port.rsplit_once(':') else {
        return Some(host_and_port);
    };
    if port.bytes().all(|byte| byte.is_ascii_digit()) || parse_ip(host).is_some() {
        Some(host)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_hosts_in_lists() {
        let text = "cp1=https://CP1.lab:2380,https://me:p/w@[fd00::2]:2379/x,fd00::3,10.0.0.5:6443,unix://a:1,$(IP)";
        let found: Vec<_> = hosts_in(text)
            .into_iter()
            .map(|mention| (&text[mention.range], mention.port))
            .collect();
        let expected = [
            ("CP1.lab", Some(2380)),
            ("fd00::2", Some(2379)),
            ("fd00::3", None),
            ("10.0.0.5", Some(6443)),
        ];
        assert_eq!(found, expected);
    }
}
