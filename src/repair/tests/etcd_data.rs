//! The ways in which a restore could lose etcd's data, and does not.

use std::fs;

use super::etcd::{Data, OLD_CLUSTER};
use super::scene::{IN_PLACE, MOVED, Scene};
use super::stand_in::ETCD_MANIFEST;
use crate::repair::{Repair, RepairError};
use crate::syntax::etcd::written;

fn take(scene: &Scene, repair: &Repair, parts: std::ops::Range<usize>) {
    for index in parts {
        scene.take(repair, index).unwrap();
    }
}

#[test]
fn a_write_that_is_only_in_one_log_reaches_every_member() {
    let scene = Scene::new(&MOVED);
    // cp3's log is the longest, but its last entries are from a leader that was voted out.
    fs::write(
        scene.nodes[1].log(),
        written::log(OLD_CLUSTER, &[1, 1, 3, 3]),
    )
    .unwrap();
    fs::write(scene.nodes[2].log(), written::log(OLD_CLUSTER, &[1; 6])).unwrap();
    take(&scene, &scene.repair(), 0..6);
    for node in &scene.nodes {
        assert_eq!(node.data().unwrap().index, 4);
        assert!(
            node.files()
                .keys()
                .any(|path| path.contains("member.before."))
        );
    }
}

#[test]
fn nothing_is_restored_while_a_majority_serves() {
    let scene = Scene::new(&MOVED);
    let repair = scene.repair();
    let give_old_addresses_too = || {
        for (index, node) in scene.nodes.iter().enumerate() {
            node.give(&format!("{} {}", MOVED[index], IN_PLACE[index]));
        }
        scene.boot();
    };
    take(&scene, &repair, 0..3);
    give_old_addresses_too();
    assert!(matches!(
        scene.refusal(&repair, 0),
        RepairError::StillServing(_)
    ));
    assert!(matches!(
        scene.refusal(&repair, 3),
        RepairError::StillServing(_)
    ));
}

#[test]
fn logs_of_two_histories_are_never_compared() {
    let another_cluster: fn(&Scene) =
        |scene| fs::write(scene.nodes[0].log(), written::log(7, &[9; 9])).unwrap();
    // cp1's log wins by its term, and lacks entries that cp2 has seen committed.
    let a_fork: fn(&Scene) = |scene| {
        fs::write(scene.nodes[0].log(), written::log(OLD_CLUSTER, &[5; 3])).unwrap();
        fs::write(scene.nodes[1].log(), written::log(OLD_CLUSTER, &[3; 9])).unwrap();
        crate::syntax::etcd::LogTail::read(scene.nodes[1].log().parent().unwrap())
            .unwrap()
            .commit_all()
            .unwrap();
    };
    for part_ways in [another_cluster, a_fork] {
        let scene = Scene::new(&MOVED);
        part_ways(&scene);
        let unaware = scene.repair();
        take(&scene, &unaware, 0..1);
        assert!(matches!(
            scene.refusal(&unaware, 1),
            RepairError::TwoHistories(..)
        ));
    }
}

#[test]
fn a_restore_needs_every_report_a_whole_database_and_a_log_that_stood_still() {
    let scene = Scene::new(&MOVED);
    let repair = scene.repair();
    assert!(matches!(
        scene.refusal(&repair, 3),
        RepairError::NotCompared { .. }
    ));
    take(&scene, &repair, 0..3);
    let node = &scene.nodes[0];
    node.store(&Data {
        index: 3,
        ..node.data().unwrap()
    });
    assert!(matches!(scene.refusal(&repair, 3), RepairError::WentOn));
    let database = node
        .files()
        .into_keys()
        .find(|path| path.ends_with("cp1.db"))
        .unwrap();
    node.write(&database, "cut short");
    assert!(matches!(
        scene.refusal(&repair, 3),
        RepairError::BadHandoff(_)
    ));
}

#[test]
fn the_data_is_where_the_volume_leads_and_the_log_where_its_flag_says() {
    let scene = Scene::new(&MOVED);
    let node = &scene.nodes[0];
    let (abandoned, data) = (
        node.read(&node.database()),
        Data {
            index: 3,
            ..node.data().unwrap()
        },
    );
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
    node.store(&data);
    let (live, log) = (node.read(&node.database()), fs::read(node.log()).unwrap());
    let repair = scene.repair();
    take(&scene, &repair, 0..6);

    let backup = format!("/var/backups/kdoctor-{}/etcd/member", repair.plan);
    assert_eq!(node.read(&format!("{backup}/snap/db")), live);
    assert_eq!(
        fs::read(node.at(&format!("{backup}/wal/0-0.wal"))).unwrap(),
        log
    );
    assert!(
        scene.serves() && node.data().unwrap().index == 3 && fs::read(node.log()).unwrap() != log
    );
    assert_eq!(node.read("/var/lib/etcd/member/snap/db"), abandoned);
}

#[test]
fn an_old_etcd_is_restored_with_etcdctl_and_no_bump() {
    let scene = Scene::new(&MOVED);
    scene.nodes[0]
        .missing
        .replace(vec!["etcdutl", "--bump-revision"]);
    take(&scene, &scene.repair(), 0..6);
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
    node.missing.replace(vec!["crictl"]);
    scene.on(0, "").expect(2, "neither ctr nor crictl");
    node.missing.take();
    scene.on(0, "").expect(0, "Done");
    let stop = "crictl --runtime-endpoint unix:///var/run/cri-dockerd.sock stop --timeout 3 etcd";
    assert!(node.commands.borrow().iter().any(|command| command == stop));
}

#[test]
fn data_that_a_process_still_holds_is_not_touched() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    // The runtime knows of no etcd, and one runs all the same.
    node.running.borrow_mut().remove("etcd");
    let mut files = node.files();
    scene.on(0, "").expect(1, "a process still holds");
    files.retain(|path, file| node.files().get(path) != Some(file));
    assert!(files.is_empty());
}
