//! When a plan edits etcd's member list, when it restores, and from whose data.

use std::fs;
use std::process::Command;

use crate::nodes::Nodes;

const UNMOVED: [&str; 3] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
const MOVED: [&str; 3] = ["10.0.1.1", "10.0.1.2", "10.0.1.3"];
const BUMPED: u64 = 1_000_000_002;

#[test]
fn one_moved_member_keeps_its_data() {
    let nodes = Nodes::three_members(["10.0.0.1", "10.0.0.2", "10.0.0.13"]);
    let plan = nodes.plan(&[]);
    assert_eq!(nodes.order(&[]), ["cp3"]);
    assert!(plan.contains("--endpoints=https://10.0.0.1:2379,https://10.0.0.2:2379 "));
    assert!(
        plan.contains("--peer-urls=https://10.0.0.13:2380") && !plan.contains("snapshot restore")
    );
}

#[test]
fn without_quorum_every_log_is_compared_before_any_member_is_restored() {
    for now in [MOVED, ["10.0.0.1", "10.0.0.3", "10.0.0.2"]] {
        let plan = Nodes::three_members(now).plan(&[]);
        let restores: Vec<bool> = plan
            .split("\nOn cp")
            .skip(1)
            .map(|turn| turn.contains("snapshot restore"))
            .collect();
        assert_eq!(restores, [false, false, false, true, true, true]);
    }
}

#[test]
fn a_restore_needs_every_members_files() {
    let nodes = Nodes::three_members(MOVED);
    fs::remove_dir_all(nodes.path("cp3")).unwrap();
    assert!(nodes.refusal(&[]).contains("no files from cp3"));
}

#[test]
fn a_higher_revision_from_a_lone_restore_does_not_roll_the_majority_back() {
    let nodes = Nodes::three_members(UNMOVED);
    nodes.give_data(1, 8, &[1, 2, 3], BUMPED);
    nodes.give_data(2, 7, &[1, 2, 3], 302);
    nodes.give_data(3, 7, &[1, 2, 3], 302);
    let plan = nodes.plan(&[]);
    assert_eq!(nodes.order(&[]), ["cp1"]);
    assert!(
        plan.contains("member remove 1\n") && !plan.contains("snapshot restore"),
        "{plan}"
    );
}

#[test]
fn it_asks_whose_data_to_keep_when_both_sides_may_have_taken_writes() {
    let nodes = Nodes::three_members(UNMOVED);
    nodes.give_data(1, 8, &[1], BUMPED);
    nodes.give_data(2, 7, &[1, 2, 3], 302);
    nodes.give_data(3, 7, &[1, 2, 3], 302);
    assert!(nodes.refusal(&[]).contains("--etcd-from NODE"));
    assert_eq!(nodes.order(&["--etcd-from", "cp2"]), ["cp1"]);
    assert_eq!(nodes.order(&["--etcd-from", "cp1"]).len(), 6);
}

#[test]
fn members_that_may_meet_by_name_are_not_restored_unasked() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/incidents/s4-swapped");
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp")
            .args(["-r", sample])
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let nodes = Nodes::in_folder(folder);
    assert_eq!(nodes.scan("json", &[])["verdicts"][0]["quorum"], "lost");
    nodes.write(
        "s4-swapped/cp1/root/etc/hosts",
        "172.18.0.2 cp1 api.lab.test\n172.18.0.4 cp2\n172.18.0.3 cp3\n",
    );
    assert_eq!(nodes.scan("json", &[])["verdicts"][0]["quorum"], "kept");
    assert!(!nodes.plan(&[]).contains("snapshot restore"));
}

#[test]
fn it_warns_of_an_etcd_that_would_forget_the_update_at_3_6() {
    let nodes = Nodes::sample("stock-moved");
    assert!(!nodes.plan(&[]).contains("only in its log"));
    nodes.edit(
        "node/root/etc/kubernetes/manifests/etcd.yaml",
        "/etcd:3.6.",
        "/etcd:3.5.",
    );
    assert!(nodes.plan(&[]).contains("only in its log"));
}

#[test]
fn two_that_swapped_gather_around_a_third_that_resolves_their_names() {
    let nodes = Nodes::three_members(["10.0.0.1", "10.0.0.3", "10.0.0.2"]);
    nodes.write("cp1/root/etc/hosts", "10.0.0.3 cp2\n10.0.0.2 cp3\n");
    assert_eq!(nodes.order(&[]), ["cp2", "cp3"]);
}
