//! Why a command ends with exit 2. Each message is printed on stderr after `kdoctor: `.

use std::io;
use std::path::PathBuf;

use crate::audit::{AuditError, BaselineError, ConfigError};
use crate::bundle::CollectError;
use crate::input::Fault;
use crate::remote::RemoteError;
use crate::repair::RepairError;
use crate::rules::LoadError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error(transparent)]
    Rules(#[from] LoadError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Baseline(#[from] BaselineError),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error(transparent)]
    Collect(#[from] CollectError),
    #[error(transparent)]
    Repair(#[from] RepairError),
    #[error(transparent)]
    Remote(#[from] RemoteError),
    #[error("{0}")]
    Refused(Box<dyn std::error::Error>),
    #[error("cannot catch Ctrl-C: {0}")]
    Signals(io::Error),
    #[error("--via says how to reach a node; name one with --node")]
    ViaWithoutNode,
    #[error("--agent names the kdoctor to send to a node; name one with --node or --kind")]
    AgentWithoutNode,
    #[error(
        "--live dials from the nodes themselves, so it cannot test a copy; run it on a node or with --node, or collect with --live"
    )]
    LiveCopy,
    #[error("the agent stopped: {0}")]
    Agent(io::Error),
    #[error("there is no terminal to ask on, so nothing was changed; add --yes")]
    NobodyToAsk,
    #[error("nothing was changed")]
    Declined,

    #[error("cannot read {}: {error}", path.display())]
    Read { path: PathBuf, error: io::Error },
    #[error("cannot read stdin: {0}")]
    Stdin(Fault),
    #[error("cannot write {}: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error("{} is an input, or looks like one, and is not replaced; give the output another name", .0.display())]
    WouldReplaceInput(PathBuf),
    #[error("{} exists and is no baseline, so it is not replaced; --write-baseline takes the baseline's name first", .0.display())]
    NotABaseline(PathBuf),
    #[error("{} exists and is no bundle, so it is not replaced; give the bundle another name", .0.display())]
    NotABundle(PathBuf),
    #[error("--output and --write-baseline name the same file")]
    OneFileForTwoOutputs,
    #[error("cannot write the output: {0}")]
    Stdout(io::Error),

    #[error("--move {first} and --move {second} contradict each other")]
    ContradictoryMoves { first: String, second: String },
    #[error(
        "a repair moves addresses, and {0} is a name; `kdoctor plan` with the same --move shows what to do"
    )]
    MoveOfName(String),
    #[error("the scan is incomplete: {place}: {reason}")]
    Incomplete { place: String, reason: String },
    #[error(
        "nothing recognised: this machine has no Kubernetes files. Run it on a node with sudo, or give it a path"
    )]
    NotANode,
    #[error(
        "nothing recognised: the input holds no node's files, Kubernetes object, certificate or etcd data"
    )]
    NothingRecognised,
    #[error(
        "a verdict is unknown, and --require-complete is set; the report says which input would settle it"
    )]
    UnknownVerdict,

    #[error(
        "the input has no repository's file with an address in it. For a node's files, use `kdoctor repair`"
    )]
    NoRepository,

    #[error("a bundle is binary; send stdout to a file or a pipe")]
    BundleToTerminal,
    #[error(
        "{} exists and is not an empty folder; an older bundle's files would mix with the new ones",
        .0.display()
    )]
    BundleFolderInUse(PathBuf),

    /// The text names the nearest id that exists.
    #[error("{0}")]
    UnknownRule(String),
    /// The pasted text is not repeated, since it may hold a token.
    #[error(
        "this error is not known as one that an address or a name causes; `kdoctor scan` on the node shows whether any is wrong"
    )]
    UnknownError,
}
