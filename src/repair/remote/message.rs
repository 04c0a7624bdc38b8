//! What the coordinator and an agent say to each other: a line of JSON each, and after some of them a file's bytes.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::repair::context::RepairEvent;
use crate::repair::plan::NodePart;

/// An agent's first line. The number goes up when a node's own kdoctor of an older release would misread a message.
pub(super) const GREETING: &str = "kdoctor agent 1";

/// The coordinator's first line.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The files in the folders of `--rules`, each with its path below its folder.
    pub(crate) rules: Vec<(PathBuf, String)>,
    pub(crate) skips_etcd: bool,
    /// How many seconds each wait may take.
    pub(crate) patience: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum AgentRequest {
    /// The answer is a length, and that many bytes of a bundle follow it.
    Collect,
    /// Becomes the node's one repair, and answers with the parts of a plan that is not finished, if there is one.
    Begin,
    /// Answers with the node's name and its host's.
    Identify,
    /// Notes a plan's parts for a later [`Self::Begin`].
    KeepPlan(Vec<NodePart>),
    /// Removes that note, and the plan's handoff folder.
    DropPlan(String),
    AskEtcd(Vec<String>),
    Rehearse(Box<NodePart>),
    /// Checks a part, and answers with its procedure.
    Prepare(Box<NodePart>),
    /// Carries out the part that was prepared.
    Run,
    /// Waits for the signs that the node is back.
    Confirm(Box<NodePart>),
    /// Answers with the name and digest of each file in the plan's handoff folder.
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
    /// Checks an undo, and answers with where the node's last repair stood in its plan, if there is one to undo.
    PrepareUndo,
    Undo,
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
