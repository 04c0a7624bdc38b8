//! One occurrence of a host in a string, with its exact position and the port or prefix length after it.

use std::ops::Range;

use ipnetwork::IpNetwork;

use super::Host;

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
    /// The host at `range` of `text`, with whatever port or prefix length follows it there.
    pub(super) fn at(text: &str, host: Host, range: Range<usize>) -> Self {
        let after = &text[range.end..];
        // In `http://10.0.0.5/8` the number is a path.
        let is_in_url = text[..range.start].ends_with("//");
        Self {
            host,
            range,
            port: leading_port(after),
            prefix: if is_in_url {
                None
            } else {
                leading_prefix(after)
            },
        }
    }

    /// Whether this names a network, as `10.0.0.0/8` does and `10.0.0.5/8` and `10.0.0.5/32` do not.
    pub(crate) fn is_range(&self) -> bool {
        let Some(network) = self.network() else {
            return false;
        };
        // A /31 or /127 is a link between two machines, and its first address is one of them.
        let point_to_point = if network.is_ipv4() { 31 } else { 127 };
        network.ip() == network.network() && network.prefix() < point_to_point
    }

    pub(crate) fn network(&self) -> Option<IpNetwork> {
        IpNetwork::new(self.host.ip()?, self.prefix?).ok()
    }
}

/// The port in the text after a host: `:6443`, or `]:6443` after an IPv6 address.
pub(crate) fn leading_port(after_host: &str) -> Option<u16> {
    let after_bracket = after_host.strip_prefix(']').unwrap_or(after_host);
    leading_number(after_bracket.strip_prefix(':')?)
}

fn leading_prefix(after_host: &str) -> Option<u8> {
    let length = leading_number(after_host.strip_prefix('/')?)?;
    u8::try_from(length).ok()
}

fn leading_number(text: &str) -> Option<u16> {
    // A port has at most five digits, so a sixth is enough to reject a longer number.
    let digits = text.bytes().take(6).take_while(u8::is_ascii_digit).count();
    text[..digits].parse().ok()
}
