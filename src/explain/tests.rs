//! Holds `diagnoses/` to be whole and in the right order, and tests how a line is read.

use super::phrase::normalised;
use super::target::Target;
use super::*;
use crate::report::diagnosis::render;
use crate::rules::{Catalogue, Examples};

/// What fits on a terminal.
const SCREEN: usize = 24;

fn catalogue() -> Catalogue {
    Catalogue::load(&[], Examples::Skipped).unwrap()
}

#[test]
fn each_example_finds_its_own_error_and_fits_a_screen() {
    let knowledge = Knowledge::load(&catalogue());
    let mut wrong = Vec::new();
    for error in &knowledge.errors {
        let troubles = troubles_in(&error.example, &knowledge);
        let Some(trouble) = troubles.first() else {
            wrong.push(format!("{}: not known", error.example));
            continue;
        };
        let answer = render(&troubles, 1, None);
        let is_own = trouble.diagnosis.means == error.means;
        if !is_own || answer.lines().count() > SCREEN || answer.contains('{') {
            wrong.push(format!("{}:\n{answer}", error.example));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn errors_name_causes_and_causes_name_rules() {
    let catalogue = catalogue();
    let knowledge = Knowledge::load(&catalogue);
    let mut listed: Vec<_> = knowledge
        .errors
        .iter()
        .flat_map(|error| &error.causes)
        .collect();
    listed.sort();
    listed.dedup();
    assert_eq!(listed, knowledge.causes.keys().collect::<Vec<_>>());
    for rule in knowledge.causes.values().flat_map(|cause| &cause.rules) {
        assert!(catalogue.rule(rule).is_some(), "{rule}");
    }
}

#[test]
fn the_host_that_failed_is_told_from_the_others() {
    for (line, wanted) in [
        (
            "read udp 10.244.0.3:40000->10.0.0.1:53: i/o timeout",
            "10.0.0.1 53",
        ),
        (
            "dial tcp [fd00::5]:6443: connect: no route to host",
            "fd00::5 6443",
        ),
        (
            "x509: certificate is valid for ::1, fd00::5, not fd00::9",
            "fd00::9 -",
        ),
        (
            "Get \"https://10.0.0.9:10250/a\": x509: certificate is valid for 10.0.0.5, not 10.0.0.9",
            "10.0.0.9 10250",
        ),
        (
            "Get \"https://api.test:6443/a\": dial tcp: lookup api.test on 10.0.0.1:53: no such host",
            "api.test 6443",
        ),
        (
            "10.0.0.7: user: dial tcp 10.0.0.5:2379: i/o timeout",
            "10.0.0.5 2379",
        ),
        (
            "Failed to connect to 10.0.0.5 port 443: Connection refused",
            "10.0.0.5 443",
        ),
        (
            "Get https://me:HUSH@api.test:6443/api: EOF",
            "api.test 6443",
        ),
        ("dial tcp <master-ip>:6443: i/o timeout", "- 6443"),
        ("dial tcp 10.0.x.x:2380: i/o timeout", "- 2380"),
    ] {
        let target = Target::of(&normalised(line));
        let host = target.host.map_or("-".into(), |host| host.to_string());
        let port = target.port.map_or("-".into(), |port| port.to_string());
        assert_eq!(format!("{host} {port}"), wanted, "{line}");
    }
}

#[test]
fn an_observed_error_has_its_real_fault_among_the_causes() {
    let knowledge = Knowledge::load(&catalogue());
    let mut missed = Vec::new();
    for line in include_str!("../../testdata/errors.txt").lines().skip(1) {
        let (rule, error) = line.split_once(' ').unwrap();
        let causes = knowledge.diagnose(error).map(|diagnosis| diagnosis.causes);
        let mut rules = causes.iter().flatten().flat_map(|cause| &cause.rules);
        if !rules.any(|id| id == rule) {
            missed.push(line);
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn an_error_that_no_address_causes_is_not_known() {
    let knowledge = Knowledge::load(&catalogue());
    for error in [
        "Back-off restarting failed container app in pod web-1",
        "write /var/lib/etcd/member/wal/0.tmp: no space left on device",
        "dial tcp 127.0.0.1:5432: connect: connection refused",
        "Readiness probe failed: Get \"http://10.244.1.7:8080/\": dial tcp 10.244.1.7:8080: connect: connection refused",
        "failed to pull and unpack image \"example.test/app:9\": failed to resolve reference: not found",
        "MountVolume.SetUp failed for volume \"config\" : configmap \"app\" not found",
        "pods is forbidden: User \"me\" cannot list resource \"pods\" in API group \"\"",
        "admission webhook \"a.example.test\" denied the request: no team label",
        "Get \"https://10.0.0.5:6443/api/v1/nodes?timeout=10s\" 200 OK in 3 milliseconds",
        "",
    ] {
        assert!(knowledge.diagnose(error).is_none(), "{error}");
    }
}

fn answer_to(line: &str) -> String {
    let knowledge = Knowledge::load(&catalogue());
    let answer = render(&troubles_in(line, &knowledge), 1, None);
    Vec::from_iter(answer.split_whitespace()).join(" ")
}

#[test]
fn a_cause_that_is_no_address_is_named_where_it_fits_as_well() {
    assert!(
        answer_to("dial tcp 127.0.0.1:2379: i/o timeout").contains("overloaded or out of memory")
    );
    assert!(
        answer_to("dial tcp 10.0.0.5:6443: connect: connection refused")
            .contains("certificates that have expired")
    );
    assert!(
        !answer_to("dial tcp 10.0.0.5:6443: connect: no route to host")
            .contains("need not be an address")
    );
}

#[test]
fn a_line_of_k3s_gets_no_cure_of_kubeadm() {
    let answer = answer_to("dial tcp 10.43.0.1:443: i/o timeout");
    assert!(
        answer.contains("advertise-address") && !answer.contains("configmap kube-proxy"),
        "{answer}"
    );
}
