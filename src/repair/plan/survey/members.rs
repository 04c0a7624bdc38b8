//! etcd's members: where its data has them, where they are to be, and whose data is to be kept.

use std::fmt;
use std::net::IpAddr;

use super::{Request, databases};
use crate::address::{Host, hosts_in, is_routable};
use crate::audit::Judged;
use crate::cluster::{Cluster, Lineage, Node};
use crate::contents::{KUBEADM_LAYOUT, ProgramName};
use crate::repair::plan::input::{EtcdState, PlannedMember, RepairInput};

pub(super) fn survey(judged: &Judged, request: &Request, input: &mut RepairInput) {
    let cluster = &judged.cluster;
    let kept = match kept_lineage(cluster, request) {
        Ok(kept) => kept,
        Err(question) => {
            input.questions.insert(question);
            None
        }
    };
    let etcd = &mut input.etcd;
    etcd.knows_members = !cluster.etcd.members.is_empty();
    etcd.members = if etcd.knows_members {
        stored(cluster, kept)
    } else {
        presumed(cluster)
    };
    etcd.members.sort_by(|a, b| a.name.cmp(&b.name));
    let lost = give_up(cluster, request, etcd);
    etcd.may_have_quorum = etcd.knows_members && judged.links.may_meet(cluster);
    etcd.is_split = kept.is_some();
    etcd.is_kept_by_minority = kept.is_some_and(|kept| kept.holders.len() < etcd.majority());
    let are_all_sound = !etcd.is_split && request.without.is_empty();
    etcd.can_gather = etcd.knows_members && are_all_sound && can_gather(cluster, etcd.majority());
    input.questions.extend(lost);
}

/// Marks the members that `--without` names, and asks if an acknowledged write may go with them.
fn give_up(cluster: &Cluster, request: &Request, etcd: &mut EtcdState) -> Option<String> {
    for name in &request.without {
        let node = cluster.named(name).map(|id| cluster.node(id));
        let member_name = node.and_then(Node::member_name).unwrap_or(name);
        let Some(member) = etcd
            .members
            .iter_mut()
            .find(|member| member.name == member_name)
        else {
            // An earlier restore has left it out, and its Node may be all that is left of it.
            if node.is_some() {
                continue;
            }
            return Some(format!(
                "--without {name} names none of the cluster's nodes or etcd's members."
            ));
        };
        let is_at_hand = node.is_some_and(|node| node.machine.is_some());
        (member.is_given_up, member.is_stray, member.is_gone) = (true, is_at_hand, !is_at_hand);
    }
    let lost = etcd
        .members
        .iter()
        .filter(|member| member.is_given_up && !member.is_learner)
        .count();
    if lost > 0 && !etcd.members.iter().any(PlannedMember::is_source) {
        return Some("--without leaves no member with etcd's data.".to_owned());
    }
    // A write is acknowledged once a majority has it.
    (lost >= etcd.majority() && request.etcd_from.is_none()).then(|| format!(
        "{} were a majority of etcd, and may have had writes that no other member has. To go on without those \
         writes, add --etcd-from NODE.",
        request.without.join(" and ")
    ))
}

/// It is planned only where the members that stayed resolve the others' names, by which they accept a peer's calls.
fn can_gather(cluster: &Cluster, majority: usize) -> bool {
    let (mut stayed, mut moved) = (Vec::new(), Vec::new());
    for member in cluster
        .etcd
        .members
        .iter()
        .filter(|member| !member.is_learner)
    {
        match member.node.filter(|id| cluster.node(*id).is_complete) {
            Some(id) if member.is_stale => moved.push(cluster.node(id)),
            Some(id) if !cluster.etcd.down.contains(&id) => stayed.push(cluster.node(id)),
            _ => return false,
        }
    }
    let resolves_all = |node: &&Node| {
        // An embedded member issues its certificate again as it starts, so that names its new address.
        !node.runs(KUBEADM_LAYOUT)
            || moved
                .iter()
                .all(|other| !node.resolve(&Host::name(&other.name)).is_empty())
    };
    !stayed.is_empty() && stayed.len() + 1 >= majority && stayed.iter().all(resolves_all)
}

/// `None` unless the members hold several histories. Their revisions cannot be compared: a restore adds a
/// thousand million. But only one that most of its own members hold can have taken writes since they parted.
/// The error is the question for the operator.
fn kept_lineage<'a>(
    cluster: &'a Cluster,
    request: &Request,
) -> Result<Option<&'a Lineage>, String> {
    let lineages = &cluster.etcd.lineages;
    if lineages.len() < 2 {
        return Ok(None);
    }
    let names = |lineage: &Lineage| -> Vec<&str> {
        lineage
            .holders
            .iter()
            .map(|id| cluster.node(*id).name.as_str())
            .collect()
    };
    let candidates: Vec<&Lineage> = match &request.etcd_from {
        Some(name) => lineages
            .iter()
            .filter(|lineage| names(lineage).contains(&name.as_str()))
            .collect(),
        None => lineages
            .iter()
            .filter(|lineage| lineage.can_serve())
            .collect(),
    };
    if let [only] = candidates[..] {
        return Ok(Some(only));
    }
    let groups: Vec<String> = lineages
        .iter()
        .map(|lineage| names(lineage).join(" and "))
        .collect();
    Err(format!(
        "etcd's members hold {} different histories ({}), and the files do not show which has the writes \
         that you need. Say whose to keep with --etcd-from NODE; the other data is set aside.",
        groups.len(),
        groups.join("; ")
    ))
}

