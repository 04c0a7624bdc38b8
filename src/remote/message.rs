//! What the coordinator and an agent say to each other: a line of JSON each, and after some of them a file's bytes.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::live::Probes;
use crate::repair::{NodePart, Repair, RepairEvent, Request, UndoStep};

/// An agent's first line. The number goes up when a node's own kdoctor of an older release would misread a message.
pub(super) const GREETING: &str = "kdoctor agent 4";

/// The coordinator's first line. A node judges by the operator's rules and configuration, and not by its own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The files in the folders of `--rules`, each with its path below its folder.
    pub(crate) rules: Vec<(PathBuf, String)>,
    /// The text of `kdoctor.toml`.
    pub(crate) config: String,
    pub(crate) skips_etcd: bool,
    /// How many seconds each wait may take.
    pub(crate) patience: u64,
}

/// All but the first two make the agent the node's one repair, and are answered by the executor's method of that name.
#[derive(Serialize, Deserialize)]
pub(crate) enum AgentRequest {
    /// The answer is a length, and that many bytes of a bundle follow it.
    Collect,
    Test(Probes),
    Status,
    AskEtcd {
        endpoints: Vec<String>,
        own_counts: bool,
    },
    PlanRecovery(Request),
    Rehearse {
        parts: Vec<NodePart>,
        first: usize,
        etcd_bytes: u64,
    },
    Begin {
        repair: Box<Repair>,
        keeps_handoff: bool,
    },
    Check(Box<NodePart>),
    Run {
        part: Box<NodePart>,
        is_unattended: bool,
    },
    Confirm(Box<NodePart>),
    Prove {
        /// The control planes that are gone for good.
        gone: Vec<String>,
    },
    Abandon,
    Tidy,
    ListHandoff(String),
    /// Answered as [`Self::Collect`] is.
    ReadHandoff {
        plan: String,
        name: String,
    },
    /// The bytes follow.
    WriteHandoff {
        plan: String,
        name: String,
        length: u64,
    },
    CheckUndo,
    Undo(UndoStep),
}

/// Any number of events come before an answer or a failure.
#[derive(Serialize, Deserialize)]
pub(super) enum AgentReply {
    Event(RepairEvent),
    Answer(Box<RawValue>),
    Failure(String),
}

pub(super) fn send(output: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

/// `None` once the other side has gone.
pub(super) fn receive<T: DeserializeOwned>(input: &mut dyn BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Ok(None);
    }
    // serde's own words would quote the line.
    let message =
        serde_json::from_slice(&line).map_err(|_| io::Error::other("a message was garbled"))?;
    Ok(Some(message))
}
