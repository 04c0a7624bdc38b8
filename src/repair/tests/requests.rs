//! One request, one journal: what resumes, what is refused, and the ways out of a repair that has stopped.

use std::os::unix::fs::MetadataExt;

use super::scene::{API_MANIFEST, MOVED, PKI, Scene, sans_in};
use super::stand_in::ETCD_MANIFEST;
use crate::repair::HANDOFF;

pub(super) const CHAIN: &str = "--move 10.0.0.50=10.0.0.51 --move 10.0.0.51=10.0.0.52";

/// Ctrl-C is pressed while a command with these words runs.
pub(super) fn interrupted(scene: &Scene, flags: &str, words: &'static str) -> super::operator::Run {
    scene.world.interrupt_at.set(Some(words));
    let run = scene.on_all(flags).expect(1, "stopped, as you asked");
    scene.world.interrupt_at.set(None);
    run
}

/// The power fails just before the repair's last change, which notes that it is finished.
fn cut_at_the_end(address: &str, flags: &str) -> Scene {
    let whole = Scene::new(&[address]);
    whole.on(0, flags).expect(0, "Done");
    let scene = Scene::new(&[address]);
    scene
        .world
        .changes_left
        .set(Some(whole.nodes[0].changes.get() - 1));
    scene.on(0, flags).expect(1, "");
    scene.boot();
    scene
}

#[test]
fn the_same_moves_again_move_nothing_twice_and_one_undo_takes_all_back() {
    let scene = cut_at_the_end("10.0.0.9", CHAIN);
    for words in ["This one goes on with it", "These moves were made by"] {
        scene.on(0, CHAIN).expect(0, words);
        assert_eq!(
            [scene.leads_to(0, "db"), scene.leads_to(0, "nas")],
            ["10.0.0.51", "10.0.0.52"]
        );
    }
    scene.on(0, "--undo --force").expect(0, "undone");
    assert_eq!(
        [scene.leads_to(0, "db"), scene.leads_to(0, "nas")],
        ["10.0.0.50", "10.0.0.51"]
    );
    assert!(!scene.nodes[0].read(ETCD_MANIFEST).contains("10.0.0.9"));
}

#[test]
fn moves_that_were_partly_made_and_abandoned_are_not_made_again() {
    let scene = cut_at_the_end("10.0.0.1", CHAIN);
    scene.on(0, "--abandon").expect(0, "closed");
    scene
        .on(0, CHAIN)
        .expect(2, "`kdoctor repair --move 10.0.0.50=10.0.0.51` makes those");
}

#[test]
fn another_request_is_refused_until_the_first_is_finished() {
    let scene = cut_at_the_end("10.0.0.9", "");
    scene
        .on(0, "--add-san more.example")
        .expect(2, "(cp1 from 10.0.0.1 to 10.0.0.9) is not finished");
    scene.on(0, "").expect(0, "Done");
    scene.on(0, "--add-san more.example").expect(0, "Done");
    assert!(
        sans_in(&scene.nodes[0].read(&format!("{PKI}/apiserver.crt"))).contains("more.example")
    );
}

#[test]
fn a_repair_from_afar_that_was_finished_on_its_node_swallows_no_flag() {
    let scene = Scene::new(&["10.0.0.9"]);
    interrupted(&scene, "", "stop kubelet");
    scene.on(0, "").expect(0, "Done on cp1");
    scene.on_all("--add-san more.example").expect(0, "Done");
    assert!(
        sans_in(&scene.nodes[0].read(&format!("{PKI}/apiserver.crt"))).contains("more.example")
    );
}

#[test]
fn ctrl_c_finishes_the_step_and_both_the_message_and_a_scan_name_the_state() {
    let scene = Scene::new(&["10.0.0.9"]);
    let is_named = || {
        scene
            .audit(&[0], &[])
            .findings()
            .any(|(_, finding)| finding.rule.id == "repair-unfinished")
    };
    interrupted(&scene, "", "stop kubelet")
        .expect(1, "copied etcd's data")
        .expect(
            1,
            "cp1 stopped at the step \"Correct the files\", and its kubelet is stopped",
        )
        .expect(1, "Finish it with `kdoctor repair`");
    assert!(is_named());
    scene.on(0, "").expect(0, "Done");
    assert!(!is_named());
}

#[test]
fn abandon_leads_on_after_edits_by_hand() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    interrupted(&scene, "", "stop kubelet");
    node.edit(
        API_MANIFEST,
        "--advertise-address=10.0.0.1",
        "--advertise-address=10.0.0.9",
    );
    scene
        .on(0, "")
        .expect(2, "close it with `kdoctor repair --abandon`");
    scene.on(0, "--abandon").expect(0, "closed");
    assert!(node.runs("kubelet"));
    scene.on(0, "").expect(0, "Done");
}

#[test]
fn half_exchanged_data_is_not_abandoned() {
    let scene = Scene::new(&MOVED);
    let repair = scene.repair();
    for index in 0..3 {
        scene.take(&repair, index).unwrap();
    }
    let cuts = scene.cuts_during(|| drop(scene.take(&repair, 3)));
    let cut = cuts
        .iter()
        .find(|cut| !cut.path().join("m0/var/lib/etcd/member").exists())
        .unwrap();
    let scene = scene.after_cut(cut);
    scene.on_all("--abandon").expect(2, "half exchanged");
    scene.on_all("").expect(0, "Done");
}

#[test]
fn a_plan_that_makes_way_leaves_no_secret_behind() {
    let scene = Scene::new(&MOVED);
    interrupted(&scene, "", "--initial-cluster-token");
    assert!(
        scene.nodes[1]
            .files()
            .keys()
            .any(|path| path.starts_with(HANDOFF))
    );
    scene.nodes[2].give("10.0.1.33");
    scene.boot();
    scene.on_all("").expect(0, "takes over from");
    assert!(
        scene
            .nodes
            .iter()
            .all(|node| !node.files().keys().any(|path| path.starts_with(HANDOFF)))
    );
}

#[test]
fn a_damaged_journal_blocks_only_its_own_undo() {
    let scene = Scene::new(&["10.0.0.1"]);
    scene.on(0, "--add-san one.example").expect(0, "Done");
    scene.nodes[0].write("/var/backups/kdoctor-0/journal.json", "{\"plan\": ");
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(5);
    std::fs::File::open(scene.nodes[0].at("/var/backups/kdoctor-0/journal.json"))
        .unwrap()
        .set_modified(later)
        .unwrap();
    scene.on(0, "--undo").expect(2, "an earlier one");
    scene.nodes[0].give("10.0.0.9");
    scene
        .on(0, "--at-boot")
        .expect(0, "kdoctor-0/journal.json is damaged");
}

#[test]
fn only_root_can_open_the_lock() {
    let scene = Scene::new(&["10.0.0.9"]);
    let etc = std::fs::File::open(scene.nodes[0].at("/etc")).unwrap();
    etc.lock().unwrap();
    scene.on(0, "").expect(0, "Done");
    for path in ["/run/kdoctor", "/run/kdoctor/lock"] {
        assert_eq!(
            scene.nodes[0].at(path).metadata().unwrap().mode() & 0o077,
            0
        );
    }
}
