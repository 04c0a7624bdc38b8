//! Several nodes at once, and changes that have not happened yet.

use crate::sandbox::Sandbox;

const SWAP: &str = "--move 172.18.0.3=172.18.0.4 --move 172.18.0.4=172.18.0.3";

#[test]
fn quorum_follows_the_members_that_moved() {
    let sandbox = Sandbox::with("incidents/s4-before");
    let quorum = |moves: &str| {
        sandbox.scan(&format!("node {moves}")).json()["verdicts"][0]["quorum"].clone()
    };
    assert_eq!(quorum(""), "kept");
    assert_eq!(quorum("--move 172.18.0.4=172.18.0.14"), "kept");
    assert_eq!(quorum(SWAP), "lost");
    assert_eq!(
        Sandbox::with("incidents/s4-swapped").scan("node").json()["verdicts"][0]["quorum"],
        "lost"
    );
}

#[test]
fn a_swap_blames_the_two_nodes_and_not_the_third() {
    let run = Sandbox::with("incidents/s4-before").scan(&format!("node {SWAP}"));
    let mut nodes: Vec<_> = run
        .findings()
        .iter()
        .filter(|f| f["state"] == "broken")
        .map(|f| f["node"].to_string())
        .collect();
    nodes.sort();
    nodes.dedup();
    assert_eq!(nodes, ["\"cp2\"", "\"cp3\""]);
}

#[test]
fn a_move_predicts_what_the_real_one_broke() {
    let before = Sandbox::with("kubeadm/stock");
    let predicted = before
        .remove("node/exports")
        .scan("node --move 192.168.64.2=192.168.64.3");
    assert_eq!(
        predicted.lines("broken"),
        Sandbox::with("kubeadm/stock-moved")
            .scan("node")
            .lines("broken")
    );
}

#[test]
fn a_move_that_cannot_be_meant_is_pointed_out() {
    let sandbox = Sandbox::with("kubeadm/stock");
    assert!(
        sandbox
            .run("scan node --move 10.9.9.9=10.9.9.8")
            .stdout
            .contains("10.9.9.9 is nowhere in the input")
    );
    assert_eq!(
        sandbox
            .run("scan node --move 10.0.0.1=10.0.0.2 --move 10.0.0.1=10.0.0.3")
            .code,
        2
    );
    assert_eq!(sandbox.run("scan node --move 10.0.0.1").code, 2);
}

#[test]
fn staging_is_never_compared_with_production() {
    let sandbox = Sandbox::new();
    // The second pair has one authority and one node name, and differs only in its objects' uids.
    sandbox
        .copy("kubeadm/stock", "repo/staging")
        .copy("incidents/s4-before", "repo/production");
    sandbox
        .copy("kubeadm/stock/exports", "lists/a")
        .copy("kubeadm/loopback-endpoint/exports", "lists/b");
    for (both, parts) in [
        ("repo", ["repo/staging", "repo/production"]),
        ("lists", ["lists/a", "lists/b"]),
    ] {
        let mut apart = parts.map(|part| sandbox.scan(part).substance()).concat();
        apart.sort();
        assert_eq!(sandbox.scan(both).substance(), apart);
        assert_eq!(sandbox.scan(both).verdicts().len(), 2);
    }
}

#[test]
fn a_worker_learns_from_its_control_planes_bundle_that_it_moved() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("kubeadm/worker", "w1")
        .copy("kubeadm/stock-repaired", "cp1");
    sandbox.replace(
        "w1/root/etc/kubernetes/kubelet.conf",
        "192.168.64.3",
        "192.168.64.2",
    );
    assert_eq!(sandbox.scan("w1").code, 0);
    assert_eq!(
        sandbox.scan("w1 cp1").rules("broken"),
        ["kubelet-api-address"]
    );
}

/// The data is a real etcd 3.5.16's after `member update` from .2 to .3. Its database still says .2.
#[test]
fn a_member_update_is_read_from_the_log_and_the_database_alone_proves_nothing() {
    let (sandbox, member) = (
        Sandbox::with("kubeadm/stock-repaired"),
        "node/root/var/lib/etcd/member",
    );
    let stored = || {
        let findings = sandbox.scan("node").findings();
        let finding = findings
            .iter()
            .find(|finding| finding["rule"] == "etcd-stored-peer-url")
            .unwrap();
        format!(
            "{} {} {}",
            finding["state"], finding["value"], finding["current"]
        )
    };
    sandbox.copy("etcd/db", &format!("{member}/snap/db"));
    assert_eq!(stored(), r#""fragile" "192.168.64.2" null"#);
    for file in [
        "wal/0000000000000000-0000000000000000.wal",
        "snap/0000000000000002-0000000000000006.snap",
    ] {
        sandbox.copy(
            &format!("etcd/{}", file.split_once('/').unwrap().1),
            &format!("{member}/{file}"),
        );
        assert_eq!(stored(), r#""fragile" "192.168.64.3" null"#);
    }
}

#[test]
fn a_fleet_tells_one_finding_once() {
    let sandbox = Sandbox::new();
    for number in 0..30 {
        let node = format!("fleet/w{number}");
        sandbox
            .copy("kubeadm/worker-node-ip-stale", &node)
            .remove(&format!("{node}/root/var/lib/kubelet/pki"));
        sandbox.write(format!("{node}/root/etc/hostname"), format!("w{number}"));
        sandbox.write(
            format!("{node}/root/etc/default/kubelet"),
            format!("KUBELET_EXTRA_ARGS=--node-ip=10.1.1.{}", number + 1),
        );
    }
    let report = sandbox.run("scan fleet").stdout;
    assert_eq!(report.matches("[kubelet-node-ip]").count(), 1, "{report}");
    assert!(
        report.contains("30 nodes") && report.contains("and 27 more"),
        "{report}"
    );
    assert_eq!(sandbox.scan("fleet").lines("broken").len(), 30);
}
