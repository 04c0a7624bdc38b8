//! Finds the addresses that a node used to have.
//!
//! An address is former when the node no longer has it and something shows that it once did. Everything that kdoctor
//! calls stale rests on this, so each kind of evidence is one that NAT, a virtual IP or a second network cannot fake.

use std::net::IpAddr;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Cluster, Former, Node, NodeId};
use crate::address::{Host, is_public, is_routable};
use crate::contents::{CertificateFile, ProgramName};
use crate::input::Place;

/// What shows that a node had an address, from the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// A setting binds it. Someone may have typed it, or copied it from another node.
    Setting,
    /// A certificate was made for it, which an installer does for any address that it is given.
    Certificate,
    /// The node ran with it, as its etcd member, its Node, its boot script or an unfinished repair recorded.
    Record,
}

impl Cluster {
    /// A node that has each address now, by its interfaces or by its Node.
    pub(super) fn present_holders(&self) -> HashMap<IpAddr, NodeId> {
        let mut holders = HashMap::default();
        for (id, node) in self.each_node() {
            holders.extend(node.own_addresses().map(|address| (address.ip, id)));
        }
        holders
    }

    pub(super) fn observed_formers(
        &self,
        id: NodeId,
        present: &HashMap<IpAddr, NodeId>,
    ) -> IndexMap<IpAddr, Former> {
        let node = self.node(id);
        if !node.is_complete {
            return IndexMap::new();
        }
        // The first place is cited, and the strongest sign decides.
        let mut lost: IndexMap<IpAddr, (Place, Sign)> = IndexMap::new();
        for (ip, place, sign) in self.signs_of_having(id, present) {
            if is_routable(ip) && !node.has(ip) && !self.book.is_virtual(ip) {
                let (_, strongest) = lost.entry(ip).or_insert((place, sign));
                *strongest = sign.max(*strongest);
            }
        }

        let mut formers = IndexMap::new();
        for (ip, (place, sign)) in lost {
            let may_be_copied = sign == Sign::Setting
                || (sign == Sign::Certificate && self.is_holders_certificate(&place, ip, present));
            let is_inherited = may_be_copied && self.belongs_to_another(node, ip, present);
            let is_in_front_of_nat = sign < Sign::Record && node.may_be_behind_nat_at(ip);
            if is_inherited || is_in_front_of_nat {
                continue;
            }
            let is_certified = node
                .api_certificate()
                .is_some_and(|api| api.covers(&Host::Ip(ip)));
            let former = Former {
                ip,
                now: self.successor(node, ip),
                evidence: Some(place),
                is_planned: false,
                is_still_held: false,
                is_certain: sign > Sign::Setting || is_certified || node.peers.contains(&ip),
            };
            formers.insert(ip, former);
        }
        formers
    }

    /// Whether the node that has the address has this very certificate too.
    fn is_holders_certificate(
        &self,
        place: &Place,
        ip: IpAddr,
        present: &HashMap<IpAddr, NodeId>,
    ) -> bool {
        let holder = present.get(&ip).map(|id| self.node(*id));
        let mut files = holder.iter().flat_map(|node| &node.contents.certificates);
        place.source.text.contains("BEGIN CERTIFICATE")
            && files.any(|file| file.place.source.text == place.source.text)
    }

    /// After a swap another node has the address too, but then this one has also lost the one that it is known by.
    fn belongs_to_another(
        &self,
        node: &Node,
        ip: IpAddr,
        present: &HashMap<IpAddr, NodeId>,
    ) -> bool {
        let listed = self.listed(node, "InternalIP");
        let mut known_by = node.bound.keys().chain(listed.iter().map(|(ip, _)| ip));
        let is_in_place = known_by.any(|own| own.is_ipv4() == ip.is_ipv4() && node.has(*own));
        let mut members = self.etcd.members.iter();
        let is_a_members = members.any(|member| member.peers.contains_key(&Host::Ip(ip)));
        is_in_place && (present.contains_key(&ip) || is_a_members)
    }

