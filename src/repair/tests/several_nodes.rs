//! Repairs with `--node` and with bundles: the handoff, a lost connection, and what the ending may claim.

use super::scene::{MOVED, Scene};
use super::stand_in::StandIn;
use crate::repair::HANDOFF;

const BALANCER: &str = "listen api\n  bind 10.0.0.1:8443\n  server cp1 10.0.0.1:6443\n";

fn assert_restored_and_tidy(scene: &Scene) {
    assert!(scene.serves());
    for node in &scene.nodes {
        assert!(
            !node
                .files()
                .keys()
                .any(|path| path.starts_with(HANDOFF) || path.ends_with("unfinished"))
        );
    }
}

#[test]
fn the_coordinator_carries_etcds_data_leaves_no_copy_and_asks_for_none() {
    let scene = Scene::new(&MOVED);
    let run = scene
        .on_all("")
        .expect(0, "Done. A new scan of every node is clean.");
    assert!(
        !run.text.to_lowercase().contains("copy /var/lib/kdoctor")
            && !run.text.contains("remove it from"),
        "{}",
        run.text
    );
    assert_restored_and_tidy(&scene);
}

#[test]
fn after_a_lost_connection_the_nodes_journals_finish_it() {
    for requests in [14, 22, 33, 42] {
        let scene = Scene::new(&MOVED);
        scene
            .on_all_until_lost("", requests)
            .expect(1, "lost the connection");
        scene.on_all("").expect(0, "An earlier run began");
        assert_restored_and_tidy(&scene);
    }
}

#[test]
fn with_bundles_each_node_does_its_own_part() {
    let scene = Scene::with_worker();
    scene.with_bundles_on(0, "").expect(0, "Go on with w1");
    scene
        .on(1, "--move 10.0.0.1=10.0.0.9")
        .expect(0, "Done on w1");
    assert!(scene.serves());
}

#[test]
fn the_ending_names_a_node_that_was_left_out_and_the_new_endpoint() {
    let run = Scene::with_worker().on_nodes(&[0], "");
    let (_, ending) = run.text.split_once("Done.").unwrap();
    assert!(
        ending.contains("not checked: w1") && !ending.contains("every node"),
        "{ending}"
    );
    assert!(
        ending.contains("needs 10.0.0.9 in its `server`"),
        "{ending}"
    );
}

/// Leaves only these of a node's folders.
fn keep_only(node: &StandIn, kept: &[&str]) {
    for path in node.files().keys() {
        if !kept.iter().any(|start| path.starts_with(start)) {
            std::fs::remove_file(node.at(path)).unwrap();
        }
    }
}

#[test]
fn a_worker_that_cannot_ask_the_cluster_is_not_called_done() {
    let scene = Scene::with_worker();
    scene.nodes[1].missing.replace(vec!["kubectl"]);
    scene.on_all("").expect(0, "not confirmed: w1");
}

#[test]
fn a_balancers_host_alone_is_not_called_done() {
    let scene = Scene::new(&["10.0.0.9"]);
    keep_only(&scene.nodes[0], &["/etc/hostname"]);
    scene.nodes[0].write("/etc/haproxy/haproxy.cfg", BALANCER);
    scene.on_all("").expect(0, "not confirmed: cp1");
}

#[test]
fn a_plan_with_steps_by_hand_is_not_called_done() {
    let scene = Scene::new(&["10.0.0.9"]);
    let server = &scene.nodes[0];
    keep_only(server, &["/etc/hostname"]);
    server.write("/etc/haproxy/haproxy.cfg", BALANCER);
    server.write(
        "/var/snap/microk8s/current/var/kubernetes/backend/info.yaml",
        "Address: 10.0.0.1:19001\n",
    );
    server.write(
        "/var/snap/microk8s/current/args/kube-apiserver",
        "--bind-address=10.0.0.1\n",
    );
    scene
        .on_all("")
        .expect(1, "The other steps of the plan are yours");
}

#[test]
fn a_missing_key_or_a_full_disk_on_the_last_node_comes_before_any_change() {
    let scene = Scene::new(&MOVED);
    scene.nodes[2].writes_left.set(Some(0));
    scene
        .on_all("")
        .expect(2, "on m2, the repair needs 9 MiB free");
    scene.nodes[2].writes_left.set(None);
    scene.nodes[2].write("/etc/kubernetes/pki/etcd/ca.key", "damaged");
    scene.on_all("").expect(2, "on m2, cannot sign");
    assert!(scene.nodes.iter().all(|node| node.changes.get() == 0));
}
