//! What a plan does differently for kind, for kubespray, and for nodes that kubeadm does not manage.

use std::fs;

use crate::nodes::Nodes;

#[test]
fn a_kind_nodes_boot_script_gets_its_record_and_its_configuration() {
    let nodes = Nodes::sample("stock-moved");
    nodes.write("node/root/kind/old-ipv4", "192.168.64.2");
    nodes.write("node/bundle.json", r#"{"format": 1, "listed": ["/kind"]}"#);
    let plan = nodes.plan(&[]);
    for part in [
        "/kind/old-ipv4\n",
        "+   1: 192.168.64.3\n",
        "/kind/kubeadm.conf\n",
        "advertiseAddress: 192.168.64.3\n",
    ] {
        assert!(
            plan.replace('"', "").contains(part),
            "{part} is not in {plan}"
        );
    }
    assert!(nodes.is_repairable());
}

#[test]
fn kubesprays_etcd_is_a_service_and_its_inventory_comes_last() {
    let nodes = Nodes::sample("stock-moved");
    fs::remove_file(nodes.path("node/root/etc/kubernetes/manifests/etcd.yaml")).unwrap();
    nodes.write(
        "node/root/etc/kubernetes/kubelet.env",
        "KUBELET_ADDRESS=\"--node-ip=192.168.64.2\"\n",
    );
    nodes.write(
        "node/root/etc/etcd.env",
        "ETCD_NAME=etcd1\nETCD_DATA_DIR=/var/lib/etcd\nETCD_LISTEN_PEER_URLS=https://192.168.64.2:2380\n",
    );
    let plan = nodes.plan(&[]);
    for part in [
        "systemctl stop etcd\n",
        "/etc/etcd.env\n",
        "kubelet.env\n",
        "systemctl start --no-block etcd\n",
    ] {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    let (_, end) = plan.split_once("So that the repair lasts").unwrap();
    assert!(
        end.contains("cp1 ansible_host=192.168.64.3 ip=192.168.64.3"),
        "{plan}"
    );
}

fn k3s_node() -> Nodes {
    let nodes = Nodes::sample("stock");
    fs::remove_dir_all(nodes.path("node")).unwrap();
    nodes.write(
        "node/root/etc/rancher/k3s/config.yaml",
        "node-ip: 10.0.0.5\n",
    );
    nodes.give("node", &["10.0.0.9"]);
    nodes
}

#[test]
fn a_node_without_kubeadm_gets_its_edits_and_its_rules_advice() {
    let nodes = k3s_node();
    let plan = nodes.plan(&[]);
    for part in [
        "+   1: node-ip: 10.0.0.9",
        "Read what the rules advise",
        "systemctl restart k3s",
        "runs k3s",
    ] {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    assert!(!nodes.is_repairable());
}

#[test]
fn its_hosts_file_is_repaired_and_the_rest_is_only_printed() {
    let nodes = k3s_node();
    nodes.write("node/root/etc/hostname", "edge\n");
    nodes.write("node/root/etc/hosts", "10.0.0.5 edge\n");
    let plan = nodes.plan(&[]);
    let (run, printed) = plan.split_once("leaves them to you").unwrap();
    assert!(
        run.contains("10.0.0.9 edge") && !run.contains("node-ip") && printed.contains("node-ip"),
        "{plan}"
    );
    assert!(nodes.is_repairable());
}
