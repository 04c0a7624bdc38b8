//! The one door to the node. Every program that a repair runs, and every change that it makes visible on the disk,
//! passes through [`System`], so that a test can stand in for the node and cut its power at any point.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{CWD, RenameFlags};
use serde_json::Value;

use super::grpc;
use crate::input::{Inputs, LiveReport, Request, discover};
use crate::live::{self, Probes};
use crate::quote;
use crate::repair::error::{RepairError, Result};
use crate::repair::node_info::Credentials;
use crate::syntax::etcd::{EtcdReply, EtcdRequest};

/// How much of a program's complaint is shown. Its last lines hold the cause.
const COMPLAINT_LINES: usize = 3;

/// Runs its arguments, and stops them when its input ends. The kernel closes that pipe however kdoctor ends, while a
/// destructor does not run at a panic or a kill.
const UNTIL_INPUT_ENDS: &str = r#"exec 3<&0; "$@" & program=$!; (read -r _ <&3; kill "$program") 2>/dev/null & wait "$program""#;
const TIME_TO_END: Duration = Duration::from_secs(15);

pub(crate) trait System {
    /// Where the node's `/` is.
    fn root(&self) -> &Path;
    /// The node as a scan takes it.
    fn inputs(&self) -> Inputs;
    fn addresses(&self) -> Vec<IpAddr> {
        addresses_of(&self.inputs())
    }
    /// The number of the disk that holds a path, and its free bytes.
    fn free_space(&self, path: &Path) -> io::Result<(u64, u64)> {
        let disk = rustix::fs::statvfs(path)?;
        Ok((
            fs::metadata(path)?.dev(),
            disk.f_bavail.saturating_mul(disk.f_frsize),
        ))
    }
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
    /// Dials the node's links, as `--live` does.
    fn test(&self, probes: &Probes) -> LiveReport;

    /// Asks one member of etcd. An error is why there is no answer.
    fn ask_etcd(
        &self,
        endpoint: &str,
        credentials: &Credentials,
        request: EtcdRequest,
    ) -> io::Result<EtcdReply>;
    fn run(&self, call: &Call) -> io::Result<CallOutcome>;
    /// Starts a program, which runs until the result is dropped or kdoctor ends, in whichever way.
    fn spawn(&self, call: &Call) -> io::Result<Box<dyn Background>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives each of two folders the other's name, in one step.
    fn exchange(&self, one: &Path, other: &Path) -> io::Result<()>;
    /// Removes a file, or a folder with all that it holds.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub(in crate::repair) fn addresses_of(inputs: &Inputs) -> Vec<IpAddr> {
    let nodes = inputs.nodes.iter();
    let interfaces = nodes.flat_map(|node| node.interfaces.iter().flatten());
    interfaces.map(|interface| interface.ip).collect()
}

pub(crate) trait Background {
    /// How the program ended, or `None` while it runs.
    fn ended(&mut self) -> io::Result<Option<CallOutcome>>;
}

/// A program and its arguments. No shell ever reads them.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(in crate::repair) words: Vec<String>,
    pub(in crate::repair) input: String,
    pub(in crate::repair) folder: Option<String>,
    limit: Duration,
}

#[derive(Debug)]
pub(crate) struct CallOutcome {
    pub(in crate::repair) is_success: bool,
    pub(in crate::repair) stdout: String,
    pub(in crate::repair) stderr: String,
}

