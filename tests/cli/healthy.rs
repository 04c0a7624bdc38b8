//! Clusters that work though they look as if they should not, and input that must not pass for a whole node.

use crate::sandbox::{NEW, OLD, Sandbox, certificate};

const KUBERNETES: &str = "node/root/etc/kubernetes";
const NONE: [&str; 0] = [];

#[test]
fn a_backup_outside_the_manifests_folder_is_inert() {
    let sandbox = Sandbox::with("kubeadm/stock-repaired");
    let expected = sandbox.scan("node").substance();
    for name in ["etcd.yaml", "kube-apiserver.yaml"] {
        sandbox.copy(
            &format!("kubeadm/stock/root/etc/kubernetes/manifests/{name}"),
            &format!("{KUBERNETES}/{name}"),
        );
    }
    assert_eq!(sandbox.scan("node").substance(), expected);
}

#[test]
fn a_persons_tunnel_or_alias_does_not_break_the_cluster() {
    for server in ["127.0.0.1:16443", "alias.example.test:6443"] {
        let sandbox = Sandbox::with("kubeadm/stock");
        sandbox.replace(
            "node/root/root/.kube/config",
            &format!("{OLD}:6443"),
            server,
        );
        assert_eq!(sandbox.scan("node").verdicts(), ["yes yes no"], "{server}");
    }
}

#[test]
fn an_upstream_off_the_link_may_be_a_balancer() {
    let sandbox = Sandbox::with("incidents/s3-control-plane-moves");
    sandbox.replace(
        "node/worker/root/etc/haproxy/haproxy.cfg",
        "172.18.0.2",
        "203.0.113.5",
    );
    assert_eq!(sandbox.scan("node").rules("broken"), NONE);
}

#[test]
fn a_virtual_ip_that_the_node_once_reported_is_not_its_former_address() {
    let (sandbox, export) = (
        Sandbox::with("kubeadm/stock-repaired"),
        "node/exports/cluster.yaml",
    );
    sandbox.write(
        format!("{KUBERNETES}/pki/apiserver.crt"),
        certificate("api", &["10.96.0.1", NEW, OLD]).0,
    );
    sandbox.replace(
        export,
        &format!("- address: {NEW}"),
        &format!("- address: {OLD}"),
    );
    sandbox.replace(
        export,
        "      kind: ClusterConfiguration",
        &format!("      controlPlaneEndpoint: {OLD}:6443\n      kind: ClusterConfiguration"),
    );
    sandbox.replace(&format!("{KUBERNETES}/admin.conf"), NEW, OLD);
    assert_eq!(sandbox.scan("node").rules("broken"), NONE);
}

#[test]
fn a_loose_config_map_beside_a_bundle_may_be_another_clusters() {
    let sandbox = Sandbox::new();
    let staging = "kind: ConfigMap\nmetadata: {name: kube-proxy}\ndata:\n  kubeconfig.conf: 'clusters: [{cluster: {server: 10.1.1.1}}]'\n";
    sandbox
        .copy("kubeadm/stock", "repo/production")
        .write("repo/staging.yaml", staging);
    assert_eq!(
        sandbox.scan("repo").verdicts(),
        ["yes yes no", "unknown unknown no"]
    );
}

#[test]
fn kinds_repairs_are_assumed_but_not_trusted_without_its_script() {
    let (sandbox, script) = (
        Sandbox::with("incidents/s1-fixed-what-if"),
        "node/root/usr/local/bin/entrypoint",
    );
    let moved = || sandbox.scan(&format!("node --when restart --move {OLD}={NEW}"));
    sandbox.remove(script);
    assert_eq!(
        (moved().code, &moved().json()["verdicts"][0]["restart"]),
        (0, &"unknown".into())
    );
    sandbox.write(
        script,
        "sed -i \"s#${old}#${new}#\" /etc/kubernetes/manifests/*.yaml || true\n",
    );
    let expected = [
        "apiserver-certificate",
        "controller-manager-api-address",
        "kubelet-api-address",
        "scheduler-api-address",
    ];
    assert_eq!(moved().rules("broken"), expected);
}

#[test]
fn an_empty_cut_or_missing_core_file_is_no_pass() {
    let files = [
        "kubelet.conf",
        "scheduler.conf",
        "manifests/etcd.yaml",
        "manifests/kube-apiserver.yaml",
        "../../var/lib/kubelet/config.yaml",
    ];
    for (index, file) in files.iter().enumerate() {
        let (sandbox, path) = (
            Sandbox::with("kubeadm/stock"),
            format!("{KUBERNETES}/{file}"),
        );
        let whole = sandbox.read(&path);
        for length in [0, 60]
            .into_iter()
            .filter(|length| *length == 0 || index < 4)
        {
            let run = sandbox.write(&path, &whole[..length]).scan("node");
            assert!(
                run.code == 2 && run.stderr.contains(file.rsplit('/').next().unwrap()),
                "{file} {length}"
            );
        }
        assert!(
            index == 4 || !sandbox.remove(&path).scan("node").verdicts()[0].contains("yes"),
            "{file}"
        );
    }
}
