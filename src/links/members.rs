//! The links between etcd's members, and what only they can have wrong.

use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::HashSet;

use super::Link;
use super::answer::{Answer, LinkState, Reason};
use super::calls::{Call, MOST_SERVERS, Target};
use super::judge::{Hop, Judge};
use super::scene::Scene;
use super::servers::{Server, Servers, is_plain};
use crate::address::{Host, hosts_in};
use crate::cluster::{Node, NodeId};
use crate::contents::{Kind, MemberList, ProgramName};
use crate::input::Place;
use crate::layout::{LinkLayout, Service};
use crate::syntax::x509::Certificate;

const PEER_PORT: u16 = 2380;
/// Some releases of etcd note their place in the log a moment before or after they write the data.
const REVISIONS_IN_FLIGHT: u64 = 16;

/// Each scanned member dials each other one, at the URL that etcd has stored for it.
pub(super) fn calls<'a, 'r>(
    scene: Scene<'a>,
    layout: &'r LinkLayout,
    servers: &Servers,
) -> Vec<Call<'a, 'r>> {
    let etcd = &scene.cluster.etcd;
    let running: Vec<&Server> = servers
        .of_service(Service::EtcdPeer)
        .take(MOST_SERVERS)
        .collect();
    let mut callees: Vec<(Vec<Target>, bool)> = Vec::new();
    for member in etcd.members.iter().take(MOST_SERVERS) {
        let urls = member
            .peers
            .iter()
            .filter_map(|(host, places)| Some((host, places.first()?)));
        let targets = urls.map(|(host, place)| target(host, &member.peer_url, place, member.node));
        callees.push((targets.collect(), member.is_learner));
    }
    if etcd.members.is_empty() {
        for server in &running {
            let program = scene.contents(server.node).program(ProgramName::Etcd);
            let Some(setting) = program.and_then(|etcd| etcd.get("initial-advertise-peer-urls"))
            else {
                continue;
            };
            let hosts = scene.cluster.peer_hosts(server.node);
            let targets = hosts.iter().map(|host| {
                target(
                    host,
                    &setting.value.text,
                    &setting.place(),
                    Some(server.node),
                )
            });
            callees.push((targets.collect(), false));
        }
    }

    let mut calls = Vec::new();
    for client in &running {
        for (targets, is_learner) in &callees {
            if targets
                .first()
                .is_some_and(|target| target.meant != Some(client.node))
            {
                // The cluster serves without a learner.
                let when = if *is_learner { &[] } else { &layout.when[..] };
                calls.push(Call {
                    layout,
                    when,
                    from: Some(client.node),
                    targets: targets.clone(),
                });
            }
        }
    }
    calls
}

fn target<'a>(host: &Host, url: &str, place: &Place, node: Option<NodeId>) -> Target<'a> {
    let mention = hosts_in(url).into_iter().next();
    let port = mention
        .as_ref()
        .and_then(|mention| mention.port)
        .unwrap_or(PEER_PORT);
    Target {
        is_plain: mention.and_then(|mention| is_plain(&url[..mention.range.start])),
        ..Target::new(host.clone(), port, place.clone(), node)
    }
}

/// A member that is stored at an old address still serves, as long as it can dial the others itself.
pub(super) fn allow_one_way(links: &mut [Link]) {
    let is_between_members = |link: &Link| link.layout.server == Service::EtcdPeer;
    let proven = links
        .iter()
        .filter(|link| is_between_members(link) && link.state() == LinkState::Proven);
    let proven: HashSet<_> = proven.map(|link| (link.from, link.to)).collect();
    for link in links.iter_mut().filter(|link| is_between_members(link)) {
        if proven.contains(&(link.to, link.from))
            && link
                .answers
                .iter()
                .all(|answer| answer.reason == Reason::Stale)
        {
            link.answers = vec![Reason::OneWay.proven()];
        }
    }
}

fn data_of(node: &Node) -> Option<(&MemberList, Place)> {
    node.contents.of_kind(Kind::EtcdMembers).find_map(|file| {
        let list = file
            .member_list
            .as_deref()
            .filter(|list| !list.is_from_etcdctl)?;
        Some((list, Place::file(&file.source)))
    })
}

/// etcd compares its own URLs with `--initial-cluster` when it has no data, and exits if they differ.
pub(super) fn obstacles(scene: Scene, id: NodeId) -> Option<Answer> {
    let node = scene.node(id);
    let etcd = scene.contents(id).program(ProgramName::Etcd)?;
    let (list, name) = (etcd.get("initial-cluster")?, etcd.text("name"));
    let advertised = etcd.text("initial-advertise-peer-urls");
    let has_variable = [&list.value.text, name, advertised]
        .iter()
        .any(|text| text.contains('$'));
    let has_started = scene
        .cluster
        .etcd
        .member(id)
        .map(|member| member.has_started);
    if data_of(node).is_some()
        || has_started == Some(true)
        || has_variable
        || name.is_empty()
        || advertised.is_empty()
    {
        return None;
    }
    let entries = list
        .value
        .text
        .split(',')
        .filter_map(|entry| entry.trim().split_once('='));
    let listed: BTreeSet<&str> = entries
        .filter(|(member, _)| *member == name)
        .map(|(_, url)| url)
        .collect();
    let own: BTreeSet<&str> = advertised.split(',').map(str::trim).collect();
    if listed == own {
        return None;
    }
    let hosts = |urls: &BTreeSet<&str>| {
        let mentions = urls.iter().flat_map(|url| hosts_in(url));
        let all: Vec<_> = mentions
            .map(|url| url.host.with_port(url.port.unwrap_or(0)))
            .collect();
        all.join(", ")
    };
    let detail = if listed.is_empty() {
        "its --initial-cluster lacks its own --name".to_owned()
    } else {
        format!(
            "its --initial-cluster has it at {}, and its --initial-advertise-peer-urls at {}",
            hosts(&listed),
            hosts(&own)
        )
    };
    // Data that is not in the input may be on the node, and then neither setting is read.
    let is_without_data =
        has_started == Some(false) || node.machine.iter().any(|machine| machine.lacks_etcd_data);
    let may_have_run = scene.is_listening(id, PEER_PORT) == Some(true);
    (is_without_data || !may_have_run).then(|| {
        Reason::MemberSettings
            .failed_if(is_without_data)
            .with(detail)
            .at(id, &list.place())
    })
}

