//! What must hold for any addresses, any order of input and any number of threads.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use x509_parser::prelude::*;

use crate::sandbox::{Run, Sandbox, certificate, files_in, text};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The certificate with its addresses mapped, or `None` if it has no SANs.
fn reissue(pem: &str, map: &dyn Fn(Ipv4Addr) -> IpAddr) -> Option<String> {
    let (_, pem) = parse_x509_pem(pem.as_bytes()).ok()?;
    let parsed = pem.parse_x509().ok()?;
    let name = |name: &GeneralName| match name {
        GeneralName::IPAddress([a, b, c, d]) => map(Ipv4Addr::new(*a, *b, *c, *d)).to_string(),
        GeneralName::DNSName(name) => (*name).to_owned(),
        _ => "::1".into(),
    };
    let names: Vec<String> = parsed
        .subject_alternative_name()
        .unwrap()?
        .value
        .general_names
        .iter()
        .map(name)
        .collect();
    Some(certificate("server", &names).0)
}

/// Moves the nodes' network of a sample to another, each file spelling an IPv6 address its own way.
fn renumber(sandbox: &Sandbox, network: IpAddr) {
    let map = |old: Ipv4Addr| match (old.octets(), network) {
        ([192, 168, 64, host] | [172, 18, 0, host], IpAddr::V4(base)) => {
            Ipv4Addr::from(base.to_bits() & !0xff | u32::from(host)).into()
        }
        ([192, 168, 64, host] | [172, 18, 0, host], IpAddr::V6(base)) => {
            Ipv6Addr::from(base.to_bits() & !0xff | u128::from(host)).into()
        }
        ([10, 96, 0, 1], IpAddr::V6(_)) => "fdff:96::1".parse().unwrap(),
        _ => IpAddr::V4(old),
    };
    let pattern = regex::Regex::new(r"((?:192\.168\.64|172\.18\.0)\.[0-9]+)(:[0-9])?").unwrap();
    let unquoted = regex::Regex::new(r"(endpoint: )(\[.*)").unwrap();
    for (index, file) in files_in(&sandbox.path("node")).iter().enumerate() {
        let content = std::fs::read_to_string(file).unwrap();
        let edited = pattern.replace_all(&content, |found: &regex::Captures| {
            let spelled = match map(found[1].parse().unwrap()) {
                IpAddr::V6(ip) if index % 2 == 0 => ip
                    .segments()
                    .map(|segment| format!("{segment:04X}"))
                    .join(":"),
                ip => ip.to_string(),
            };
            match found.get(2).map(|port| port.as_str()) {
                Some(port) if network.is_ipv6() => format!("[{spelled}]{port}"),
                port => spelled + port.unwrap_or_default(),
            }
        });
        let edited = unquoted.replace_all(&edited, "$1'$2'");
        // The API server refuses an address of another family than its first service range.
        let first_range = if network.is_ipv6() {
            "fdff:96::/112,"
        } else {
            ""
        };
        let edited = edited.replace(
            "--service-cluster-ip-range=",
            &format!("--service-cluster-ip-range={first_range}"),
        );
        sandbox.write(file, reissue(&content, &map).unwrap_or(edited));
    }
}

fn judgement(run: &Run) -> (Vec<String>, Vec<String>) {
    let describe = |f: &serde_json::Value| {
        format!(
            "{} {} {} {}",
            f["rule"],
            f["state"],
            text(&f["locations"][0]["path"]),
            f["locations"][0]["line"]
        )
    };
    let mut findings: Vec<String> = run.findings().iter().map(describe).collect();
    findings.sort();
    (run.verdicts(), findings)
}

fn network() -> impl Strategy<Value = IpAddr> {
    let v4 = (
        prop::sample::select(vec![10u8, 44, 100, 198]),
        0u8..90,
        any::<u8>(),
    )
        .prop_map(|(a, b, c)| IpAddr::from([a, b, c, 0]));
    let v6 = (prop::sample::select(vec![0xfd00u16, 0x2a01]), any::<u16>())
        .prop_map(|(a, b)| IpAddr::from([a, b, 0, 0, 0, 0, 0, 0]));
    prop_oneof![v4, v6]
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn renumbering_a_whole_cluster_changes_no_verdict(
        sample in prop::sample::select(vec![
            "kubeadm/stock",
            "kubeadm/stock-moved",
            "kubeadm/repaired-with-sed",
            "kubeadm/annotations-stale",
            "incidents/s3-local-proxy",
            "incidents/s4-before",
            "incidents/s4-looks-repaired",
        ]),
        network in network(),
    ) {
        let sandbox = Sandbox::with(sample);
        let expected = judgement(&sandbox.scan("node"));
        renumber(&sandbox, network);
        prop_assert_eq!(judgement(&sandbox.scan("node")), expected);
    }
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn neither_order_nor_threads_change_the_output(
        paths in Just(vec![
            "incidents/s4-swapped/cp1",
            "incidents/s4-swapped/cp2",
            "incidents/s4-swapped/cp3",
            "kubeadm/stock-repaired",
            "kubeadm/worker",
            "incidents/s2-cluster-status",
        ]).prop_shuffle(),
        threads in 2..9u8,
        format in prop::sample::select(vec!["human", "json", "sarif"]),
    ) {
        let scan = |paths: &[&str], threads: u8| {
            let mut command = crate::sandbox::kdoctor(&crate::sandbox::testdata());
            Run::of(command.env("RAYON_NUM_THREADS", threads.to_string()).args(["scan", "--format", format]).args(paths)).stdout
        };
        let mut sorted = paths.clone();
        sorted.sort_unstable();
        prop_assert!(scan(&paths, threads).len() > 1000 && scan(&paths, threads) == scan(&sorted, 1));
    }
}
