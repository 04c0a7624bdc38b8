//! The hosts that `--endpoint` and `--add-san` take.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::address::Host;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Endpoint {
    pub(super) host: Host,
    /// Without one, the present endpoint's stays.
    pub(super) port: Option<u16>,
}

/// A name or an address for the API server's certificate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct San(pub(super) String);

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

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

impl TryFrom<String> for Endpoint {
    type Error = InvalidHost;

    fn try_from(text: String) -> Result<Self, InvalidHost> {
        text.parse()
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
