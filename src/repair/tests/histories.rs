//! Random histories of one node and of three: moves, power cuts, full disks, edits by hand, and every command.
//!
//! After each event, no acknowledged write is lost, nothing has moved twice, exit 0 means that the request is met, and
//! exit 2 that nothing has changed. At the end, the commands that kdoctor names lead to a cluster that serves.
//! `KDOCTOR_HISTORIES=1000 cargo test histories` runs more of them.

use proptest::prelude::*;

use super::operator::Run;
use super::requests::CHAIN;
use super::scene::{API_MANIFEST, IN_PLACE, PKI, Scene, sans_in};
use super::stand_in::{ETCD_MANIFEST, FileContents};

const ADD_SAN: &str = "--add-san more.example";

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    /// After this many changes, on all nodes together.
    PowerCut(usize),
    /// After this many writes on the last node.
    FullDisk(usize),
}

#[derive(Clone, Copy, Debug)]
enum Event {
    /// The nodes whose bit is set boot in this subnet.
    Move {
        nodes: u8,
        subnet: u8,
    },
    Command(&'static str, Mishap),
    /// A command on a disk that fills at once, and then the `--undo` that anybody might try.
    Regret(&'static str),
    /// The last command again.
    Rerun(Mishap),
    /// Somebody puts the first node's present address into this file.
    Sed(&'static str),
}

fn event() -> impl Strategy<Value = Event> {
    let mishap = prop_oneof![
        3 => Just(Mishap::None),
        3 => (1..30usize).prop_map(Mishap::PowerCut),
        2 => (30..70usize).prop_map(Mishap::PowerCut),
        1 => (70..260usize).prop_map(Mishap::PowerCut),
        1 => (0..2usize).prop_map(Mishap::FullDisk),
        1 => (2..40usize).prop_map(Mishap::FullDisk),
    ];
    let flags = prop::sample::select(vec![
        "",
        "",
        CHAIN,
        CHAIN,
        ADD_SAN,
        ADD_SAN,
        "--undo",
        "--undo",
        "--undo --force",
        "--abandon",
    ]);
    prop_oneof![
        2 => (1..8u8, 0..3u8).prop_map(|(nodes, subnet)| Event::Move { nodes, subnet }),
        7 => (flags, mishap.clone()).prop_map(|(flags, mishap)| Event::Command(flags, mishap)),
        2 => mishap.prop_map(Event::Rerun),
        1 => prop::sample::select(vec!["", CHAIN, ADD_SAN]).prop_map(Event::Regret),
        1 => prop::sample::select(vec![ETCD_MANIFEST, API_MANIFEST]).prop_map(Event::Sed),
    ]
}

struct History {
    scene: Scene,
    /// The names of the objects whose creation was acknowledged.
    acknowledged: Vec<String>,
    last_flags: &'static str,
    /// Whether the last command was a repair that stopped before its journal, so that there is nothing of it to undo.
    has_just_failed_to_begin: bool,
    log: String,
}

impl History {
    fn happen(&mut self, event: Event) {
        let scene = &self.scene;
        match event {
            Event::Move { nodes, subnet } => {
                for (index, node) in scene.nodes.iter().enumerate() {
                    if nodes & (1 << index) != 0 || scene.nodes.len() == 1 {
                        node.give(&format!("10.0.{subnet}.{}", index + 1));
                    }
                }
                scene.boot();
                self.has_just_failed_to_begin = false;
            }
            Event::Sed(path) if scene.nodes[0].at(path).exists() => {
                let node = &scene.nodes[0];
                let text = (0..3).fold(node.read(path), |text, subnet| {
                    text.replace(&format!("10.0.{subnet}.1"), &node.address())
                });
                node.write(path, text);
            }
            Event::Sed(_) => {}
            Event::Command(flags, mishap) => {
                self.last_flags = flags;
                self.command(flags, mishap);
            }
            Event::Regret(flags) => {
                self.command(flags, Mishap::FullDisk(0));
                self.command("--undo", Mishap::None);
            }
            Event::Rerun(mishap) => drop(self.command(self.last_flags, mishap)),
        }
        self.check_data();
    }

    fn configuration(&self) -> Vec<FileContents> {
        let mut all = Vec::from_iter(self.scene.nodes.iter().map(|node| node.files()));
        for files in &mut all {
            files.retain(|path, _| path.starts_with("/etc"));
        }
        all
    }

    fn command(&mut self, flags: &str, mishap: Mishap) -> Run {
        let scene = &self.scene;
        let last_node = scene.nodes.last().unwrap();
        let before = (self.configuration(), scene.leads_to(0, "db"));
        let served = scene.serves();
        match mishap {
            Mishap::None => {}
            Mishap::PowerCut(changes) => scene.world.changes_left.set(Some(changes)),
            Mishap::FullDisk(writes) => last_node.writes_left.set(Some(writes)),
        }
        let run = if scene.nodes.len() == 1 {
            scene.on(0, flags)
        } else {
            scene.on_all(flags)
        };
        self.log += &format!("\n\n{flags} ({mishap:?}) exits {}: {}", run.code, run.text);
        let (was_cut, was_full) = (
            !scene.world.has_power(),
            last_node.writes_left.take() == Some(0),
        );
        scene.world.changes_left.set(None);
        if was_cut {
            scene.boot();
        }

        let (log, is_undo) = (&self.log, flags.starts_with("--undo"));
        if run.code == 2 || (flags == "--undo" && self.has_just_failed_to_begin) {
            assert!(
                before == (self.configuration(), scene.leads_to(0, "db")),
                "something has changed:{log}"
            );
        }
        if flags == "--undo" && served && run.code == 0 {
            assert!(scene.serves(), "the undo has stopped the cluster:{log}");
        }
        let is_repair = !is_undo && flags != "--abandon";
        if is_repair && run.code == 0 {
            self.check_that_request_is_met(flags);
        }
        if flags.contains("--force") && run.text.contains("without the writes since") {
            self.acknowledged.clear();
        }
        if was_cut || is_repair || run.code != 2 {
            self.has_just_failed_to_begin = is_repair
                && was_full
                && run.code == 2
                && (run.text.contains("MiB free") || run.text.contains("Nothing was changed"));
        }
        run
    }

    fn check_that_request_is_met(&self, flags: &str) {
        let (scene, log) = (&self.scene, &self.log);
        assert!(
            scene.serves(),
            "exit 0, and the cluster does not serve:{log}"
        );
        let data = scene.world.served_at(&scene.nodes[0]).unwrap();
        for node in &scene.nodes {
            assert!(
                data.members
                    .values()
                    .any(|member| member.peer_url.contains(&node.address())),
                "a stale member:{log}"
            );
            let sans = sans_in(&node.read(&format!("{PKI}/apiserver.crt")));
            assert!(
                flags != ADD_SAN || sans.contains("more.example"),
                "exit 0 without the name:{log}"
            );
        }
        let targets = [scene.leads_to(0, "db"), scene.leads_to(0, "nas")];
        assert!(
            flags != CHAIN || targets == ["10.0.0.51", "10.0.0.52"],
            "exit 0 with {targets:?}:{log}"
        );
    }

    /// Also takes a write wherever etcd serves.
    fn check_data(&mut self) {
        let (scene, log) = (&self.scene, &self.log);
        for node in scene.all() {
            assert_ne!(
                scene.leads_to(node, "db"),
                "10.0.0.52",
                "db has moved twice:{log}"
            );
            if let Some(data) = scene.world.served_at(&scene.nodes[node]) {
                let lost = self
                    .acknowledged
                    .iter()
                    .find(|name| !data.objects.contains_key(&format!("endpoints/{name}")));
                assert_eq!(lost, None, "an acknowledged write is lost:{log}");
            }
        }
        let name = format!("write-{}", scene.world.clock.get());
        if scene
            .all()
            .into_iter()
            .any(|node| scene.create(node, &name, "10.9.0.1"))
        {
            self.acknowledged.push(name);
        }
    }

    /// Follows the commands that kdoctor names, and never the same twice in a row.
    fn recover(&mut self) {
        let mut flags = String::new();
        for _ in 0..8 {
            let run = self.command(&flags, Mishap::None);
            self.check_data();
            if run.code == 0 && flags.is_empty() {
                return;
            }
            let named = run
                .text
                .split("`kdoctor repair")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('`')?.0.trim()));
            let named: Vec<&str> = named
                .filter(|other| *other != flags && !other.contains("--undo"))
                .collect();
            assert!(
                run.code == 0 || !named.is_empty(),
                "no command leads on:{}",
                self.log
            );
            let closing = named.iter().find(|other| **other == "--abandon");
            flags = if run.code == 0 {
                String::new()
            } else {
                (*closing.unwrap_or(&named[0])).to_owned()
            };
        }
        panic!("the commands go round in a circle:{}", self.log);
    }
}

fn live_through(addresses: &[&str], events: &[Event]) {
    let mut history = History {
        scene: Scene::new(addresses),
        acknowledged: Vec::new(),
        last_flags: "",
        has_just_failed_to_begin: false,
        log: String::new(),
    };
    history.check_data();
    for event in events {
        history.log += &format!("\n\n{event:?}");
        history.happen(*event);
    }
    history.recover();
}

/// Shrinking would take minutes, and the log of a failure shows all that happened.
fn config(usual: u32) -> ProptestConfig {
    let count = std::env::var("KDOCTOR_HISTORIES").map_or(usual, |count| count.parse().unwrap());
    ProptestConfig {
        max_shrink_iters: 0,
        ..crate::seeded::config(count)
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn of_one_node(events in prop::collection::vec(event(), 4..10)) {
        live_through(&IN_PLACE[..1], &events);
    }
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn of_three_nodes(events in prop::collection::vec(event(), 3..8)) {
        live_through(&IN_PLACE, &events);
    }
}
