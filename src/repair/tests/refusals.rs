//! When a repair does not begin, what it leaves alone, and when it may say that it is done.

use std::fs;

use super::scene::{API_MANIFEST, Scene, with_executor};
use super::stand_in::ETCD_MANIFEST;
use crate::repair::RepairError;

#[test]
fn it_needs_the_right_node_its_new_address_and_no_other_run() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, repair) = (&scene.nodes[0], &scene.repair());
    with_executor(node, |_| {
        Ok(scene.on(0, "").expect(2, "another repair is running"))
    })
    .unwrap();
    node.give("10.0.0.1");
    assert!(matches!(
        scene.refusal(repair, 0),
        RepairError::AddressMissing(_)
    ));
    node.write("/etc/hostname", "other");
    assert!(matches!(
        scene.refusal(repair, 0),
        RepairError::WrongNode { .. }
    ));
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
    scene.take(&scene.repair(), 0).unwrap();
    let manifest = node.read(API_MANIFEST);
    assert_eq!(manifest.matches("10.0.0.1").count(), 3, "{manifest}");
    assert!(manifest.contains("'a,10.0.0.9'"));

    let settings = node.data().unwrap().objects["configmap/kubeadm-config"].to_string();
    assert!(
        settings.contains("controlPlaneEndpoint: 10.0.0.9")
            && settings.contains("'https://10.0.0.1:6443'")
    );
    assert!(
        node.data().unwrap().objects["configmap/kube-proxy"]
            .to_string()
            .contains("10.0.0.9")
    );
}

#[test]
fn what_changed_since_the_plan_is_found_by_a_new_scan() {
    let scene = Scene::new(&["10.0.0.9"]);
    let (node, repair) = (&scene.nodes[0], &scene.repair());
    node.write(
        "/home/new/.kube/config",
        node.read("/etc/kubernetes/admin.conf"),
    );
    let scheduler = "/etc/kubernetes/scheduler.conf";
    let in_latin_1 = |text: String| [b"# caf\xe9 10.0.0.1\n", text.as_bytes()].concat();
    let wanted = in_latin_1(node.read(scheduler).replace("10.0.0.1", "10.0.0.9"));
    node.write(scheduler, in_latin_1(node.read(scheduler)));
    scene.take(repair, 0).unwrap();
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
    scene.on(0, "").expect(1, "left for its owner");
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
    scene.on(0, "").expect(1, "timed out");
    assert!(
        node.failed_units.borrow().is_empty()
            && !node.read("/etc/haproxy/haproxy.cfg").contains("10.0.0.1")
    );
    node.missing.take();
    scene.on(0, "").expect(0, "Done");
}

#[test]
fn what_a_new_scan_finds_broken_is_reported() {
    let scene = Scene::new(&["10.0.0.9"]);
    scene.nodes[0].edit(
        API_MANIFEST,
        "--advertise-address=10.0.0.1",
        "--advertise-address=127.0.0.1",
    );
    let run = scene.on(0, "").expect(
        1,
        "still finds this broken: node/root/etc/kubernetes/manifests/kube-apiserver.yaml",
    );
    assert!(!run.text.contains("Done"));
}

#[test]
fn a_part_that_is_done_changes_nothing_when_it_runs_again() {
    let scene = Scene::new(&["10.0.0.9"]);
    let repair = scene.repair();
    scene.take(&repair, 0).unwrap();
    let changes = scene.nodes[0].changes.get();
    scene.take(&repair, 0).unwrap();
    assert_eq!(scene.nodes[0].changes.get(), changes);
}

#[test]
fn a_move_to_another_network_that_only_etcds_manifest_has_followed_is_no_nat() {
    let scene = Scene::new(&["10.0.2.1"]);
    scene.nodes[0].edit(ETCD_MANIFEST, "10.0.0.1", "10.0.2.1");
    scene.on(0, "").expect(0, "Done");
    assert!(scene.serves());
}

#[test]
fn done_needs_every_link_to_answer() {
    let scene = Scene::new(&["10.0.0.9"]);
    scene.nodes[0].missing.replace(vec!["port 10250"]);
    scene.on(0, "").expect(1, "the link from API server on cp1 to the kubelet on cp1 is down: 10.0.0.9:10250 does not answer");
}

#[test]
fn an_address_that_only_the_api_server_took_on_the_way_gets_its_command() {
    let scene = Scene::new(&["10.0.1.1"]);
    scene.nodes[0].edit(API_MANIFEST, "10.0.0.1", "10.0.2.1");
    scene
        .on(0, "")
        .expect(1, "run `kdoctor repair --move 10.0.2.1=10.0.1.1` there");
    scene.on(0, "--move 10.0.2.1=10.0.1.1").expect(0, "Done");
    assert!(!scene.nodes[0].read(API_MANIFEST).contains("10.0.2.1"));
}
