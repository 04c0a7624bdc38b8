//! Variants of the incidents that were measured on real clusters, made by editing their samples.

use crate::sandbox::{Sandbox, certificate};

const PROXY: &str = "node/root/etc/kubernetes/manifests/haproxy.yml";
const NONE: [&str; 0] = [];

#[test]
fn a_missing_proxy_manifest_is_broken_unless_the_host_runs_the_proxy() {
    let sandbox = Sandbox::with("incidents/s3-local-proxy");
    sandbox.remove("node/root/etc/kubernetes/manifests");
    assert_eq!(sandbox.scan("node").rules("broken"), ["local-proxy-chain"]);
    assert_eq!(
        sandbox
            .write("node/bundle.json", r#"{"listening": [6443]}"#)
            .scan("node")
            .rules("broken"),
        NONE
    );
}

#[test]
fn a_service_account_stops_the_proxy_from_1_34_on() {
    let sandbox = Sandbox::with("incidents/s3-local-proxy");
    sandbox.replace(
        PROXY,
        "  hostNetwork",
        "  serviceAccountName: proxy\n  hostNetwork",
    );
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["static-pod-needs-api"]
    );
    let node = "kind: Node\nmetadata: {name: w1}\nstatus: {nodeInfo: {kubeletVersion: v1.33.4}}\n";
    assert_eq!(
        sandbox
            .write("node/exports/node.yaml", node)
            .scan("node")
            .rules("broken"),
        NONE
    );
}

#[test]
fn a_stale_upstream_shows_beside_the_control_planes_bundle() {
    let sandbox = Sandbox::with("incidents/s3-control-plane-moves");
    assert_eq!(sandbox.scan("node").rules("broken"), NONE);
    sandbox.replace(
        "node/worker/root/etc/haproxy/haproxy.cfg",
        "172.18.0.2",
        "172.18.0.99",
    );
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["proxy-upstream-address"]
    );
    assert_eq!(sandbox.scan("node/worker").rules("broken"), NONE);
}

#[test]
fn kind_repairs_only_what_its_own_script_lists() {
    let sandbox = Sandbox::with("incidents/s1-fixed-what-if");
    let moved = || {
        sandbox
            .scan("node --when restart --move 192.168.64.2=192.168.64.3")
            .rules("broken")
    };
    assert_eq!(sandbox.scan("node").verdicts(), ["yes yes yes"]);
    assert_eq!(moved(), NONE);
    sandbox.replace(
        "node/root/usr/local/bin/entrypoint",
        "/etc/kubernetes/kubelet.conf",
        "",
    );
    assert_eq!(moved(), ["kubelet-api-address"]);
}

#[test]
fn loopback_kubeconfigs_restart_with_the_old_certificates() {
    let sandbox = Sandbox::with("kubeadm/loopback-endpoint");
    for file in ["kubelet.conf", "scheduler.conf", "controller-manager.conf"] {
        sandbox.replace(
            &format!("node/root/etc/kubernetes/{file}"),
            "192.168.64.2",
            "127.0.0.1",
        );
    }
    for file in [
        "ip-addr.json",
        "root/etc/kubernetes/manifests/etcd.yaml",
        "root/etc/kubernetes/manifests/kube-apiserver.yaml",
    ] {
        sandbox.replace(&format!("node/{file}"), "192.168.64.2", "192.168.64.3");
    }
    let run = sandbox.scan("node");
    assert_eq!(
        (run.rules("broken"), run.verdicts()),
        (
            vec!["etcd-server-certificate".into()],
            vec!["yes no no".into()]
        )
    );
}

#[test]
fn a_kubespray_control_plane_with_etcd_on_the_host() {
    let sandbox = Sandbox::new();
    let member = "/etc/ssl/etcd/ssl/member-node1.pem";
    let environment = format!(
        "ETCD_NAME=etcd1\nETCD_LISTEN_PEER_URLS=https://10.0.0.5:2380\nETCD_ADVERTISE_CLIENT_URLS=https://10.0.0.5:2379\n\
         ETCD_INITIAL_CLUSTER=etcd1=https://10.0.0.5:2380,etcd2=https://10.0.0.6:2380\n\
         ETCD_CERT_FILE={member}\nETCD_PEER_CERT_FILE={member}\n"
    );
    sandbox.write("root/etc/etcd.env", environment);
    sandbox.write(
        format!("root{member}"),
        certificate("etcd", &["10.0.0.5", "10.0.0.6", "127.0.0.1"]).0,
    );
    sandbox.write(
        "root/etc/kubernetes/kubelet.env",
        "KUBELET_ADDRESS=\"--node-ip=10.0.0.5\"\n",
    );
    sandbox.write(
        "root/etc/kubernetes/kubelet-config.yaml",
        "kind: KubeletConfiguration\naddress: 10.0.0.5\n",
    );
    sandbox.write(
        "root/var/lib/kubelet/kubeadm-flags.env",
        "KUBELET_KUBEADM_ARGS=--node-ip=10.9.9.9\n",
    );
    assert_eq!(
        sandbox.scan("root --address 10.0.0.5/24").rules("broken"),
        NONE
    );
    let expected = [
        "etcd-advertise-client-address",
        "etcd-listen-address",
        "etcd-peer-certificate",
        "etcd-server-certificate",
        "kubelet-bind-address",
        "kubelet-node-ip",
    ];
    assert_eq!(
        sandbox.scan("root --address 10.0.0.9/24").rules("broken"),
        expected
    );
}

#[test]
fn a_name_that_the_certificate_lacks_is_blamed_on_the_odd_one_out() {
    let sandbox = Sandbox::with("incidents/s4-before");
    let exports = ["cp1", "cp2", "cp3"].map(|node| format!("node/{node}/exports/cluster.yaml"));
    let exports: Vec<&String> = exports
        .iter()
        .filter(|path| sandbox.path(path).exists())
        .collect();
    exports.iter().for_each(|path| {
        _ = sandbox.replace(
            path,
            "server: https://api.lab.test",
            "server: https://old.lab.test",
        )
    });
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["endpoint-disagreement"]
    );
    exports.iter().for_each(|path| {
        _ = sandbox.replace(path, "Endpoint: api.lab.test", "Endpoint: old.lab.test")
    });
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["apiserver-certificate"]
    );
}
