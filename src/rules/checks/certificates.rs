//! A serving certificate against the hosts at which it is dialled, and files that a node needs and lacks.

use crate::address::{Host, is_routable};
use crate::cluster::NodeId;
use crate::input::Place;
use crate::layout::{CertificateFile, Presence, ProgramName};
use crate::rules::freshness::{abandoned, own_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Role;
use crate::rules::{Finding, MissingInput, Rule, State, When};

const EVERY_EVENT: &[When] = &[When::Restart, When::Upgrade, When::Join];

/// A host that a client expects in a certificate, once every stale address is repaired.
#[derive(Clone)]
pub(super) struct Wanted<'r> {
    pub(super) host: Host,
    pub(super) by: Option<Place>,
    pub(super) when: &'r [When],
}

/// A finding for each wanted host that the certificate lacks, each wanted address that it holds, and each address of
/// the node that it holds to no purpose.
pub(super) fn compare<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    id: NodeId,
    file: &CertificateFile,
    wanted: &[Wanted<'r>],
) -> Vec<Finding<'r>> {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(certificate) = &file.certificate else {
        if file.presence != Presence::Absent && node.machine.is_some() {
            sink.need(rule, MissingInput::Certificate);
        }
        return Vec::new();
    };
    let finding = |state, host: &Host| {
        Finding::new(rule, state, Some(id), file.place.clone()).about(host.clone())
    };
    let was_own = |host: &Host| {
        own_freshness(cluster, Role::Certify, id, host)
            .stale()
            .filter(|_| host.ip().is_some_and(|ip| node.former(ip).is_some()))
    };
    let former = |host: &Host| was_own(host).or_else(|| abandoned(cluster, host.ip()?).stale());
    let mut found: Vec<Finding> = Vec::new();
    for (index, Wanted { host, by, when }) in wanted.iter().enumerate() {
        if wanted[..index].iter().any(|earlier| earlier.host == *host) {
            continue;
        }
        let replaced = certificate.names.iter().find(|name| {
            former(name).is_some_and(|stale| stale.current.map(Host::Ip).as_ref() == Some(host))
        });
        let judged = match replaced {
            _ if certificate.covers(host) && !host.ip().is_some_and(is_routable) => continue,
            _ if certificate.covers(host) => finding(State::Fragile, host),
            Some(old) => Finding {
                stale: former(old),
                ..finding(State::Broken, old).against(host)
            },
            None => finding(State::Broken, host).against(host).in_case("lacks"),
        };
        found.push(Finding { when, ..judged }.citing(by.clone()));
    }
    for name in &certificate.names {
        let Some(ip) = name.ip().filter(|ip| !cluster.is_unremarkable(*ip)) else {
            continue;
        };
        if found.iter().any(|finding| finding.ip() == Some(ip)) {
            continue;
        } else if let Some(stale) = former(name) {
            // With several new addresses the right one is unknown, but a certificate that names none of them is wrong.
            let names_none = !node
                .own_addresses()
                .any(|address| certificate.covers(&Host::Ip(address.ip)));
            let is_dialled = node.advertised.contains(&ip) && stale.current.is_none();
            let state = if names_none && is_dialled {
                State::Broken
            } else {
                State::Harmless
            };
            found.push(Finding {
                stale: Some(stale),
                ..finding(state, name)
            });
        } else if wanted.is_empty() {
            found.push(finding(State::Fragile, name));
        } else if node.has(ip) {
            found.push(finding(State::Harmless, name));
        }
    }
    found
}

/// kubeadm dials each member at its advertised URL, and an API server at its `--etcd-servers`.
pub(super) fn etcd_server<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(file) = node.contents.certificate(ProgramName::Etcd, "cert-file") else {
        return;
    };
    let hosts = |program: &str, setting: &'static str| {
        let settings = node
            .contents
            .program_named(program)
            .into_iter()
            .flat_map(move |program| program.all(setting));
        settings
            .flat_map(|setting| setting.selected().hosts())
            .map(|(mention, place)| (mention.host, place))
    };
    let repaired = |host: &Host| own_freshness(cluster, Role::Advertise, id, host).repaired(host);
    let advertised: Vec<(Host, Place)> = hosts("etcd", "advertise-client-urls").collect();
    let is_this_member = |host: &Host| {
        let is_own = |ip| node.has(ip) || node.former(ip).is_some();
        host.is_loopback()
            || host.ip().into_iter().chain(node.resolve(host)).any(is_own)
            || advertised.iter().any(|(own, _)| own == host)
    };
    let by_api = hosts("kube-apiserver", "etcd-servers").filter(|(host, _)| is_this_member(host));
    let by_api = by_api.map(|(host, place)| (host, place, EVERY_EVENT));
    let by_kubeadm = advertised
        .iter()
        .cloned()
        .map(|(host, place)| (host, place, &rule.when[..]));
    let wanted = by_api
        .chain(by_kubeadm)
        .filter(|(host, ..)| !host.ip().is_some_and(|ip| ip.is_unspecified()));
    let wanted: Vec<Wanted> = wanted
        .filter_map(|(host, place, when)| {
            Some(Wanted {
                host: repaired(&host)?,
                by: Some(place),
                when,
            })
        })
        .collect();
    compare(sink, rule, id, file, &wanted)
        .into_iter()
        .for_each(|finding| sink.report(finding));
}

/// Only other members check it, so a lone member's matters no earlier than at a join.
pub(super) fn etcd_peer<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let cluster = sink.cluster;
    let Some(file) = cluster
        .node(id)
        .contents
        .certificate(ProgramName::Etcd, "peer-cert-file")
    else {
        return;
    };
    let repaired = |host: Host| own_freshness(cluster, Role::Advertise, id, &host).repaired(&host);
    let wanted = cluster.peer_hosts(id).into_iter().filter_map(repaired);
    let wanted: Vec<Wanted> = wanted
        .map(|host| Wanted {
            host,
            by: None,
            when: &rule.when,
        })
        .collect();
    for mut finding in compare(sink, rule, id, file, &wanted) {
        if !cluster.etcd.is_shared() {
            finding.when = &[When::Join];
            if finding.state == State::Broken {
                finding.restate(if cluster.etcd.size.is_some() {
                    State::Harmless
                } else {
                    State::Fragile
                });
                finding.case = "alone";
                if cluster.etcd.size.is_none() {
                    sink.need(rule, MissingInput::Members);
                }
            }
        }
        sink.report(finding);
    }
}

/// The files that the selected settings name, and that the node is proven to lack.
pub(super) fn missing_file<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let Some(machine) = &node.machine else { return };
    let certificates = node
        .contents
        .certificates
        .iter()
        .filter(|file| file.presence == Presence::Absent);
    let certificates = certificates.filter_map(|file| Some((&file.place, file.named_at.clone()?)));
    let others = machine
        .absent
        .iter()
        .filter_map(|(file, setting)| Some((file, setting.as_ref()?.place())));
    for (file, named_at) in certificates.chain(others) {
        let mut is_selected = false;
        rule.each(&node.contents, &mut |value| {
            is_selected |= value.place().identity() == named_at.identity()
        });
        if is_selected {
            let finding =
                Finding::new(rule, State::Broken, Some(id), file.clone()).against(&named_at.field);
            sink.report(finding.citing([named_at]));
        }
    }
}
