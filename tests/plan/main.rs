//! `kdoctor plan` on captured nodes. Whether its repairs work is for `tests/cluster`, which needs root.

#![allow(clippy::unwrap_used)]

mod hostile;
mod nodes;
mod shell;

use std::fs;
use std::process::Command;

use nodes::{Nodes, SAMPLES};

const MOVE: &str = "192.168.64.2=192.168.64.3";

#[test]
fn a_moved_node_gets_every_step() {
    insta::assert_snapshot!(Nodes::sample("stock-moved").plan(&[]));
}

#[test]
fn prevention_is_written_for_this_cluster() {
    insta::assert_snapshot!(Nodes::sample("stock").plan(&["--prevent"]));
}

#[test]
fn a_healthy_node_gets_no_script() {
    for name in ["stock", "stock-repaired", "loopback-endpoint", "worker"] {
        let nodes = Nodes::sample(name);
        assert!(nodes.plan(&[]).starts_with("Nothing to repair"), "{name}");
        assert!(nodes.scripts(&[]).is_empty(), "{name}");
    }
}

#[test]
fn a_planned_move_gets_the_repair_that_the_move_itself_would() {
    let (before, after) = (Nodes::sample("stock"), Nodes::sample("stock"));
    after.give("node", &["192.168.64.3"]);
    assert_eq!(before.scripts(&["--move", MOVE]), after.scripts(&[]));
    assert_eq!(after.script_names(&[]), ["01-cp1.sh"]);
}

