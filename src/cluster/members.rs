//! etcd's members as its data or a member list records them, each matched to its node.

use std::net::IpAddr;

use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashSet};

use super::{Cluster, Node, NodeId};
use crate::address::Host;
use crate::input::Place;
use crate::layout::{Document, Kind, ProgramName};
use crate::syntax::Tree;

/// Far more than etcd is ever run with.
const MAX_MEMBERS: usize = 256;

#[derive(Debug)]
pub(crate) struct Member {
    /// Its own name, or else its node's, or else its id.
    pub(crate) name: CompactString,
    pub(crate) node: Option<NodeId>,
    pub(crate) is_learner: bool,
    /// The host of each stored peer URL, with every copy that holds it.
    pub(crate) peers: Vec<(Host, Vec<Place>)>,
    /// Its stored peer URL is not an address of its node.
    pub(crate) is_stale: bool,
}

/// A member's name, or its id as etcdctl prints it.
pub(crate) fn member_name(record: &Tree) -> CompactString {
    match record.get("name").text() {
        "" => format_compact!("{:x}", record.get("ID").text().parse::<u64>().unwrap_or(0)),
        name => name.into(),
    }
}

/// The members, and whether they are known to be up to date. Copies differ when a member was down, so a member list
/// counts first, then the data with the highest revision.
pub(super) fn read(cluster: &Cluster) -> (Vec<Member>, bool) {
    let mut copies: Vec<(Option<NodeId>, &Document)> = Vec::new();
    for (node_id, contents) in cluster.contents() {
        copies.extend(
            contents
                .of_kind(Kind::EtcdMembers)
                .map(|copy| (node_id, copy)),
        );
    }
    let is_list = |copy: &Document| copy.tree.get("exact").is_null();
    let is_exact = |copy: &Document| is_list(copy) || copy.tree.get("exact").is_true();
    let revision = |copy: &Document| copy.tree.get("revision").text().parse::<u64>().unwrap_or(0);
    copies.sort_by_key(|(_, copy)| {
        std::cmp::Reverse((is_list(copy), is_exact(copy), revision(copy)))
    });
    let Some((_, best)) = copies.first() else {
        return (Vec::new(), false);
    };
    let records = &best.tree.get("members").items()
        [..best.tree.get("members").items().len().min(MAX_MEMBERS)];

    let mut by_name: HashMap<&str, NodeId> = cluster
        .each_node()
        .map(|(id, node)| (&*node.name, id))
        .collect();
    by_name.extend(cluster.each_node().filter_map(|(id, node)| {
        Some((node.contents.program(ProgramName::Etcd)?.text("name"), id))
    }));
    let by_id: HashMap<&str, NodeId> = copies
        .iter()
        .filter_map(|(node_id, copy)| Some((copy.tree.get("ownID").text(), (*node_id)?)))
        .collect();
    let member = |record: &Tree| {
        let known = |table: &HashMap<&str, NodeId>, key: &str| {
            table
                .get(
                    record
                        .get(key)
                        .scalar()
                        .map(|value| &*value.text)
                        .filter(|text| !text.is_empty())?,
                )
                .copied()
        };
        let peers = peers(best, record)
            .into_iter()
            .map(|(host, _)| (host, Vec::new()))
            .collect();
        // A database that takes no updates shows every member that joined as a learner still.
        let is_learner = record.get("isLearner").is_true() && is_exact(best);
        // An embedded member is named after its node, with eight random digits added.
        let stem = cluster
            .conventions
            .without_suffix(record.get("name").text());
        let node = known(&by_id, "ID")
            .or(known(&by_name, "name"))
            .or_else(|| by_name.get(stem?).copied());
        Member {
            name: member_name(record),
            node,
            is_learner,
            peers,
            is_stale: false,
        }
    };
    let mut members: Vec<Member> = records.iter().map(member).collect();
    let nameless: Vec<usize> = (0..records.len())
        .filter(|index| records[*index].get("name").text().is_empty())
        .collect();
    match_by_address(cluster, &mut members, &nameless);

    let positions: HashMap<&str, usize> = records
        .iter()
        .enumerate()
        .map(|(index, record)| (record.get("ID").text(), index))
        .collect();
    copies.sort_by_key(|(_, copy)| &copy.source.path);
    for (_, copy) in &copies {
        for record in copy.tree.get("members").items() {
            let Some(member) = positions
                .get(record.get("ID").text())
                .map(|index| &mut members[*index])
            else {
                continue;
            };
            for (host, place) in peers(copy, record) {
                let place = Place {
                    object: Some(format!("etcd member {}", member.name).into()),
                    ..place
                };
                member
                    .peers
                    .iter_mut()
                    .filter(|(known, _)| *known == host)
                    .for_each(|(_, places)| places.push(place.clone()));
            }
        }
    }
    // Before 3.6 the database can keep a removed member. Of two on one node, the one at a present address is real.
    let is_present =
        |member: &Member, id: NodeId| addresses(member).any(|ip| cluster.node(id).has(ip));
    let present: HashSet<NodeId> = members
        .iter()
        .filter_map(|member| member.node.filter(|id| is_present(member, *id)))
        .collect();
    members.retain(|member| {
        member
            .node
            .is_none_or(|id| !present.contains(&id) || is_present(member, id))
    });
    (members, copies.iter().any(|(_, copy)| is_exact(copy)))
}

fn peers(copy: &Document, record: &Tree) -> Vec<(Host, Place)> {
    let urls = record
        .get("peerURLs")
        .items()
        .iter()
        .take(16)
        .filter_map(|url| copy.value(url, "peerURLs"));
    urls.flat_map(|url| url.hosts())
        .map(|(mention, place)| (mention.host, place))
        .take(16)
        .collect()
}

fn addresses(member: &Member) -> impl Iterator<Item = IpAddr> {
    member.peers.iter().filter_map(|(host, _)| host.ip())
}

/// A member without a name belongs to the one node that fits its URL best. The peer certificate comes first, since
/// after a swap it still shows which node had the address when it joined.
fn match_by_address(cluster: &Cluster, members: &mut [Member], nameless: &[usize]) {
    let certifies = |node: &Node, host: &Host| {
        let file = node
            .contents
            .certificate(ProgramName::Etcd, "peer-cert-file");
        file.and_then(|file| file.certificate.as_ref())
            .is_some_and(|certificate| certificate.covers(host))
    };
    let binds = |node: &Node, host: &Host| node.bound.iter().any(|(ip, _)| host.ip() == Some(*ip));
    let has = |node: &Node, host: &Host| {
        host.ip()
            .map_or(*host == Host::name(&node.name), |ip| node.has(ip))
    };
    for fits in [certifies as fn(&Node, &Host) -> bool, binds, has] {
        for index in nameless {
            let taken: HashSet<NodeId> = members.iter().filter_map(|member| member.node).collect();
            let member = &mut members[*index];
            let free = cluster.each_node().filter(|(id, _)| !taken.contains(id));
            let mut found =
                free.filter(|(_, node)| member.peers.iter().any(|(host, _)| fits(node, host)));
            if let Some((id, node)) = found
                .next()
                .filter(|_| member.node.is_none() && found.next().is_none())
            {
                drop(found);
                (member.node, member.name) = (Some(id), node.name.clone());
            }
        }
    }
}