impl Call {
    pub(in crate::repair) fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            input: String::new(),
            folder: None,
            limit: Duration::from_secs(180),
        }
    }

    pub(in crate::repair) fn with(
        mut self,
        words: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    /// For a program that works through all of etcd's data, which may be gigabytes.
    pub(in crate::repair) fn slow(self) -> Self {
        let limit = Duration::from_secs(3600);
        Self { limit, ..self }
    }

    /// Fails only if the program cannot be started, whatever it answers.
    pub(in crate::repair) fn run(&self, system: &dyn System) -> Result<CallOutcome> {
        system.run(self).map_err(|error| self.cannot_run(error))
    }

    /// What the program printed, if it succeeded.
    pub(in crate::repair) fn output(&self, system: &dyn System) -> Result<String> {
        let reply = self.run(system)?;
        if reply.is_success {
            Ok(reply.stdout)
        } else {
            Err(self.failed(&reply))
        }
    }

    pub(in crate::repair) fn json(&self, system: &dyn System) -> Result<Value> {
        self.parse(&self.output(system)?)
    }

    /// For a program that prints nothing where there is nothing.
    pub(in crate::repair) fn json_if_any(&self, system: &dyn System) -> Result<Option<Value>> {
        let output = self.output(system)?;
        if output.trim().is_empty() {
            Ok(None)
        } else {
            self.parse(&output)
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, output: &str) -> Result<T> {
        serde_json::from_str(output).map_err(|source| RepairError::Damaged {
            what: format!("the answer to `{self}`"),
            source,
        })
    }

    /// For a question whose answer is the exit code. A program that is not installed says no.
    pub(in crate::repair) fn succeeds(&self, system: &dyn System) -> bool {
        self.output(system).is_ok()
    }

    pub(in crate::repair) fn cannot_run(&self, source: io::Error) -> RepairError {
        let program = self.words[0].clone();
        RepairError::CannotRun { program, source }
    }

    pub(in crate::repair) fn failed(&self, reply: &CallOutcome) -> RepairError {
        let lines: Vec<&str> = reply.stderr.lines().collect();
        RepairError::Failed {
            command: self.to_string(),
            said: lines[lines.len().saturating_sub(COMPLAINT_LINES)..].join(" "),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quote::words(&self.words))
    }
}

/// The machine that kdoctor runs on.
pub(crate) struct ThisMachine;

impl ThisMachine {
    pub(crate) fn as_root() -> Result<Self> {
        if rustix::process::geteuid().is_root() {
            Ok(Self)
        } else {
            Err(RepairError::NotRoot)
        }
    }
}

impl System for ThisMachine {
    fn root(&self) -> &Path {
        Path::new("/")
    }

    fn inputs(&self) -> Inputs {
        discover(&Request::default())
    }

    fn test(&self, probes: &Probes) -> LiveReport {
        live::test(probes)
    }

    fn ask_etcd(
        &self,
        endpoint: &str,
        credentials: &Credentials,
        request: EtcdRequest,
    ) -> io::Result<EtcdReply> {
        let (method, message) = request.encode();
        let answer = grpc::call(endpoint, credentials, method, &message);
        let answer = answer.map_err(|error| io::Error::other(error.to_string()))?;
        request
            .decode(&answer)
            .ok_or_else(|| io::Error::other("its answer is garbled"))
    }

    fn run(&self, call: &Call) -> io::Result<CallOutcome> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(call.input.as_bytes())?;
        stdin.rewind()?;
        let mut process = Process::start(call, stdin.into())?;
        let started = Instant::now();
        while started.elapsed() < call.limit {
            if let Some(reply) = process.ended()? {
                return Ok(reply);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn spawn(&self, call: &Call) -> io::Result<Box<dyn Background>> {
        let mut tied = call.clone();
        tied.words
            .splice(..0, ["sh", "-c", UNTIL_INPUT_ENDS, "sh"].map(str::to_owned));
        Ok(Box::new(Process::start(&tied, Stdio::piped())?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn exchange(&self, one: &Path, other: &Path) -> io::Result<()> {
        Ok(rustix::fs::renameat_with(
            CWD,
            one,
            CWD,
            other,
            RenameFlags::EXCHANGE,
        )?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
    }
}

/// Its output goes to nameless files, since a pipe stays open for as long as any daemon that it starts.
struct Process {
    child: Child,
    stdout: File,
    stderr: File,
}

impl Process {
    fn start(call: &Call, stdin: Stdio) -> io::Result<Self> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(&call.words[0]);
        command
            .args(&call.words[1..])
            .current_dir(call.folder.as_deref().unwrap_or("/"))
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !redirects_a_tool(name)))
            .env("PATH", search_path())
            // Before etcd 3.4, etcdctl speaks the old protocol unless it is told otherwise.
            .env("ETCDCTL_API", "3")
            // Ctrl-C goes to the terminal's whole group, and must not end a step half way.
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        Ok(Self {
            child: command.spawn()?,
            stdout,
            stderr,
        })
    }
}

impl Background for Process {
    fn ended(&mut self) -> io::Result<Option<CallOutcome>> {
        let Some(status) = self.child.try_wait()? else {
            return Ok(None);
        };
        Ok(Some(CallOutcome {
            is_success: status.success(),
            stdout: text_of(&mut self.stdout)?,
            stderr: text_of(&mut self.stderr)?,
        }))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let asked = Instant::now();
        if self.child.stdin.take().is_some() {
            while matches!(self.child.try_wait(), Ok(None)) && asked.elapsed() < TIME_TO_END {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        // Both fail only if the program has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Installers put their programs where sudo and systemd do not always look.
fn search_path() -> OsString {
    let mut path =
        std::env::var_os("PATH").unwrap_or_else(|| "/usr/sbin:/usr/bin:/sbin:/bin".into());
    path.push(":/usr/local/bin:/opt/bin:/opt/rke2/bin");
    path
}

fn text_of(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Root's proxy would get the requests for the node's new address, which its `NO_PROXY` does not list yet. etcd's
/// programs refuse to start when a variable and a flag say the same thing.
fn redirects_a_tool(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy().to_ascii_uppercase();
    name.ends_with("_PROXY") || name.starts_with("ETCD") || name == "KUBECONFIG"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_in_the_background_ends_with_its_input_and_needs_no_destructor() {
        let call = Call::new(["sh", "-c", UNTIL_INPUT_ENDS, "sh", "sleep", "600"]);
        let mut process = Process::start(&call, Stdio::piped()).unwrap();
        assert!(process.ended().unwrap().is_none());
        process.child.stdin.take();
        assert_eq!(process.child.wait().unwrap().code(), Some(128 + 15));
    }

    #[test]
    fn roots_proxy_and_etcd_variables_do_not_reach_a_tool() {
        for name in [
            "HTTPS_PROXY",
            "https_proxy",
            "ALL_PROXY",
            "ETCDCTL_ENDPOINTS",
            "ETCD_NAME",
        ] {
            assert!(redirects_a_tool(name.as_ref()), "{name}");
        }
        let variables = Call::new(["env"]).output(&ThisMachine).unwrap();
        assert!(variables.contains("ETCDCTL_API=3\n") && variables.contains("PATH="));
    }
}