#[test]
fn it_asks_when_the_new_address_is_unclear() {
    let nodes = Nodes::sample("stock");
    nodes.give("node", &["192.168.64.3", "192.168.64.4"]);
    assert!(nodes.refusal(&[]).contains("--move 192.168.64.2=NEW"));
    assert!(
        nodes
            .plan(&["--move", MOVE])
            .contains("cp1 moves from 192.168.64.2 to 192.168.64.3.")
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
    let change = "192.168.64.3=192.168.64.4";
    let scripts = Nodes::sample("worker").scripts(&["--move", change]);
    assert_eq!(scripts.len(), 1);
    assert!(scripts[0].1.contains(&format!(
        "  rewrite /etc/kubernetes/kubelet.conf {change}\n"
    )));
}

#[test]
fn a_balancer_that_moves_is_followed_by_its_clients_and_the_certificate() {
    let nodes = Nodes::sample("stock");
    nodes.edit(
        "node/root/etc/kubernetes/admin.conf",
        "192.168.64.2",
        "10.9.0.1",
    );
    let script = &nodes.scripts(&["--move", "10.9.0.1=10.9.0.2"])[0].1;
    assert!(script.contains("  rewrite /etc/kubernetes/admin.conf 10.9.0.1=10.9.0.2\n"));
    assert!(script.contains("  reissue_certificate apiserver 192.168.64.2 10.9.0.2 "));
    assert!(!script.contains("reissue_certificate etcd") && !script.contains("  update_member"));
}

#[test]
fn a_loopback_fault_does_not_replace_every_loopback_address() {
    let nodes = Nodes::sample("stock");
    let manifest = "node/root/etc/kubernetes/manifests/kube-apiserver.yaml";
    nodes.edit(
        manifest,
        "--advertise-address=192.168.64.2",
        "--advertise-address=127.0.0.1",
    );
    assert!(nodes.plan(&[]).contains("Left for you"));
    assert!(
        nodes
            .scripts(&[])
            .iter()
            .all(|(_, text)| !text.contains("127.0.0.1="))
    );
}

#[test]
fn one_moved_member_keeps_its_data() {
    let scripts = Nodes::three_members(["10.0.0.1", "10.0.0.2", "10.0.0.13"]).scripts(&[]);
    let (name, text) = &scripts[0];
    assert_eq!(name, "01-cp3.sh");
    assert!(text.contains(
        "  update_member https://10.0.0.13:2380 https://10.0.0.1:2379 https://10.0.0.2:2379\n"
    ));
    assert!(!text.contains("restore_database") && !text.contains("  let_undo_restore_etcd"));
}

#[test]
fn without_quorum_every_database_is_compared_before_any_is_restored() {
    for now in [
        ["10.0.1.1", "10.0.1.2", "10.0.1.3"],
        ["10.0.0.1", "10.0.0.3", "10.0.0.2"],
    ] {
        let scripts = Nodes::three_members(now).scripts(&[]);
        let restores: Vec<_> = scripts
            .iter()
            .map(|(name, text)| (&**name, text.contains("  restore_database ")))
            .collect();
        let expected = [
            "01-cp1.sh",
            "02-cp2.sh",
            "03-cp3.sh",
            "04-cp1.sh",
            "05-cp2.sh",
            "06-cp3.sh",
        ];
        assert_eq!(
            restores,
            expected
                .into_iter()
                .zip([false, false, false, true, true, true])
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_restore_needs_every_members_files() {
    let nodes = Nodes::three_members(["10.0.1.1", "10.0.1.2", "10.0.1.3"]);
    fs::remove_dir_all(nodes.path("cp3")).unwrap();
    assert!(nodes.refusal(&[]).contains("no files from cp3"));
}

#[test]
fn after_a_swap_each_line_of_hosts_follows_its_own_node() {
    let nodes = Nodes::three_members(["10.0.0.1", "10.0.0.3", "10.0.0.2"]);
    nodes.write("cp1/root/etc/hosts", "10.0.0.2 cp2\n10.0.0.3 cp3\n");
    let script = &nodes.scripts(&[])[3].1;
    let edits: Vec<_> = script
        .lines()
        .filter(|line| line.starts_with("  rewrite") && line.contains("/etc/hosts"))
        .collect();
    assert_eq!(
        edits,
        [
            "  rewrite_named /etc/hosts cp2 10.0.0.2=10.0.0.3",
            "  rewrite_named /etc/hosts cp3 10.0.0.3=10.0.0.2"
        ]
    );
}

#[test]
fn an_external_ca_gets_steps_and_no_script() {
    let nodes = Nodes::sample("stock-moved");
    nodes.write(
        "node/bundle.json",
        r#"{"format": 1, "listed": ["/etc/kubernetes/pki"]}"#,
    );
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("have your CA sign") && plan.contains("There is no script"),
        "{plan}"
    );
    assert!(nodes.scripts(&[]).is_empty());

    let keys = r#"["/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/etcd/ca.key"]"#;
    nodes.write(
        "node/bundle.json",
        &format!(r#"{{"format": 1, "listed": ["/etc/kubernetes/pki"], "withheld": {keys}}}"#),
    );
    assert_eq!(nodes.script_names(&[]), ["01-cp1.sh"]);
}

#[test]
fn another_distribution_gets_steps_and_no_script() {
    let nodes = Nodes::sample("stock-moved");
    nodes.write("node/root/kind/version", "v1.34.3");
    let plan = nodes.plan(&[]);
    assert!(
        plan.contains("Sign the certificates again") && plan.contains("cp1 runs kind"),
        "{plan}"
    );
    assert!(nodes.scripts(&[]).is_empty());
}

#[test]
fn a_node_without_kubeadm_gets_its_edits_and_its_rules_advice() {
    let nodes = Nodes::sample("stock");
    fs::remove_dir_all(nodes.path("node")).unwrap();
    nodes.write(
        "node/root/etc/rancher/k3s/config.yaml",
        "node-ip: 10.0.0.5\n",
    );
    nodes.give("node", &["10.0.0.9"]);
    let plan = nodes.plan(&[]);
    for part in [
        r"s/\b10\.0\.0\.5\b/10.0.0.9/g",
        "Read what the rules advise",
        "systemctl restart k3s",
        "runs k3s",
    ] {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    assert!(nodes.scripts(&[]).is_empty());
}

#[test]
fn a_deleted_certificate_gets_the_sans_that_kubeadm_was_given() {
    let nodes = Nodes::sample("stock-moved");
    fs::remove_file(nodes.path("node/root/etc/kubernetes/pki/apiserver.crt")).unwrap();
    let kind = "kind: ClusterConfiguration\n";
    let extra = format!("{kind}apiServer: {{certSANs: [extra.example]}}\n");
    nodes.edit("node/root/etc/kubernetes/kubeadm-config.yaml", kind, &extra);
    assert!(
        nodes
            .plan(&[])
            .contains("--apiserver-cert-extra-sans 192.168.64.3,extra.example")
    );
    assert!(
        nodes.scripts(&[])[0]
            .1
            .contains("  reissue_certificate apiserver 192.168.64.3 extra.example ")
    );
}

#[test]
fn another_plans_scripts_are_left_alone() {
    let (nodes, folder) = (Nodes::sample("stock"), tempfile::tempdir().unwrap());
    let scripts = folder.path().to_str().unwrap();
    for _ in 0..2 {
        assert!(
            nodes
                .plan(&["--move", MOVE, "--scripts", scripts])
                .contains("Wrote 1 script")
        );
    }
    assert!(
        nodes
            .refusal(&["--move", "192.168.64.2=192.168.64.9", "--scripts", scripts])
            .contains("not of this plan")
    );
    assert!(
        fs::read_to_string(folder.path().join("01-cp1.sh"))
            .unwrap()
            .contains(MOVE)
    );
}

#[test]
#[ignore = "needs shellcheck"]
fn scripts_pass_shellcheck() {
    let mut inputs = vec![
        hostile::nodes(),
        Nodes::three_members(["10.0.0.1", "10.0.0.2", "10.0.0.13"]),
        Nodes::three_members(["10.0.0.1", "10.0.0.3", "10.0.0.2"]),
    ];
    inputs
        .extend(["stock-moved", "worker-node-ip-stale", "backup-in-manifests"].map(Nodes::sample));
    let folder = tempfile::tempdir().unwrap();
    for nodes in inputs {
        let scripts = nodes.scripts(&[]);
        assert!(!scripts.is_empty(), "a sample in {SAMPLES} needs no repair");
        for (name, text) in scripts {
            fs::write(folder.path().join("script.sh"), text).unwrap();
            let output = Command::new("shellcheck")
                .arg(folder.path().join("script.sh"))
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "{name}: {}",
                String::from_utf8_lossy(&output.stdout)
            );
        }
    }
}