impl Judge<'_, '_> {
    pub(super) fn between_members(&self, hop: Hop, server: &Server) -> Vec<Answer> {
        let Some(from) = hop.from else {
            return Vec::new();
        };
        let mut answers = Vec::from_iter(self.divergence(from, server.node));
        answers.extend(self.refused_source(hop, from, server));
        answers
    }

    /// Whether the member that is dialled was added and has never started. Its node need not be in the input.
    pub(super) fn never_started(&self, link: &Link) -> Option<Answer> {
        let mut members = self.scene.cluster.etcd.members.iter();
        let is_it = link.layout.server == Service::EtcdPeer
            && members.any(|member| !member.has_started && member.peers.contains_key(&link.host));
        is_it.then(|| {
            Reason::NeverStarted
                .unknown()
                .with(&link.host)
                .at(link.to, &link.place)
        })
    }

    fn divergence(&self, one: NodeId, other: NodeId) -> Option<Answer> {
        let (one, other) = (one.min(other), one.max(other));
        let (first, second) = (self.scene.node(one), self.scene.node(other));
        let ((ours, _), (theirs, place)) = (data_of(first)?, data_of(second)?);
        let lineages = &self.scene.cluster.etcd.lineages;
        let lineage = |id| {
            lineages
                .iter()
                .position(|lineage| lineage.holders.contains(&id))
        };
        // One log gives one sequence of revisions, so a member that is as far in the log cannot be behind in those.
        let is_short = |a: &MemberList, b: &MemberList| {
            a.applied.zip(b.applied).is_some_and(|(a, b)| a >= b)
                && a.revision + REVISIONS_IN_FLIGHT < b.revision
        };
        let are_of_two_clusters = ours
            .cluster_id
            .zip(theirs.cluster_id)
            .is_some_and(|(a, b)| a != b);
        let has_diverged = are_of_two_clusters
            || lineage(one)
                .zip(lineage(other))
                .is_some_and(|(a, b)| a != b)
            || is_short(ours, theirs)
            || is_short(theirs, ours);
        has_diverged.then(|| {
            Reason::Diverged
                .failed()
                .with(format!("{} and {}", first.name, second.name))
                .at(other, &place)
        })
    }

    /// A member takes a call only from an address that the caller's certificate names, or that a name in it resolves to.
    fn refused_source(&self, hop: Hop, from: NodeId, server: &Server) -> Option<Answer> {
        let (client, listener) = (self.scene.node(from), self.scene.node(server.node));
        let file = client
            .contents
            .certificate(ProgramName::Etcd, "peer-cert-file")?;
        let certificate = file.certificate.as_ref()?;
        let mut settings = self
            .scene
            .contents(server.node)
            .program(ProgramName::Etcd)?
            .settings
            .iter();
        if settings.any(|flag| {
            flag.name.ends_with("peer-skip-client-san-verification") && flag.value.text != "false"
        }) {
            return None;
        }
        let dialled = hop
            .host
            .ip()
            .or_else(|| client.resolve(hop.host).first().copied())?;
        let source = self.source_address(client, dialled)?;
        let resolves_there = |name: &Host| listener.resolve(name).contains(&source);
        if certificate.names.is_empty()
            || certificate.covers(&Host::Ip(source))
            || certificate.names.iter().any(resolves_there)
        {
            return None;
        }
        let is_proven =
            !self.may_be_in_dns(certificate, listener, source) && !self.is_connected(hop, dialled);
        Some(
            Reason::SourceAddress
                .failed_if(is_proven)
                .with(source)
                .at(from, &file.place),
        )
    }

    /// A scan asks no DNS server, so it takes a sign that one is in use.
    fn may_be_in_dns(&self, certificate: &Certificate, listener: &Node, source: IpAddr) -> bool {
        let cluster = self.scene.cluster;
        let mut stored = cluster
            .etcd
            .members
            .iter()
            .flat_map(|member| member.peers.keys());
        let has_sign = stored.any(|host| host.ip().is_none())
            || listener.contents.of_kind(Kind::Container).next().is_some();
        let mut names = certificate
            .names
            .iter()
            .filter(|name| name.ip().is_none() && !name.is_loopback());
        names.any(|name| {
            has_sign
                || cluster
                    .control_planes()
                    .any(|(_, node)| node.resolve(name).contains(&source))
        })
    }
}
