//! What kubeadm's stored configuration says of the API's address, against what the cluster really uses.

use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Dial};
use crate::input::Place;
use crate::layout::{Document, Kind, KubeadmMap, ProgramName};
use crate::rules::freshness::{abandoned, freshness, own_freshness};
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, Subject};
use crate::rules::{Finding, Level, MissingInput, Rule, State, When};

fn is_config_map(dial: &Dial) -> bool {
    matches!(&*dial.client, "kube-proxy" | "cluster-info") && dial.node_id.is_none()
}

/// The host that kubeadm would write into the ConfigMaps: the stored endpoint, or else the lone server's address.
fn reference(cluster: &Cluster) -> Option<(Host, Place)> {
    let is_stored = |place: &Place| {
        place
            .object
            .as_deref()
            .is_some_and(|object| object.starts_with("ConfigMap "))
    };
    let stored = cluster
        .api
        .endpoints
        .iter()
        .take(16)
        .find(|(_, place)| is_stored(place))
        .cloned();
    stored.or_else(|| {
        let server = cluster.node(
            *cluster
                .api
                .servers
                .first()
                .filter(|_| cluster.api.servers.len() == 1)?,
        );
        let administrator = cluster
            .api
            .dials
            .iter()
            .take(64)
            .find(|dial| dial.client == "kubeadm");
        let advertised = || {
            server
                .contents
                .program(ProgramName::ApiServer)?
                .get("advertise-address")?
                .selected()
                .hosts()
                .pop()
        };
        let advertised =
            || advertised().filter(|_| cluster.config_map(KubeadmMap::KubeadmConfig).is_some());
        administrator
            .map(|dial| (dial.host.clone(), dial.place.clone()))
            .or_else(|| advertised().map(|(found, place)| (found.host, place)))
    })
}

/// Whether a ConfigMap holds a name that the servers no longer answer to, while the rest of the cluster uses another.
pub(super) fn is_misdirected(cluster: &Cluster, dial: &Dial) -> bool {
    let is_refused = is_config_map(dial)
        && dial.host.ip().is_none()
        && !dial.host.is_loopback()
        && cluster.api.refuses(&dial.host);
    is_refused
        && reference(cluster)
            .is_some_and(|(host, _)| host != dial.host && !cluster.api.refuses(&host))
}

pub(super) fn agreement<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let dials: Vec<&Dial> = cluster
        .api
        .dials
        .iter()
        .filter(|dial| is_config_map(dial))
        .collect();
    let first = || {
        dials
            .first()
            .map(|dial| (dial.host.clone(), dial.place.clone()))
    };
    let Some((expected, evidence)) = reference(cluster).or_else(first) else {
        return;
    };
    // A stale address has a finding of its own, and a proxy on each node is a layout of its own.
    let is_exempt = |host: &Host| {
        let is_stale = |ip| {
            freshness(cluster, Role::Dial, Subject::Api, None, ip)
                .stale()
                .is_some()
        };
        host.is_loopback() || host.ip().is_some_and(is_stale)
    };
    for dial in dials
        .iter()
        .filter(|dial| dial.host != expected && !is_exempt(&dial.host) && !is_exempt(&expected))
    {
        let state = if is_misdirected(cluster, dial) {
            State::Broken
        } else {
            State::Fragile
        };
        let when: &[When] = if dial.client == "cluster-info" {
            &[When::Join]
        } else {
            &rule.when
        };
        let finding = Finding::new(rule, state, None, dial.place.clone())
            .about(dial.host.clone())
            .against(&expected);
        sink.report(Finding {
            when,
            ..finding.citing([evidence.clone()])
        });
    }
}

/// The stored configuration has the last word, then a file; without either, an admin.conf that dials its own node.
pub(super) fn unset<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let without_endpoint = |document: &Document, prefix: &str| {
        let (mut place, mut is_set) = (None, false);
        document.each(&format!("{prefix}kind"), &mut |kind| {
            place = Some(kind.place())
        });
        document.each(&format!("{prefix}controlPlaneEndpoint"), &mut |endpoint| {
            is_set |= !endpoint.scalar.text.is_empty()
        });
        place.filter(|_| !is_set).map(|place| Place {
            field: "controlPlaneEndpoint".into(),
            ..place
        })
    };
    let administrator = cluster
        .api
        .dials
        .iter()
        .find(|dial| dial.client == "kubeadm");
    let is_own = |dial: &&Dial| {
        let node = dial.node_id.map(|id| cluster.node(id));
        node.zip(dial.host.ip())
            .is_some_and(|(node, ip)| node.advertised.contains(&ip) || node.former(ip).is_some())
    };
    let files = || {
        cluster.contents().flat_map(|(node_id, contents)| {
            contents
                .of_kind(Kind::ClusterConfiguration)
                .map(move |file| (node_id, file))
        })
    };
    let found: Vec<_> = match cluster.config_map(KubeadmMap::KubeadmConfig) {
        Some(map) => without_endpoint(map, "data.ClusterConfiguration.")
            .map(|place| (None, place))
            .into_iter()
            .collect(),
        None if administrator.is_some_and(|dial| !is_own(&dial)) => return,
        None if files().next().is_some() => files()
            .filter_map(|(node_id, file)| Some((node_id, without_endpoint(file, "")?)))
            .collect(),
        None => administrator
            .map(|dial| (dial.node_id, dial.place.clone()))
            .into_iter()
            .collect(),
    };
    let server = cluster.api.servers.first().map(|id| cluster.node(*id));
    let address = server.and_then(|server| {
        server
            .after_repair(&Host::Ip(*server.advertised.first()?))?
            .ip()
    });
    let level = if address.is_some_and(|ip| cluster.stability(ip, None).0.is_stable()) {
        Level::Note
    } else {
        Level::Warning
    };
    for (node_id, place) in found {
        sink.report(Finding {
            level,
            ..Finding::new(rule, State::Fragile, node_id, place)
        });
    }
}

/// kubeadm gives every control plane the same extra arguments, so one node's address is wrong for the others.
pub(super) fn shared_arguments<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let servers = &cluster.api.servers;
    for (node_id, contents) in cluster.contents() {
        rule.each(contents, &mut |value| {
            let is_stored = value
                .document
                .is_some_and(|document| document.kind == Kind::ConfigMap);
            for (mention, place) in value.addresses() {
                let Some(ip) = mention.host.ip().filter(|ip| is_routable(*ip)) else {
                    continue;
                };
                let freshness = match servers[..] {
                    [only] if cluster.api.knows_all_servers => {
                        own_freshness(cluster, Role::Record, only, &mention.host)
                    }
                    _ => abandoned(cluster, ip),
                };
                let mut finding = sink.pin(rule, node_id, mention.host, place, freshness);
                if finding.stale.is_none() && servers.len() > 1 && cluster.book.owner(ip).is_some()
                {
                    finding.restate(State::Broken);
                    finding = finding.in_case("several").against(servers.len());
                } else if servers.is_empty() {
                    sink.need(rule, MissingInput::ControlPlane);
                }
                // An upgrade reads the stored configuration, never a file.
                if !is_stored && finding.state == State::Broken {
                    finding.restate(State::Fragile);
                }
                sink.report(finding);
            }
        });
    }
}
