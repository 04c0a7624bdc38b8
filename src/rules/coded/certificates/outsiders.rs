//! The API's certificate from the client's side: a host that someone dials, and that no server's certificate names.

use foldhash::HashSet;

use super::NAME;
use crate::address::Host;
use crate::cluster::{Client, Cluster, NodeId, Sans};
use crate::contents::CertificateFile;
use crate::input::Place;
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::freshness;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, State, Subject};

const CLIENTS: Parameter = Parameter {
    name: "clients",
    about: "Further settings that dial the API.",
};

const CONFIGURED: Parameter = Parameter {
    name: "configured",
    about: "The hosts that a server puts into its certificate when it next starts.",
};

pub(crate) const CHECK: Check = Check {
    variant: Some("api-outsiders"),
    about: "Warns when a person's kubeconfig trusts the cluster's CA and dials a host that no server's certificate names.",
    matches: Some(
        "The programs that serve the API, as `program` with `settings = \"tls-cert-file\"`.",
    ),
    parameters: &[CLIENTS, CONFIGURED],
    ..Check::new(NAME, Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut names = Vec::new();
    let mut files: Vec<&CertificateFile> = Vec::new();
    for (_, server) in cluster.control_planes() {
        if server.has_sni_certificates() {
            return;
        }
        let mut programs = rule
            .selectors
            .iter()
            .flat_map(|selector| selector.programs());
        let file = programs.find_map(|name| server.contents.certificate_of(name, "tls-cert-file"));
        if let Some(file) = file
            && let Some(certificate) = &file.certificate
        {
            files.push(file);
            names.extend_from_slice(&certificate.names);
        } else {
            // Its certificate was not read, and is sure to name these.
            names.push(Host::name(&server.name));
            names.extend(server.own_addresses().map(|address| Host::Ip(address.ip)));
        }
        let configured = rule.with(&CONFIGURED).hosts(&server.contents);
        names.extend(configured.into_iter().map(|(host, _)| host));
    }
    if files.is_empty() {
        return;
    }
    let sans = Sans::of(&names);
    // A host that the cluster's own programs dial is an error, and `api-clients` reports that.
    let of_programs = cluster
        .api
        .dials
        .iter()
        .filter(|dial| dial.client != Client::Person);
    let dialled: HashSet<&Host> = of_programs.flat_map(|dial| &dial.expects).collect();
    for (host, place, node_id) in clients(cluster, rule) {
        if !sans.cover(&host) && !dialled.contains(&host) && may_be_meant(cluster, &host, node_id) {
            let mut finding = Finding::new(rule, State::Fragile, node_id, place);
            finding
                .locations
                .extend(files.iter().map(|file| file.place.clone()));
            sink.report(finding.against(&host).about(host));
        }
    }
}

fn clients(cluster: &Cluster, rule: &Rule) -> Vec<(Host, Place, Option<NodeId>)> {
    let mut clients = Vec::new();
    for dial in &cluster.api.dials {
        if let (Client::Person, true, Some(host)) =
            (dial.client, dial.is_of_this_cluster, &dial.expects)
        {
            clients.push((host.clone(), dial.place.clone(), dial.node_id));
        }
    }
    for (id, node) in cluster.each_node() {
        let dialled = rule.with(&CLIENTS).hosts(&node.contents).into_iter();
        clients.extend(dialled.map(|(host, place)| (host, place, Some(id))));
    }
    clients
}

/// A stale address has its own finding, a loopback port may be a tunnel, and a neighbour may be an unknown server.
fn may_be_meant(cluster: &Cluster, host: &Host, node_id: Option<NodeId>) -> bool {
    let Some(ip) = host.ip() else {
        return !host.is_loopback();
    };
    let is_stale = freshness(cluster, Role::Dial, Subject::ControlPlane, node_id, ip).is_stale();
    let may_be_a_server = !cluster.api.knows_all_servers
        && cluster.api.is_on_a_servers_link(ip)
        && !cluster.knows(ip);
    !ip.is_loopback() && !is_stale && !may_be_a_server
}
