//! Starts `sh` on a node, and has it run kdoctor's agent. Everything goes over that one command's input and output, so
//! it needs one login, and works wherever a shell can be had.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::link::{Channel, Link, RemoteError};
use super::message::{self, GREETING, Settings};
use super::threads::at_once;
use super::via::Via;

const START: &str = include_str!("start.sh");
/// The line by which that script asks for the program.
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

/// This program, packed when the first node asks for it.
#[derive(Default)]
struct PackedProgram(OnceLock<Result<Vec<u8>, String>>);

impl PackedProgram {
    fn bytes(&self) -> io::Result<&[u8]> {
        let pack = || {
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            io::copy(&mut File::open(std::env::current_exe()?)?, &mut packer)?;
            packer.finish()
        };
        let packed = self.0.get_or_init(|| {
            pack().map_err(|error| format!("cannot read kdoctor's own program: {error}"))
        });
        packed
            .as_deref()
            .map_err(|reason| io::Error::other(reason.clone()))
    }
}

/// Reaches the nodes in parallel, and does `first` with each. The results are in the order of the nodes.
pub(crate) fn connect_all<T: Send>(
    via: &Via,
    nodes: &[String],
    settings: &Settings,
    first: impl Fn(Link<Shell>) -> Result<T, RemoteError> + Sync,
) -> Vec<Result<T, RemoteError>> {
    let program = PackedProgram::default();
    let reach = |node: &String| first(Link::new(node, Shell::open(via, node, &program, settings)?));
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
        program: &PackedProgram,
        settings: &Settings,
    ) -> Result<Self, RemoteError> {
        let unreachable = |said| RemoteError::Unreachable {
            node: node.to_owned(),
            said,
        };
        let mut shell = Self::spawn(via, node)
            .map_err(|error| unreachable(format!("cannot run the command of --via: {error}")))?;
        match shell.start_agent(program, settings) {
            Ok(()) => Ok(shell),
            Err(error) => {
                let said = shell.last_words();
                Err(unreachable(if said.is_empty() {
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

    fn start_agent(&mut self, program: &PackedProgram, settings: &Settings) -> io::Result<()> {
        let script = START
            .replace("@MACHINE@", &this_machine())
            .replace("@ASK@", ASK);
        self.output.write_all(script.as_bytes())?;
        loop {
            let mut line = Vec::new();
            if self.input.read_until(b'\n', &mut line)? == 0 {
                return Err(io::Error::other("the command ended without a word"));
            }
            // Any other line is from the login.
            match String::from_utf8_lossy(&line).trim_end() {
                GREETING => return message::send(&mut self.output, settings),
                ASK => {
                    let bytes = program.bytes()?;
                    writeln!(self.output, "{}", bytes.len())?;
                    self.output.write_all(bytes)?;
                }
                other if other.starts_with("kdoctor agent ") => {
                    return Err(io::Error::other(
                        "its own kdoctor is of another release; install this one there",
                    ));
                }
                _ => {}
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

/// As `uname -sm` prints it for a machine that can run this program.
fn this_machine() -> String {
    let system = if cfg!(target_os = "linux") {
        "Linux"
    } else {
        "another system"
    };
    format!("{system} {}", std::env::consts::ARCH)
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
