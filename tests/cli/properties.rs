//! What must hold for any addresses, any order of input and any number of threads.
//!
//! The samples were captured on two networks. Moving a whole sample to a made-up one shows that no rule depends on
//! those addresses, on their family, or on how they are spelled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;
use regex::{Captures, Regex};
use x509_parser::prelude::*;

use crate::sandbox::{Run, Sandbox, certificate, files_in, kdoctor, testdata, text};
use crate::seeded;

const RENUMBERED_SAMPLES: &[&str] = &[
    "kubeadm/stock",
    "kubeadm/stock-moved",
    "kubeadm/repaired-with-sed",
    "kubeadm/annotations-stale",
    "incidents/s3-local-proxy",
    "incidents/s4-before",
    "incidents/s4-looks-repaired",
];

const SHUFFLED_SAMPLES: &[&str] = &[
    "incidents/s4-swapped/cp1",
    "incidents/s4-swapped/cp2",
    "incidents/s4-swapped/cp3",
    "kubeadm/stock-repaired",
    "kubeadm/worker",
    "incidents/s2-cluster-status",
];

/// A node's address in the samples, and the start of a port if one follows.
static NODE_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"((?:192\.168\.64|172\.18\.0)\.[0-9]+)(:[0-9])?").unwrap());

/// A value that starts with a bracket, which YAML would take for a list.
static BRACKETED_ENDPOINT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(endpoint: )(\[.*)").unwrap());

/// The address that `old` becomes when the nodes move to `network`. A node keeps its last byte.
fn moved(old: Ipv4Addr, network: IpAddr) -> IpAddr {
    match (old.octets(), network) {
        ([192, 168, 64, host] | [172, 18, 0, host], IpAddr::V4(base)) => {
            Ipv4Addr::from((base.to_bits() & !0xff) | u32::from(host)).into()
        }
        ([192, 168, 64, host] | [172, 18, 0, host], IpAddr::V6(base)) => {
            Ipv6Addr::from((base.to_bits() & !0xff) | u128::from(host)).into()
        }
        // The API's Service address must follow the nodes into the other family.
        ([10, 96, 0, 1], IpAddr::V6(_)) => "fdff:96::1".parse().unwrap(),
        _ => IpAddr::V4(old),
    }
}

/// A new certificate for the moved addresses. `None` if the text is no certificate, or one with no SANs.
fn renumber_certificate(content: &str, network: IpAddr) -> Option<String> {
    let (_, pem) = parse_x509_pem(content.as_bytes()).ok()?;
    let parsed = pem.parse_x509().ok()?;
    let sans = parsed.subject_alternative_name().unwrap()?;
    let mut names = Vec::new();
    for name in &sans.value.general_names {
        names.push(match name {
            GeneralName::IPAddress([a, b, c, d]) => {
                moved(Ipv4Addr::new(*a, *b, *c, *d), network).to_string()
            }
            GeneralName::DNSName(name) => name.to_string(),
            _ => "::1".into(),
        });
    }
    let (certificate, _key) = certificate("server", &names);
    Some(certificate)
}

/// With `spells_in_full`, an IPv6 address is written with capitals and all its zeros.
fn renumber_text(content: &str, network: IpAddr, spells_in_full: bool) -> String {
    let edited = NODE_ADDRESS.replace_all(content, |found: &Captures| {
        let address = match moved(found[1].parse().unwrap(), network) {
            IpAddr::V6(ip) if spells_in_full => {
                ip.segments().map(|group| format!("{group:04X}")).join(":")
            }
            ip => ip.to_string(),
        };
        match found.get(2) {
            Some(port) if network.is_ipv6() => format!("[{address}]{}", port.as_str()),
            Some(port) => address + port.as_str(),
            None => address,
        }
    });
    if network.is_ipv4() {
        return edited.into_owned();
    }
    // The API server refuses an address of another family than its first service range.
    BRACKETED_ENDPOINT
        .replace_all(&edited, "$1'$2'")
        .replace(
            "--service-cluster-ip-range=",
            "--service-cluster-ip-range=fdff:96::/112,",
        )
        .replace("serviceSubnet: ", "serviceSubnet: fdff:96::/112,")
}

/// Moves a sample's nodes to another network. Every second file spells IPv6 addresses differently.
fn renumber(sandbox: &Sandbox, network: IpAddr) {
    for (index, file) in files_in(&sandbox.path("node")).iter().enumerate() {
        let content = std::fs::read_to_string(file).unwrap();
        let edited = match renumber_certificate(&content, network) {
            Some(certificate) => certificate,
            None => renumber_text(&content, network, index % 2 == 0),
        };
        sandbox.write(file, edited);
    }
}

/// The verdicts, and each finding's rule, state and place: all that a scan says apart from addresses.
fn judgement(run: &Run) -> (Vec<String>, Vec<String>) {
    let mut findings = Vec::new();
    for finding in run.findings() {
        let place = &finding["locations"][0];
        let path = text(&place["path"]);
        findings.push(format!(
            "{} {} {path} {}",
            finding["rule"], finding["state"], place["line"]
        ));
    }
    findings.sort();
    (run.verdicts(), findings)
}

/// A private or public network of either family, clear of the samples' service and pod ranges.
fn network() -> impl Strategy<Value = IpAddr> {
    let v4 = (select(vec![10u8, 44, 100, 198]), 0u8..90, any::<u8>())
        .prop_map(|(a, b, c)| IpAddr::from([a, b, c, 0]));
    let v6 = (select(vec![0xfd00u16, 0x2a01]), any::<u16>())
        .prop_map(|(a, b)| IpAddr::from([a, b, 0, 0, 0, 0, 0, 0]));
    prop_oneof![v4, v6]
}

fn report(paths: &[&str], format: &str, threads: u8) -> String {
    let mut command = kdoctor(&testdata());
    command.env("RAYON_NUM_THREADS", threads.to_string());
    Run::of(command.args(["scan", "--format", format]).args(paths)).stdout
}

proptest! {
    #![proptest_config(seeded::config(24))]

    #[test]
    fn renumbering_a_whole_cluster_changes_no_verdict(
        sample in select(RENUMBERED_SAMPLES),
        network in network(),
    ) {
        let sandbox = Sandbox::with(sample);
        let expected = judgement(&sandbox.scan("node"));
        renumber(&sandbox, network);
        prop_assert_eq!(judgement(&sandbox.scan("node")), expected);
    }
}

proptest! {
    #![proptest_config(seeded::config(6))]

    #[test]
    fn neither_order_nor_threads_change_the_output(
        paths in Just(SHUFFLED_SAMPLES.to_vec()).prop_shuffle(),
        threads in 2..9u8,
        format in select(vec!["human", "json", "sarif"]),
    ) {
        let shuffled = report(&paths, format, threads);
        // Two empty reports would be equal too.
        prop_assert!(shuffled.len() > 1000);
        prop_assert!(shuffled == report(SHUFFLED_SAMPLES, format, 1));
    }
}
