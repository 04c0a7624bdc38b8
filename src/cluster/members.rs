//! etcd's members as its data or a member list records them, each matched to its node.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::lineage::Lineage;
use super::{Cluster, Node, NodeId};
use crate::address::Host;
use crate::contents::{Document, Kind, ListedMember, MemberList};
use crate::input::Place;

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) id: u64,
    /// Its own name, or else its node's, or else its id.
    pub(crate) name: CompactString,
    pub(crate) node: Option<NodeId>,
    pub(crate) is_learner: bool,
    /// False if it is proven to have been added, and never to have reached the others.
    pub(crate) has_started: bool,
    /// Its first peer URL, whole.
    pub(crate) peer_url: CompactString,
    /// The host of each stored peer URL, with its place in every copy that holds it.
    pub(crate) peers: IndexMap<Host, Vec<Place>>,
    /// Its stored peer URL is not an address of its node.
    pub(crate) is_stale: bool,
}

/// One copy of the list of members, and where it was found.
struct ListCopy<'a> {
    node_id: Option<NodeId>,
    document: &'a Document,
    list: &'a MemberList,
}

/// A member is no Kubernetes object, so its place is labelled in words.
pub(crate) fn member_place(name: &str, place: Place) -> Place {
    Place {
        object: Some(format!("etcd member {name}").into()),
        ..place
    }
}

/// The members, and whether they are known to be up to date.
pub(super) fn read(cluster: &Cluster, strays: &[Lineage]) -> (Vec<Member>, bool) {
    let mut copies = copies(cluster);
    // Data from a restore that the other members did not go through has the highest revision, and says nothing of them.
    let is_stray = |id: NodeId| strays.iter().any(|lineage| lineage.holders.contains(&id));
    copies.retain(|copy| copy.list.is_from_etcdctl || !copy.node_id.is_some_and(is_stray));
    // Copies differ when a member was down during a change. What a running cluster said counts first.
    copies.sort_by_key(|copy| {
        Reverse((
            copy.list.is_from_etcdctl,
            copy.list.is_exact,
            copy.list.revision,
        ))
    });
    let Some(best) = copies.first() else {
        return (Vec::new(), false);
    };
    let is_exact = best.list.is_exact;

    let nodes = NodesOfMembers::index(cluster, &copies);
    let mut members = Vec::new();
    let mut nameless = Vec::new();
    for (position, listed) in best.list.members.iter().enumerate() {
        let hosts = best.document.peer_hosts(listed).into_iter();
        members.push(Member {
            id: listed.id,
            name: listed.display_name(),
            node: nodes.find(cluster, listed),
            // A database that takes no updates shows every member that joined as a learner still.
            is_learner: listed.is_learner && is_exact,
            has_started: !listed.name.is_empty() || !is_exact,
            peer_url: listed
                .peer_urls
                .first()
                .map(|url| url.text.clone())
                .unwrap_or_default(),
            peers: hosts.map(|(host, _)| (host, Vec::new())).collect(),
            is_stale: false,
        });
        if listed.name.is_empty() {
            nameless.push(position);
        }
    }
    match_by_address(cluster, &mut members, &nameless);

    copies.sort_by_key(|copy| &copy.document.source.path);
    add_places(&mut members, &copies);
    drop_removed(cluster, &mut members);
    (members, is_exact)
}

fn copies(cluster: &Cluster) -> Vec<ListCopy<'_>> {
    let mut copies = Vec::new();
    for (node_id, contents) in cluster.contents() {
        for document in contents.of_kind(Kind::EtcdMembers) {
            if let Some(list) = &document.member_list {
                copies.push(ListCopy {
                    node_id,
                    document,
                    list,
                });
            }
        }
    }
    copies
}

/// Finds a member's node by the member's id or name.
struct NodesOfMembers<'a> {
    by_id: HashMap<u64, NodeId>,
    by_name: HashMap<&'a str, NodeId>,
}

