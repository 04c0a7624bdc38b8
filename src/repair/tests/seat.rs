//! Repairs from one seat. Each node's agent answers in this process, and a test can drop its connection.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, BufRead, Write};

use super::programs::RESTORED_CLUSTER;
use super::scene::{DATABASE, Scene, scanner, surroundings};
use super::stand_in::StandIn;
use crate::repair::remote::{Agent, Channel, Link, RemoteError, Seat};
use crate::repair::{HANDOFF, Turn};

const MOVED: [&str; 3] = ["10.0.1.1", "10.0.1.2", "10.0.1.3"];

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

fn seat<'a>(
    nodes: &'a [StandIn],
    allowance: &'a Cell<usize>,
) -> Result<Seat<'a, InProcess<'a>>, RemoteError> {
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
    Seat::begin(nodes.iter().map(link).collect(), &|_| {})
}

/// Goes on with a plan that the nodes have kept, if there is one.
fn repair(scene: &Scene, planned: &[Turn], allowance: usize) -> Result<(), RemoteError> {
    let allowance = Cell::new(allowance);
    let mut seat = seat(&scene.nodes, &allowance)?;
    let turns = seat.unfinished().unwrap_or_else(|| planned.to_vec());
    let two_serve_the_third = |turn: &Turn, _| {
        if turn.position.next.is_none() {
            scene.world.borrow_mut().serving = Some(RESTORED_CLUSTER);
        }
    };
    seat.take_turns(&turns, &two_serve_the_third).map(drop)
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
fn the_seat_carries_etcds_data_and_leaves_no_copy() {
    let scene = Scene::new(&MOVED);
    repair(&scene, &scene.turns(), usize::MAX).unwrap();
    assert_restored_and_tidy(&scene);
}

#[test]
fn after_a_lost_connection_the_nodes_own_copy_of_the_plan_finishes_it() {
    // The first nine requests only begin, and give each node the plan.
    for allowance in [10, 14, 23, 31, 38] {
        let scene = Scene::new(&MOVED);
        let lost = repair(&scene, &scene.turns(), allowance).unwrap_err();
        assert!(matches!(lost, RemoteError::Lost { .. }), "{lost}");
        repair(&scene, &[], usize::MAX).unwrap();
        assert_restored_and_tidy(&scene);
    }
}

#[test]
fn a_check_that_fails_on_the_last_node_comes_before_any_change() {
    let scene = Scene::new(&MOVED);
    let turns = scene.turns();
    std::fs::remove_file(scene.nodes[2].at("/etc/kubernetes/pki/etcd/ca.key")).unwrap();
    let allowance = Cell::new(usize::MAX);
    let refusal = seat(&scene.nodes, &allowance)
        .unwrap()
        .rehearse(&turns)
        .unwrap_err();
    assert!(refusal.to_string().contains("ca.key"), "{refusal}");
    assert!(scene.nodes.iter().all(|node| node.changes.get() == 0));
}
