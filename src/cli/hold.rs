//! `kdoctor hold`: the `sleep` and `cat` of an image that has no other program.
//!
//! In the fleet's pod, `collect` writes a bundle and exits. This keeps the pod alive afterwards, with no access to the
//! node, and hands the bundle to `kubectl exec`. The pod's log is no way out: it is rotated, and shipped elsewhere.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::Outcome;
use super::error::CommandError;
use super::output::to_stdout;

#[derive(clap::Args)]
pub(super) struct HoldArguments {
    /// A bundle that `collect` wrote as a .tar.gz
    bundle: PathBuf,
    /// Copy the bundle to stdout and exit, instead of waiting
    #[arg(long)]
    print: bool,
}

pub(super) fn run(arguments: &HoldArguments) -> Result<Outcome, CommandError> {
    let mut bundle = File::open(&arguments.bundle).map_err(|error| CommandError::Read {
        path: arguments.bundle.clone(),
        error,
    })?;
    if arguments.print {
        to_stdout(&mut |out| io::copy(&mut bundle, out).map(drop))?;
        return Ok(Outcome::Clean);
    }
    loop {
        std::thread::park();
    }
}
