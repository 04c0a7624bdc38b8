//! `--endpoint`, `--add-san` and `--prevent`.

use serde_json::json;

use crate::nodes::Nodes;

fn assert_has(plan: &str, parts: &[&str]) {
    for part in parts {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
}

#[test]
fn a_new_endpoint_reaches_the_clients_the_certificate_and_kubeadms_configuration() {
    let plan =
        Nodes::sample("stock").plan(&["--endpoint", "api.example", "--add-san", "203.0.113.7"]);
    assert_has(
        &plan,
        &[
            "getent hosts -- api.example",
            "/etc/kubernetes/admin.conf\n",
            ": server: https://api.example:6443\n",
            "+ 203.0.113.7\n       + api.example\n",
            "+ controlPlaneEndpoint: api.example:6443\n",
            "+ apiServer.certSANs: 203.0.113.7\n",
        ],
    );
    // The scheduler dials its own node, and must not depend on the endpoint.
    assert!(!plan.contains("scheduler.conf\n"), "{plan}");
}

#[test]
fn an_endpoint_needs_every_control_plane() {
    assert!(
        Nodes::sample("worker")
            .refusal(&["--endpoint", "api.example"])
            .contains("Every control plane")
    );
}

#[test]
fn prevention_is_written_for_this_cluster() {
    insta::assert_snapshot!(Nodes::sample("stock").plan(&["--prevent"]));
}

#[test]
fn prevention_keeps_the_advertised_address_where_the_default_route_leads_elsewhere() {
    let nodes = Nodes::sample("stock");
    let link =
        |name, address| json!({"ifname": name, "addr_info": [{"local": address, "prefixlen": 24}]});
    nodes.write(
        "node/ip-addr.json",
        &json!([link("eth0", "10.0.2.15"), link("eth1", "192.168.64.2")]).to_string(),
    );
    let plan = nodes.plan(&["--prevent"]);
    assert!(
        plan.contains("has several networks") && !plan.contains("advertise-address=0.0.0.0"),
        "{plan}"
    );
}

#[test]
fn naming_every_member_is_no_reason_to_restore() {
    let nodes = Nodes::three_members(["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    assert_eq!(nodes.order(&["--prevent"]), ["cp1", "cp2", "cp3"]);
}

#[test]
fn prevention_keeps_a_quoted_flag_whole() {
    let nodes = Nodes::sample("stock");
    let flags = "KUBELET_EXTRA_ARGS=--node-ip=\"192.168.64.2\" --hostname-override=\"cp1\"\n";
    nodes.write("node/root/etc/default/kubelet", flags);
    let plan = nodes.plan(&["--prevent"]);
    assert!(
        plan.contains("+   1: KUBELET_EXTRA_ARGS=--hostname-override=\"…\"\n"),
        "{plan}"
    );
}

#[test]
fn prevention_changes_a_flag_that_is_split_over_two_items() {
    let nodes = Nodes::sample("stock");
    nodes.edit(
        "node/root/etc/kubernetes/manifests/etcd.yaml",
        "--listen-peer-urls=",
        "--listen-peer-urls\n    - ",
    );
    let plan = nodes.plan(&["--prevent"]);
    assert!(plan.contains(": - https://0.0.0.0:2380\n"), "{plan}");
    assert!(!plan.contains(": - --listen-peer-urls="), "{plan}");
}

#[test]
fn prevention_leaves_an_etcd_with_other_listeners_alone() {
    for (usual, other) in [
        (":2380", ":12380"),
        ("https://127.0.0.1:2379", "http://127.0.0.1:2379"),
    ] {
        let nodes = Nodes::sample("stock");
        nodes.edit("node/root/etc/kubernetes/manifests/etcd.yaml", usual, other);
        let plan = nodes.plan(&["--prevent"]);
        assert!(plan.contains("otherwise"), "{plan}");
        assert!(!plan.contains("0.0.0.0"), "{plan}");
    }
}
