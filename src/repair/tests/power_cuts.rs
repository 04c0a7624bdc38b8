//! The power fails before each single change of a repair: every rename, removal and command, the journal's too. The
//! repair must then finish with the files of an undisturbed one, and an undo must give back the original ones.

use super::programs::{OLD_CLUSTER, RESTORED_CLUSTER};
use super::scene::{LOG, PKI, Scene, sans_in, undo, with_executor};
use super::stand_in::{ETCD_MANIFEST, FileContents, StandIn};
use crate::repair::{HANDOFF, NodePart, RepairError};

fn lone_node() -> (Scene, NodePart) {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    let manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml";
    node.write(&format!("{manifest}.bak"), node.read(manifest));
    for end in ["crt", "key"] {
        std::fs::remove_file(node.at(&format!("{PKI}/etcd/server.{end}"))).unwrap();
    }
    let part = scene.parts().remove(0);
    (scene, part)
}

fn three_moved(part: usize) -> (Scene, NodePart) {
    let scene = Scene::new(&["10.0.1.1", "10.0.1.2", "10.0.1.3"]);
    let node = &scene.nodes[0];
    node.edit(
        ETCD_MANIFEST,
        "- etcd\n",
        "- etcd\n    - --wal-dir=/var/lib/etcd/log\n",
    );
    std::fs::rename(node.at(LOG).parent().unwrap(), node.at("/var/lib/etcd/log")).unwrap();
    let mut parts = scene.parts();
    for earlier in &parts[..part] {
        scene.take(earlier).unwrap();
    }
    (scene, parts.remove(part))
}

fn stray_member() -> (Scene, NodePart) {
    let scene = Scene::new(&["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    scene.world.borrow_mut().serving = Some(OLD_CLUSTER);
    let part = scene
        .parts_with(&[RESTORED_CLUSTER, OLD_CLUSTER, OLD_CLUSTER])
        .remove(0);
    (scene, part)
}

/// A new key and a signature differ each time, so of such a certificate only the SANs compare.
fn comparable(node: &StandIn, original: &FileContents) -> FileContents {
    let mut files = node.files();
    for (path, file) in &mut files {
        let is_new = original.get(path) != Some(file);
        if is_new && path.ends_with(".crt") {
            file.1 = sans_in(std::str::from_utf8(&file.1).unwrap()).into_bytes();
        } else if path.ends_with(".key") && !original.contains_key(path) {
            file.1.clear();
        }
    }
    files
}

fn assert_same(found: &FileContents, wanted: &FileContents, cut: usize) {
    let differing: Vec<&String> = found
        .keys()
        .chain(wanted.keys())
        .filter(|path| found.get(*path) != wanted.get(*path))
        .collect();
    assert!(differing.is_empty(), "after cut {cut}: {differing:?}");
}

/// A plain `kdoctor repair` finds the journal, and a script brings its part again. The cuts take turns at the two.
fn resume(node: &StandIn, part: &NodePart, cut: usize) {
    let ending = with_executor(node, |executor| match executor.interrupted()? {
        Some(checked) if cut.is_multiple_of(2) => executor.run(checked),
        _ => executor.run(executor.prepare(part)?),
    });
    assert_eq!(
        ending
            .unwrap_or_else(|error| panic!("cut {cut}: {error}"))
            .broken,
        []
    );
}

fn survives_every_cut((scene, part): (Scene, NodePart)) {
    let node = scene.node_of(&part);
    let (original, old_world) = (node.files(), scene.world.borrow().clone());
    let cuts = node.cuts_during(|| drop(scene.take(&part).unwrap()));
    let (repaired, new_world) = (comparable(node, &original), scene.world.borrow().clone());
    assert!(cuts.len() > 20 && repaired != original);
    let mut undone = original.clone();
    undone.retain(|path, _| !path.starts_with(HANDOFF));
    // A member that has left the list is not put back in it.
    let has_left = !new_world.members.keys().eq(old_world.members.keys());

    for (number, cut) in cuts.iter().enumerate() {
        let (_folder, resumed) = cut.boot(&node.address.borrow());
        resume(&resumed, &part, number);
        assert_same(&comparable(&resumed, &original), &repaired, number);
        assert_eq!(*resumed.world.borrow(), new_world, "cut {number}");

        let (_folder, reverted) = cut.boot(&node.address.borrow());
        match undo(&reverted) {
            // The cut came before the journal was there.
            Err(RepairError::NothingToUndo) => assert_eq!(number, 0),
            outcome => outcome.unwrap_or_else(|error| panic!("cut {number}: {error}")),
        }
        let mut files = reverted.files();
        files.retain(|path, _| !path.contains(".undone."));
        assert_same(&files, &undone, number);
        assert!(
            has_left || *reverted.world.borrow() == old_world,
            "cut {number}"
        );
    }
}

#[test]
fn a_lone_nodes_repair() {
    survives_every_cut(lone_node());
}

#[test]
fn the_first_round_of_a_restore() {
    survives_every_cut(three_moved(0));
}

#[test]
fn the_second_round_of_a_restore() {
    survives_every_cut(three_moved(3));
}

#[test]
fn a_member_that_joins_again() {
    survives_every_cut(stray_member());
}

#[test]
fn an_undo() {
    let (scene, part) = lone_node();
    let node = &scene.nodes[0];
    let (original, world) = (node.files(), scene.world.borrow().clone());
    scene.take(&part).unwrap();
    let mut cuts = node.cuts_during(|| undo(node).unwrap());
    cuts.pop();
    for (number, cut) in cuts.iter().enumerate() {
        let (_folder, reverted) = cut.boot(&node.address.borrow());
        undo(&reverted).unwrap_or_else(|error| panic!("cut {number}: {error}"));
        assert_same(&reverted.files(), &original, number);
        assert_eq!(*reverted.world.borrow(), world);
    }
}
