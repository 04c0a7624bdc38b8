//! When a repair does not begin, what it leaves alone, and when it may say that it is done.

use std::fs;

use super::scene::{Scene, undo, with_executor};
use crate::repair::error::RepairError;
use crate::repair::execute::executor::Beginning;

const API_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";

#[test]
fn it_needs_the_right_node_its_new_address_and_no_other_run() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, part) = (&scene.nodes[0], &scene.parts()[0]);
    assert!(matches!(
        with_executor(node, |_| Ok(scene.refusal(part))),
        Ok(RepairError::Busy)
    ));
    node.give("10.0.0.1");
    assert!(matches!(
        scene.refusal(part),
        RepairError::AddressMissing(_)
    ));
    node.write("/etc/hostname", "other");
    assert!(matches!(scene.refusal(part), RepairError::WrongNode { .. }));
}

#[test]
fn a_token_issuer_an_image_and_a_comment_keep_their_address() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.edit(
        API_MANIFEST,
        "https://kubernetes.default.svc.cluster.local",
        "https://10.0.0.1:6443 # was 10.0.0.1",
    );
    node.edit(
        API_MANIFEST,
        "image: registry.k8s.io",
        "image: 10.0.0.1:5000",
    );
    node.edit(
        API_MANIFEST,
        "    name: kube-apiserver\n",
        "    name: kube-apiserver\n    env: [{name: NO_PROXY, value: 'a,10.0.0.1'}]\n",
    );
    scene.take(&scene.parts()[0]).unwrap();
    let manifest = node.read(API_MANIFEST);
    assert_eq!(manifest.matches("10.0.0.1").count(), 3, "{manifest}");
    assert!(manifest.contains("'a,10.0.0.9'"));

    let settings = scene.world.borrow().configmaps["kubeadm-config"].to_string();
    assert!(
        settings.contains("controlPlaneEndpoint: 10.0.0.9")
            && settings.contains("'https://10.0.0.1:6443'")
    );
    assert!(
        scene.world.borrow().configmaps["kube-proxy"]
            .to_string()
            .contains("10.0.0.9")
    );
}

#[test]
fn what_changed_since_the_plan_is_found_by_a_new_scan() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, part) = (&scene.nodes[0], &scene.parts()[0]);
    node.write(
        "/home/new/.kube/config",
        node.read("/etc/kubernetes/admin.conf"),
    );
    let scheduler = "/etc/kubernetes/scheduler.conf";
    let in_latin_1 = |text: String| [b"# caf\xe9 10.0.0.1\n", text.as_bytes()].concat();
    let wanted = in_latin_1(node.read(scheduler).replace("10.0.0.1", "10.0.0.9"));
    node.write(scheduler, in_latin_1(node.read(scheduler)));
    scene.take(part).unwrap();
    assert!(node.read("/home/new/.kube/config").contains("10.0.0.9"));
    assert_eq!(fs::read(node.at(scheduler)).unwrap(), wanted);
}

#[test]
fn nothing_is_written_through_a_users_link() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    let text = node.read("/etc/kubernetes/admin.conf");
    node.write("/srv/config", &text);
    fs::create_dir_all(node.at("/home/user")).unwrap();
    std::os::unix::fs::symlink("../../srv", node.at("/home/user/.kube")).unwrap();
    let part = &scene.parts()[0];
    with_executor(node, |executor| executor.run(executor.prepare(part)?)).unwrap();
    assert_eq!(node.read("/srv/config"), text);
}

#[test]
fn a_failed_balancer_is_started_and_the_endpoint_must_answer() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.write(
        "/etc/haproxy/haproxy.cfg",
        "listen api\n  bind 10.0.0.1:8443\n  server cp1 10.0.0.1:6443\n",
    );
    node.failed_units.replace(vec!["haproxy".to_owned()]);
    node.missing.replace(vec!["the endpoint"]);
    let part = &scene.parts()[0];
    assert!(matches!(
        scene.take(part),
        Err(RepairError::TimedOut { .. })
    ));
    assert!(
        node.failed_units.borrow().is_empty()
            && !node.read("/etc/haproxy/haproxy.cfg").contains("10.0.0.1")
    );
    node.missing.take();
    scene.take(part).unwrap();
}

#[test]
fn what_a_new_scan_finds_broken_is_reported() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.edit(
        API_MANIFEST,
        "--advertise-address=10.0.0.1",
        "--advertise-address=127.0.0.1",
    );
    let part = &scene.parts()[0];
    let ending = with_executor(node, |executor| executor.run(executor.prepare(part)?)).unwrap();
    assert!(
        ending
            .broken
            .iter()
            .any(|left| left.place.contains("kube-apiserver.yaml"))
    );
}

#[test]
fn a_second_run_changes_nothing_and_an_undo_spares_a_later_edit() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, part) = (&scene.nodes[0], &scene.parts()[0]);
    scene.take(part).unwrap();
    let changes = node.changes.get();
    assert_eq!(
        with_executor(node, |executor| Ok(executor.prepare(part)?.start)).unwrap(),
        Beginning::AlreadyDone
    );
    scene.take(part).unwrap();
    assert_eq!(node.changes.get(), changes);

    node.edit(API_MANIFEST, "v1.34", "v1.35");
    assert!(matches!(
        undo(node),
        Err(RepairError::ChangedSinceRepair(..))
    ));
    assert_eq!(node.changes.get(), changes);
}

#[test]
fn the_last_three_backups_are_kept_and_nobody_elses_is_touched() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.write("/var/backups/kdoctor-of-a-script/files/etc/hosts", "");
    let mut backups = Vec::new();
    for address in ["10.0.0.9", "10.0.0.1", "10.0.0.9", "10.0.0.7"] {
        node.give(address);
        backups = scene.take(&scene.parts()[0]).unwrap().backups;
    }
    assert_eq!(fs::read_dir(node.at("/var/backups")).unwrap().count(), 4);
    let original = |backup: &String| {
        node.read(&format!("{backup}/files/etc/kubernetes/admin.conf"))
            .contains("10.0.0.9")
    };
    assert_eq!(
        backups.iter().map(original).collect::<Vec<_>>(),
        [true, false, true]
    );
}
