//! The changes that the operator asks for: another endpoint, more names in the API's certificate, and prevention.
//!
//! Each becomes settings for the nodes' files and for kubeadm's ConfigMaps. What is so already is left out, so a
//! second run has nothing to do.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use super::{Answers, files, prevention};
use crate::address::{Host, hosts_in};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::{Document, Kind, KubeadmMap, ProgramName};
use crate::edit::WantedSetting;
use crate::repair::action::{Precondition, StoredSetting};
use crate::repair::plan::input::{CertificateKind, NodeSetup, NodeState, RepairInput};

const USUAL_PORT: u16 = 6443;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub(super) host: Host,
    /// Without one, the present endpoint's stays.
    pub(super) port: Option<u16>,
}

/// A name or an address for the API server's certificate.
#[derive(Clone, Debug)]
pub(crate) struct San(String);

#[derive(Debug, thiserror::Error)]
#[error("expected a DNS name or an IP address{0}")]
pub(crate) struct InvalidHost(&'static str);

fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match text.parse::<IpAddr>() {
        Ok(ip) => (!ip.is_unspecified()).then_some(Host::Ip(ip)),
        Err(_) if text.chars().all(|c| c.is_ascii_digit() || c == '.') => None,
        Err(_) => text.split('.').all(is_label).then(|| Host::name(text)),
    }
}

impl FromStr for Endpoint {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let unbracketed = |host: &str| parse_host(host.trim_matches(['[', ']']));
        if let Some(host) = unbracketed(text) {
            return Ok(Self { host, port: None });
        }
        match text
            .rsplit_once(':')
            .map(|(host, port)| (unbracketed(host), port.parse()))
        {
            Some((Some(host), Ok(port @ 1..))) => Ok(Self {
                host,
                port: Some(port),
            }),
            _ => Err(InvalidHost(", and perhaps :PORT")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.host, self.port) {
            (host, None) => write!(f, "{host}"),
            (Host::Ip(IpAddr::V6(ip)), Some(port)) => write!(f, "[{ip}]:{port}"),
            (host, Some(port)) => write!(f, "{host}:{port}"),
        }
    }
}

impl FromStr for San {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let (wildcard, rest) = text
            .strip_prefix("*.")
            .map_or(("", text), |rest| ("*.", rest));
        match parse_host(rest) {
            Some(host) if wildcard.is_empty() || host.ip().is_none() => {
                Ok(Self(format!("{wildcard}{host}")))
            }
            _ => Err(InvalidHost("")),
        }
    }
}

