//! firewalld's zones, as it saves them: one element on each line.

use ipnetwork::IpNetwork;

use super::{Packet, Refusal, iptables, setting};
use crate::cluster::Node;
use crate::contents::{Document, Kind};
use crate::input::Place;
use crate::syntax::unit;

/// The services of the zones that firewalld comes with. None has a cluster's port, and any other may.
const USUAL_SERVICES: [&str; 7] = [
    "ssh",
    "dhcpv6-client",
    "cockpit",
    "mdns",
    "samba-client",
    "http",
    "https",
];

pub(super) fn refusal(node: &Node, packet: &Packet) -> Option<Refusal> {
    let service = node.enabled_service("firewalld")?;
    // Only root can read firewalld's folder, so this also shows that the zones were read.
    let (default, _) = setting(node, "DefaultZone")?;
    let mut withheld = node
        .machine
        .iter()
        .flat_map(|machine| &machine.info.withheld);
    if withheld.any(|path| path.starts_with("/etc/firewalld")) || names_another_zone(node, default)
    {
        return None;
    }
    let mut default_zone = None;
    for zone in node.contents.of_kind(Kind::Firewall) {
        let Some(name) = zone.source.file_name().strip_suffix(".xml") else {
            continue;
        };
        // Direct rules and policies come before any zone.
        if !zone.source.local.contains("/zones/") {
            if opens_directly(node, zone, packet) || (is_for_host(zone) && opens(zone, packet)) {
                return None;
            }
            continue;
        }
        if (name == default || takes(zone, packet)) && opens(zone, packet) {
            return None;
        }
        if name == default {
            default_zone = Some(zone);
        }
    }
    // A zone that nobody has changed has no file here. Of those, `public` is the one known to be closed.
    let file = default_zone.or((default == "public").then_some(service))?;
    Some(Refusal::OfTheRest(Place::file(&file.source)))
}

/// Whether a connection's own settings put its interface into another zone.
fn names_another_zone(node: &Node, default: &str) -> bool {
    let profiles = node.contents.of_kind(Kind::NetworkManager);
    let of_profiles = profiles.flat_map(|file| unit::values(&file.tree, "connection", "zone"));
    let scripts = node.contents.of_kind(Kind::Ifcfg);
    let mut zones = of_profiles.chain(scripts.filter_map(|file| file.tree.get("ZONE").scalar()));
    zones.any(|zone| !zone.text.is_empty() && zone.text != default)
}

fn elements<'d>(zone: &'d Document, name: &'d str) -> impl Iterator<Item = &'d str> {
    let all = zone.source.text.split('<');
    all.filter(move |element| element.split([' ', '/', '>']).next() == Some(name))
}

fn attribute<'e>(element: &'e str, name: &str) -> Option<&'e str> {
    let (_, rest) = element.split_once(&format!(" {name}="))?;
    rest.split(['"', '\'']).nth(1)
}

/// Whether the zone may be the one for the packet's source or interface.
fn takes(zone: &Document, packet: &Packet) -> bool {
    let has_source = elements(zone, "source").any(|source| {
        let network = attribute(source, "address").and_then(|text| text.parse::<IpNetwork>().ok());
        network
            .zip(packet.source)
            .is_none_or(|(network, ip)| network.contains(ip))
    });
    has_source
        || elements(zone, "interface")
            .any(|interface| attribute(interface, "name") == Some(packet.interface))
}

/// Whether one of the direct rules, which are written in iptables' words, may let the packet in.
fn opens_directly(node: &Node, file: &Document, packet: &Packet) -> bool {
    // What iptables accepts must still pass the zones, where nftables holds them.
    if setting(node, "FirewallBackend").is_some_and(|(backend, _)| backend == "nftables") {
        return false;
    }
    let family = if packet.to.is_ipv6() { "ipv6" } else { "ipv4" };
    let all = elements(file, "rule").chain(elements(file, "passthrough"));
    let mut of_family = all.filter(|rule| attribute(rule, "ipv") == Some(family));
    of_family.any(|rule| {
        let (_, words) = rule.split_once('>').unwrap_or_default();
        match (attribute(rule, "table"), attribute(rule, "chain")) {
            (Some("filter"), Some(chain)) => {
                iptables::may_accept(&format!("-A {chain} {words}"), packet)
            }
            _ => iptables::may_accept(words, packet),
        }
    })
}

/// Any other policy is about what the node forwards or sends.
fn is_for_host(policy: &Document) -> bool {
    elements(policy, "egress-zone").any(|zone| attribute(zone, "name") == Some("HOST"))
}

/// Whether the zone or policy may let the packet in.
fn opens(zone: &Document, packet: &Packet) -> bool {
    let has_port = elements(zone, "port").any(|port| {
        attribute(port, "protocol") == Some(packet.protocol)
            && attribute(port, "port").is_some_and(|ports| packet.is_for(ports))
    });
    let mut services = elements(zone, "service").filter_map(|service| attribute(service, "name"));
    let mut heads = elements(zone, "zone").chain(elements(zone, "policy"));
    has_port
        || services.any(|name| !USUAL_SERVICES.contains(&name))
        || heads.any(|head| attribute(head, "target") == Some("ACCEPT"))
        || elements(zone, "protocol").any(|all| attribute(all, "value") == Some(packet.protocol))
        || elements(zone, "accept").next().is_some()
}
