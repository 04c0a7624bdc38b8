//! `kdoctor plan` on captured nodes. Whether its repairs work is for `tests/cluster`, which needs root.

#![allow(clippy::unwrap_used)]

mod distributions;
mod etcd;
mod fixes;
mod hostile;
mod nodes;
mod planned_changes;
mod questions;
mod virtual_ips;
mod workloads;

use std::fs;

use nodes::Nodes;

const MOVE: &str = "192.168.64.2=192.168.64.3";

#[test]
fn a_moved_node_gets_every_step() {
    insta::assert_snapshot!(Nodes::sample("stock-moved").plan(&[]));
}

#[test]
fn a_healthy_node_gets_no_steps() {
    for name in ["stock", "stock-repaired", "loopback-endpoint", "worker"] {
        let nodes = Nodes::sample(name);
        assert!(nodes.plan(&[]).starts_with("Nothing to repair"), "{name}");
        assert!(!nodes.is_repairable(), "{name}");
    }
}

#[test]
fn a_planned_move_gets_the_repair_that_the_move_itself_would() {
    let (before, after) = (Nodes::sample("stock"), Nodes::sample("stock"));
    after.give("node", &["192.168.64.3"]);
    let steps = |plan: String| {
        plan.split_once("`sudo kdoctor repair")
            .unwrap()
            .0
            .to_owned()
    };
    assert_eq!(
        steps(before.plan(&["--move", MOVE])),
        steps(after.plan(&[]))
    );
}

#[test]
fn a_copy_without_addresses_is_not_called_healthy() {
    let nodes = Nodes::sample("stock-moved");
    fs::remove_file(nodes.path("node/ip-addr.json")).unwrap();
    assert!(
        nodes
            .plan(&[])
            .contains("lacks the present addresses of cp1")
    );
}

#[test]
fn an_address_cannot_change_family() {
    assert!(
        Nodes::sample("stock")
            .refusal(&["--move", "192.168.64.2=fd00::2"])
            .contains("address family")
    );
}

#[test]
fn a_worker_alone_follows_its_control_plane() {
    let plan = Nodes::sample("worker").plan(&["--move", "192.168.64.3=192.168.64.4"]);
    assert!(
        plan.contains("/etc/kubernetes/kubelet.conf\n")
            && plan.contains(": server: https://192.168.64.4:6443\n"),
        "{plan}"
    );
}

#[test]
fn a_balancer_that_moves_is_followed_by_its_clients_and_the_certificate() {
    let nodes = Nodes::sample("stock");
    nodes.edit(
        "node/root/etc/kubernetes/admin.conf",
        "192.168.64.2",
        "10.9.0.1",
    );
    let plan = nodes.plan(&["--move", "10.9.0.1=10.9.0.2"]);
    assert!(plan.contains(": server: https://10.9.0.2:6443\n"));
    assert!(
        plan.contains("cluster.local\n       + 10.9.0.2\n"),
        "{plan}"
    );
    assert!(!plan.contains("peer.crt keeps") && !plan.contains("member update"));
}

#[test]
fn a_loopback_fault_is_left_for_a_person() {
    let nodes = Nodes::sample("stock");
    let manifest = "node/root/etc/kubernetes/manifests/kube-apiserver.yaml";
    nodes.edit(
        manifest,
        "--advertise-address=192.168.64.2",
        "--advertise-address=127.0.0.1",
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("Left for you") && !plan.contains(": - --advertise-address"),
        "{plan}"
    );
}

#[test]
fn after_a_swap_each_line_of_hosts_follows_its_own_node() {
    let nodes = Nodes::three_members(["10.0.0.1", "10.0.0.3", "10.0.0.2"]);
    nodes.write(
        "cp1/root/etc/hosts",
        "10.0.0.2 cp2\n10.0.0.3 cp3\n10.0.0.2 api.example\n",
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("+   1: 10.0.0.3 cp2\n       +   2: 10.0.0.2 cp3\n")
            && !plan.contains("3: 10.0.0.3 api"),
        "{plan}"
    );
}

#[test]
fn a_pool_of_servers_ends_up_with_every_new_address() {
    let nodes = Nodes::three_members(["10.0.0.2", "10.0.0.3", "10.0.0.4"]);
    nodes.write(
        "cp1/root/etc/hosts",
        "10.0.0.1 api.example\n10.0.0.2 api.example\n10.0.0.3 api.example\n",
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("+   1: 10.0.0.4 api.example\n") && !plan.contains("2: 10.0.0.2 api"),
        "{plan}"
    );
}

#[test]
fn an_external_ca_gets_steps_to_take_by_hand() {
    let nodes = Nodes::sample("stock-moved");
    nodes.write(
        "node/bundle.json",
        r#"{"format": 1, "listed": ["/etc/kubernetes/pki"]}"#,
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("have your CA sign") && plan.contains("does not run this"),
        "{plan}"
    );
    assert!(!nodes.is_repairable());

    let keys = r#"["/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/etcd/ca.key"]"#;
    nodes.write(
        "node/bundle.json",
        &format!(r#"{{"format": 1, "listed": ["/etc/kubernetes/pki"], "withheld": {keys}}}"#),
    );
    assert!(
        nodes
            .plan(&[])
            .contains("`sudo kdoctor repair .` on the node does this")
    );
}

#[test]
fn a_deleted_certificate_gets_the_sans_that_kubeadm_was_given() {
    let nodes = Nodes::sample("stock-moved");
    fs::remove_file(nodes.path("node/root/etc/kubernetes/pki/apiserver.crt")).unwrap();
    let kind = "kind: ClusterConfiguration\n";
    let extra = format!("{kind}apiServer: {{certSANs: [extra.example]}}\n");
    nodes.edit("node/root/etc/kubernetes/kubeadm-config.yaml", kind, &extra);
    let plan = nodes.plan(&[]);
    for san in [
        "10.96.0.1",
        "192.168.64.3",
        "cp1",
        "extra.example",
        "kubernetes.default.svc.cluster.local",
    ] {
        assert!(
            plan.contains(&format!("       + {san}\n")),
            "{san} is not in {plan}"
        );
    }
}
