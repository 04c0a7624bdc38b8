//! The ways in which a repair could lose etcd's data, and does not.

use std::fs;

use super::programs::{OLD_CLUSTER, RESTORED_CLUSTER};
use super::scene::{DATABASE, LOG, Scene, with_executor};
use super::stand_in::ETCD_MANIFEST;
use crate::repair::host::disk::Disk;
use crate::repair::{NodePart, RepairError};
use crate::syntax::etcd::written;

const MOVED: [&str; 3] = ["10.0.1.1", "10.0.1.2", "10.0.1.3"];

/// Two restored members serve the third.
fn restore(scene: &Scene, parts: &[NodePart]) {
    for (index, part) in parts.iter().enumerate() {
        scene.world.borrow_mut().serving = (index == 5).then_some(RESTORED_CLUSTER);
        scene.take(part).unwrap();
    }
}

#[test]
fn a_write_that_is_only_in_one_log_reaches_every_member() {
    let scene = Scene::new(&MOVED);
    // cp3's log is the longest, but its last entries are from a leader that was voted out.
    scene.nodes[1].write(LOG, written::log(OLD_CLUSTER, &[1, 1, 2, 2]));
    scene.nodes[2].write(LOG, written::log(OLD_CLUSTER, &[1, 1, 1, 1, 1, 1]));
    restore(&scene, &scene.parts());
    for node in &scene.nodes {
        assert_eq!(node.read(DATABASE), "4 writes");
        assert!(
            node.files()
                .values()
                .any(|(_, content)| content.starts_with(b"the database of"))
        );
    }
}

#[test]
fn nothing_is_restored_while_a_majority_serves() {
    let scene = Scene::new(&MOVED);
    let parts = scene.parts();
    scene.world.borrow_mut().serving = Some(OLD_CLUSTER);
    assert!(matches!(
        scene.refusal(&parts[0]),
        RepairError::StillServing(_)
    ));

    scene.world.borrow_mut().serving = None;
    restore(&scene, &parts[..3]);
    scene.world.borrow_mut().serving = Some(OLD_CLUSTER);
    assert!(matches!(
        scene.refusal(&parts[3]),
        RepairError::StillServing(_)
    ));
}

#[test]
fn repair_asks_etcd_before_it_plans_a_restore() {
    let scene = Scene::new(&MOVED);
    let input = scene.input(&[OLD_CLUSTER; 3]);
    let parts = || {
        with_executor(&scene.nodes[0], |executor| executor.plan(&input))
            .unwrap()
            .procedures
            .len()
    };
    assert_eq!(parts(), 6);
    scene.world.borrow_mut().serving = Some(OLD_CLUSTER);
    assert_eq!(parts(), 3);
}

