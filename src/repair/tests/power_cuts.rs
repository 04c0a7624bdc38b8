//! The power fails before each single change of a repair: every rename, removal and command, the journal's too. The
//! repair must then finish with the files of an undisturbed one, and an undo must give back the original ones.

use super::etcd::Data;
use super::scene::{API_MANIFEST, IN_PLACE, MOVED, PKI, Scene, sans_in};
use super::stand_in::{ETCD_MANIFEST, FileContents, StandIn};
use crate::repair::{HANDOFF, Repair};

fn lone_node() -> Scene {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.write(&format!("{API_MANIFEST}.bak"), node.read(API_MANIFEST));
    for end in ["crt", "key"] {
        std::fs::remove_file(node.at(&format!("{PKI}/etcd/server.{end}"))).unwrap();
    }
    scene
}

fn three_moved(parts_done: usize) -> (Scene, Repair) {
    let scene = Scene::new(&MOVED);
    let node = &scene.nodes[0];
    let log = node.log();
    node.edit(
        ETCD_MANIFEST,
        "- etcd\n",
        "- etcd\n    - --wal-dir=/var/lib/etcd/log\n",
    );
    std::fs::rename(log.parent().unwrap(), node.log().parent().unwrap()).unwrap();
    let repair = scene.repair();
    for index in 0..parts_done {
        scene.take(&repair, index).unwrap();
    }
    (scene, repair)
}

/// A new key and a signature differ each time, so of such a certificate only the SANs compare.
fn comparable(node: &StandIn, original: &FileContents) -> FileContents {
    let mut files = node.files();
    files.retain(|path, _| !path.ends_with("/unfinished"));
    for (path, file) in &mut files {
        let is_new = original.get(path) != Some(file);
        if is_new && path.ends_with(".crt") {
            file.1 = sans_in(std::str::from_utf8(&file.1).unwrap()).into_bytes();
        } else if path.ends_with(".key") && !original.contains_key(path) {
            file.1.clear();
        } else if is_new && (path.ends_with("/member/snap/db") || path.ends_with("/0-0.wal")) {
            // A patch that is made again counts as an entry, so `held` compares these.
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

/// What the node's etcd holds, apart from its members' ids and how far its log has got.
fn held(node: &StandIn) -> impl PartialEq + std::fmt::Debug + use<> {
    let data = node.data().unwrap();
    let mut urls = Vec::from_iter(data.members.into_values().map(|member| member.peer_url));
    urls.sort();
    (data.cluster, urls, data.objects)
}

fn without_data(mut files: FileContents) -> FileContents {
    files.retain(|path, _| {
        !path.starts_with("/var/lib/etcd")
            && !path.starts_with(HANDOFF)
            && !path.ends_with("/unfinished")
    });
    files
}

/// The part is cp1's.
fn survives_every_cut(scene: &Scene, repair: &Repair, index: usize) {
    let node = &scene.nodes[0];
    let (original, held_before) = (node.files(), held(node));
    let cuts = scene.cuts_during(|| drop(scene.take(repair, index).unwrap()));
    let repaired = comparable(node, &original);
    assert!(cuts.len() > 15 && repaired != original);

    for (number, cut) in cuts.iter().enumerate() {
        let resumed = scene.after_cut(cut);
        resumed
            .take(repair, index)
            .unwrap_or_else(|error| panic!("cut {number}: {error}"));
        assert_same(&comparable(&resumed.nodes[0], &original), &repaired, number);
        assert_eq!(held(&resumed.nodes[0]), held(node), "cut {number}");

        let reverted = scene.after_cut(cut);
        reverted.nodes[0].give(IN_PLACE[0]);
        let run = reverted.on(0, "--undo --force");
        // The first cut comes before the journal is there.
        assert!(run.code == 0 || number == 0, "cut {number}: {}", run.text);
        assert_same(
            &without_data(reverted.nodes[0].files()),
            &without_data(original.clone()),
            number,
        );
        assert_eq!(held(&reverted.nodes[0]), held_before, "cut {number}");
    }
}

#[test]
fn a_lone_nodes_repair() {
    let scene = lone_node();
    survives_every_cut(&scene, &scene.repair(), 0);
}

#[test]
fn the_first_round_of_a_restore() {
    let (scene, repair) = three_moved(0);
    survives_every_cut(&scene, &repair, 0);
}

#[test]
fn the_second_round_of_a_restore() {
    let (scene, repair) = three_moved(3);
    survives_every_cut(&scene, &repair, 3);
}

#[test]
fn a_member_that_joins_again() {
    let scene = Scene::new(&IN_PLACE);
    scene.nodes[0].store(&Data {
        cluster: 7,
        ..scene.nodes[0].data().unwrap()
    });
    survives_every_cut(&scene, &scene.repair(), 0);
}

#[test]
fn an_undo() {
    let scene = lone_node();
    let node = &scene.nodes[0];
    let (original, held_before) = (without_data(node.files()), held(node));
    scene.on(0, "").expect(0, "Done");
    let mut cuts = scene.cuts_during(|| drop(scene.on(0, "--undo --force").expect(0, "undone")));
    // The last change only removes the mark for a scan.
    cuts.truncate(cuts.len() - 2);
    for (number, cut) in cuts.iter().enumerate() {
        let reverted = scene.after_cut(cut);
        reverted.nodes[0].give(IN_PLACE[0]);
        reverted.on(0, "--undo --force").expect(0, "undone");
        assert_same(&without_data(reverted.nodes[0].files()), &original, number);
        assert_eq!(held(&reverted.nodes[0]), held_before, "cut {number}");
    }
}
