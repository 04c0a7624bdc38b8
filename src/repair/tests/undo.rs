//! What an undo takes back, in which order, and when `--yes` is not enough.

use super::scene::{API_MANIFEST, IN_PLACE, MOVED, Scene};

#[test]
fn it_never_falls_back_to_the_repair_before_one_that_could_not_begin() {
    // The disk is seen to be full, or fills at the first write.
    for writes_left in [0, 1] {
        let scene = Scene::new(&["10.0.0.1"]);
        scene.on(0, "--add-san one.example").expect(0, "Done");
        let files = scene.nodes[0].files();
        scene.nodes[0].writes_left.set(Some(writes_left));
        assert!(
            !scene
                .on(0, "--add-san two.example")
                .expect(2, "")
                .text
                .contains("--undo")
        );
        scene.nodes[0].writes_left.set(None);
        scene
            .on(0, "--undo")
            .expect(2, "This would take back an earlier one");
        assert!(scene.nodes[0].files() == files);
    }
}

#[test]
fn it_names_the_repair_and_does_not_stop_a_serving_cluster_unforced() {
    let scene = Scene::new(&["10.0.0.9"]);
    scene.on(0, "").expect(0, "Done");
    scene
        .on(0, "--undo")
        .expect(
            2,
            "the repair of 2023-11-14 22:13:21 UTC (cp1 from 10.0.0.1 to 10.0.0.9)",
        )
        .expect(2, "cp1 does not have its old address");
    assert!(scene.serves());
    scene
        .on(0, "--undo --force")
        .expect(0, "Whether the cluster serves was not checked");
    scene.on(0, "--undo").expect(2, "no repair to undo");
}

#[test]
fn it_finishes_on_a_node_that_is_back_at_its_old_address() {
    let scene = Scene::new(&["10.0.0.9"]);
    let before = scene.nodes[0].data().unwrap();
    scene.on(0, "").expect(0, "Done");
    scene.nodes[0].give("10.0.0.1");
    scene.boot();
    scene
        .on(0, "--undo")
        .expect(0, "the kubelet renews its lease");
    let after = scene.nodes[0].data().unwrap();
    assert!(scene.serves() && (after.objects, after.members) == (before.objects, before.members));
}

#[test]
fn a_restore_is_not_undone_over_later_writes_unforced() {
    let scene = Scene::new(&MOVED);
    scene.on_all("").expect(0, "Done");
    assert!(scene.create(0, "later", "10.9.0.1"));
    for (node, address) in scene.nodes.iter().zip(IN_PLACE) {
        node.give(address);
    }
    scene.boot();
    scene.on_all("--undo").expect(2, "without the writes since");
    assert_eq!(scene.leads_to(0, "later"), "10.9.0.1");
    scene.on_all("--undo --force").expect(0, "undone");
    assert!(scene.serves() && scene.leads_to(0, "later").is_empty());
}

#[test]
fn while_the_cluster_serves_each_node_is_back_before_the_next_stops() {
    let both = [1, 2, 3].map(|number| format!("10.0.0.{number} 10.0.1.{number}"));
    let scene = Scene::new(&both.each_ref().map(String::as_str));
    let moves = "--move 10.0.0.1=10.0.1.1 --move 10.0.0.2=10.0.1.2 --move 10.0.0.3=10.0.1.3";
    for flags in [moves, "--undo"] {
        let text = scene.on_all(flags).expect(0, "").text;
        let after_each_stop: Vec<&str> = text.split("stopped the kubelet").skip(1).collect();
        assert_eq!(after_each_stop.len(), 3, "{text}");
        assert!(
            after_each_stop
                .iter()
                .all(|text| text.contains("this node's API server is ready")),
            "{text}"
        );
        assert!(scene.serves());
    }
    assert_eq!(
        scene.nodes[0].data().unwrap().members[&3].peer_url,
        "https://10.0.0.3:2380"
    );
}

#[test]
fn it_spares_a_later_edit() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    scene.on(0, "").expect(0, "Done");
    node.edit(API_MANIFEST, "v1.34", "v1.35");
    let changes = node.changes.get();
    scene
        .on(0, "--undo --force")
        .expect(2, "has changed since the repair");
    assert_eq!(node.changes.get(), changes);
}

#[test]
fn rotation_keeps_three_backups_and_the_last_copy_of_etcds_data() {
    let scene = Scene::new(&["10.0.0.9"]);
    let node = &scene.nodes[0];
    node.write("/var/backups/kdoctor-of-a-script/files/etc/hosts", "");
    scene.on(0, "").expect(0, "Done");
    for step in 60..65 {
        let old = if step == 60 { 50 } else { step - 1 };
        scene
            .on(0, &format!("--move 10.0.0.{old}=10.0.0.{step}"))
            .expect(0, "Done");
    }
    let folders = Vec::from_iter(
        std::fs::read_dir(node.at("/var/backups"))
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    assert_eq!(folders.len(), 5);
    assert_eq!(
        folders
            .iter()
            .filter(|folder| folder.join("etcd/member/snap/db").exists())
            .count(),
        1
    );
}
