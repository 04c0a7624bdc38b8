//! Objects that name a moved address, as a bundle has them from etcd's data, and what a node remembers.

use std::fs;

use serde_json::{Value, json};

use crate::nodes::Nodes;

const SUBNET: [&str; 2] = ["--move", "192.168.64.0/24=10.20.0.0/24"];

fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name, "uid": name});
    body
}

/// The node of `sample`, with a volume on `server` and a policy for its subnet.
fn with_workloads(sample: &str, server: &str) -> Nodes {
    let nodes = Nodes::sample(sample);
    let policy =
        json!({"spec": {"ingress": [{"from": [{"ipBlock": {"cidr": "192.168.64.0/24"}}]}]}});
    let workloads = [
        object(
            "v1",
            "PersistentVolume",
            "nas",
            json!({"spec": {"nfs": {"server": server}}}),
        ),
        object("networking.k8s.io/v1", "NetworkPolicy", "office", policy),
    ];
    let data = json!({
        "revision": 1, "members": [], "exact": false, "own_id": null, "objects": [], "unreadable": [],
        "workloads": workloads,
    });
    nodes.write(
        "node/root/var/lib/etcd/member/snap/db.kdoctor.json",
        &data.to_string(),
    );
    nodes
}

fn rules_about_workloads(nodes: &Nodes) -> Vec<String> {
    let report = nodes.scan("json", &[]);
    let findings = report["findings"].as_array().unwrap().iter();
    let stored = findings.filter(|finding| {
        finding["locations"][0]["path"]
            .as_str()
            .unwrap()
            .contains("snap/db")
    });
    stored
        .map(|finding| {
            format!(
                "{} {} {}",
                finding["rule"], finding["state"], finding["current"]
            )
            .replace('"', "")
        })
        .collect()
}

#[test]
fn a_policy_is_patched_and_a_volume_gets_its_commands() {
    let plan = with_workloads("stock", "192.168.64.50").plan(&SUBNET);
    let (steps, left) = plan.split_once("Left for you").unwrap();
    assert!(
        steps.contains("get networkpolicy.networking.k8s.io/office")
            && !steps.contains("persistentvolume"),
        "{plan}"
    );
    assert!(
        left.contains("Retain") && left.contains(r"s/\b192\.168\.64\.50\b/10.20.0.50/g"),
        "{plan}"
    );
}

#[test]
fn a_single_address_outranks_its_range() {
    let plan = Nodes::sample("stock")
        .plan(&[&SUBNET[..], &["--move", "192.168.64.2=10.20.0.77"]].concat());
    assert!(
        plan.contains("cp1 moves from 192.168.64.2 to 10.20.0.77."),
        "{plan}"
    );
}

#[test]
fn a_node_that_is_seen_elsewhere_in_the_new_range_is_taken_where_it_is() {
    let nodes = Nodes::sample("stock");
    nodes.give("node", &["10.20.0.77"]);
    assert!(
        nodes
            .plan(&SUBNET)
            .contains("cp1 moves from 192.168.64.2 to 10.20.0.77.")
    );
}

#[test]
fn a_remembered_move_is_reported_until_its_address_is_a_nodes_again() {
    let nodes = with_workloads("stock-repaired", "192.168.64.2");
    assert!(rules_about_workloads(&nodes).is_empty());
    nodes.write(
        "node/root/var/lib/kdoctor/moves",
        "192.168.64.2=192.168.64.3\n",
    );
    assert_eq!(
        rules_about_workloads(&nodes),
        ["volume-server-address broken 192.168.64.3"]
    );
    nodes.give("node", &["192.168.64.3", "192.168.64.2"]);
    assert!(rules_about_workloads(&nodes).is_empty());
}

#[test]
fn a_plan_says_when_it_cannot_see_the_workloads() {
    let nodes = Nodes::sample("stock");
    fs::remove_dir_all(nodes.path("node/exports")).unwrap();
    assert!(
        nodes
            .plan(&SUBNET)
            .contains("The input has no Services, volumes or workloads")
    );
}

#[test]
fn a_range_leaves_the_service_and_pod_ranges_out_and_says_so() {
    let nodes = Nodes::sample("stock");
    let plan = nodes.plan(&[
        "--move",
        "10.0.0.0/8=11.0.0.0/8",
        "--move",
        "192.168.64.2=192.168.64.3",
    ]);
    assert!(
        plan.contains("10.96.0.0/12 is left out") && plan.contains("10.244.0.0/16 is left out"),
        "{plan}"
    );
    assert!(plan.contains("apiserver.crt keeps 10.96.0.1"), "{plan}");
    assert!(
        !plan.contains("11.96.") && !plan.contains("11.244."),
        "{plan}"
    );
}
