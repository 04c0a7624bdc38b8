//! Each API server's certificate against the hosts that its clients dial, and against those configured for it.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{LACKS, NAME, WANTED_HOST, Wanted, compare};
use crate::address::{Host, ranges_in};
use crate::cluster::routes::serves_api_on_loopback;
use crate::cluster::{Client, Cluster, Dial, Node, NodeId, Sans};
use crate::contents::{CertificateFile, ProgramName};
use crate::input::Place;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::coded::endpoint::is_misdirected;
use crate::rules::finding::Finding;
use crate::rules::freshness::freshness;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State, Subject};

pub(crate) const CLIENTS: Check = Check {
    variant: Some("api-clients"),
    about: "Each API server's certificate against the hosts that kubeconfigs dial. It is broken when it lacks one, \
            unless only a person's own kubeconfig dials that.",
    cases: &[LACKS],
    other: WANTED_HOST,
    ..Check::new(NAME, Run::OnCluster(against_clients))
};

fn against_clients<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut of_one: HashMap<NodeId, IndexMap<Host, &Dial>> = HashMap::default();
    let mut of_all: IndexMap<Host, &Dial> = IndexMap::new();
    // A host is cited by its first dial. People come last, so one of theirs is cited only if nothing else dials it.
    let (people, programs): (Vec<&Dial>, Vec<&Dial>) = cluster
        .api
        .dials
        .iter()
        .partition(|dial| dial.client == Client::Person);
    for dial in programs.iter().chain(&people) {
        match destination(cluster, dial) {
            Some((Reaches::One(id), host)) => {
                of_one.entry(id).or_default().entry(host).or_insert(dial)
            }
            Some((Reaches::Every, host)) => of_all.entry(host).or_insert(dial),
            None => continue,
        };
    }

    let peoples_places: HashSet<_> = people.iter().map(|dial| dial.place.identity()).collect();
    for (id, node) in cluster.control_planes() {
        let Some(file) = serving_certificate(node) else {
            continue;
        };
        let mut wanted = Vec::new();
        for (host, dial) in of_one.get(&id).into_iter().flatten().chain(&of_all) {
            wanted.push(Wanted {
                host: host.clone(),
                by: Some(dial.place.clone()),
                when: &rule.when,
            });
        }
        for finding in compare(sink, rule, id, file, &wanted) {
            // A name that only one person dials stops that person and not the cluster, and is for `api-outsiders`.
            let is_one_persons = finding
                .related
                .iter()
                .any(|by| peoples_places.contains(&by.identity()));
            if finding.case != Case::Lacks || !is_one_persons {
                sink.report(finding);
            }
        }
    }
}

/// With SNI certificates beside it, this one need not name every host, so it is not judged.
fn serving_certificate(node: &Node) -> Option<&CertificateFile> {
    if node.has_sni_certificates() {
        return None;
    }
    node.contents.api_certificate()
}

/// The API servers that a client's requests end at.
enum Reaches {
    One(NodeId),
    Every,
}

/// Which servers a client reaches once it is repaired, and the host that it then expects. `None` if that is unknown.
fn destination(cluster: &Cluster, dial: &Dial) -> Option<(Reaches, Host)> {
    let expects = dial.expects.as_ref()?;
    if !dial.is_of_this_cluster || is_misdirected(cluster, dial) {
        return None;
    }
    let host = once_repaired(cluster, dial)?;
    let reaches = match server_at(cluster, dial, &host) {
        Some(id) => Reaches::One(id),
        None if reaches_every_server(cluster, dial, &host) => Reaches::Every,
        None => return None,
    };
    // A `tls-server-name` stays as it is when the address is repaired.
    let expected = if *expects == dial.host {
        host
    } else {
        expects.clone()
    };
    Some((reaches, expected))
}

fn once_repaired(cluster: &Cluster, dial: &Dial) -> Option<Host> {
    let Some(ip) = dial.host.ip() else {
        return Some(dial.host.clone());
    };
    let subject = if dial.client == Client::Person {
        Subject::ControlPlane
    } else {
        Subject::Api
    };
    freshness(cluster, Role::Dial, subject, dial.node_id, ip).repaired(&dial.host)
}

