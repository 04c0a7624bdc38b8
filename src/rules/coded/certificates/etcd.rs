//! An etcd member's two certificates: the one for its clients, and the one for the other members.

use foldhash::HashSet;

use super::{LACKS, NAME, WANTED_HOST, Wanted, compare};
use crate::address::Host;
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::ProgramName;
use crate::input::Place;
use crate::layout::When;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::freshness::own_freshness;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::selectors::hosts_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State};

pub(crate) const CLIENTS: Check = Check {
    variant: Some("etcd-clients"),
    about: "etcd's serving certificate against its advertised URLs, which kubeadm dials, and against the \
            `--etcd-servers` of the API server beside it.",
    cases: &[LACKS],
    other: WANTED_HOST,
    ..Check::new(NAME, Run::OnEachNode(against_clients))
};

fn against_clients<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(file) = node.contents.certificate(ProgramName::Etcd, "cert-file") else {
        return;
    };
    let advertised = hosts_in_setting(node, ProgramName::Etcd, "advertise-client-urls");
    let advertised_hosts: HashSet<&Host> = advertised.iter().map(|(host, _)| host).collect();

    let mut dialled = Vec::new();
    for (host, place) in hosts_in_setting(node, ProgramName::ApiServer, "etcd-servers") {
        if advertised_hosts.contains(&host) || leads_to(node, &host) {
            // The API server dials etcd at every start, and not only at the events of the rule.
            dialled.push((host, place, &[When::Restart, When::Upgrade, When::Join][..]));
        }
    }
    for (host, place) in advertised {
        dialled.push((host, place, &rule.when));
    }

    let mut wanted = Vec::new();
    for (host, place, when) in dialled {
        let is_wildcard = host.ip().is_some_and(|ip| ip.is_unspecified());
        if !is_wildcard && let Some(host) = once_repaired(cluster, id, &host) {
            wanted.push(Wanted {
                host,
                by: Some(place),
                when,
            });
        }
    }
    let findings = compare(sink, rule, id, file, &wanted);
    sink.report_all(findings);
}

fn hosts_in_setting(node: &Node, program: ProgramName, setting: &str) -> Vec<(Host, Place)> {
    match node.contents.program(program) {
        Some(program) => program
            .all(setting)
            .flat_map(|setting| hosts_of(&setting.selected()))
            .collect(),
        None => Vec::new(),
    }
}

/// Whether a program on the node that dials the host means the node itself.
fn leads_to(node: &Node, host: &Host) -> bool {
    let mut addresses = host.ip().into_iter().chain(node.resolve(host));
    host.is_loopback() || addresses.any(|ip| node.has_or_had(ip))
}

fn once_repaired(cluster: &Cluster, id: NodeId, host: &Host) -> Option<Host> {
    own_freshness(cluster, Role::Advertise, id, host).repaired(host)
}

pub(crate) const PEERS: Check = Check {
    variant: Some("etcd-peers"),
    about: "etcd's peer certificate against the hosts at which the other members reach it.",
    cases: &[
        LACKS,
        (
            Case::Alone,
            "It is wrong, but no other member is known, so it matters only at a join.",
        ),
    ],
    other: WANTED_HOST,
    ..Check::new(NAME, Run::OnEachNode(against_peers))
};

fn against_peers<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let cluster = sink.cluster;
    let Some(file) = cluster
        .node(id)
        .contents
        .certificate(ProgramName::Etcd, "peer-cert-file")
    else {
        return;
    };
    let mut wanted = Vec::new();
    for host in cluster.peer_hosts(id) {
        if let Some(host) = once_repaired(cluster, id, &host) {
            wanted.push(Wanted {
                host,
                by: None,
                when: &rule.when,
            });
        }
    }
    let findings = compare(sink, rule, id, file, &wanted);
    if cluster.etcd.is_shared() {
        return sink.report_all(findings);
    }
    // Only other members check this certificate, so a lone member's matters no earlier than at a join.
    let is_proven_alone = cluster.etcd.size.is_some();
    for mut finding in findings {
        if finding.is_broken() {
            finding.case = Case::Alone;
            if is_proven_alone {
                finding.set_state(State::Harmless);
            } else {
                finding.set_state(State::Fragile);
                sink.lacks(rule, MissingInput::Members);
            }
        }
        sink.report(finding.mattering_at(&[When::Join]));
    }
}
