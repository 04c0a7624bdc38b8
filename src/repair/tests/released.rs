//! The journals, backups and remembered moves that releases have written, which must resume and undo.
//!
//! Each archive in `testdata/formats` has what that release added to the stand-in nodes or changed on them, but for keys.

use std::fs::File;

use super::scene::{MOVED, PKI, SAMPLE, Scene};
use super::stand_in::ETCD_MANIFEST;

fn left_by_release(name: &str, addresses: &[&str]) -> Scene {
    let scene = Scene::new(addresses);
    let archive = File::open(format!(
        "{}/testdata/formats/{name}.tar.gz",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive))
        .entries()
        .unwrap()
    {
        let mut entry = entry.unwrap();
        let path = entry.path().unwrap().display().to_string();
        if let Some((number, path)) = path
            .strip_prefix("./cp")
            .and_then(|rest| rest.split_once('/'))
            && entry.header().entry_type().is_file()
        {
            let mut content = Vec::new();
            std::io::copy(&mut entry, &mut content).unwrap();
            scene.nodes[number.parse::<usize>().unwrap() - 1].write(path, content);
        }
    }
    // That release's stand-ins kept the sample's client certificates.
    for node in &scene.nodes {
        let path = format!("{PKI}/ca.crt");
        node.write(
            &path,
            node.read(&path) + &std::fs::read_to_string(format!("{SAMPLE}{path}")).unwrap(),
        );
    }
    scene.boot();
    scene
}

#[test]
fn an_unnumbered_repair_that_was_cut_resumes_or_is_undone() {
    let scene = left_by_release("repair-0-cut", &["10.0.0.9"]);
    scene
        .on(0, "--add-san more.example")
        .expect(2, "is not finished");
    scene
        .on(0, "--move 10.0.0.1=10.0.0.9")
        .expect(0, "An earlier run began");
    assert!(scene.serves());

    let scene = left_by_release("repair-0-cut", &["10.0.0.1"]);
    scene
        .on(0, "--undo")
        .expect(0, "(cp1 from 10.0.0.1 to 10.0.0.9)");
    assert!(scene.serves() && !scene.nodes[0].read(ETCD_MANIFEST).contains("10.0.0.9"));
}

#[test]
fn an_unnumbered_repair_that_was_finished_is_remembered_and_undone() {
    let scene = left_by_release("repair-0-finished", &["10.0.0.9"]);
    let node = &scene.nodes[0];
    let mut data = node.data().unwrap();
    let before = data.objects["configmap/kube-proxy"].to_string();
    for object in data.objects.values_mut() {
        *object = object
            .to_string()
            .replace("//10.0.0.1", "//10.0.0.9")
            .replace(" 10.0.0.1", " 10.0.0.9")
            .parse()
            .unwrap();
    }
    data.members.get_mut(&1).unwrap().peer_url = "https://10.0.0.9:2380".into();
    node.store(&data);
    assert!(
        scene.audit(&[0], &[]).clusters[0]
            .cluster
            .former("10.0.0.1".parse().unwrap())
            .is_some()
    );

    node.give("10.0.0.1");
    scene.on(0, "--undo").expect(0, "undone");
    let data = node.data().unwrap();
    assert_eq!(data.objects["configmap/kube-proxy"].to_string(), before);
    assert!(
        scene.serves()
            && data.members[&1].peer_url.contains("10.0.0.1")
            && !node.at("/var/lib/kdoctor/moves").exists()
    );
}

#[test]
fn an_unnumbered_restore_from_afar_resumes_or_is_undone() {
    let scene = left_by_release("repair-0-restore", &MOVED);
    scene.on_all("").expect(0, "An earlier run began");
    assert!(
        scene.serves()
            && scene
                .nodes
                .iter()
                .all(|node| !node.at("/var/lib/kdoctor/plan.json").exists())
    );
    left_by_release("repair-0-restore", &MOVED)
        .on_all("--undo")
        .expect(0, "undone");
}
