//! Each kind of path that `scan` takes.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::sandbox::{ETCD, NEW, OLD, Run, Sandbox, certificate, files_in};

#[test]
fn a_copy_is_judged_only_by_what_it_is_told() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let whole = sandbox.scan("node").lines("broken");
    let unknown = sandbox.scan("node/root");
    assert_eq!(
        (unknown.code, unknown.verdicts()),
        (0, vec!["unknown unknown no".to_owned()])
    );
    assert_eq!(
        sandbox
            .scan(&format!("node/root --address {NEW}"))
            .lines("broken"),
        whole
    );
    sandbox.copy("kubeadm/stock-moved/root/etc/kubernetes", "copy");
    let without_home: Vec<_> = whole
        .iter()
        .filter(|line| !line.starts_with("kubectl-"))
        .cloned()
        .collect();
    assert_eq!(
        sandbox
            .scan(&format!("copy --address {NEW}"))
            .lines("broken"),
        without_home
    );
}

#[test]
fn one_file_and_stdin() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let from_file = sandbox.scan(&format!("{ETCD} --address {NEW}"));
    assert!(
        from_file
            .lines("broken")
            .contains(&"etcd-listen-address:25".into())
    );
    let arguments = ["scan", "-", "--format", "json", "--address", NEW];
    let piped = Run::of(
        sandbox
            .command()
            .args(arguments)
            .write_stdin(sandbox.read(ETCD)),
    );
    assert_eq!(piped.lines("broken"), from_file.lines("broken"));
    assert_eq!(piped.findings()[0]["locations"][0]["path"], "stdin");
}

#[test]
fn an_address_describes_one_node_only() {
    let run = Sandbox::with("incidents/s4-before").scan("node --address 10.0.0.1");
    assert!(
        run.code == 2 && run.stderr.contains("holds 3"),
        "{}",
        run.stderr
    );
}

#[test]
fn an_absolute_link_resolves_inside_the_copy() {
    let sandbox = Sandbox::with("incidents/s5-host-renamed");
    let folder = sandbox.path("node/root/var/lib/kubelet/pki");
    let (certificate, key) = certificate("system:node:cp1", &[""; 0]);
    sandbox
        .write(folder.join("dated.pem"), key + &certificate)
        .remove("node/root/var/lib/kubelet/pki/kubelet-client-current.pem");
    symlink(
        "/var/lib/kubelet/pki/dated.pem",
        folder.join("kubelet-client-current.pem"),
    )
    .unwrap();
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["kubelet-name-mismatch"]
    );
}

#[test]
fn a_link_that_was_saved_as_a_file_is_followed() {
    let sandbox = Sandbox::with("incidents/s5-host-renamed");
    let kubelet = sandbox.path("node/root/var/lib/kubelet");
    let (certificate, _) = certificate("system:node:cp1", &[""; 0]);
    std::fs::rename(&kubelet, kubelet.with_file_name("moved")).unwrap();
    sandbox
        .write("node/root/var/lib/kubelet", "moved")
        .write("node/root/var/lib/moved/pki/dated.pem", certificate)
        .write(
            "node/root/var/lib/moved/pki/kubelet-client-current.pem",
            "/var/lib/kubelet/pki/dated.pem",
        );
    assert_eq!(
        sandbox.scan("node").rules("broken"),
        ["kubelet-name-mismatch"]
    );
}

#[test]
fn a_file_that_does_not_parse_fails_the_scan_and_the_rest_is_reported() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let run = sandbox
        .replace(ETCD, "  containers:\n", "  containers: [\n")
        .scan("node");
    assert_eq!(
        (run.code, run.verdicts()),
        (2, vec!["unknown unknown no".to_owned()])
    );
    assert!(run.stderr.contains(&format!("{ETCD}:1")), "{}", run.stderr);
    assert!(run.rules("fragile").contains(&"kubelet-api-address".into()));
}

#[test]
fn nothing_recognised_is_no_pass() {
    let sandbox = Sandbox::new();
    sandbox
        .write("notes/readme.txt", "see 10.0.0.5")
        .write("empty.yaml", "");
    for path in ["notes", "empty.yaml", "nowhere"] {
        assert_eq!(sandbox.scan(path).code, 2, "{path}");
    }
}

