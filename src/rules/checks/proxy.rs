//! The chain from a kubelet through a loopback port and a local proxy to the API servers.

use crate::address::{Host, Mention, is_routable};
use crate::cluster::{Node, NodeId};
use crate::input::Place;
use crate::layout::{Document, Kind, ProgramName};
use crate::rules::freshness::freshness;
use crate::rules::sink::FindingSink;
use crate::rules::spec::{Role, Subject};
use crate::rules::{Finding, Level, MissingInput, Rule, State};
use crate::syntax::Tree;

const API_PORT: u16 = 6443;

fn listens_on(route: &Tree, port: u16) -> bool {
    let ports = route
        .get("listen")
        .scalars()
        .flat_map(|listen| listen.text.split(','));
    ports
        .filter_map(|listen| listen.rsplit(':').next()?.parse::<u16>().ok())
        .any(|listening| listening == port)
}

fn routes(node: &Node) -> impl Iterator<Item = (&Document, &Tree)> {
    node.contents.of_kind(Kind::Proxy).flat_map(|file| {
        file.tree
            .get("routes")
            .items()
            .iter()
            .map(move |route| (file, route))
    })
}

fn servers(file: &Document, route: &Tree) -> Vec<(Mention, Place)> {
    route
        .get("servers")
        .items()
        .iter()
        .filter_map(|server| file.value(server, "server"))
        .flat_map(|server| server.hosts())
        .collect()
}

/// What the kubelet dials, if that is a loopback port that the node's own API server does not serve.
fn loopback_dial(node: &Node) -> Option<(Host, u16, Place)> {
    let config = node
        .contents
        .of_kind(Kind::Kubeconfig)
        .find(|config| config.program == ProgramName::Kubelet)?;
    let server = config
        .tree
        .get("clusters")
        .items()
        .first()?
        .at(&["cluster", "server"]);
    let (mention, place) = config.value(server, "server")?.hosts().pop()?;
    let port = mention.port.unwrap_or(443);
    (mention.host.is_loopback() && !serves_api_on_loopback(node, port)).then_some((
        mention.host,
        port,
        place,
    ))
}

pub(super) fn serves_api_on_loopback(node: &Node, port: u16) -> bool {
    node.contents
        .program(ProgramName::ApiServer)
        .is_some_and(|api| {
            let is_elsewhere = api
                .hosts("bind-address")
                .iter()
                .any(|host| host.ip().is_some_and(is_routable));
            api.text("secure-port").parse().unwrap_or(API_PORT) == port && !is_elsewhere
        })
}

pub(super) fn is_proxied(node: &Node, port: u16) -> bool {
    routes(node).any(|(_, route)| listens_on(route, port))
}

/// The route that serves a port, with the static pod that runs it. One that a pod runs comes before one that none does.
fn serving(node: &Node, port: u16) -> Option<(&Document, &Tree, Option<&Document>)> {
    let pod = |file: &Document| {
        node.contents
            .of_kind(Kind::Pod)
            .find(|pod| !file.program.is_empty() && pod.program == file.program)
    };
    let found = routes(node)
        .filter(|(_, route)| listens_on(route, port))
        .map(|(file, route)| (file, route, pod(file)));
    found.min_by_key(|(.., pod)| pod.is_none())
}

pub(super) fn kubelet_proxy_pod(node: &Node) -> Option<&Document> {
    let (_, port, _) = loopback_dial(node)?;
    let is_proxy = |pod: &&Document| matches!(&*pod.program, "nginx" | "haproxy");
    serving(node, port).map_or_else(
        || node.contents.of_kind(Kind::Pod).find(is_proxy),
        |(.., pod)| pod,
    )
}

