//! What the service does at a boot, where nobody can answer a question.

use super::scene::{IN_PLACE, MOVED, Scene, with_executor};
use super::stand_in::ETCD_MANIFEST;

fn boot_at(scene: &Scene, address: &str) -> super::operator::Run {
    scene.nodes[0].give(address);
    scene.boot();
    scene.on(0, "--at-boot")
}

#[test]
fn a_node_follows_each_new_address_and_is_left_alone_at_the_same() {
    let scene = Scene::new(&["10.0.0.1"]);
    for address in ["10.0.0.9", "10.7.0.3", "10.0.0.1"] {
        boot_at(&scene, address).expect(0, "Done");
        assert!(
            scene.serves()
                && scene.nodes[0]
                    .read(ETCD_MANIFEST)
                    .contains(&format!("https://{address}:2380"))
        );
        boot_at(&scene, address).expect(0, "has not moved");
    }
}

#[test]
fn without_a_lease_nothing_is_changed() {
    let scene = Scene::new(&["10.0.0.1"]);
    boot_at(&scene, "169.254.3.4").expect(2, "no address");
    assert_eq!(scene.nodes[0].changes.get(), 0);
}

#[test]
fn a_restore_is_left_to_a_person() {
    let scene = Scene::new(&MOVED);
    scene.nodes[0].edit(
        ETCD_MANIFEST,
        "--initial-cluster=",
        "--initial-cluster=cp2=https://10.0.0.2:2380,",
    );
    scene.on(0, "--at-boot").expect(2, "quorum");
    assert_eq!(scene.nodes[0].changes.get(), 0);
}

#[test]
fn an_object_whose_address_a_lease_only_passed_through_stays() {
    let scene = Scene::new(&["10.0.0.1"]);
    for address in ["10.0.0.50", "10.0.0.1"] {
        boot_at(&scene, address);
        assert!(scene.serves());
    }
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.50");
}

#[test]
fn an_object_that_was_made_for_an_old_address_is_neither_changed_nor_reported() {
    let scene = Scene::new(&["10.0.0.1"]);
    boot_at(&scene, "10.0.0.44").expect(0, "Done");
    assert!(scene.create(0, "later", "10.0.0.1"));
    boot_at(&scene, "10.0.0.45").expect(0, "Done");
    assert_eq!(scene.leads_to(0, "later"), "10.0.0.1");
}

#[test]
fn a_clone_does_not_take_the_running_originals_member() {
    let scene = Scene::with_others(&IN_PLACE, &["10.0.0.77"]);
    for (path, (_, content)) in scene.nodes[1].files() {
        scene.nodes[3].write(&path, content);
    }
    scene
        .on(3, "--at-boot")
        .expect(2, "still answers at https://10.0.0.2:2379");
    assert_eq!(
        scene.nodes[0].data().unwrap().members[&2].peer_url,
        "https://10.0.0.2:2380"
    );
    assert_eq!(scene.nodes[3].changes.get(), 0);
}

#[test]
fn a_repair_that_a_cut_and_a_new_lease_overtake_makes_way() {
    let scene = Scene::new(&["10.0.0.9"]);
    scene.world.interrupt_at.set(Some("start kubelet"));
    scene.on(0, "--at-boot").expect(1, "stopped");
    scene.world.interrupt_at.set(None);
    boot_at(&scene, "10.0.0.10").expect(0, "takes over from");
    assert!(
        scene.nodes[0].data().unwrap().objects["configmap/kube-proxy"]
            .to_string()
            .contains("10.0.0.10")
    );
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

#[test]
fn a_packages_unit_is_only_enabled() {
    let scene = Scene::new(&["10.0.0.1"]);
    let node = &scene.nodes[0];
    node.write("/usr/lib/systemd/system/kdoctor-repair.service", "[Unit]");
    let before = node.files();
    node.write(
        "/etc/systemd/system/kdoctor-repair.service",
        "an earlier one",
    );
    with_executor(node, |executor| {
        executor.install_service("/usr/bin/kdoctor")
    })
    .unwrap();
    assert_eq!(node.files(), before);
}
