//! Repairs from one coordinator. Each node's agent answers in this process, and a test can drop its connection.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, BufRead, Write};

use super::programs::{OLD_CLUSTER, RESTORED_CLUSTER};
use super::scene::{DATABASE, Scene, scanner, surroundings};
use super::stand_in::StandIn;
use crate::repair::remote::{Agent, Channel, Coordinator, Link, RemoteError};
use crate::repair::{HANDOFF, NodePart, Plan};
use crate::report::repair as report;

const MOVED: [&str; 3] = ["10.0.1.1", "10.0.1.2", "10.0.1.3"];
const BALANCER: &str = "listen api\n  bind 10.0.0.1:8443\n  server cp1 10.0.0.1:6443\n";

struct InProcess<'a> {
    agent: Agent<'a>,
    requests: Vec<u8>,
    replies: RefCell<VecDeque<u8>>,
    /// How many more requests get through, on all connections together.
    allowance: &'a Cell<usize>,
}

impl Channel for InProcess<'_> {
    fn input(&mut self) -> &mut dyn BufRead {
        let requests = std::mem::take(&mut self.requests);
        if !requests.is_empty() && self.allowance.get() > 0 {
            self.allowance.set(self.allowance.get() - 1);
            self.agent
                .answer_next(&mut io::Cursor::new(requests), &self.replies)
                .unwrap();
        }
        self.replies.get_mut()
    }

    fn output(&mut self) -> &mut dyn Write {
        &mut self.requests
    }

    fn last_words(&mut self) -> String {
        String::new()
    }
}

fn coordinator<'a>(
    nodes: &'a [StandIn],
    allowance: &'a Cell<usize>,
) -> Result<Coordinator<'a, InProcess<'a>>, RemoteError> {
    let link = |node| {
        let agent = Agent::new(surroundings(node), scanner());
        Link::new(
            "node",
            InProcess {
                agent,
                requests: Vec::new(),
                replies: RefCell::default(),
                allowance,
            },
        )
    };
    Coordinator::begin(nodes.iter().map(link).collect(), &|_| {})
}

/// Goes on with a plan that the nodes have kept, if there is one.
fn repair(scene: &Scene, planned: &[NodePart], allowance: usize) -> Result<(), RemoteError> {
    let allowance = Cell::new(allowance);
    let mut coordinator = coordinator(&scene.nodes, &allowance)?;
    let parts = coordinator.unfinished().unwrap_or_else(|| planned.to_vec());
    let two_serve_the_third = |part: &NodePart, _| {
        if part.position.next.is_none() {
            scene.world.borrow_mut().serving = Some(RESTORED_CLUSTER);
        }
    };
    coordinator
        .take_parts(&parts, &two_serve_the_third)
        .map(drop)
}

fn assert_restored_and_tidy(scene: &Scene) {
    for node in &scene.nodes {
        assert_eq!(node.read(DATABASE), "2 writes");
        let files = node.files();
        assert!(
            !files
                .keys()
                .any(|path| path.starts_with(HANDOFF) || path.ends_with("plan.json"))
        );
    }
}

#[test]
fn the_coordinator_carries_etcds_data_and_leaves_no_copy() {
    let scene = Scene::new(&MOVED);
    repair(&scene, &scene.parts(), usize::MAX).unwrap();
    assert_restored_and_tidy(&scene);
}

#[test]
fn after_a_lost_connection_the_nodes_own_copy_of_the_plan_finishes_it() {
    // The first nine requests only begin, and give each node the plan.
    for allowance in [10, 14, 23, 31, 38] {
        let scene = Scene::new(&MOVED);
        let lost = repair(&scene, &scene.parts(), allowance).unwrap_err();
        assert!(matches!(lost, RemoteError::Lost { .. }), "{lost}");
        repair(&scene, &[], usize::MAX).unwrap();
        assert_restored_and_tidy(&scene);
    }
}

/// What `repair --node` says last, after a scan that found nothing broken.
fn last_words(scene: &Scene, parts: &[NodePart]) -> String {
    let allowance = Cell::new(usize::MAX);
    let mut coordinator = coordinator(&scene.nodes, &allowance).unwrap();
    let taken = coordinator.take_parts(parts, &|_, _| {}).unwrap();
    report::ending_on_nodes(&taken, &[])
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
fn a_control_plane_that_is_seen_to_work_is_called_done() {
    let scene = Scene::new(&["10.0.0.9"]);
    let words = last_words(&scene, &scene.parts());
    assert!(words.contains("Done."), "{words}");
}

#[test]
fn a_worker_that_cannot_ask_the_cluster_is_not_called_done() {
    let scene = Scene::new(&["10.0.0.9"]);
    let worker = &scene.nodes[0];
    keep_only(worker, &["/etc/hostname", "/etc/kubernetes/kubelet.conf"]);
    worker.edit("/etc/kubernetes/kubelet.conf", "10.0.0.1", "api.example");
    worker.write(
        "/etc/default/kubelet",
        "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.1\n",
    );
    worker.missing.replace(vec!["kubectl"]);
    let words = last_words(&scene, &scene.parts());
    assert!(words.contains("not confirmed: cp1"), "{words}");
}

#[test]
fn a_balancers_host_alone_is_not_called_done() {
    let scene = Scene::new(&["10.0.0.9"]);
    let host = &scene.nodes[0];
    keep_only(host, &["/etc/hostname"]);
    host.write("/etc/haproxy/haproxy.cfg", BALANCER);
    let words = last_words(&scene, &scene.parts());
    assert!(words.contains("not confirmed: cp1"), "{words}");
}

#[test]
fn the_parts_alone_tell_that_the_plan_has_steps_by_hand() {
    let scene = Scene::new(&["10.0.0.9"]);
    let server = &scene.nodes[0];
    keep_only(server, &["/etc/hostname"]);
    server.write("/etc/haproxy/haproxy.cfg", BALANCER);
    server.write("/etc/rancher/k3s/config.yaml", "node-ip: 10.0.0.1\n");
    let plan = Plan::repair(&scene.input(&[OLD_CLUSTER]), None).unwrap();
    let kept = serde_json::to_vec(plan.parts()).unwrap();
    let words = last_words(
        &scene,
        &serde_json::from_slice::<Vec<NodePart>>(&kept).unwrap(),
    );
    assert!(
        words.contains("The other steps of the plan are yours"),
        "{words}"
    );
}

#[test]
fn a_check_that_fails_on_the_last_node_comes_before_any_change() {
    let scene = Scene::new(&MOVED);
    let parts = scene.parts();
    std::fs::remove_file(scene.nodes[2].at("/etc/kubernetes/pki/etcd/ca.key")).unwrap();
    let allowance = Cell::new(usize::MAX);
    let refusal = coordinator(&scene.nodes, &allowance)
        .unwrap()
        .rehearse(&parts)
        .unwrap_err();
    assert!(refusal.to_string().contains("ca.key"), "{refusal}");
    assert!(scene.nodes.iter().all(|node| node.changes.get() == 0));
}