fn stored(cluster: &Cluster, kept: Option<&Lineage>) -> Vec<PlannedMember> {
    let listed = databases(cluster)
        .filter_map(|copy| copy.member_list.as_ref())
        .flat_map(|list| &list.members);
    let urls: Vec<Url> = listed
        .flat_map(|member| &member.peer_urls)
        .flat_map(|url| Url::all_in(&url.text))
        .collect();
    let mut members = Vec::new();
    // A learner has no vote, so one that is not at hand stands in nobody's way.
    for stored in cluster
        .etcd
        .members
        .iter()
        .filter(|member| !member.is_learner || member.node.is_some())
    {
        let peers = stored
            .peers
            .keys()
            .filter_map(|host| urls.iter().find(|url| url.host == *host).cloned());
        let node = stored.node.map(|id| cluster.node(id));
        let name = node.and_then(Node::member_name).unwrap_or(&stored.name);
        let has_data = |id| {
            cluster
                .etcd
                .lineages
                .iter()
                .any(|lineage| lineage.holders.contains(&id))
        };
        members.push(PlannedMember {
            id: Some(stored.id),
            is_learner: stored.is_learner,
            is_stray: kept
                .zip(stored.node)
                .is_some_and(|(kept, id)| has_data(id) && !kept.holders.contains(&id)),
            ..member(cluster, name, node, peers.collect())
        });
    }
    members
}

/// Without etcd's data: the members that the manifests name, each stored at the address that its node had.
fn presumed(cluster: &Cluster) -> Vec<PlannedMember> {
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
            let led_here = node
                .formers
                .values()
                .find(|former| former.now.is_some() && former.now == url.host.ip());
            if let Some(former) = led_here {
                url.host = Host::Ip(former.ip);
            }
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

fn member(cluster: &Cluster, name: &str, node: Option<&Node>, stored: Vec<Url>) -> PlannedMember {
    let wanted: Vec<Url> = stored
        .iter()
        .map(|url| url.repaired(cluster, node))
        .collect();
    let etcd = node.and_then(|node| node.contents.program(ProgramName::Etcd));
    let mut advertised = etcd
        .into_iter()
        .flat_map(|etcd| Url::all_in(etcd.text("advertise-client-urls")));
    let advertised = advertised.find(|url| url.host.ip().is_none_or(is_routable));
    let is_at_old_address = node.is_some_and(|node| {
        !node.formers.is_empty() && node.formers.values().all(|former| former.is_still_held)
    });
    let client = match &advertised {
        Some(url) => Some(url.repaired(cluster, node)),
        None => wanted.first().map(|peer| Url {
            port: 2379,
            ..peer.clone()
        }),
    };
    PlannedMember {
        name: name.to_owned(),
        is_embedded: node.is_some_and(|node| node.machine.is_some() && !node.runs(KUBEADM_LAYOUT)),
        stored_urls: stored.iter().map(Url::to_string).collect(),
        wanted_urls: wanted.iter().map(Url::to_string).collect(),
        client_url: client.map(|url| url.to_string()),
        old_client_url: advertised
            .filter(|_| is_at_old_address)
            .map(|url| url.to_string()),
        is_dialled_by_name: stored.iter().any(|url| url.host.ip().is_none()),
        ..PlannedMember::default()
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
        list.split(',').filter_map(Self::parse).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let mention = hosts_in(text).into_iter().next()?;
        Some(Self {
            is_secure: !text.starts_with("http:"),
            host: mention.host,
            port: mention.port?,
        })
    }

    /// Without its node, a member follows only an address that nobody has taken over.
    fn repaired(&self, cluster: &Cluster, node: Option<&Node>) -> Self {
        let former = match (self.host.ip(), node) {
            (Some(ip), Some(node)) => node.former(ip),
            (Some(ip), None) if cluster.book.owner(ip).is_none() => {
                cluster.former(ip).map(|(_, former)| former)
            }
            _ => None,
        };
        let host = former
            .and_then(|former| former.now)
            .map_or(self.host.clone(), Host::Ip);
        Self { host, ..*self }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, port) = (if self.is_secure { "https" } else { "http" }, self.port);
        match &self.host {
            Host::Ip(IpAddr::V6(ip)) => write!(f, "{scheme}://[{ip}]:{port}"),
            host => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}
