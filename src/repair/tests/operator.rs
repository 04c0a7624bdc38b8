//! An operator who types commands at the stand-in nodes, and reads what they print.

use std::cell::{Cell, RefCell};
use std::io::{self, BufRead, Write};
use std::time::{Duration, SystemTime};

use super::scene::{Scene, scanner};
use crate::audit::Audit;
use crate::cli::dialogue::{self, Terminal};
use crate::cli::error::CommandError;
use crate::cluster::GivenMove;
use crate::coordinator::{Coordinator, Failure, Operator, Reach};
use crate::remote::{Agent, Channel, InProcess, Link};
use crate::repair::{RepairEvent, Request, Surroundings};
use crate::report::repair as report;

pub(super) struct Run {
    pub(super) code: u8,
    /// All that it printed, with single spaces in place of line breaks.
    pub(super) text: String,
}

impl Run {
    #[track_caller]
    pub(super) fn expect(self, code: u8, words: &str) -> Self {
        assert!(
            self.code == code && self.text.contains(words),
            "exit {}, and not {code} with {words:?}: {}",
            self.code,
            self.text
        );
        self
    }
}

/// A connection that is lost once the allowance of requests, which all connections share, is used up.
struct Fragile<'a> {
    inner: InProcess<'a>,
    allowance: &'a Cell<usize>,
    nothing: io::Empty,
}

impl Channel for Fragile<'_> {
    fn input(&mut self) -> &mut dyn BufRead {
        self.allowance.set(self.allowance.get().saturating_sub(1));
        if self.allowance.get() == 0 {
            &mut self.nothing
        } else {
            self.inner.input()
        }
    }

    fn output(&mut self) -> &mut dyn Write {
        self.inner.output()
    }

    fn last_words(&mut self) -> String {
        String::new()
    }
}

struct Session<'a> {
    scene: &'a Scene,
    /// The nodes whose files the plan sees.
    scanned: &'a [usize],
    printed: RefCell<String>,
}

impl<C> Operator<C> for Session<'_> {
    fn scan(&self, _: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure> {
        Ok(self.scene.audit(self.scanned, moves))
    }

    fn scan_again(&self, links: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure> {
        self.scan(links, moves)
    }

    fn hear(&self, event: RepairEvent) {
        self.say(&report::progress(&event));
    }

    fn is_interrupted(&self) -> bool {
        self.scene.world.is_interrupted.get()
    }

    fn now(&self) -> SystemTime {
        self.scene.world.now()
    }
}

impl Terminal for Session<'_> {
    fn say(&self, text: &str) {
        self.printed.borrow_mut().push_str(text);
    }

    fn complain(&self, text: &str) {
        self.say(&format!("\n{text}\n"));
    }

    fn confirm(&self, _: &str) -> Result<(), CommandError> {
        Ok(())
    }
}

fn request(flags: &str) -> Request {
    let mut request = Request {
        is_unattended: flags.contains("--at-boot"),
        ..Request::default()
    };
    let words: Vec<&str> = flags.split(' ').collect();
    for pair in words.windows(2) {
        match pair[0] {
            "--move" => request.moves.push(pair[1].parse().unwrap()),
            "--add-san" => request.sans.push(pair[1].parse().unwrap()),
            "--without" => request.without.push(pair[1].to_owned()),
            "--etcd-from" => request.etcd_from = Some(pair[1].to_owned()),
            _ => {}
        }
    }
    request
}

impl Scene {
    /// `kdoctor repair --yes` on one node.
    pub(super) fn on(&self, node: usize, flags: &str) -> Run {
        self.command(Reach::ThisNode, &[node], &[node], flags, usize::MAX)
    }

    /// The same with every node's bundle.
    pub(super) fn with_bundles_on(&self, node: usize, flags: &str) -> Run {
        self.command(Reach::WithBundles, &[node], &self.all(), flags, usize::MAX)
    }

    /// With `--node` for each of these.
    pub(super) fn on_nodes(&self, nodes: &[usize], flags: &str) -> Run {
        self.command(Reach::Nodes(String::new()), nodes, nodes, flags, usize::MAX)
    }

    pub(super) fn on_all(&self, flags: &str) -> Run {
        self.on_nodes(&self.all(), flags)
    }

    pub(super) fn on_all_until_lost(&self, flags: &str, requests: usize) -> Run {
        self.command(
            Reach::Nodes(String::new()),
            &self.all(),
            &self.all(),
            flags,
            requests,
        )
    }

    fn command(
        &self,
        reach: Reach,
        linked: &[usize],
        scanned: &[usize],
        flags: &str,
        requests: usize,
    ) -> Run {
        self.world.clock.set(self.world.clock.get() + 1);
        let session = Session {
            scene: self,
            scanned,
            printed: RefCell::default(),
        };
        let (progress, is_interrupted) = (
            |event| session.say(&report::progress(&event)),
            || self.world.is_interrupted.get(),
        );
        let (allowance, mut links) = (Cell::new(requests), Vec::new());
        for node in linked {
            let around = Surroundings {
                system: &self.nodes[*node],
                patience: Duration::ZERO,
                progress: &progress,
                is_interrupted: &is_interrupted,
            };
            let inner = InProcess::new(Agent::new(around, scanner()));
            links.push(Link::new(
                &format!("m{node}"),
                Fragile {
                    inner,
                    allowance: &allowance,
                    nothing: io::empty(),
                },
            ));
        }
        let coordinator = &mut Coordinator::new(&session, reach, links);
        let outcome = if flags.contains("--undo") {
            dialogue::undo(coordinator, flags.contains("--force"), &session)
        } else if flags.contains("--abandon") {
            dialogue::abandon(coordinator, &session)
        } else {
            dialogue::repair(coordinator, &request(flags), Duration::ZERO, &session)
        };
        let code = outcome
            .inspect_err(|error| session.complain(&error.to_string()))
            .map_or(2, |outcome| outcome as u8);
        self.world.is_interrupted.set(false);
        let printed = anstream::adapter::strip_str(&session.printed.borrow()).to_string();
        Run {
            code,
            text: Vec::from_iter(printed.split_whitespace()).join(" "),
        }
    }
}
