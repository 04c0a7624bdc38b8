//! What a plan does differently for kind, for kubespray, and for nodes that kubeadm does not manage.

use std::fs;

use serde_json::json;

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

fn node_with(path: &str, text: &str) -> Nodes {
    let nodes = Nodes::in_folder(tempfile::tempdir().unwrap());
    nodes.write(&format!("node/root/{path}"), text);
    nodes.give("node", &["10.0.0.9"]);
    nodes
}

#[test]
fn a_k3s_node_is_stopped_corrected_and_started_without_waiting_for_its_unit() {
    let nodes = node_with(
        "etc/rancher/k3s/config.yaml",
        "node-ip: 10.0.0.5\ntls-san: [a.example]\n",
    );
    let plan = nodes.plan(&["--add-san", "b.example"]);
    let parts = [
        "systemctl stop k3s\n",
        "+ tls-san+:",
        "+   1: node-ip: 10.0.0.9",
        "systemctl start --no-block k3s\n",
    ];
    assert!(
        parts
            .map(|part| plan
                .find(part)
                .unwrap_or_else(|| panic!("{part} is not in {plan}")))
            .is_sorted(),
        "{plan}"
    );
    assert!(nodes.is_repairable());
}

/// e1 to e3, built on 10.0.0.1 to 10.0.0.3. Each one's data has every Node, with the command line that it recorded.
fn three_servers(distribution: &str, now: [&str; 3]) -> Nodes {
    let nodes = Nodes::in_folder(tempfile::tempdir().unwrap());
    let member = |id| json!({"ID": id, "name": format!("e{id}-0a1b2c3d"), "peerURLs": [format!("https://10.0.0.{id}:2380")]});
    let object = |id| {
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {
            "name": format!("e{id}"), "uid": format!("e{id}"),
            "annotations": {format!("{distribution}.io/node-args"): format!(r#"["server","--node-ip","10.0.0.{id}"]"#)},
        }})
    };
    for (id, address) in (1..).zip(now) {
        let data = json!({
            "revision": 9, "exact": true, "own_id": id, "cluster_id": 7, "unreadable": [],
            "members": ([1, 2, 3].map(member)), "objects": ([1, 2, 3].map(object)),
        });
        let write = |path: &str, text: &str| {
            nodes.write(
                &format!("e{id}/root/{}", path.replace('*', distribution)),
                text,
            )
        };
        write(
            "var/lib/rancher/*/server/db/etcd/member/snap/db.kdoctor.json",
            &data.to_string(),
        );
        write(
            "etc/rancher/*/config.yaml",
            &format!("tls-san: [a.example]\nnode-ip: 10.0.0.{id}\n"),
        );
        write("etc/hostname", &format!("e{id}"));
        nodes.give(&format!("e{id}"), &[address]);
    }
    nodes
}

#[test]
fn a_k3s_server_is_not_blamed_for_the_other_nodes_in_its_data() {
    let plan = three_servers("k3s", ["10.0.0.1", "10.0.0.2", "10.0.0.3"]).plan(&[]);
    assert!(plan.starts_with("Nothing to repair"), "{plan}");
}

#[test]
fn k3s_servers_that_all_moved_compare_their_logs_and_are_never_reset() {
    let nodes = three_servers("k3s", ["10.8.0.1", "10.8.0.2", "10.8.0.3"]);
    assert_eq!(nodes.order(&[]), ["e1", "e2", "e3", "e1", "e2", "e3"]);
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("+ 2: https://10.8.0.2:2380") && !plan.contains("cluster-reset"),
        "{plan}"
    );
    assert!(nodes.is_repairable());
}

#[test]
fn rke2_servers_that_all_moved_get_a_printed_procedure_and_only_their_hosts_files_are_repaired() {
    let nodes = three_servers("rke2", ["10.8.0.1", "10.8.0.2", "10.8.0.3"]);
    nodes.write("e1/root/etc/hosts", "10.0.0.1 e1\n");
    let plan = nodes.plan(&[]);
    let (run, printed) = plan.split_once("leaves them to you").unwrap();
    assert!(
        run.contains("10.8.0.1 e1") && !run.contains("node-ip"),
        "{plan}"
    );
    let parts = [
        "rke2-killall.sh",
        "cp -an",
        "node-ip: 10.8.0.1",
        "--cluster-reset-restore-path",
    ];
    assert!(
        parts
            .map(|part| printed
                .find(part)
                .unwrap_or_else(|| panic!("{part} is not in {plan}")))
            .is_sorted(),
        "{plan}"
    );
}

#[test]
fn a_control_plane_that_was_copied_to_a_bare_machine_is_sent_to_the_recovery() {
    let nodes = Nodes::sample("stock-moved");
    fs::remove_dir_all(nodes.path("node/root/var")).unwrap();
    nodes.write("node/root/etc/hostname", "dr1");
    nodes.write("node/bundle.json", r#"{"format": 1, "listed": ["/"]}"#);
    assert!(
        nodes
            .refusal(&[])
            .contains("kdoctor repair --recover FOLDER")
    );
}

#[test]
fn a_k3s_server_that_could_pick_its_old_address_again_is_not_restarted() {
    let nodes = three_servers("k3s", ["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    nodes.give("e1", &["10.0.0.1", "10.8.0.1"]);
    assert!(
        nodes
            .refusal(&["--move", "10.0.0.1=10.8.0.1"])
            .contains("e1 still has 10.0.0.1")
    );
}
