//! What one error line tells: how something failed, at which host and port, in which program and distribution.

use std::net::IpAddr;

use super::target::{Target, certified_node_in, node_in};
use super::vocabulary::{Distribution, Failure, HostKind, PortUse, Speaker, Term, VOCABULARY};
use crate::address::{Host, is_public, is_routable};

#[derive(Debug)]
pub(crate) struct Clues {
    /// Normalised. It is searched, and never shown.
    pub(super) line: String,
    pub(super) target: Target,
    pub(super) failure: Failure,
    pub(super) port_use: PortUse,
    pub(super) host_kinds: Vec<HostKind>,
    pub(super) speaker: Speaker,
    pub(crate) distribution: Distribution,
}

impl Clues {
    /// The line must be normalised.
    pub(super) fn read(line: String) -> Self {
        let target = Target::of(&line);
        Self {
            failure: first_said(&VOCABULARY.failures, &line),
            port_use: port_use(target.port, &line),
            host_kinds: host_kinds(&target),
            speaker: first_said(&VOCABULARY.speakers, &line),
            distribution: first_said(&VOCABULARY.distributions, &line),
            target,
            line,
        }
    }

    /// The address that failed, if it can be one machine's.
    pub(crate) fn machine_address(&self) -> Option<IpAddr> {
        let ip = self.target.host.as_ref()?.ip()?;
        let is_the_clusters = self.host_kinds.contains(&HostKind::ClusterRange);
        (is_routable(ip) && !is_the_clusters).then_some(ip)
    }

    /// Puts what the line tells into a text of `diagnoses/`, and general words where it does not tell.
    pub(crate) fn fill(&self, template: &str) -> String {
        let host = self.target.host.as_ref();
        let values = [
            ("{host}", shown(host), "the address"),
            ("{target}", self.host_and_port(), "its address"),
            ("{port}", shown(self.target.port), "PORT"),
            ("{name}", shown(self.target.name.as_ref()), "the name"),
            ("{node}", shown(node_in(&self.line)), "its present name"),
            (
                "{certified}",
                shown(certified_node_in(&self.line)),
                "OLD-NAME",
            ),
            (
                "{speaker}",
                called(&VOCABULARY.speakers, &self.speaker),
                "a client",
            ),
            (
                "{failure}",
                called(&VOCABULARY.failures, &self.failure),
                "it fails",
            ),
        ];
        let mut text = template.to_string();
        for (placeholder, value, general) in values {
            text = text.replace(placeholder, value.as_deref().unwrap_or(general));
        }
        // Names such as kubectl and etcd keep their small letter, but an article does not.
        let has_article = text.starts_with("the ") || text.starts_with("a ");
        if has_article {
            text[..1].make_ascii_uppercase();
        }
        text
    }

    fn host_and_port(&self) -> Option<String> {
        Some(match (self.target.host.as_ref()?, self.target.port) {
            (Host::Ip(IpAddr::V6(ip)), Some(port)) => format!("[{ip}]:{port}"),
            (host, Some(port)) => format!("{host}:{port}"),
            (host, None) => host.to_string(),
        })
    }
}

fn shown(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn called<T: PartialEq>(terms: &[Term<T>], wanted: &T) -> Option<String> {
    let mut of_term = terms.iter().filter(|term| term.is == *wanted);
    of_term.find_map(|term| term.called.clone())
}

/// The default of each kind of term is `Unknown`.
fn first_said<T: Copy + Default>(terms: &[Term<T>], line: &str) -> T {
    let said = terms.iter().find(|term| term.is_said_in(line));
    said.map_or_else(T::default, |term| term.is)
}

/// A port that is not a usual one may still be told by the words around it, such as the API's paths.
fn port_use(port: Option<u16>, line: &str) -> PortUse {
    if let Some(port) = port
        && let Some(term) = VOCABULARY.ports.iter().find(|term| term.has_port(port))
    {
        return term.is;
    }
    first_said(&VOCABULARY.ports, line)
}

fn host_kinds(target: &Target) -> Vec<HostKind> {
    let mut kinds = Vec::new();
    if let Some(name) = &target.name {
        let name = name.to_string();
        let is_service =
            name.ends_with(".svc") || name.contains(".svc.") || name == "kubernetes.default";
        kinds.push(if is_service {
            HostKind::ServiceName
        } else {
            HostKind::Name
        });
    }
    let Some(host) = &target.host else {
        return kinds;
    };
    // To dial 0.0.0.0 is to dial one's own host.
    if host.is_loopback() || host.ip().is_some_and(|ip| ip.is_unspecified()) {
        kinds.push(HostKind::Loopback);
    }
    if let Some(ip) = host.ip() {
        if is_public(ip) {
            kinds.push(HostKind::Public);
        } else if is_first_of_a_range(ip) && target.port == Some(443) {
            kinds.push(HostKind::ApiService);
        }
        let ranges = VOCABULARY.hosts.iter().filter(|term| term.has_address(ip));
        kinds.extend(ranges.map(|term| term.is));
    }
    // A site may have its machines in a range that is another distribution's default for pods or Services.
    let is_port_of_a_node = matches!(
        port_use(target.port, ""),
        PortUse::Api | PortUse::EtcdClient | PortUse::EtcdPeer | PortUse::Dqlite | PortUse::Talos
    );
    if is_port_of_a_node {
        kinds.retain(|kind| *kind != HostKind::ClusterRange);
    }
    kinds
}

fn is_first_of_a_range(ip: IpAddr) -> bool {
    let ends_in_one = match ip {
        IpAddr::V4(v4) => v4.octets()[3] == 1,
        IpAddr::V6(v6) => v6.segments()[7] == 1,
    };
    ends_in_one && is_routable(ip)
}
