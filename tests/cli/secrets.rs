//! No key, token or password reaches a report, a baseline or a bundle.

use crate::sandbox::{ETCD, Sandbox, certificate, files_in};

/// A moved node with secrets beside its addresses, and a line of a real private key.
fn node_with_secrets() -> (Sandbox, String) {
    let sandbox = Sandbox::with("incidents/s1-api-down");
    let (certificate, key) = certificate("system:node:cp1", &[""; 0]);
    sandbox.write(
        "node/root/var/lib/kubelet/pki/kubelet-client-current.pem",
        format!("{certificate}{key}"),
    );
    sandbox.write("node/root/etc/kubernetes/pki/ca.key", &key);
    sandbox.replace(
        ETCD,
        "--listen-peer-urls=https://",
        "--listen-peer-urls=https://root:HUSH@",
    );
    sandbox.replace(
        ETCD,
        "--advertise-client-urls=https://10.71.0.8:2379",
        "--advertise-client-urls=https://10.71.0.8:2379/?key=HUSH",
    );
    for (path, content) in [
        (
            "root/etc/default/kubelet",
            "KUBELET_EXTRA_ARGS=\"--node-ip=10.71.0.8 --token HUSH\" # password HUSH\n",
        ),
        (
            "root/root/.kube/config",
            r#"{"clusters":[{"cluster":{"server":"https://10.71.0.8:6443"}}],"users":[{"user":{"token":"HUSH"}}]}"#,
        ),
        (
            "root/etc/kubernetes/join.yaml",
            "kind: JoinConfiguration\ndiscovery: {bootstrapToken: {token: HUSH, apiServerEndpoint: 10.71.0.8}}\n",
        ),
        (
            "root/etc/kubernetes/cloud.conf",
            "[Global]\nserver = 10.7.7.7\npassword = HUSH\n",
        ),
        (
            "root/etc/kubernetes/broken.yaml",
            "apiVersion: v1\ntoken: \"HUSH\\q 10.7.7.8\n",
        ),
        (
            "root/etc/kubernetes/encryption.yaml",
            "kind: EncryptionConfiguration\nproviders: [{aescbc: {keys: [{name: a, secret: HUSH}]}}]\n",
        ),
        (
            "root/etc/NetworkManager/system-connections/wifi",
            "[wifi-security]\npsk=HUSH\n",
        ),
        (
            "exports/app.yaml",
            "apiVersion: v1\nkind: ConfigMap\ndata:\n  dsn: host=10.7.7.9 HUSH\n  url: db://me:HUSH@10.7.7.9/HUSH\n",
        ),
        (
            "exports/secret.yaml",
            "apiVersion: v1\nkind: Secret\nstringData: {url: HUSH 10.7.7.9}\n",
        ),
        (
            "exports/alias.yaml",
            "apiVersion: v1\nkind: Secret\ndata: *HUSH\n",
        ),
    ] {
        sandbox.write(format!("node/{path}"), content);
    }
    (sandbox, key.lines().nth(2).unwrap().into())
}

#[track_caller]
fn assert_clean(output: &str, key: &str) {
    for secret in [
        "HUSH",
        "hush",
        "U0VDUkVULUNBTkFSWQ",
        "secretcanary0000",
        "PRIVATE KEY",
        key,
    ] {
        assert_eq!(output.lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
fn reports_and_baselines_hold_none() {
    let (sandbox, key) = node_with_secrets();
    let reports = sandbox.every_report("node");
    assert!(reports.contains("10.7.7.9") && reports.contains("kubelet-node-ip"));
    assert_clean(&reports, &key);
    sandbox
        .remove("node/exports/alias.yaml")
        .run("scan node --write-baseline known.json");
    assert_clean(&sandbox.read("known.json"), &key);
}

#[test]
fn a_bundle_holds_none() {
    let (sandbox, key) = node_with_secrets();
    assert_eq!(
        sandbox
            .run("collect bundle --root node/root --address 10.71.0.80")
            .code,
        0
    );
    let files = files_in(&sandbox.path("bundle"));
    assert!(
        files
            .iter()
            .all(|file| !file.ends_with("db") && !file.ends_with("ca.key"))
    );
    files
        .iter()
        .for_each(|file| assert_clean(&std::fs::read_to_string(file).unwrap(), &key));
}