impl fmt::Display for San {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `scanned` has the node of each of the input's nodes.
pub(super) fn add(
    cluster: &Cluster,
    scanned: &[NodeId],
    answers: &Answers,
    input: &mut RepairInput,
) {
    let changes_api = answers.endpoint.is_some() || !answers.sans.is_empty();
    if changes_api && let Some(reason) = obstacle(cluster, input) {
        input.questions.insert(reason);
        return;
    }
    let mut endpoint = answers.endpoint.clone();
    if answers.prevents && prevention::add(cluster, scanned, input) {
        endpoint = endpoint.or_else(|| prevention::named_endpoint(input));
    }
    for San(san) in &answers.sans {
        add_san(san, input);
        store(
            cluster,
            KubeadmMap::KubeadmConfig,
            StoredSetting::San(san.clone()),
            input,
        );
    }
    if let Some(endpoint) = endpoint {
        change_endpoint(cluster, scanned, endpoint, input);
    }
}

fn obstacle(cluster: &Cluster, input: &RepairInput) -> Option<String> {
    let mut nodes = input.nodes.iter();
    if let Some(node) =
        nodes.find(|node| node.is_control_plane && node.distribution != NodeSetup::Kubeadm)
    {
        return Some(format!(
            "--endpoint and --add-san are for plain kubeadm, and {} is set up by something else, which would undo \
             them. Change its own settings.",
            node.site.name
        ));
    }
    let unscanned = cluster
        .nodes
        .iter()
        .filter(|node| node.is_control_plane && node.machine.is_none());
    let mut missing: Vec<&str> = unscanned.map(|node| node.name.as_str()).collect();
    if input.nodes.iter().all(|node| !node.is_control_plane) && missing.is_empty() {
        missing.push("any of them");
    }
    (!missing.is_empty()).then(|| format!(
        "Every control plane's certificate must get the new name, and the input has no files from {}. Name each with \
         --node, or give its bundle.",
        missing.join(", ")
    ))
}

pub(super) fn add_san(san: &str, input: &mut RepairInput) {
    for node in &mut input.nodes {
        if let Some(certificate) = node.certificates.get_mut(&CertificateKind::ApiServer) {
            certificate.needs.push(san.to_owned());
        }
    }
}

/// Asks for a setting in a ConfigMap, unless the scan saw it there.
pub(super) fn store(
    cluster: &Cluster,
    map: KubeadmMap,
    setting: StoredSetting,
    input: &mut RepairInput,
) {
    let has_it = cluster.config_map(map).is_some_and(|found| {
        let mut entries = found.tree.get("data").entries().iter();
        entries.all(|(key, value)| matches!(setting.applied_to(&key.text, value.text()), Ok(None)))
    });
    if !has_it {
        input.stored_settings.entry(map).or_default().push(setting);
    }
}

/// Asks for a setting in one of a node's files, unless it is there.
pub(super) fn set(node: &mut NodeState, path: &str, setting: WantedSetting) {
    let Some(source) = node.sources.get(path) else {
        return;
    };
    if !setting.is_in(&source.text) {
        node.wishes
            .settings
            .entry(path.to_owned())
            .or_default()
            .push(setting);
    }
}

/// The host and port that a kubeconfig dials.
pub(super) fn server_of(config: &Document) -> Option<(Host, u16)> {
    let entry = config.tree.get("clusters").items().first()?;
    let server = hosts_in(entry.at(&["cluster", "server"]).text()).pop()?;
    Some((server.host, server.port.unwrap_or(443)))
}

/// Whether a kubeconfig is that of a control plane's own kubelet, scheduler or controller manager.
pub(super) fn is_of_control_plane(node: &Node, config: &Document) -> bool {
    let programs = [
        ProgramName::Kubelet,
        ProgramName::Scheduler,
        ProgramName::ControllerManager,
    ];
    node.is_control_plane && programs.iter().any(|program| config.program == *program)
}

fn change_endpoint(
    cluster: &Cluster,
    scanned: &[NodeId],
    mut endpoint: Endpoint,
    input: &mut RepairInput,
) {
    let mut admins = cluster
        .nodes
        .iter()
        .filter_map(|node| node.kubeconfig(ProgramName::Kubeadm));
    let present_port = admins
        .find_map(server_of)
        .map_or(USUAL_PORT, |(_, port)| port);
    endpoint.port.get_or_insert(present_port);
    let url = format!("https://{endpoint}");

    // With no endpoint, each client dials some control plane's address, from before a move or after it.
    let mut hosts: Vec<String> = input.endpoint.iter().cloned().collect();
    hosts.extend(
        cluster
            .api
            .endpoints
            .stored
            .iter()
            .map(|(host, _)| host.to_string()),
    );
    hosts.extend(input.endpoint_address().map(|ip| ip.to_string()));
    for node in input.nodes.iter().filter(|node| node.is_control_plane) {
        let addresses = node.address.iter().chain(&node.site.old_addresses);
        hosts.extend(addresses.map(IpAddr::to_string));
    }
    hosts.sort();
    hosts.dedup();

    add_san(&endpoint.host.to_string(), input);
    let is_healthy = input.all_moves().is_empty();
    for (id, state) in scanned.iter().zip(&mut input.nodes) {
        let node = cluster.node(*id);
        for config in node.contents.of_kind(Kind::Kubeconfig) {
            let dials_own_node = server_of(config).is_some_and(|(host, _)| {
                host.ip()
                    .is_some_and(|ip| node.has_or_had(ip) || ip.is_loopback())
            });
            let path = files::path_of(node, &config.source);
            let stays = is_of_control_plane(node, config)
                && (dials_own_node || state.wishes.settings.contains_key(path));
            if config.is_of_this_cluster() && !stays {
                set(
                    state,
                    path,
                    WantedSetting::Server {
                        hosts: hosts.clone(),
                        url: url.clone(),
                    },
                );
            }
        }
        if endpoint.host.ip().is_none() {
            state
                .wishes
                .preconditions
                .insert(Precondition::Resolves(endpoint.host.to_string()));
        }
        if is_healthy {
            state
                .wishes
                .preconditions
                .insert(Precondition::LeadsToApi(url.clone()));
        }
    }
    for map in [KubeadmMap::KubeProxy, KubeadmMap::ClusterInfo] {
        store(
            cluster,
            map,
            StoredSetting::Server {
                hosts: hosts.clone(),
                url: url.clone(),
            },
            input,
        );
    }
    store(
        cluster,
        KubeadmMap::KubeadmConfig,
        StoredSetting::Endpoint(endpoint.to_string()),
        input,
    );
    input.new_endpoint = Some(endpoint.to_string());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_host_with_or_without_a_port() {
        for text in [
            "api.example",
            "api.example:8443",
            "10.0.0.1:443",
            "fd00::1",
            "[fd00::1]:6443",
        ] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "https://api",
            "api:0",
            "a b",
            "-a",
            "10.0.0.300",
            "0.0.0.0",
            "*.example",
        ] {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }
}
