//! Starts `sh` on a node, and has it run kdoctor's agent. Everything goes over that one command's input and output, so
//! it needs one login, and works wherever a shell can be had.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::link::{Channel, Link, RemoteError};
use super::message::{self, GREETING, Settings};
use super::programs::Programs;
use super::threads::at_once;
use super::via::Via;

const START: &str = include_str!("start.sh");
/// The line by which that script asks for a program. What `uname -sm` prints follows it.
const ASK: &str = "send kdoctor";
/// Logins that go on at once. sshd and a jump host begin to refuse at ten.
const AT_ONCE: usize = 8;
/// How long a node has to tidy up, once its input is closed.
const FAREWELL: Duration = Duration::from_secs(10);
const COMPLAINT_LINES: usize = 3;

pub(crate) struct Shell {
    child: Child,
    input: BufReader<ChildStdout>,
    /// It is closed to end the agent.
    output: Box<dyn Write + Send>,
    complaints: File,
}

/// Reaches the nodes in parallel, and does `first` with each. The results are in the order of the nodes.
pub(crate) fn connect_all<T: Send>(
    via: &Via,
    nodes: &[String],
    programs: &Programs,
    settings: &Settings,
    first: impl Fn(Link<Shell>) -> Result<T, RemoteError> + Sync,
) -> Vec<Result<T, RemoteError>> {
    // After a move ssh asks about every node's key, and two questions at once cannot be told apart.
    let terminal = (via.may_ask() && File::open("/dev/tty").is_ok()).then(Mutex::default);
    let reach = |node: &String| {
        let shell = Shell::open(via, node, terminal.as_ref(), programs, settings)?;
        first(Link::new(node, shell))
    };
    let mut results = Vec::new();
    for batch in nodes.chunks(AT_ONCE) {
        results.extend(at_once(batch, reach));
    }
    results
}

impl Shell {
    fn open(
        via: &Via,
        node: &str,
        terminal: Option<&Mutex<()>>,
        programs: &Programs,
        settings: &Settings,
    ) -> Result<Self, RemoteError> {
        let unreachable = |said| RemoteError::Unreachable {
            node: node.to_owned(),
            said,
        };
        let login = terminal.map(Mutex::lock);
        let mut shell = Self::spawn(via, node)
            .map_err(|error| unreachable(format!("cannot run the command of --via: {error}")))?;
        match shell.start_agent(programs, settings, login) {
            Ok(()) => Ok(shell),
            Err(error) => {
                let said = shell.last_words();
                let is_own_fault = error.kind() == io::ErrorKind::Other;
                Err(unreachable(if said.is_empty() || is_own_fault {
                    error.to_string()
                } else {
                    said
                }))
            }
        }
    }

    fn spawn(via: &Via, node: &str) -> io::Result<Self> {
        let complaints = tempfile::tempfile()?;
        let mut command = via.shell_on(node);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(complaints.try_clone()?);
        let mut child = command.spawn()?;
        let pipes: Option<(ChildStdin, ChildStdout)> = child.stdin.take().zip(child.stdout.take());
        let (output, input) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            child,
            input: BufReader::new(input),
            output: Box::new(output),
            complaints,
        })
    }

    /// `login` is dropped at the script's first word, when no more questions can come.
    fn start_agent<T>(
        &mut self,
        programs: &Programs,
        settings: &Settings,
        mut login: Option<T>,
    ) -> io::Result<()> {
        self.output
            .write_all(START.replace("@ASK@", ASK).as_bytes())?;
        let mut sent = 0;
        loop {
            let mut line = Vec::new();
            if self.input.read_until(b'\n', &mut line)? == 0 {
                let ended = "the command ended without a word";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, ended));
            }
            // Any other line is from the login.
            let line = String::from_utf8_lossy(&line);
            if line.trim_end() == GREETING {
                return message::send(&mut self.output, settings);
            } else if line.starts_with("kdoctor agent ") {
                return Err(io::Error::other(
                    "the kdoctor that runs there is of another release; name a build of this one with --agent FILE",
                ));
            } else if let Some(machine) = line.strip_prefix(ASK) {
                drop(login.take());
                let next = programs.for_machine(machine.trim()).nth(sent);
                let bytes = next.map_or(Ok(&[][..]), |program| program.packed())?;
                writeln!(self.output, "{}", bytes.len())?;
                self.output.write_all(bytes)?;
                sent += 1;
            }
        }
    }

    /// The script on the node removes what it brought when its input ends.
    fn close(&mut self) {
        self.output = Box::new(io::sink());
        let asked = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && asked.elapsed() < FAREWELL {
            std::thread::sleep(Duration::from_millis(10));
        }
        // Both fail only if the command has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Channel for Shell {
    fn input(&mut self) -> &mut dyn BufRead {
        &mut self.input
    }

    fn output(&mut self) -> &mut dyn Write {
        &mut self.output
    }

    fn last_words(&mut self) -> String {
        self.close();
        let mut bytes = Vec::new();
        // Without its words, the caller tells what it saw itself.
        self.complaints
            .rewind()
            .and_then(|()| self.complaints.read_to_end(&mut bytes))
            .ok();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines[lines.len().saturating_sub(COMPLAINT_LINES)..].join(" ")
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.close();
    }
}