/// The one control plane that the host stands for.
fn server_at(cluster: &Cluster, dial: &Dial, host: &Host) -> Option<NodeId> {
    let is_server = |id: &NodeId| cluster.node(*id).is_control_plane;
    let own_server = dial.node_id.filter(is_server);
    if host.is_loopback() {
        // A person's loopback port may be a tunnel to somewhere else.
        let may_be_tunnel = dial.client == Client::Person
            && !serves_api_on_loopback(cluster.node(own_server?), dial.port);
        return if may_be_tunnel { None } else { own_server };
    }
    match host {
        Host::Ip(ip) if own_server.is_some_and(|id| cluster.node(id).has(*ip)) => own_server,
        Host::Ip(ip) => cluster.book.owner(*ip).filter(is_server),
        Host::Name(name) => {
            let short_name = name.split('.').next()?;
            cluster
                .named(name)
                .or(cluster.named(short_name))
                .filter(is_server)
        }
    }
}

/// Whether a host that is no one server's is an endpoint in front of all of them.
fn reaches_every_server(cluster: &Cluster, dial: &Dial, host: &Host) -> bool {
    let api = &cluster.api;
    // A person's kubeconfig may lead through a tunnel, or to one server of several.
    let has_lone_server = api.servers.len() == 1 && api.knows_all_servers;
    if dial.client == Client::Person && (!has_lone_server || host.is_loopback()) {
        return false;
    }
    let is_name_or_virtual = host.ip().is_none_or(|ip| cluster.book.is_virtual(ip));
    let works_for_admin = api.admin_conf_dials(host) && !api.refuses(host);
    is_name_or_virtual || host.is_loopback() || api.is_endpoint(host) || works_for_admin
}

pub(crate) const CONFIGURED: Check = Check {
    variant: Some("api-configured"),
    about: "Each API server's certificate against the hosts that are configured for it, and the `kubernetes` Service's \
            address. A name that was added to the configuration reaches no certificate by itself.",
    matches: Some("The configured hosts."),
    other: Some("The field that calls for the host."),
    ..Check::new(NAME, Run::OnCluster(against_configuration))
};

fn against_configuration<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    // Where a client's need for a host is already an error, a warning about the same host adds nothing.
    let mut reported = HashSet::default();
    for finding in &sink.findings {
        if finding.is_broken() && finding.rule.role == Some(Role::Certify) {
            reported.insert((finding.node, finding.other.clone()));
        }
    }
    let stale = sink
        .findings
        .iter()
        .filter(|finding| finding.is_broken() && finding.stale.is_some());
    let wrong: HashSet<_> = stale.map(|finding| finding.place().identity()).collect();
    let for_all = rule.selectors.hosts(&cluster.shared);
    for (id, node) in cluster.control_planes() {
        let Some(file) = serving_certificate(node) else {
            continue;
        };
        let Some(certificate) = &file.certificate else {
            continue;
        };
        let sans = Sans::of(&certificate.names);
        let own = rule.selectors.hosts(&node.contents);
        for (host, place) in for_all.iter().chain(&own).chain(&service_address(node)) {
            let is_not_dialled = host
                .ip()
                .is_some_and(|ip| ip.is_unspecified() || cluster.former(ip).is_some());
            if !sans.cover(host)
                && !is_not_dialled
                && !wrong.contains(&place.identity())
                && reported.insert((Some(id), Some(host.to_string().into())))
            {
                let finding = Finding::new(rule, State::Fragile, Some(id), file.place.clone());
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

/// The address at which pods dial the API, which is the first of the first service range.
fn service_address(node: &Node) -> Option<(Host, Place)> {
    let api = node.contents.program(ProgramName::ApiServer)?;
    let setting = api.get("service-cluster-ip-range")?;
    let range = ranges_in(&setting.value.text).next()?;
    Some((Host::Ip(range.iter().nth(1)?), setting.place()))
}
