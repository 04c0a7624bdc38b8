//! One place stale on an otherwise repaired node. The outcomes were measured on real clusters.

use crate::sandbox::{NEW, OLD, Sandbox, text};

const KUBERNETES: &str = "node/root/etc/kubernetes";

/// The broken findings, each as `rule events`.
fn broken(sandbox: &Sandbox) -> Vec<String> {
    let describe = |finding: &serde_json::Value| {
        let events: Vec<&str> = finding["when"]
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect();
        format!("{} {}", text(&finding["rule"]), events[0])
    };
    let mut found: Vec<String> = sandbox
        .scan("node")
        .findings()
        .iter()
        .filter(|f| f["state"] == "broken")
        .map(describe)
        .collect();
    found.dedup();
    found
}

#[test]
fn one_stale_line_is_blamed_alone() {
    for (file, needle, expected) in [
        (
            "manifests/etcd.yaml",
            "--listen-peer-urls",
            "etcd-listen-address restart",
        ),
        (
            "manifests/etcd.yaml",
            "--listen-client-urls",
            "etcd-listen-address restart",
        ),
        (
            "manifests/etcd.yaml",
            "--advertise-client-urls",
            "etcd-advertise-client-address upgrade",
        ),
        ("manifests/etcd.yaml", "--initial-advertise-peer-urls", ""),
        ("manifests/etcd.yaml", "--initial-cluster", ""),
        (
            "manifests/etcd.yaml",
            "kubeadm.kubernetes.io",
            "etcd-annotation-address upgrade",
        ),
        (
            "manifests/kube-apiserver.yaml",
            "--advertise-address",
            "apiserver-advertise-address restart",
        ),
        (
            "manifests/kube-apiserver.yaml",
            "host:",
            "control-plane-probe-host restart",
        ),
        (
            "manifests/kube-apiserver.yaml",
            "kubeadm.kubernetes.io",
            "apiserver-annotation-address upgrade",
        ),
        ("admin.conf", "server:", "admin-api-address restart"),
        ("kubelet.conf", "server:", "kubelet-api-address restart"),
        (
            "controller-manager.conf",
            "server:",
            "controller-manager-api-address restart",
        ),
        ("scheduler.conf", "server:", "scheduler-api-address restart"),
        ("kubeadm-config.yaml", "advertiseAddress", ""),
        (
            "../../root/.kube/config",
            "server:",
            "kubectl-api-address restart",
        ),
    ] {
        // An old address in another subnet must be caught as surely as one on the link, unless it may be NAT.
        for old in [OLD, "10.20.30.40"]
            .into_iter()
            .filter(|old| *old == OLD || !needle.starts_with("--advertise"))
        {
            let (sandbox, path) = (
                Sandbox::with("kubeadm/stock-repaired"),
                format!("{KUBERNETES}/{file}"),
            );
            let edit = |line: &str| if line.contains(needle) { line.replace(NEW, old) } else { line.into() } + "\n";
            sandbox.write(
                &path,
                sandbox.read(&path).lines().map(edit).collect::<String>(),
            );
            assert_eq!(broken(&sandbox).concat(), expected, "{needle} {old}");
        }
    }
}

#[test]
fn one_stale_certificate_is_blamed_alone() {
    for (file, expected) in [
        ("apiserver.crt", "apiserver-certificate restart"),
        ("etcd/server.crt", "etcd-server-certificate upgrade"),
        ("etcd/peer.crt", ""),
    ] {
        let sandbox = Sandbox::with("kubeadm/stock-repaired");
        sandbox.copy(
            &format!("kubeadm/stock/root/etc/kubernetes/pki/{file}"),
            &format!("{KUBERNETES}/pki/{file}"),
        );
        assert_eq!(broken(&sandbox).concat(), expected);
    }
}

#[test]
fn stale_config_maps_are_found_with_no_other_trace_of_the_old_address() {
    let sandbox = Sandbox::with("kubeadm/stock-repaired");
    sandbox.replace(
        "node/exports/cluster.yaml",
        &format!("server: https://{NEW}"),
        &format!("server: https://{OLD}"),
    );
    assert_eq!(
        broken(&sandbox),
        [
            "cluster-info-api-address join",
            "kube-proxy-api-address restart"
        ]
    );
}

#[test]
fn the_kubelets_own_addresses() {
    let sandbox = Sandbox::with("kubeadm/stock-repaired");
    let config = "node/root/var/lib/kubelet/config.yaml";
    sandbox.write(config, format!("{}address: {OLD}\n", sandbox.read(config)));
    sandbox.write(
        "node/root/etc/default/kubelet",
        format!("KUBELET_EXTRA_ARGS=--node-ip={OLD}\n"),
    );
    assert_eq!(broken(&sandbox), ["kubelet-bind-address restart"]);
    // The Node keeps its right address, so the flag only warns.
    assert!(
        sandbox
            .scan("node")
            .rules("fragile")
            .contains(&"kubelet-node-ip".to_owned())
    );
}

#[test]
fn an_address_behind_nat_is_not_broken() {
    let sandbox = Sandbox::with("kubeadm/stock-repaired");
    let (certificate, _) = crate::sandbox::certificate("kube-apiserver", &[NEW, "203.0.113.7"]);
    sandbox.write(format!("{KUBERNETES}/pki/apiserver.crt"), certificate);
    sandbox.replace(
        &format!("{KUBERNETES}/manifests/kube-apiserver.yaml"),
        NEW,
        "203.0.113.7",
    );
    sandbox.replace(&format!("{KUBERNETES}/admin.conf"), NEW, "203.0.113.7");
    assert_eq!(broken(&sandbox), [""; 0]);
}
