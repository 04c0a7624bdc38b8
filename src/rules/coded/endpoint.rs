//! `endpoint`: what kubeadm's stored configuration says of the API's address, against what the cluster really uses.

use crate::address::Host;
use crate::cluster::{Client, Cluster, Dial, NodeId};
use crate::contents::{Document, Kind, KubeadmMap, ProgramName};
use crate::input::Place;
use crate::layout::When;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::freshness;
use crate::rules::rule::Rule;
use crate::rules::selectors::hosts_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State, Subject};

const NAME: &str = "endpoint";

pub(in crate::rules) const AGREEMENT: Check = Check {
    variant: Some("agreement"),
    about: "The kube-proxy and cluster-info ConfigMaps against the endpoint that kubeadm would write into them. One is \
            broken when it holds another name, which no API certificate has.",
    other: Some("The host that the rest of the cluster uses."),
    ..Check::new(NAME, Run::OnCluster(agreement))
};

fn agreement<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let dials = cluster.api.dials_of(None);
    let in_config_maps: Vec<&Dial> = dials.filter(|dial| dial.client.uses_config_map()).collect();
    let Some(first) = in_config_maps.first() else {
        return;
    };
    // With nothing else to go by, the two ConfigMaps can still disagree with each other.
    let (expected, evidence) =
        kubeadms_endpoint(cluster).unwrap_or((first.host.clone(), first.place.clone()));
    if is_explained(cluster, &expected) {
        return;
    }
    for dial in in_config_maps {
        if dial.host == expected || is_explained(cluster, &dial.host) {
            continue;
        }
        let state = State::broken_if(is_misdirected(cluster, dial));
        let mut finding = Finding::new(rule, state, None, dial.place.clone());
        if dial.client == Client::Joiner {
            finding.when = &[When::Join];
        }
        sink.report(
            finding
                .about(dial.host.clone())
                .against(&expected)
                .citing([evidence.clone()]),
        );
    }
}

/// A stale address has a finding of its own, and a loopback address means that each node runs a proxy on purpose.
fn is_explained(cluster: &Cluster, host: &Host) -> bool {
    let is_stale = |ip| freshness(cluster, Role::Dial, Subject::Api, None, ip).is_stale();
    host.is_loopback() || host.ip().is_some_and(is_stale)
}

/// The host that kubeadm would write into the ConfigMaps: the stored endpoint, or else the lone server's address.
fn kubeadms_endpoint(cluster: &Cluster) -> Option<(Host, Place)> {
    if let Some(stored) = &cluster.api.endpoints.stored {
        return Some(stored.clone());
    }
    let server = cluster.only_control_plane()?;
    if let Some(dial) = cluster.api.admin_dial() {
        return Some((dial.host.clone(), dial.place.clone()));
    }
    // Only the stored configuration can show that there is no endpoint.
    cluster.config_map(KubeadmMap::KubeadmConfig)?;
    let advertised = server
        .contents
        .program(ProgramName::ApiServer)?
        .get("advertise-address")?;
    hosts_of(&advertised.selected()).last()
}

/// Whether a ConfigMap holds a name that the servers no longer answer to, while the rest of the cluster uses another.
pub(super) fn is_misdirected(cluster: &Cluster, dial: &Dial) -> bool {
    let is_name = dial.host.ip().is_none() && !dial.host.is_loopback();
    if !dial.client.uses_config_map() || !is_name || !cluster.api.refuses(&dial.host) {
        return false;
    }
    kubeadms_endpoint(cluster).is_some_and(|(host, _)| !cluster.api.refuses(&host))
}

pub(in crate::rules) const UNSET: Check = Check {
    variant: Some("unset"),
    about: "Warns when the cluster has no `controlPlaneEndpoint`. That is only a note if its server's address is stable.",
    ..Check::new(NAME, Run::OnCluster(unset))
};

fn unset<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    for (node_id, place) in signs_of_no_endpoint(cluster) {
        let finding = Finding::new(rule, State::Fragile, node_id, place);
        sink.report(finding.only_a_note_if(has_stable_server(cluster)));
    }
}

/// The stored configuration has the last word, then a file. Without either, an admin.conf that dials its own node is
/// the sign.
fn signs_of_no_endpoint(cluster: &Cluster) -> Vec<(Option<NodeId>, Place)> {
    let mut signs = Vec::new();
    if let Some(map) = cluster.config_map(KubeadmMap::KubeadmConfig) {
        if let Some(place) = without_endpoint(map, "data.ClusterConfiguration.") {
            signs.push((None, place));
        }
        return signs;
    }
    let admin = cluster.api.admin_dial();
    // An admin.conf that dials something else shows an endpoint, whatever an old file says.
    if admin.is_some_and(|dial| !dials_its_own_node(cluster, dial)) {
        return signs;
    }
    let mut has_file = false;
    for (node_id, contents) in cluster.contents() {
        for file in contents.of_kind(Kind::ClusterConfiguration) {
            has_file = true;
            if let Some(place) = without_endpoint(file, "") {
                signs.push((node_id, place));
            }
        }
    }
    if !has_file && let Some(dial) = admin {
        signs.push((dial.node_id, dial.place.clone()));
    }
    signs
}

/// The place of the ClusterConfiguration at `prefix`, if it sets no endpoint.
fn without_endpoint(document: &Document, prefix: &str) -> Option<Place> {
    let mut is_set = false;
    document.each(&format!("{prefix}controlPlaneEndpoint"), &mut |endpoint| {
        is_set |= !endpoint.scalar.text.is_empty();
    });
    if is_set {
        return None;
    }
    let mut place = None;
    document.each(&format!("{prefix}kind"), &mut |kind| {
        place = Some(kind.place())
    });
    Some(Place {
        field: "controlPlaneEndpoint".into(),
        ..place?
    })
}

fn dials_its_own_node(cluster: &Cluster, dial: &Dial) -> bool {
    let (Some(id), Some(ip)) = (dial.node_id, dial.host.ip()) else {
        return false;
    };
    let node = cluster.node(id);
    node.advertised.contains(&ip) || node.former(ip).is_some()
}

fn has_stable_server(cluster: &Cluster) -> bool {
    if let Some((_, server)) = cluster.control_planes().next()
        && let Some(advertised) = server.advertised.first()
        && let Some(Host::Ip(ip)) = server.after_repair(&Host::Ip(*advertised))
    {
        return cluster.is_stable(ip, None);
    }
    false
}