    fn signs_of_having(
        &self,
        id: NodeId,
        present: &HashMap<IpAddr, NodeId>,
    ) -> Vec<(IpAddr, Place, Sign)> {
        let node = self.node(id);
        let mut signs = Vec::new();
        for (ip, place) in &node.bound {
            if !node.allows_nonlocal_bind(*ip) {
                signs.push((*ip, place.clone(), Sign::Setting));
            }
        }
        for (ip, place) in &node.recorded {
            signs.push((*ip, place.clone(), Sign::Record));
        }
        if let Some((mark, place)) = node.repair_mark() {
            signs.extend(mark.had.iter().map(|ip| (*ip, place.clone(), Sign::Record)));
        }
        for (ip, place) in self.listed(node, "InternalIP") {
            // A kubelet may report the virtual IP that its node holds, and that may since have gone to another node.
            let may_be_virtual = self.api.is_endpoint(&Host::Ip(ip)) && node.has_san_beside_own(ip);
            let is_a_clones = present
                .get(&ip)
                .is_some_and(|other| self.node(*other).name == node.name);
            if !may_be_virtual && !is_a_clones {
                signs.push((ip, place, Sign::Record));
            }
        }
        let certified = self.certified_alone(node).into_iter();
        let stored = self.etcd.stored_addresses(id).into_iter();
        for (ip, place, sign) in certified
            .map(|(ip, place)| (ip, place, Sign::Certificate))
            .chain(stored.map(|(ip, place)| (ip, place, Sign::Record)))
        {
            // An address that the node still tells others to use, and that is off its links, may reach it through NAT.
            let may_be_nat = !node.is_on_link(ip) && node.advertised.contains(&ip);
            let is_bound = node.bound.contains_key(&ip) && !node.allows_nonlocal_bind(ip);
            if !may_be_nat || is_bound || (sign == Sign::Record && has_etcd_left(node, ip)) {
                signs.push((ip, place, sign));
            }
        }
        signs
    }

    /// The address in each of the node's serving certificates that has only one. One of several may be an extra SAN.
    fn certified_alone(&self, node: &Node) -> Vec<(IpAddr, Place)> {
        let mut found = Vec::new();
        for file in &node.contents.certificates {
            if file.program == ProgramName::Etcd || file.program == ProgramName::Kubelet {
                found.extend(only_address(file, is_routable));
            }
        }
        // An API certificate is made for the advertised address, so with another one advertised now this is the old.
        let is_advertised_here = node.advertised.iter().any(|ip| node.has(*ip));
        if let Some(file) = node.contents.api_certificate()
            && let Some(certificate) = &file.certificate
            && certificate.covers(&Host::name(&node.name))
            && is_advertised_here
            && let Some((ip, place)) = only_address(file, |ip| {
                is_routable(ip) && !self.book.services.contains(ip)
            })
            && !self.api.is_endpoint(&Host::Ip(ip))
        {
            found.push((ip, place));
        }
        found
    }
}

/// Whether etcd, which ran at this private address, is now told to run at another, which it binds. Somebody has
/// then begun to repair a move by hand.
fn has_etcd_left(node: &Node, ip: IpAddr) -> bool {
    let Some(etcd) = node.etcd() else {
        return false;
    };
    let hosts = etcd.hosts("initial-advertise-peer-urls");
    let mut advertised = hosts.iter().filter_map(Host::ip);
    !is_public(ip)
        && advertised
            .any(|other| other != ip && is_routable(other) && node.bound.contains_key(&other))
}

fn only_address(
    file: &CertificateFile,
    counts: impl Fn(IpAddr) -> bool,
) -> Option<(IpAddr, Place)> {
    let names = file.certificate.as_ref()?.names.iter();
    let mut addresses = names.filter_map(Host::ip).filter(|ip| counts(*ip));
    match (addresses.next(), addresses.next()) {
        (Some(only), None) => Some((only, file.place.clone())),
        _ => None,
    }
}

impl Node {
    /// Whether the address is a public one while the node has only private ones, as a cloud's machine does.
    pub(crate) fn may_be_behind_nat_at(&self, ip: IpAddr) -> bool {
        let mut own = self
            .own_addresses()
            .filter(|own| own.ip.is_ipv4())
            .peekable();
        ip.is_ipv4() && is_public(ip) && own.peek().is_some() && own.all(|own| !is_public(own.ip))
    }
}
