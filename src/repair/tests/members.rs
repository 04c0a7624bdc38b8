//! etcd's members: forks, members that are gone, learners, and the quorum.

use std::fs;

use super::etcd::Data;
use super::scene::{IN_PLACE, MOVED, Scene};

fn move_all(scene: &Scene) {
    for (node, address) in scene.nodes.iter().zip(MOVED) {
        node.give(address);
    }
    scene.boot();
}

/// Somebody has started cp1 with `--force-new-cluster`, and each side has taken a write.
fn forked() -> Scene {
    let scene = Scene::new(&IN_PLACE);
    let mut forced = Data {
        term: 5,
        ..scene.nodes[0].data().unwrap()
    };
    forced.members.retain(|id, _| *id == 1);
    scene.nodes[0].store(&forced);
    assert!(
        scene.create(0, "of-the-fork", "10.9.0.1")
            && scene.create(1, "of-the-majority", "10.9.0.2")
    );
    scene
}

#[test]
fn a_fork_needs_the_operators_word_and_then_keeps_that_side() {
    for (kept, write, has_moved) in [
        ("cp2", "of-the-majority", false),
        ("cp2", "of-the-majority", true),
        ("cp1", "of-the-fork", false),
    ] {
        let scene = forked();
        if has_moved {
            move_all(&scene);
        }
        scene.on_all("").expect(2, "--etcd-from NODE");
        scene
            .on_all(&format!("--etcd-from {kept}"))
            .expect(0, "Done");
        assert!(
            scene.serves()
                && scene
                    .all()
                    .iter()
                    .all(|node| !scene.leads_to(*node, write).is_empty())
        );
    }
}

#[test]
fn a_fork_is_asked_about_even_if_one_member_of_the_majority_is_not_at_hand() {
    forked().on_nodes(&[0, 1], "").expect(2, "--etcd-from NODE");
}

#[test]
fn a_member_that_was_removed_is_no_fork() {
    let scene = Scene::new(&IN_PLACE);
    scene.nodes[2].stop("etcd");
    scene
        .world
        .commit(&scene.nodes[0], |data| data.members.remove(&3).map(drop))
        .unwrap();
    assert_eq!(
        scene.audit(&scene.all(), &[]).clusters[0]
            .cluster
            .etcd
            .lineages
            .len(),
        1
    );
}

#[test]
fn a_member_that_was_restored_alone_joins_the_two_that_serve() {
    let scene = Scene::new(&IN_PLACE);
    scene.nodes[0].store(&Data {
        cluster: 7,
        ..scene.nodes[0].data().unwrap()
    });
    assert!(scene.create(1, "later", "10.9.0.2"));
    scene.on_all("").expect(0, "Done");
    assert_eq!(scene.leads_to(0, "later"), "10.9.0.2");
    assert!(scene.nodes[1..].iter().all(|node| {
        !node
            .commands
            .borrow()
            .iter()
            .any(|command| command.contains("kill"))
    }));
}

#[test]
fn without_goes_on_when_a_control_plane_is_gone() {
    let scene = Scene::new(&MOVED);
    scene.on_nodes(&[0, 1], "").expect(2, "--without NODE");
    scene
        .on_nodes(&[0, 1], "--without cp3")
        .expect(0, "cp3 is gone for good");
    assert_eq!(
        scene
            .world
            .served_at(&scene.nodes[0])
            .unwrap()
            .members
            .len(),
        2
    );
}

#[test]
fn without_goes_on_when_a_members_data_is_gone() {
    for addresses in [MOVED, IN_PLACE] {
        let scene = Scene::new(&addresses);
        fs::remove_dir_all(scene.nodes[2].at("/var/lib/etcd")).unwrap();
        if addresses == MOVED {
            scene.on_all("").expect(2, "--without");
        }
        scene.on_all("--without cp3").expect(0, "Done");
        assert!(scene.serves() && scene.leads_to(2, "db") == "10.0.0.50");
    }
}

#[test]
fn without_a_majority_needs_etcd_from() {
    let scene = Scene::new(&MOVED);
    scene
        .on(0, "--without cp2 --without cp3")
        .expect(2, "--etcd-from");
    scene
        .on(0, "--without cp2 --without cp3 --etcd-from cp1")
        .expect(0, "Done on cp1");
    assert_eq!(
        scene
            .world
            .served_at(&scene.nodes[0])
            .unwrap()
            .members
            .len(),
        1
    );
}

#[test]
fn a_learner_stays_one_through_a_restore() {
    let scene = Scene::new(&IN_PLACE);
    scene.world.commit(&scene.nodes[0], |data| {
        data.members
            .get_mut(&2)
            .map(|member| member.is_learner = true)
    });
    move_all(&scene);
    scene
        .on_all("")
        .expect(0, "cp2 joins afterwards, and stays a learner");
    let members = scene.nodes[1].data().unwrap().members.into_values();
    assert_eq!(
        Vec::from_iter(
            members
                .filter(|member| member.is_learner)
                .map(|member| member.name)
        ),
        ["cp2"]
    );
}

#[test]
fn a_new_name_in_the_certificate_leaves_etcd_running() {
    let scene = Scene::new(&IN_PLACE);
    scene.on_all("--add-san more.example").expect(0, "Done");
    for node in &scene.nodes {
        assert!(
            !node
                .commands
                .borrow()
                .iter()
                .any(|command| command.ends_with("TERM etcd"))
        );
    }
}

#[test]
fn a_member_that_the_quorum_needs_is_not_stopped_unasked() {
    let scene = Scene::new(&IN_PLACE);
    scene.nodes[2].stop("etcd");
    fs::remove_file(scene.nodes[0].at("/etc/kubernetes/pki/etcd/server.crt")).unwrap();
    scene
        .on_nodes(&[0, 1], "")
        .expect(2, "since cp3 does not serve");
    assert!(scene.nodes[0].runs("etcd"));
    scene
        .on_nodes(&[0, 1], "--without cp3")
        .expect(0, "the API is away while one is stopped");
}
