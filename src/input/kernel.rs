//! What only the running kernel knows: addresses, the host name, and listening ports.

use std::fs;
use std::io;

use super::{BUNDLE_FORMAT, BundleInfo, Interface};

pub(super) fn describe() -> BundleInfo {
    let read = |path: &str| {
        fs::read_to_string(path)
            .ok()
            .map(|text| text.trim().to_owned())
    };
    let nonlocal = |family: &str| {
        read(&format!("/proc/sys/net/{family}/ip_nonlocal_bind")).is_some_and(|v| v == "1")
    };
    BundleInfo {
        format: BUNDLE_FORMAT,
        hostname: read("/proc/sys/kernel/hostname"),
        listed: vec!["/".into()],
        nonlocal_bind: Some([nonlocal("ipv4"), nonlocal("ipv6")]),
        listening: read("/proc/net/tcp")
            .map(|v4| listening_ports(&[v4, read("/proc/net/tcp6").unwrap_or_default()])),
        ..BundleInfo::default()
    }
}

fn listening_ports(tables: &[String]) -> Vec<u16> {
    const LISTEN: &str = "0A";
    let port = |row: &str| {
        let mut columns = row.split_whitespace().skip(1);
        let (local, state) = (columns.next()?, columns.nth(1)?);
        u16::from_str_radix(local.rsplit(':').next().filter(|_| state == LISTEN)?, 16).ok()
    };
    let mut ports: Vec<u16> = tables
        .iter()
        .flat_map(|table| table.lines())
        .filter_map(port)
        .collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}

#[cfg(not(target_os = "linux"))]
pub(super) fn interfaces() -> io::Result<Vec<Interface>> {
    Err(io::Error::other(
        "a node can be scanned in place only on Linux",
    ))
}

#[cfg(target_os = "linux")]
pub(super) fn interfaces() -> io::Result<Vec<Interface>> {
    use netlink_packet_route::RouteNetlinkMessage as Message;
    use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags};
    use netlink_packet_route::link::LinkAttribute;

    let mut names = foldhash::HashMap::default();
    // Names are a nicety, and a new kernel may describe a link in a way that the decoder does not know.
    for message in dump(Message::GetLink(Default::default())).unwrap_or_default() {
        let Message::NewLink(link) = message else {
            continue;
        };
        for attribute in link.attributes {
            if let LinkAttribute::IfName(name) = attribute {
                names.insert(link.header.index, name);
            }
        }
    }
    let mut found = Vec::new();
    for message in dump(Message::GetAddress(Default::default()))? {
        let Message::NewAddress(address) = message else {
            continue;
        };
        let (mut ip, mut leased) = (None, false);
        for attribute in &address.attributes {
            match attribute {
                // On a point-to-point link `Address` is the far end.
                AddressAttribute::Local(local) => ip = Some(*local),
                AddressAttribute::Address(either) => ip = ip.or(Some(*either)),
                AddressAttribute::CacheInfo(lifetime) => leased = lifetime.ifa_valid != u32::MAX,
                _ => {}
            }
        }
        let header = &address.header;
        found.extend(ip.map(|ip| {
            let name = names.get(&header.index).map(Into::into).unwrap_or_default();
            // The bit that means "secondary" for IPv4 means "temporary" for IPv6.
            let temporary = ip.is_ipv6() && header.flags.contains(AddressHeaderFlags::Secondary);
            (
                header.index,
                Interface {
                    name,
                    ip,
                    prefix: Some(header.prefix_len),
                    leased,
                    temporary,
                },
            )
        }));
    }
    found.sort_by_key(|(index, _)| *index);
    Ok(found.into_iter().map(|(_, interface)| interface).collect())
}

#[cfg(target_os = "linux")]
fn dump(
    request: netlink_packet_route::RouteNetlinkMessage,
) -> io::Result<Vec<netlink_packet_route::RouteNetlinkMessage>> {
    use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
    use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_ROUTE};

    let mut socket = Socket::new(NETLINK_ROUTE)?;
    socket.bind_auto()?;
    socket.connect(&SocketAddr::new(0, 0))?;
    let mut packet = NetlinkMessage::from(request);
    packet.header.flags = NLM_F_DUMP | NLM_F_REQUEST;
    packet.finalize();
    let mut bytes = vec![0; packet.buffer_len()];
    packet.serialize(&mut bytes);
    socket.send(&bytes, 0)?;

    let mut messages = Vec::new();
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = &datagram[..];
        while !rest.is_empty() {
            let reply = NetlinkMessage::deserialize(rest).map_err(io::Error::other)?;
            rest = rest
                .get((reply.header.length as usize).max(1).next_multiple_of(4)..)
                .unwrap_or_default();
            match reply.payload {
                NetlinkPayload::InnerMessage(message) => messages.push(message),
                NetlinkPayload::Done(_) => return Ok(messages),
                NetlinkPayload::Error(error) => return Err(error.to_io()),
                _ => {}
            }
        }
    }
}