#[test]
fn a_snapshot_and_a_database_are_read_without_a_change() {
    let sandbox = Sandbox::with("incidents/s1-api-down");
    let contents = || {
        files_in(&sandbox.path("node"))
            .iter()
            .map(|file| std::fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let before = contents();
    assert!(
        sandbox
            .scan("node")
            .rules("broken")
            .contains(&"kube-proxy-api-address".into())
    );
    assert!(
        !sandbox
            .scan("node --no-etcd")
            .rules("broken")
            .contains(&"kube-proxy-api-address".into())
    );
    assert!(before == contents());
    let snapshot = sandbox
        .copy("incidents/s2-snapshot/snapshot.db", "backup")
        .scan("backup");
    assert_eq!(
        snapshot
            .lines("fragile")
            .iter()
            .filter(|line| line.starts_with("etcd-snapshot-peer-url"))
            .count(),
        3
    );
}

#[test]
fn kubectl_is_run_only_when_asked_and_its_failure_is_no_pass() {
    let sandbox = Sandbox::with("kubeadm/repaired-with-sed");
    std::fs::rename(
        sandbox.path("node/exports/cluster.yaml"),
        sandbox.path("objects"),
    )
    .unwrap();
    let with_kubectl = |script: &str, flag: &str| {
        sandbox.write("bin/kubectl", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(
            sandbox.path("bin/kubectl"),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
        Run::of(
            sandbox
                .command()
                .env("PATH", path)
                .args(["scan", "node", "--format", "json", flag]),
        )
    };
    let answering = r#"case $2 in configmaps*) cat objects;; *) echo '{"apiVersion":"v1","kind":"List","items":[]}';; esac"#;
    assert!(
        with_kubectl(answering, "--kubectl")
            .rules("broken")
            .contains(&"kube-proxy-api-address".into())
    );
    assert!(
        !with_kubectl(answering, "--verbose")
            .rules("broken")
            .contains(&"kube-proxy-api-address".into())
    );
    let volume = "{kind: PersistentVolume, spec: {nodeAffinity: {required: {nodeSelectorTerms: \
                  [{matchExpressions: [{key: kubernetes.io/hostname, values: [gone]}]}]}}}}";
    let objects = std::fs::read_to_string(sandbox.path("objects")).unwrap();
    sandbox.write("objects", format!("{objects}---\n{volume}\n"));
    assert!(
        with_kubectl(answering, "--kubectl")
            .rules("broken")
            .contains(&"volume-node-name".into())
    );
    std::fs::copy(
        sandbox.path("objects"),
        sandbox.path("node/exports/cluster.yaml"),
    )
    .unwrap();
    assert!(
        with_kubectl(answering, "--verbose")
            .rules("fragile")
            .contains(&"volume-node-name".into())
    );
    std::fs::remove_file(sandbox.path("node/exports/cluster.yaml")).unwrap();
    let failed = with_kubectl(
        "echo 'token HUSH: connection refused' >&2; exit 1",
        "--kubectl",
    );
    assert!(
        failed.code == 2 && failed.stderr.contains("refused") && !failed.stderr.contains("HUSH"),
        "{}",
        failed.stderr
    );
}

#[test]
fn an_unread_file_leaves_another_clusters_verdict_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("kubeadm/stock", "prod")
        .copy("incidents/s5-override", "prod2");
    sandbox.write("prod2/root/etc/kubernetes/scheduler.conf", "");
    let alone = sandbox.scan("prod").verdicts();
    assert_eq!(alone, ["yes yes no"]);
    for paths in ["prod prod2", "."] {
        let together = sandbox.scan(paths).verdicts();
        assert_eq!(together[0], alone[0], "{paths}");
        assert!(together[1].starts_with("unknown"), "{together:?}");
    }
    // An archive that cannot be opened may be of any cluster that has no folder of its own.
    sandbox
        .copy("kubeadm/stock", "all/a")
        .copy("kubeadm/stock", "all/b")
        .write("all/c.tar.gz", b"\x1f\x8b");
    assert_eq!(
        sandbox.scan("all prod2").verdicts()[0],
        "unknown unknown no"
    );
}

#[test]
fn the_suggested_command_repeats_every_flag_that_says_what_to_read() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    sandbox
        .copy("formats/rule-1.toml", "my rules/database.toml")
        .write("team.toml", "");
    let flags = ["--rules", "my rules", "--config", "team.toml", "--no-etcd"];
    let run = Run::of(sandbox.command().args(["scan", "node"]).args(flags));
    let words: Vec<&str> = run.stdout.split_whitespace().collect();
    let expected = "node --no-etcd --config team.toml --rules 'my rules'";
    assert!(words.join(" ").contains(expected), "{}", run.stdout);
}

#[test]
fn etcds_log_is_read_where_its_setting_puts_it() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let log = "0000000000000000-0000000000000000.wal";
    sandbox
        .copy("etcd/db", "node/root/var/lib/etcd/member/snap/db")
        .copy(&format!("etcd/{log}"), &format!("node/root/mnt/fast/{log}"));
    let stored_address = || {
        let mut findings = sandbox.scan("node").findings().into_iter();
        let finding = findings.find(|finding| finding["rule"] == "etcd-stored-peer-url");
        finding.unwrap()["value"].clone()
    };
    // Only the log holds the update of the member's address.
    assert_eq!(stored_address(), OLD);
    sandbox.replace(
        ETCD,
        "    - etcd\n",
        "    - etcd\n    - --wal-dir=/mnt/fast\n",
    );
    assert_eq!(stored_address(), NEW);
}

#[test]
fn a_bundle_in_a_folder_is_read_or_named_whatever_it_is_called() {
    for name in ["CP2.TAR.GZ", "cp2.tar.gz.1", "ignored.tgz"] {
        let sandbox = Sandbox::with("kubeadm/stock-moved");
        sandbox
            .copy("kubeadm/stock", "all/cp1")
            .write(".git/HEAD", "")
            .write(".gitignore", "*.tgz\n");
        sandbox.run("collect made.tgz --root node/root --hostname cp2 --address 192.168.64.3/24");
        std::fs::rename(sandbox.path("made.tgz"), sandbox.path("all").join(name)).unwrap();
        assert_ne!(sandbox.scan("all").code, 0, "{name}");
        sandbox.write(format!("all/{name}"), b"BZh91AY&SY");
        assert_eq!(sandbox.scan("all").code, 2, "{name}");
    }
}

#[test]
fn a_link_to_another_part_of_the_input_is_followed() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let export = "node/exports/cluster.yaml";
    sandbox
        .write("node/saved/cluster.yaml", sandbox.read(export))
        .remove(export);
    std::os::unix::fs::symlink("../saved/cluster.yaml", sandbox.path(export)).unwrap();
    let run = sandbox.scan("node");
    assert_eq!(
        (run.code, run.verdicts()),
        (0, vec!["yes yes no".to_owned()])
    );
}
