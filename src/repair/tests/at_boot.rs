//! What the service does at a boot, where nobody can answer a question.

use super::scene::{Scene, with_executor};
use super::stand_in::{ETCD_MANIFEST, StandIn};
use crate::repair::RepairError;

fn refusal(node: &StandIn) -> RepairError {
    let refusal = with_executor(node, |executor| executor.checked_at_boot().map(drop)).unwrap_err();
    assert_eq!(node.changes.get(), 0);
    refusal
}

#[test]
fn a_node_follows_each_new_address_and_is_left_alone_at_the_same() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    for address in ["10.0.0.9", "10.7.0.3", "10.0.0.1"] {
        node.give(address);
        let ending = with_executor(node, |executor| {
            executor.run(executor.checked_at_boot()?.unwrap())
        });
        assert_eq!(ending.unwrap().broken, []);
        assert!(
            node.read(ETCD_MANIFEST)
                .contains(&format!("https://{address}:2380"))
        );
        assert!(
            with_executor(node, |executor| executor.checked_at_boot())
                .unwrap()
                .is_none()
        );
    }
}

#[test]
fn without_a_lease_nothing_is_changed() {
    let scene = Scene::new(&["169.254.3.4"]);
    assert!(refusal(&scene.nodes[0]).to_string().contains("no address"));
}

#[test]
fn a_restore_is_left_to_a_person() {
    let scene = Scene::new(&["10.0.1.1", "10.0.1.2", "10.0.1.3"]);
    let node = &scene.nodes[0];
    node.edit(
        ETCD_MANIFEST,
        "--initial-cluster=",
        "--initial-cluster=cp2=https://10.0.0.2:2380,",
    );
    assert!(matches!(refusal(node), RepairError::MembersMissing(_)));
}

#[test]
fn the_service_runs_a_copy_that_goes_with_it() {
    let scene = Scene::new(&["10.0.0.1"]);
    let node = &scene.nodes[0];
    node.write("/home/me/kdoctor", "the program");
    let before = node.files();
    with_executor(node, |executor| {
        executor.install_service("/home/me/kdoctor")
    })
    .unwrap();
    let unit = node.read("/etc/systemd/system/kdoctor-repair.service");
    assert!(unit.contains("ExecStart=/usr/local/libexec/kdoctor repair --at-boot\n"));
    assert_eq!(node.read("/usr/local/libexec/kdoctor"), "the program");
    with_executor(node, |executor| executor.remove_service()).unwrap();
    assert_eq!(node.files(), before);
}
