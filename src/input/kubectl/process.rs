//! Runs the user's kubectl once, with a deadline.
//!
//! kubectl gets no flag that overrides its configuration, not even `--request-timeout`: any such flag stops it from
//! using a pod's service account. Its own words can quote a credential, so only their gist leaves this module's folder.

use std::io::{self, Read};
use std::process::{ChildStderr, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::input::file::{Fault, read_limited};

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

/// More than kubectl says about all the kinds of a cluster together.
const MAX_COMPLAINT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum KubectlError {
    #[error("cannot run kubectl: {0}")]
    NotStarted(String),
    #[error("kubectl timed out after {} s", TIMEOUT.as_secs())]
    TimedOut,
    #[error("kubectl's answer was not read: {0}")]
    Unreadable(Fault),
    #[error("kubectl failed: this user is forbidden to list the objects")]
    Forbidden,
    #[error("kubectl failed: the API server rejected this user's credentials")]
    Unauthorized,
    #[error("kubectl failed: the API server's certificate was refused (x509)")]
    Certificate,
    #[error("kubectl failed: the connection to the API server was refused")]
    Refused,
    #[error("kubectl failed: there is no route to the API server")]
    NoRoute,
    #[error("kubectl failed: the API server did not answer in time")]
    NoAnswer,
    #[error("kubectl failed: the cluster does not serve this kind")]
    NotServed,
    #[error("kubectl failed: run `kubectl get nodes` to see why")]
    Other,
}

impl KubectlError {
    fn of_complaint(complaint: &str) -> Self {
        let signs = [
            ("forbidden", Self::Forbidden),
            ("unauthorized", Self::Unauthorized),
            ("logged in", Self::Unauthorized),
            ("x509", Self::Certificate),
            ("refused", Self::Refused),
            ("no route", Self::NoRoute),
            ("timeout", Self::NoAnswer),
            ("doesn't have a resource type", Self::NotServed),
        ];
        let complaint = complaint.to_lowercase();
        let mut signs = signs.into_iter();
        let found = signs.find(|(sign, _)| complaint.contains(sign));
        found.map_or(Self::Other, |(_, error)| error)
    }

    /// Whether it looks as if every other request would fail in the same way.
    pub(super) fn suggests_outage(&self) -> bool {
        !matches!(
            self,
            Self::Forbidden | Self::NotServed | Self::Unreadable(_) | Self::Other
        )
    }
}

/// What one run of kubectl gave. It may print some objects and still fail.
pub(super) struct KubectlOutput {
    pub(super) output: Vec<u8>,
    pub(super) error: Option<KubectlError>,
    complaint: String,
}

impl KubectlOutput {
    fn failed(error: KubectlError) -> Self {
        Self {
            output: Vec::new(),
            error: Some(error),
            complaint: String::new(),
        }
    }

    /// The resources that it was forbidden to list, or `None` if anything else went wrong too.
    ///
    /// kubectl says `Error from server (Forbidden): nodes is forbidden: User …` for each, and goes on to the next.
    pub(super) fn forbidden_resources(&self) -> Option<Vec<&str>> {
        let mut names = Vec::new();
        for line in self.complaint.lines() {
            if line.starts_with("Error") || line.starts_with("error") {
                let (before, _) = line.split_once(" is forbidden")?;
                names.push(before.split_whitespace().next_back()?);
            }
        }
        (!names.is_empty()).then_some(names)
    }
}

pub(super) fn run(arguments: &[String], deadline: Instant) -> KubectlOutput {
    debug!("running kubectl {}", arguments.join(" "));
    let reply = try_run(arguments, deadline).unwrap_or_else(KubectlOutput::failed);
    if let Some(error) = &reply.error {
        debug!(arguments = arguments.join(" "), "{error}");
    }
    reply
}

fn try_run(arguments: &[String], deadline: Instant) -> Result<KubectlOutput, KubectlError> {
    let not_started = |error: io::Error| KubectlError::NotStarted(error.to_string());
    let Some(patience) = deadline.checked_duration_since(Instant::now()) else {
        return Err(KubectlError::TimedOut);
    };
    let mut child = Command::new("kubectl")
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(not_started)?;
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(not_started(io::ErrorKind::BrokenPipe.into()));
    };

    // Each pipe has its own reader, as kubectl blocks when either is full. After a timeout nobody listens to them.
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let complaint = thread::spawn(move || read_complaint(stderr));
        let output = read_limited(stdout, 0);
        sender.send((output, complaint.join())).ok();
    });
    let Ok((output, complaint)) = receiver.recv_timeout(patience) else {
        // Killing fails only if it has just ended by itself.
        child.kill().and_then(|()| child.wait()).ok();
        return Err(KubectlError::TimedOut);
    };
    let status = child.wait().map_err(not_started)?;
    let output = output.map_err(KubectlError::Unreadable)?;
    let Ok(Ok(complaint)) = complaint else {
        return Err(KubectlError::Other);
    };
    Ok(KubectlOutput {
        output,
        error: (!status.success()).then(|| KubectlError::of_complaint(&complaint)),
        complaint,
    })
}

fn read_complaint(stderr: ChildStderr) -> io::Result<String> {
    let mut bytes = Vec::new();
    stderr.take(MAX_COMPLAINT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