impl<'a> NodesOfMembers<'a> {
    fn index(cluster: &'a Cluster, copies: &[ListCopy]) -> Self {
        let mut by_name = HashMap::default();
        for (id, node) in cluster.each_node() {
            by_name.insert(node.name.as_str(), id);
        }
        // etcd's own `--name` outranks a node that merely has that name.
        for (id, node) in cluster.each_node() {
            if let Some(name) = node.member_name() {
                by_name.insert(name, id);
            }
        }
        let owners = copies
            .iter()
            .filter_map(|copy| copy.list.own_id.zip(copy.node_id));
        Self {
            by_id: owners.collect(),
            by_name,
        }
    }

    fn find(&self, cluster: &Cluster, member: &ListedMember) -> Option<NodeId> {
        if let Some(node) = self.by_id.get(&member.id) {
            return Some(*node);
        }
        if member.name.is_empty() {
            return None;
        }
        if let Some(node) = self.by_name.get(member.name.as_str()) {
            return Some(*node);
        }
        let stem = cluster.conventions.without_suffix(&member.name)?;
        self.by_name.get(stem).copied()
    }
}

/// Gives each member without a name to the one free node that fits its URL best. The peer certificate comes first,
/// since after a swap it still shows which node had the address when the member joined.
fn match_by_address(cluster: &Cluster, members: &mut [Member], nameless: &[usize]) {
    if nameless.is_empty() {
        return;
    }
    let mut taken: HashSet<NodeId> = members.iter().filter_map(|member| member.node).collect();
    for hosts_of in [peer_certificate_hosts, bound_hosts, present_hosts] {
        let mut nodes_at: HashMap<Host, Vec<NodeId>> = HashMap::default();
        for (id, node) in cluster.each_node() {
            for host in hosts_of(node) {
                nodes_at.entry(host).or_default().push(id);
            }
        }
        for position in nameless {
            let member = &mut members[*position];
            if member.node.is_some() {
                continue;
            }
            let fitting = member
                .peers
                .keys()
                .filter_map(|host| nodes_at.get(host))
                .flatten();
            let mut free = fitting.copied().filter(|id| !taken.contains(id));
            if let Some(id) = free.next()
                && free.all(|other| other == id)
            {
                taken.insert(id);
                member.node = Some(id);
                member.name = cluster.node(id).name.clone();
            }
        }
    }
}

fn peer_certificate_hosts(node: &Node) -> Vec<Host> {
    match node.peer_certificate() {
        Some(certificate) => certificate.names.clone(),
        None => Vec::new(),
    }
}

fn bound_hosts(node: &Node) -> Vec<Host> {
    node.bound.keys().map(|ip| Host::Ip(*ip)).collect()
}

fn present_hosts(node: &Node) -> Vec<Host> {
    let addresses = node.addresses.iter().map(|address| Host::Ip(address.ip));
    addresses.chain([Host::name(&node.name)]).collect()
}

fn add_places(members: &mut [Member], copies: &[ListCopy]) {
    let mut by_id: HashMap<u64, &mut Member> = members
        .iter_mut()
        .map(|member| (member.id, member))
        .collect();
    for copy in copies {
        for listed in &copy.list.members {
            let Some(member) = by_id.get_mut(&listed.id) else {
                continue;
            };
            for (host, place) in copy.document.peer_hosts(listed) {
                if let Some(places) = member.peers.get_mut(&host) {
                    places.push(member_place(&member.name, place));
                }
            }
        }
    }
}

/// Before etcd 3.6 the database can keep a removed member. Of two on one node, the one at a present address is real.
fn drop_removed(cluster: &Cluster, members: &mut Vec<Member>) {
    let is_present = |member: &Member, id: NodeId| {
        let mut addresses = member.peers.keys().filter_map(Host::ip);
        addresses.any(|ip| cluster.node(id).has(ip))
    };
    let mut has_present_member = HashSet::default();
    for member in members.iter() {
        if let Some(id) = member.node
            && is_present(member, id)
        {
            has_present_member.insert(id);
        }
    }
    members.retain(|member| match member.node {
        Some(id) if has_present_member.contains(&id) => is_present(member, id),
        _ => true,
    });
}
