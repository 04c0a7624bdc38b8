//! The cluster's objects: what is patched, when, and what happens when the API refuses.

use super::scene::Scene;

const DB_MOVES: &str = "--move 10.0.0.50=10.0.0.60";

#[test]
fn only_the_field_changes_and_it_keeps_its_owner() {
    let scene = Scene::new(&["10.0.0.1"]);
    let db = || scene.nodes[0].data().unwrap().objects["endpoints/db"].to_string();
    let before = db();
    scene.on(0, DB_MOVES).expect(0, "Done");
    assert_eq!(db(), before.replace("10.0.0.50", "10.0.0.60"));
    scene.on(0, "--undo").expect(0, "undone");
    assert_eq!(db(), before);
}

#[test]
fn workloads_are_patched_once_the_worker_with_the_webhook_is_back() {
    let scene = Scene::with_worker();
    scene.world.webhook_on.set(Some(1));
    scene
        .on_all(DB_MOVES)
        .expect(0, "Done. A new scan of every node is clean.");
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.60");
}

#[test]
fn an_object_that_is_refused_is_listed_and_the_rest_go_on() {
    let scene = Scene::new(&["10.0.0.9"]);
    let moves = format!("{DB_MOVES} --move 10.0.0.51=10.0.0.61");
    scene.world.denied.set(Some("endpoints/db"));
    scene
        .on(0, &moves)
        .expect(1, "endpoints/db The API refused: admission webhook denied");
    assert!(scene.serves() && scene.leads_to(0, "nas") == "10.0.0.61");
    scene.world.denied.set(None);
    scene.on(0, &moves).expect(0, "Done");
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.60");
}

#[test]
fn encryption_at_rest_hides_no_object() {
    let scene = Scene::new(&["10.0.0.1"]);
    scene.world.is_encrypted.set(true);
    scene.on(0, DB_MOVES).expect(0, "objects are encrypted");
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.60");
}

#[test]
fn a_remembered_move_reports_and_patches_only_when_it_is_given_again() {
    let scene = Scene::new(&["10.0.0.1"]);
    // As the first format has it, with no time.
    scene.nodes[0].write("/var/lib/kdoctor/moves", "10.0.0.50=10.0.0.60\n");
    scene.on(0, "").expect(1, DB_MOVES);
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.50");
    scene.on(0, DB_MOVES).expect(0, "Done");
    assert_eq!(scene.leads_to(0, "db"), "10.0.0.60");
}
