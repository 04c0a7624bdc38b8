//! Each API server's certificate against the hosts that its clients dial, and those that are configured for it.

use foldhash::HashMap;

use super::certificates::{Wanted, compare};
use super::endpoint::is_misdirected;
use super::proxy::serves_api_on_loopback;
use crate::address::{Host, ranges_in};
use crate::cluster::{Cluster, Dial, NodeId};
use crate::input::Place;
use crate::layout::{CertificateFile, Contents, ProgramName};
use crate::rules::freshness::{Freshness, freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, Subject};
use crate::rules::{Finding, Rule, State};

/// More distinct endpoints than any cluster has; it keeps the work linear.
const MAX_ENDPOINTS: usize = 32;

fn serving_certificate(cluster: &Cluster, id: NodeId) -> Option<&CertificateFile> {
    let contents = &cluster.node(id).contents;
    let has_others = contents
        .program(ProgramName::ApiServer)
        .is_some_and(|api| api.get("tls-sni-cert-key").is_some());
    contents.api_certificate().filter(|_| !has_others)
}

enum Target {
    One(NodeId),
    Every,
}

/// Which servers a client reaches once it is repaired, and the host that it then expects.
fn target(cluster: &Cluster, dial: &Dial) -> Option<(Target, Host)> {
    let expects = dial
        .expects
        .as_ref()
        .filter(|_| dial.is_certain && !is_misdirected(cluster, dial))?;
    let is_personal = dial.client == "kubectl";
    let subject = if is_personal {
        Subject::ControlPlane
    } else {
        Subject::Api
    };
    let freshness = dial.host.ip().map_or(Freshness::Current, |ip| {
        freshness(cluster, Role::Dial, subject, dial.node_id, ip)
    });
    let host = freshness.repaired(&dial.host)?;
    let is_server = |id: &NodeId| cluster.node(*id).is_control_plane;
    let node_id = dial.node_id.filter(is_server);
    let one = match &host {
        _ if host.is_loopback() => node_id
            .filter(|id| !is_personal || serves_api_on_loopback(cluster.node(*id), dial.port)),
        Host::Ip(ip) => node_id
            .filter(|id| cluster.node(*id).has(*ip))
            .or(cluster.book.owner(*ip).filter(is_server)),
        Host::Name(name) => cluster
            .named(name)
            .or(cluster.named(name.split('.').next()?))
            .filter(is_server),
    };
    let is_lone = cluster.api.servers.len() == 1 && cluster.api.knows_all_servers;
    let is_endpoint = host.ip().is_none_or(|ip| cluster.book.is_virtual(ip))
        || host.is_loopback()
        || cluster.api.is_endpoint(&host);
    let target = match one {
        Some(id) => Target::One(id),
        // A person's kubeconfig may lead through a tunnel, or to one server of several.
        None if is_personal && (!is_lone || host.is_loopback()) => return None,
        None if is_endpoint
            || !cluster.api.refuses(&host) && cluster.api.administered_at(&host) =>
        {
            Target::Every
        }
        None => return None,
    };
    Some((
        target,
        if *expects == dial.host {
            host
        } else {
            expects.clone()
        },
    ))
}

pub(super) fn dialled<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let (mut by_server, mut common) = (HashMap::<NodeId, Vec<Wanted>>::default(), Vec::new());
    let (personal, others): (Vec<&Dial>, Vec<&Dial>) = cluster
        .api
        .dials
        .iter()
        .partition(|dial| dial.client == "kubectl");
    let personal_places: foldhash::HashSet<_> =
        personal.iter().map(|dial| dial.place.identity()).collect();
    for dial in others.into_iter().chain(personal) {
        let Some((target, host)) = target(cluster, dial) else {
            continue;
        };
        let list = match target {
            Target::One(id) => by_server.entry(id).or_default(),
            Target::Every => &mut common,
        };
        if list.len() < MAX_ENDPOINTS && list.iter().all(|known| known.host != host) {
            list.push(Wanted {
                host,
                by: Some(dial.place.clone()),
                when: &rule.when,
            });
        }
    }
    for id in &cluster.api.servers {
        let Some(file) = serving_certificate(cluster, *id) else {
            continue;
        };
        let mut wanted = by_server.remove(id).unwrap_or_default();
        wanted.extend(common.iter().cloned());
        for mut finding in compare(sink, rule, *id, file, &wanted) {
            // A name that only one person dials stops that person, not the cluster.
            if finding.case == "lacks"
                && finding
                    .related
                    .iter()
                    .any(|by| personal_places.contains(&by.identity()))
            {
                finding.restate(State::Fragile);
            }
            sink.report(finding);
        }
    }
}

/// A name that was added to the configuration reaches no certificate by itself.
pub(super) fn configured<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let names = |contents| {
        let mut found = Vec::new();
        rule.each(contents, &mut |value| found.extend(value.hosts()));
        found.truncate(MAX_ENDPOINTS * 8);
        found
    };
    let shared = names(&cluster.shared);
    let is_reported = |finding: &Finding| {
        finding.state == State::Broken && finding.rule.role == Some(Role::Certify)
    };
    let mut told: foldhash::HashSet<(Option<NodeId>, String)> = sink
        .findings
        .iter()
        .filter(|finding| is_reported(finding))
        .map(|finding| (finding.node, finding.other.clone()))
        .collect();
    for id in &cluster.api.servers {
        let Some(file) = serving_certificate(cluster, *id) else {
            continue;
        };
        let Some(certificate) = &file.certificate else {
            continue;
        };
        let contents = &cluster.node(*id).contents;
        let own = names(contents);
        let listed = shared
            .iter()
            .chain(&own)
            .map(|(mention, place)| (mention.host.clone(), place.clone()));
        for (host, place) in listed.chain(service_address(contents)) {
            let host = &host;
            let is_former = host.ip().is_some_and(|ip| cluster.former(ip).is_some());
            if !certificate.covers(host) && !is_former && told.insert((Some(*id), host.to_string()))
            {
                let finding = Finding::new(rule, State::Fragile, Some(*id), file.place.clone());
                sink.report(
                    finding
                        .about(host.clone())
                        .against(&place.field)
                        .citing([place.clone()]),
                );
            }
        }
    }
}

/// The address at which pods dial the API: the first of the first service range.
fn service_address(contents: &Contents) -> Option<(Host, Place)> {
    let setting = contents
        .program(ProgramName::ApiServer)?
        .get("service-cluster-ip-range")?;
    Some((
        Host::Ip(ranges_in(&setting.value.text).next()?.iter().nth(1)?),
        setting.place(),
    ))
}