#[test]
fn a_member_that_was_restored_alone_joins_the_two_that_serve() {
    let scene = Scene::new(&["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    scene.world.borrow_mut().serving = Some(OLD_CLUSTER);
    let parts = scene.parts_with(&[RESTORED_CLUSTER, OLD_CLUSTER, OLD_CLUSTER]);
    assert_eq!(parts.len(), 1);
    scene.take(&parts[0]).unwrap();
    assert_eq!(
        Vec::from_iter(scene.world.borrow().members.keys().copied()),
        [2, 3, 99]
    );
    assert!(!scene.nodes[0].at(DATABASE).exists());
    assert!(
        scene.nodes[0]
            .read(ETCD_MANIFEST)
            .contains("--initial-cluster-state=existing")
    );
}

#[test]
fn logs_of_two_clusters_are_never_compared() {
    let scene = Scene::new(&MOVED);
    scene.nodes[0].write(LOG, written::log(7, &[9; 9]));
    let unaware = scene.parts();
    scene.take(&unaware[0]).unwrap();
    assert!(matches!(
        scene.refusal(&unaware[1]),
        RepairError::TwoHistories(..)
    ));

    restore(&scene, &scene.parts_with(&[7, OLD_CLUSTER, OLD_CLUSTER]));
    assert_eq!(scene.nodes[0].read(DATABASE), "2 writes");
}

#[test]
fn a_restore_needs_every_offer_a_whole_database_and_a_log_that_stood_still() {
    let scene = Scene::new(&MOVED);
    let parts = scene.parts();
    assert!(matches!(
        scene.refusal(&parts[3]),
        RepairError::NotCompared { .. }
    ));
    restore(&scene, &parts[..3]);
    let node = &scene.nodes[0];
    node.write(LOG, written::log(OLD_CLUSTER, &[1, 1, 1]));
    assert!(matches!(scene.refusal(&parts[3]), RepairError::WentOn));
    let database = node
        .files()
        .into_keys()
        .find(|path| path.ends_with("cp1.db"))
        .unwrap();
    node.write(&database, "cut short");
    assert!(matches!(
        scene.refusal(&parts[3]),
        RepairError::BadHandoff(_)
    ));
}

#[test]
fn the_data_is_where_the_volume_leads_and_the_log_where_its_flag_says() {
    let scene = Scene::new(&MOVED);
    let node = &scene.nodes[0];
    node.edit(
        ETCD_MANIFEST,
        " path: /var/lib/etcd",
        " path: /var/lib/live",
    );
    node.edit(
        ETCD_MANIFEST,
        "- etcd\n",
        "- etcd\n    - --wal-dir=/var/lib/etcd/log\n",
    );
    node.write("/var/lib/live/member/snap/db", "live");
    let log = written::log(OLD_CLUSTER, &[1, 1, 1]);
    node.write("/var/lib/live/log/0-0.wal", &log);
    let parts = scene.parts();
    restore(&scene, &parts);

    let backup = format!(
        "/var/backups/kdoctor-{}/etcd/member",
        parts[0].position.plan
    );
    assert_eq!(node.read(&format!("{backup}/snap/db")), "live");
    assert_eq!(
        fs::read(node.at(&format!("{backup}/wal/0-0.wal"))).unwrap(),
        log
    );
    assert_eq!(node.read("/var/lib/live/member/snap/db"), "3 writes");
    assert_eq!(
        fs::read(node.at("/var/lib/live/log/0-0.wal")).unwrap(),
        written::log(RESTORED_CLUSTER, &[1])
    );
    assert_eq!(node.read(DATABASE), "the database of cp1");
}

#[test]
fn an_old_etcd_is_restored_with_etcdctl_and_no_bump() {
    let scene = Scene::new(&MOVED);
    scene.nodes[0]
        .missing
        .replace(vec!["etcdutl", "--bump-revision"]);
    restore(&scene, &scene.parts());
    let restored_with = |index: usize| {
        let commands = scene.nodes[index].commands.borrow();
        let command = commands
            .iter()
            .find(|command| command.contains("--initial-cluster-token"))
            .unwrap();
        (
            command.contains(" etcdutl "),
            command.contains("--bump-revision"),
        )
    };
    assert_eq!(
        [restored_with(0), restored_with(1)],
        [(false, false), (true, true)]
    );
}

#[test]
fn containers_are_stopped_in_the_kubelets_own_runtime() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.edit(
        "/var/lib/kubelet/config.yaml",
        "unix:///var/run/containerd/containerd.sock",
        "",
    );
    node.edit(
        "/var/lib/kubelet/instance-config.yaml",
        "containerd/containerd.sock",
        "cri-dockerd.sock",
    );
    let part = &scene.parts()[0];
    node.missing.replace(vec!["crictl"]);
    assert!(matches!(scene.refusal(part), RepairError::NoRuntime(_)));
    node.missing.take();
    scene.take(part).unwrap();
    let stop = "crictl --runtime-endpoint unix:///var/run/cri-dockerd.sock stop --timeout 3 etcd";
    assert!(node.commands.borrow().iter().any(|command| command == stop));
}

#[test]
fn data_that_a_process_still_holds_is_not_touched() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    // The runtime knows of no etcd, and one runs all the same.
    node.containers.borrow_mut().remove("etcd");
    assert!(Disk(node).lock(DATABASE).unwrap().is_none());
    let files = node.files();
    assert!(matches!(
        scene.take(&scene.parts()[0]),
        Err(RepairError::EtcdRunning(_))
    ));
    assert!(node.files() == files);
}
