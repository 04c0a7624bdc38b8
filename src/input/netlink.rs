//! Asks Linux for this node's addresses and routes, as `ip` does. A node may lack that program.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnetwork::IpNetwork;
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{LinkAttribute, LinkFlags};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteHeader, RouteMessage, RouteType,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_ROUTE};
use tracing::debug;

use super::bundle::Route;
use super::interfaces::Interface;

/// Every address of this node, in the order of their links.
pub(super) fn interfaces() -> io::Result<Vec<Interface>> {
    // A new kernel may describe a link in a way that the decoder does not know, and the addresses matter more.
    let links = links().unwrap_or_else(|error| {
        debug!(%error, "the names of the network interfaces are unknown");
        BTreeMap::new()
    });
    let mut addresses = Vec::new();
    for message in dump(RouteNetlinkMessage::GetAddress(Default::default()))? {
        if let RouteNetlinkMessage::NewAddress(address) = message {
            addresses.push(address);
        }
    }
    addresses.sort_by_key(|address| address.header.index);
    let mut interfaces: Vec<Interface> = addresses
        .iter()
        .filter_map(|address| interface(address, &links))
        .collect();
    for (index, link) in &links {
        let has_address = addresses
            .binary_search_by_key(index, |address| address.header.index)
            .is_ok();
        if link.expects_address && !has_address {
            interfaces.push(Interface::without_address(&link.name));
        }
    }
    Ok(interfaces)
}

/// The routes of every table, since a VPN or a second network often has its own.
pub(super) fn routes() -> io::Result<Vec<Route>> {
    let mut routes = Vec::new();
    for message in dump(RouteNetlinkMessage::GetRoute(Default::default()))? {
        if let RouteNetlinkMessage::NewRoute(found) = message {
            routes.extend(route(&found));
        }
    }
    routes.dedup();
    Ok(routes)
}

fn route(message: &RouteMessage) -> Option<Route> {
    let header = &message.header;
    let rejects = match header.kind {
        RouteType::Unicast => false,
        // A rule decides whether another table is asked at all, so its refusal proves nothing.
        RouteType::BlackHole | RouteType::Unreachable | RouteType::Prohibit
            if header.table == RouteHeader::RT_TABLE_MAIN =>
        {
            true
        }
        _ => return None,
    };
    let mut destination: IpAddr = match header.address_family {
        AddressFamily::Inet => Ipv4Addr::UNSPECIFIED.into(),
        AddressFamily::Inet6 => Ipv6Addr::UNSPECIFIED.into(),
        _ => return None,
    };
    for attribute in &message.attributes {
        match attribute {
            RouteAttribute::Destination(RouteAddress::Inet(ip)) => destination = (*ip).into(),
            RouteAttribute::Destination(RouteAddress::Inet6(ip)) => destination = (*ip).into(),
            _ => {}
        }
    }
    let to = IpNetwork::new(destination, header.destination_prefix_length).ok()?;
    Some(Route { to, rejects })
}

struct NetworkDevice {
    name: String,
    /// It is up, and is no port of a bridge or a bond.
    expects_address: bool,
}

/// Each link by its index.
fn links() -> io::Result<BTreeMap<u32, NetworkDevice>> {
    let mut links = BTreeMap::new();
    for message in dump(RouteNetlinkMessage::GetLink(Default::default()))? {
        let RouteNetlinkMessage::NewLink(found) = message else {
            continue;
        };
        let mut link = NetworkDevice {
            name: String::new(),
            expects_address: found.header.flags.contains(LinkFlags::Up),
        };
        for attribute in found.attributes {
            match attribute {
                LinkAttribute::IfName(name) => link.name = name,
                LinkAttribute::Controller(_) => link.expects_address = false,
                _ => {}
            }
        }
        links.insert(found.header.index, link);
    }
    Ok(links)
}

fn interface(address: &AddressMessage, links: &BTreeMap<u32, NetworkDevice>) -> Option<Interface> {
    let mut ip = None;
    let mut leased = false;
    for attribute in &address.attributes {
        match attribute {
            // On a point-to-point link `Address` is the far end, so `Local` wins where there is one.
            AddressAttribute::Local(local) => ip = Some(*local),
            AddressAttribute::Address(either) => ip = ip.or(Some(*either)),
            AddressAttribute::CacheInfo(lifetime) => leased = lifetime.ifa_valid != u32::MAX,
            _ => {}
        }
    }
    let ip = ip?;
    let header = &address.header;
    // Another machine on the link had the address first, so nothing can bind it here.
    if header.flags.contains(AddressHeaderFlags::Dadfailed) {
        return None;
    }
    Some(Interface {
        name: links
            .get(&header.index)
            .map_or("", |link| &link.name)
            .into(),
        ip,
        prefix: Some(header.prefix_len),
        leased,
        // The bit that means "secondary" for IPv4 means "temporary" for IPv6.
        temporary: ip.is_ipv6() && header.flags.contains(AddressHeaderFlags::Secondary),
    })
}

/// Sends one request for a whole table, and gathers the replies.
fn dump(request: RouteNetlinkMessage) -> io::Result<Vec<RouteNetlinkMessage>> {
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
            // Each message is padded to four bytes, except that the last one may not be.
            let length = (reply.header.length as usize).max(1).next_multiple_of(4);
            rest = &rest[length.min(rest.len())..];
            match reply.payload {
                NetlinkPayload::InnerMessage(message) => messages.push(message),
                NetlinkPayload::Done(_) => return Ok(messages),
                NetlinkPayload::Error(error) => return Err(error.to_io()),
                _ => {}
            }
        }
    }
}
