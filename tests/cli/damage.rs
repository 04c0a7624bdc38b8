//! What is brought is read or reported, and a node that cannot work gets no `yes`.

use crate::sandbox::{ETCD, NEW, Run, Sandbox, text};

const HEALTHY: &str = "kubeadm/stock-repaired";
const EXPORT: &str = "node/exports/cluster.yaml";
const API: &str = "node/root/etc/kubernetes/manifests/kube-apiserver.yaml";

#[track_caller]
fn assert_unread(run: &Run, cause: &str) {
    assert_eq!(run.code, 2, "{cause}");
    assert!(run.stderr.contains(cause), "{cause}: {}", run.stderr);
    assert!(!run.verdicts().concat().contains("yes"), "{cause}");
}

#[track_caller]
fn assert_no_yes(sandbox: &Sandbox, what: &str) {
    let verdicts = sandbox.scan("node").verdicts();
    assert!(!verdicts[0].starts_with("yes"), "{what}");
}

#[test]
fn an_export_that_is_cut_between_two_lines_says_so() {
    let sandbox = Sandbox::with(HEALTHY);
    assert_eq!(sandbox.scan("node --require-complete").code, 0);
    let whole = sandbox.read(EXPORT);
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    for count in [2, 40, lines.len() / 2, lines.len() - 4] {
        sandbox.write(EXPORT, lines[..count].concat());
        assert_unread(&sandbox.scan("node"), "cut short");
    }
}

#[test]
fn what_stands_in_for_an_export_is_reported_under_any_name() {
    let list = "apiVersion: v1\nitems: []\nkind: List\n";
    for (name, content, cause) in [
        ("a.yaml", "", "it is empty"),
        ("a.out", "\n", "it is empty"),
        (
            "a.yaml",
            "error: You must be logged in\n",
            "an error message",
        ),
        (
            "a.txt",
            "The connection to the server 10.0.0.5:6443 was refused\n",
            "an error message",
        ),
        (
            "a.json",
            "bash: kubectl: command not found\n",
            "an error message",
        ),
        (
            "a.yaml",
            &format!("{list}Error from server (Forbidden): no\n"),
            "an error from kubectl",
        ),
        (
            "a.json",
            r#"{"kind":"Status","apiVersion":"v1","status":"Failure"}"#,
            "an error from the API",
        ),
        ("a.yaml", "apiVersion: v1\ndata:\n  a: b\n", "cut short"),
        (
            "a.yaml",
            "kind: ConfigMap\ndata:\n  t: \"{{ $x }}\"\n  bad: a: b\n",
            "does not parse",
        ),
        ("a.yaml.gz", "", "it is empty"),
    ] {
        let sandbox = Sandbox::with(HEALTHY);
        sandbox.write(format!("node/exports/{name}"), content);
        assert_unread(&sandbox.scan("node"), cause);
    }
}

#[test]
fn a_failed_transfer_of_a_bundle_is_reported() {
    let sandbox = Sandbox::with(HEALTHY);
    for (content, cause) in [
        ("", "it is empty"),
        ("sudo: kdoctor: not found\n", "not an archive"),
    ] {
        let run = sandbox.write("w1.tar.gz", content).scan("node w1.tar.gz");
        assert!(
            run.code == 2 && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_damaged_log_of_etcd_is_reported_and_stays_so_in_a_bundle() {
    const MEMBER: &str = "node/root/var/lib/etcd/member";
    let log = format!("{MEMBER}/wal/0000000000000000-0000000000000000.wal");
    let sandbox = Sandbox::with(HEALTHY);
    sandbox
        .copy("etcd/db", &format!("{MEMBER}/snap/db"))
        .copy("etcd/0000000000000000-0000000000000000.wal", &log);
    assert_ne!(sandbox.scan("node").code, 2);
    let sound = std::fs::read(sandbox.path(&log)).unwrap();
    let mut flipped = sound.clone();
    flipped[150] ^= 1;
    for damaged in [&flipped[..], &sound[..150], &[]] {
        assert_unread(&sandbox.write(&log, damaged).scan("node"), "etcd's log");
    }
    assert_eq!(sandbox.run("collect bundle --root node/root").code, 2);
    assert_unread(&sandbox.scan("bundle"), "etcd's log");
}

#[test]
fn a_manifest_or_a_kubeconfig_that_is_cut_short_is_reported() {
    for (path, end) in [
        (ETCD, "    - --data-dir"),
        (ETCD, "  volumes:"),
        ("node/root/etc/kubernetes/kubelet.conf", "users:"),
    ] {
        let sandbox = Sandbox::with(HEALTHY);
        let whole = sandbox.read(path);
        sandbox.write(path, whole.split_once(end).unwrap().0);
        assert_unread(&sandbox.scan("node"), "cut short");
    }
}

#[test]
fn a_missing_manifest_or_authority_is_no_yes() {
    for file in [
        "manifests/etcd.yaml",
        "manifests/kube-apiserver.yaml",
        "manifests/kube-controller-manager.yaml",
        "manifests/kube-scheduler.yaml",
        "pki/ca.crt",
        "pki/etcd/ca.crt",
    ] {
        let sandbox = Sandbox::with(HEALTHY);
        assert_no_yes(
            sandbox.remove(&format!("node/root/etc/kubernetes/{file}")),
            file,
        );
    }
}

#[test]
fn what_is_no_address_where_one_belongs_is_no_yes() {
    for value in ["$NEW_IP", "${NEW_IP}", "<new-ip>", "192.168.64.300"] {
        for (path, before) in [
            (API, "advertise-address="),
            (ETCD, "--advertise-client-urls=https://"),
        ] {
            let sandbox = Sandbox::with(HEALTHY);
            sandbox.replace(path, &format!("{before}{NEW}"), &format!("{before}{value}"));
            assert_no_yes(&sandbox, value);
        }
        let sandbox = Sandbox::with(HEALTHY);
        let flags = format!("KUBELET_EXTRA_ARGS=--node-ip={value}\n");
        assert_no_yes(sandbox.write("node/root/etc/default/kubelet", flags), value);
        let unchecked = &sandbox.scan("node").json()["unchecked"];
        assert!(
            unchecked
                .as_array()
                .unwrap()
                .iter()
                .any(|row| text(&row["input"]) == "valid-address")
        );
    }
}
