//! etcd's members: where its data has them, and where they are to be.

use std::net::IpAddr;

use crate::address::{Host, hosts_in, is_routable};
use crate::cluster::{Cluster, Node, Quorum};
use crate::layout::{Document, KUBEADM_LAYOUT, Kind, ProgramName};
use crate::plan::situation::{Member, Situation};

pub(super) fn survey(cluster: &Cluster, situation: &mut Situation) {
    situation.knows_members = !cluster.etcd.members.is_empty();
    situation.members = if situation.knows_members {
        stored(cluster)
    } else {
        presumed(cluster)
    };
    situation.members.sort_by(|a, b| a.name.cmp(&b.name));
    situation.half_restored = is_half_restored(cluster);
    situation.has_quorum = situation.knows_members && cluster.etcd.quorum == Some(Quorum::Kept);
}

fn copies(cluster: &Cluster) -> impl Iterator<Item = &Document> {
    cluster
        .contents()
        .flat_map(|(_, contents)| contents.of_kind(Kind::EtcdMembers))
}

/// A restore gives every member a new ID, so members whose lists share none can no longer talk to each other.
fn is_half_restored(cluster: &Cluster) -> bool {
    let ids = |node: &Node| -> Option<Vec<String>> {
        let list = node
            .contents
            .of_kind(Kind::EtcdMembers)
            .next()
            .filter(|_| node.contents.program(ProgramName::Etcd).is_some())?;
        Some(
            list.tree
                .get("members")
                .items()
                .iter()
                .map(|member| member.get("ID").text().to_owned())
                .collect(),
        )
    };
    let lists: Vec<_> = cluster
        .nodes
        .iter()
        .filter_map(ids)
        .filter(|ids| !ids.is_empty())
        .collect();
    lists
        .iter()
        .any(|list| list.iter().all(|id| !lists[0].contains(id)))
}

fn stored(cluster: &Cluster) -> Vec<Member> {
    let urls: Vec<&str> = copies(cluster)
        .flat_map(|copy| copy.tree.get("members").items())
        .flat_map(|record| record.get("peerURLs").scalars().map(|url| &*url.text))
        .collect();
    let urls: Vec<Url> = urls.into_iter().flat_map(Url::all_in).collect();
    // A learner has no vote, so one that is not at hand stands in nobody's way.
    let counted = cluster
        .etcd
        .members
        .iter()
        .filter(|member| !member.is_learner || member.node.is_some());
    counted
        .map(|stored| {
            let peers = stored
                .peers
                .iter()
                .filter_map(|(host, _)| urls.iter().find(|url| url.host == *host).cloned());
            let node = stored.node.map(|id| cluster.node(id));
            let name = node
                .and_then(|node| node.contents.program(ProgramName::Etcd))
                .map(|etcd| etcd.text("name"));
            member(
                cluster,
                name.filter(|name| !name.is_empty()).unwrap_or(&stored.name),
                node,
                peers.collect(),
            )
        })
        .collect()
}

/// Without etcd's data: the members that the manifests name, each stored at the address that its node had.
fn presumed(cluster: &Cluster) -> Vec<Member> {
    let running = || {
        cluster
            .nodes
            .iter()
            .filter_map(|node| Some((node, node.contents.program(ProgramName::Etcd)?)))
    };
    let mut members = Vec::new();
    for (node, etcd) in running() {
        let mut urls = Url::all_in(etcd.text("initial-advertise-peer-urls"));
        for url in &mut urls {
            let former = node
                .formers
                .values()
                .find(|former| former.now.map(Host::Ip).as_ref() == Some(&url.host));
            former
                .into_iter()
                .for_each(|former| url.host = Host::Ip(former.ip));
        }
        members.push(member(cluster, etcd.text("name"), Some(node), urls));
    }
    let listed = running().flat_map(|(_, etcd)| etcd.text("initial-cluster").split(','));
    for (name, url) in listed.filter_map(|entry| entry.split_once('=')) {
        if members.iter().all(|member| member.name != name) {
            members.push(member(cluster, name, None, Url::all_in(url)));
        }
    }
    members
}

fn member(cluster: &Cluster, name: &str, node: Option<&Node>, stored: Vec<Url>) -> Member {
    let moved = |ip: IpAddr| match node {
        Some(node) => node.former(ip)?.now,
        None => {
            cluster
                .former(ip)
                .filter(|_| cluster.book.owner(ip).is_none())?
                .1
                .now
        }
    };
    let repaired = |url: &Url| Url {
        host: url
            .host
            .ip()
            .and_then(moved)
            .map_or(url.host.clone(), Host::Ip),
        ..*url
    };
    let wanted: Vec<Url> = stored.iter().map(repaired).collect();
    let etcd = node.and_then(|node| node.contents.program(ProgramName::Etcd));
    let advertised = etcd
        .map(|etcd| Url::all_in(etcd.text("advertise-client-urls")))
        .unwrap_or_default();
    let advertised = advertised
        .iter()
        .find(|url| url.host.ip().is_none_or(is_routable))
        .map(repaired);
    let client = advertised.or_else(|| {
        wanted.first().map(|peer| Url {
            port: 2379,
            ..peer.clone()
        })
    });
    let list = |urls: &[Url]| {
        urls.iter()
            .map(Url::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    Member {
        name: name.to_owned(),
        is_embedded: node.is_some_and(|node| node.machine.is_some() && !node.runs(KUBEADM_LAYOUT)),
        stored_urls: list(&stored),
        wanted_urls: list(&wanted),
        client_url: client.map(|url| url.to_string()),
        by_name: stored.iter().any(|url| url.host.ip().is_none()),
    }
}

/// Written anew from its parts, so that nothing else of a scanned value reaches a manifest.
#[derive(Clone)]
struct Url {
    is_secure: bool,
    host: Host,
    port: u16,
}

impl Url {
    fn all_in(list: &str) -> Vec<Self> {
        let parse = |text: &str| {
            let mention = hosts_in(text).into_iter().next()?;
            Some(Self {
                is_secure: !text.starts_with("http:"),
                host: mention.host,
                port: mention.port?,
            })
        };
        list.split(',').filter_map(parse).collect()
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (scheme, port) = (if self.is_secure { "https" } else { "http" }, self.port);
        match &self.host {
            Host::Ip(IpAddr::V6(ip)) => write!(f, "{scheme}://[{ip}]:{port}"),
            host => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}
