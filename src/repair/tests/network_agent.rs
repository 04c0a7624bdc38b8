//! flannel has recorded the address that its node had.

use super::programs::FLANNELS_RECORD;
use super::scene::Scene;

fn moved_with_flannel() -> Scene {
    let scene = Scene::with_worker();
    let mut data = scene.nodes[0].data().unwrap();
    data.objects.get_mut("node/cp1").unwrap()["metadata"]["annotations"][FLANNELS_RECORD] =
        "10.0.0.1".into();
    scene.nodes[0].store(&data);
    scene
}

#[test]
fn its_pod_is_replaced_before_the_repair_is_done() {
    let scene = moved_with_flannel();
    scene
        .on_all("")
        .expect(0, "deleted pod/flannel")
        .expect(0, "Done.");
    let objects = scene.nodes[0].data().unwrap().objects;
    assert_eq!(
        objects["node/cp1"]["metadata"]["annotations"][FLANNELS_RECORD],
        "10.0.0.9"
    );
}

#[test]
fn a_record_that_does_not_follow_is_not_done() {
    let scene = moved_with_flannel();
    scene.nodes[0].missing.borrow_mut().push("flannel");
    let run = scene
        .on_all("")
        .expect(1, "The pod network sends traffic for cp1 to 10.0.0.1");
    assert!(!run.text.contains("Done."), "{}", run.text);
}
