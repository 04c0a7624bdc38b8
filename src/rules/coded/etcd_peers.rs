//! `etcd-peer-urls`: the URLs that etcd stores for its members.
//!
//! Members dial each other at these, and no flag or manifest changes them. What a stale one stops depends on how etcd
//! is run, and that is what the variants differ in.

use std::net::IpAddr;

use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Member, NodeId, member_place};
use crate::contents::{Kind, ProgramName};
use crate::input::Place;
use crate::layout::When;
use crate::rules::case::Case;
use crate::rules::check::{Check, JUDGES_PINS, Parameter, RuleKey, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::{Freshness, Why, abandoned, own_freshness};
use crate::rules::missing_inputs::MissingInput;
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::selectors::hosts_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

const NAME: &str = "etcd-peer-urls";
const JUDGES_PEERS: &[RuleKey] = &[RuleKey::IfStale, RuleKey::IfCurrent, RuleKey::ReachedBy];
const MEMBERS_NAME: Option<&str> = Some("The member's name.");

/// One member's address, with its place in each copy of the data.
struct PeerUrl<'a> {
    node_id: Option<NodeId>,
    ip: IpAddr,
    places: &'a [Place],
}

impl<'a> PeerUrl<'a> {
    /// `None` for a name or a loopback address, which no change of address affects.
    fn pinned(node_id: Option<NodeId>, host: &Host, places: &'a [Place]) -> Option<Self> {
        let ip = host.ip()?;
        (is_routable(ip) && !places.is_empty()).then_some(Self {
            node_id,
            ip,
            places,
        })
    }

    /// `settled_by` is the input that would tell whether the URL was updated since, in a log that was not read.
    fn freshness(&self, cluster: &Cluster, settled_by: MissingInput) -> Freshness {
        let Some(id) = self.node_id else {
            return abandoned(cluster, self.ip);
        };
        let node = cluster.node(id);
        let is_up_to_date = cluster.etcd.is_exact || cluster.etcd.members.is_empty();
        if node.former(self.ip).is_some() || (node.is_complete && is_up_to_date) {
            own_freshness(cluster, Role::Advertise, id, &Host::Ip(self.ip))
        } else if node.lacks(self.ip) {
            Freshness::Unproven(settled_by)
        } else {
            abandoned(cluster, self.ip)
        }
    }

    fn judge<'r>(
        &self,
        sink: &mut FindingSink<'_, 'r>,
        rule: &'r Rule,
        freshness: Freshness,
    ) -> Finding<'r> {
        let pin = Pin::new(Host::Ip(self.ip), self.places[0].clone(), self.node_id);
        let mut finding = sink.judge(rule, pin, freshness);
        finding.locations = self.places.into();
        finding
    }
}

pub(in crate::rules) const STANDALONE: Check = Check {
    variant: Some("standalone"),
    about: "The stored peer URLs of an etcd that runs as a pod or a service. A stale one is broken when it cuts its \
            member off from the others. A loopback one is broken at a join, unless the member is configured with it.",
    reads: JUDGES_PEERS,
    cases: &[
        (
            Case::Alone,
            "It is stale, but a lone member does not dial it.",
        ),
        (
            Case::Serving,
            "It is stale, but the member still serves, since it dials the others.",
        ),
    ],
    other: Some("For a loopback URL, the member's id."),
    detail: MEMBERS_NAME,
    ..Check::new(NAME, Run::OnCluster(standalone))
};

fn standalone<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let (cluster, etcd) = (sink.cluster, &sink.cluster.etcd);
    if etcd.members.is_empty() && etcd.is_shared() {
        sink.lacks(rule, MissingInput::Members);
    }
    // One member with a wrong URL still serves, since it dials the others. Two such cannot reach each other.
    let are_several_stale = etcd.members.iter().filter(|member| member.is_stale).count() > 1;
    let are_most_down = etcd.size.is_some_and(|size| 2 * etcd.down.len() >= size);
    for member in &etcd.members {
        let is_down = member.node.is_some_and(|id| etcd.down.contains(&id));
        let is_cut_off = is_down || are_several_stale || are_most_down;
        sink.report_all(on_loopback(cluster, rule, member));
        for (host, places) in &member.peers {
            let Some(url) = PeerUrl::pinned(member.node, host, places) else {
                continue;
            };
            let freshness = url.freshness(cluster, MissingInput::Members);
            let mut finding = url.judge(sink, rule, freshness).with_detail(&member.name);
            if !etcd.is_shared() {
                finding.when = &[When::Join];
                if finding.is_broken() {
                    finding.set_state(State::Harmless);
                    finding.case = Case::Alone;
                }
            } else if finding.is_broken() && finding.case == Case::Usual && !is_cut_off {
                finding.set_state(State::Fragile);
                finding.case = Case::Serving;
            }
            sink.report(finding);
        }
    }
}