pub(super) fn chain<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let (Some(machine), Some((host, port, place))) = (&node.machine, loopback_dial(node)) else {
        return;
    };
    let mut is_selected = false;
    rule.each(&node.contents, &mut |value| {
        is_selected |= std::sync::Arc::ptr_eq(value.source, &place.source)
    });
    if !is_selected || machine.is_loose {
        return;
    }
    let entry = if host.ip().is_some_and(|ip| ip.is_ipv6()) {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    let finding = |state| Finding::new(rule, state, Some(id), place.clone()).against(&entry);
    let is_listening = machine
        .info
        .listening
        .as_ref()
        .map(|ports| ports.contains(&port));
    let found = serving(node, port);
    let is_service = |file: &Document| {
        file.tree.get("daemon").is_true()
            || node.contents.of_kind(Kind::ProxyService).next().is_some()
    };
    // A static pod whose files were not read may be the proxy.
    let has_unread_pod = || {
        node.contents
            .of_kind(Kind::Pod)
            .any(|pod| pod.program.is_empty() || routes(node).next().is_none())
    };
    match found {
        Some((file, route, pod))
            if pod.is_some() || is_service(file) || is_listening == Some(true) =>
        {
            let upstreams = servers(file, route);
            let hosts: Vec<String> = upstreams
                .iter()
                .map(|(upstream, _)| upstream.host.to_string())
                .collect();
            let through = pod.map_or_else(
                || file.program.to_string(),
                |pod| format!("static pod {}", pod.name),
            );
            let detail = format!(
                "kubelet → {entry} → {through} ({}) → {}",
                file.source.local,
                hosts.join(", ")
            );
            let is_isolated = pod.is_some_and(|pod| {
                let mut has_host_port = false;
                pod.each("spec.containers[].ports[].hostPort", &mut |_| {
                    has_host_port = true
                });
                !pod.tree.at(&["spec", "hostNetwork"]).is_true() && !has_host_port
            });
            let mut finding = match pod.map(|pod| pod.place(&Tree::Null, "spec.hostNetwork")) {
                Some(pod) if is_isolated => Finding {
                    locations: vec![pod],
                    ..finding(State::Broken)
                }
                .in_case("isolated")
                .citing([place.clone()]),
                pod => finding(State::Fragile)
                    .in_case(if hosts.len() == 1 { "single" } else { "" })
                    .citing(pod),
            };
            let is_stable = |host: &Host| {
                host.ip()
                    .is_none_or(|ip| sink.cluster.stability(ip, None).0.is_stable())
            };
            if finding.state == State::Fragile
                && upstreams
                    .iter()
                    .all(|(upstream, _)| is_stable(&upstream.host))
            {
                finding.level = Level::Note;
            }
            sink.report(
                Finding { detail, ..finding }
                    .citing(upstreams.into_iter().take(8).map(|(_, place)| place)),
            );
        }
        _ if is_listening == Some(true) => {}
        _ if machine.has_all_manifests
            && !has_unread_pod()
            && (found.is_some()
                || is_listening == Some(false)
                || routes(node).next().is_some()) =>
        {
            let config = found.map(|(file, ..)| Place::file(&file.source));
            sink.report(finding(State::Broken).in_case("unserved").citing(config));
        }
        _ => {
            sink.need(rule, MissingInput::Listeners);
            sink.report(finding(State::Fragile).in_case("unknown"));
        }
    }
}

/// The upstreams of each route that leads to the API. Other routes are an application's.
pub(super) fn upstreams<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for (file, route) in routes(node) {
        let servers = servers(file, route);
        let is_dialled = loopback_dial(node).is_some_and(|(_, port, _)| listens_on(route, port));
        if !is_dialled
            && !servers
                .iter()
                .filter_map(|(server, _)| server.port)
                .any(|port| cluster.conventions.is_api_port(port))
        {
            continue;
        }
        let mut findings = Vec::new();
        for (server, place) in &servers {
            let Some(ip) = server.host.ip().filter(|ip| is_routable(*ip)) else {
                continue;
            };
            // A balancer may serve other clusters too, and an upstream off the link may be NAT or another balancer.
            let is_near = || {
                node.is_on_link(ip)
                    || cluster
                        .api
                        .servers
                        .iter()
                        .take(16)
                        .any(|id| cluster.node(*id).is_on_link(ip))
            };
            let is_known = is_near() || cluster.former(ip).is_some();
            let subject = if is_dialled && is_known {
                Subject::ControlPlane
            } else {
                Subject::External
            };
            let freshness = freshness(cluster, Role::Dial, subject, Some(id), ip);
            findings.push(sink.pin(
                rule,
                Some(id),
                server.host.clone(),
                place.clone(),
                freshness,
            ));
        }
        let has_other_entries = findings.len() < servers.len();
        sink.report_failover(findings, has_other_entries);
    }
}
