//! The gate around `kubeadm upgrade`. The link `node` plays this node, and the stand-in kubeadm repoints it.

use crate::{bash, exits, project, sample};

/// Returns stderr, and kubeadm's arguments if it ran.
#[track_caller]
fn upgrade(before: &str, after: &str, kubeadm_status: &str, code: i32) -> (String, Option<String>) {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(sample(before), folder.path().join("node")).unwrap();
    let mut command = bash(folder.path());
    command
        .arg(project("deploy/kubeadm/upgrade.sh"))
        .args(["apply", "v1.34.3", "-y"]);
    command
        .env("KDOCTOR_FLAGS", "node")
        .env("NODE_AFTER", sample(after))
        .env("KUBEADM_STATUS", kubeadm_status);
    let stderr = exits(&command.output().unwrap(), code);
    (
        stderr,
        std::fs::read_to_string(folder.path().join("kubeadm-call")).ok(),
    )
}

#[test]
fn a_healthy_node_is_upgraded_with_the_given_arguments() {
    assert_eq!(
        upgrade("stock", "stock", "0", 0).1.unwrap(),
        "upgrade apply v1.34.3 -y\n"
    );
}

#[test]
fn a_broken_or_unreadable_node_is_not_upgraded() {
    assert_eq!(upgrade("stock-moved", "stock", "0", 1).1, None);
    assert_eq!(upgrade("no-such-sample", "stock", "0", 2).1, None);
}

#[test]
fn kubeadm_keeps_its_exit_code() {
    upgrade("stock", "stock", "3", 3);
}

#[test]
fn an_upgrade_that_breaks_the_node_fails() {
    assert!(
        upgrade("stock", "stock-moved", "0", 1)
            .0
            .contains("no longer passes")
    );
}