/// A member that is stored under loopback alone serves, but one that joins is told to find it there, and dials itself.
fn on_loopback<'r>(cluster: &Cluster, rule: &'r Rule, member: &Member) -> Option<Finding<'r>> {
    let (host, places) = member.peers.first()?;
    let node = cluster.node(member.node?);
    let advertised = node
        .contents
        .program(ProgramName::Etcd)?
        .hosts("initial-advertise-peer-urls");
    // Whoever configures loopback as well means the member to stay alone.
    let meant = advertised.iter().find(|host| !host.is_loopback())?;
    if !member.peers.keys().all(Host::is_loopback) {
        return None;
    }
    let current = node.after_repair(meant).and_then(|host| host.ip());
    // A database that takes no updates may not show a `member update` that has been run since.
    let freshness = Freshness::stale_because(Why::Loopback, member.node, current)
        .proven_if(cluster.etcd.is_exact);
    let mut finding = Finding::of_pin(
        rule,
        Pin::new(host.clone(), places.first()?.clone(), member.node),
        freshness,
    );
    finding.locations = places[..].into();
    let finding = finding
        .against(format!("{:x}", member.id))
        .with_detail(&member.name);
    Some(finding.mattering_at(&[When::Join]))
}

const NODE_ADDRESS: Parameter = Parameter {
    name: "node_address",
    about: "The setting whose first address the server expects in its URL.",
};

pub(in crate::rules) const EMBEDDED: Check = Check {
    variant: Some("embedded"),
    about: "The stored peer URL of an etcd that a distribution embeds. Such a server does not start unless the URL is \
            its own, even when it is the only one.",
    matches: Some("The URL as of the last start, which counts when etcd's members were not read."),
    parameters: &[NODE_ADDRESS],
    reads: JUDGES_PEERS,
    other: Some("The address that the server expects."),
    ..Check::new(NAME, Run::OnCluster(embedded))
};

fn embedded<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    if !cluster.etcd.members.is_empty() {
        for member in &cluster.etcd.members {
            for (host, places) in &member.peers {
                report_embedded(sink, rule, member.node, host, places);
            }
        }
        return;
    }
    for (id, node) in cluster.each_node() {
        if node.machine.is_some() && node.is_control_plane && rule.is_given(&node.contents) {
            sink.lacks(rule, MissingInput::Datastore);
        }
        let mut urls = rule.selectors.hosts(&node.contents);
        if let Some(object) = cluster.object_of(node) {
            rule.selectors
                .each_in(object, &mut |value| urls.extend(hosts_of(&value)));
        }
        for (host, place) in urls {
            report_embedded(sink, rule, Some(id), &host, &[place]);
        }
    }
}

fn report_embedded<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    host: &Host,
    places: &[Place],
) {
    let cluster = sink.cluster;
    let Some(url) = PeerUrl::pinned(node_id, host, places) else {
        return;
    };
    let freshness = url.freshness(cluster, MissingInput::Datastore);
    let is_exact = cluster.etcd.is_exact && !cluster.etcd.members.is_empty();
    // The node may have the stored address and still be told to use another.
    if is_exact
        && !freshness.is_stale()
        && let Some((expected, setting)) =
            node_id.and_then(|id| expected_address(cluster, rule, id))
        && expected != url.ip
    {
        let differs = Freshness::stale_because(Why::Differs, node_id, Some(expected));
        let finding = url.judge(sink, rule, differs);
        return sink.report(
            finding
                .in_case(Case::Differs)
                .against(expected)
                .citing([setting]),
        );
    }
    let finding = url.judge(sink, rule, freshness);
    sink.report(finding);
}

/// The address that the server will look for in the URL. A stale one has a finding of its own and does not count.
fn expected_address(cluster: &Cluster, rule: &Rule, id: NodeId) -> Option<(IpAddr, Place)> {
    let configured = rule
        .with(&NODE_ADDRESS)
        .addresses(&cluster.node(id).contents);
    let (ip, place) = configured.into_iter().next()?;
    let is_stale = own_freshness(cluster, Role::Bind, id, &Host::Ip(ip)).is_stale();
    (is_routable(ip) && !is_stale).then_some((ip, place))
}

pub(in crate::rules) const SNAPSHOT: Check = Check {
    variant: Some("snapshot"),
    about: "The peer URLs in a snapshot. A restore sets new ones, so these are never stale.",
    reads: JUDGES_PINS,
    detail: MEMBERS_NAME,
    ..Check::new(NAME, Run::OnCluster(snapshot))
};

fn snapshot<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    for (node_id, contents) in sink.cluster.contents() {
        for file in contents.of_kind(Kind::EtcdSnapshot) {
            for member in file.member_list.iter().flat_map(|list| &list.members) {
                let name = member.display_name();
                for (host, place) in file.peer_hosts(member) {
                    if let Some(url) =
                        PeerUrl::pinned(node_id, &host, &[member_place(&name, place)])
                    {
                        let finding = url.judge(sink, rule, Freshness::Current);
                        sink.report(finding.with_detail(&name));
                    }
                }
            }
        }
    }
}
