//! Why a server is not running, in the words of its own log.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Silent;
use crate::input::ServerState;
use crate::syntax::secrets::redact;

const POD_LOGS: &str = "/var/log/pods";
/// The kubelet waits up to five minutes before it starts a container again. An older log is of another life.
const RECENT: Duration = Duration::from_secs(6 * 60);
/// A program that refuses a flag prints all of its help afterwards.
const TAIL: u64 = 64 << 10;
const LONGEST_LINE: usize = 300;
/// What Kubernetes' programs, etcd and k3s write as they give up.
const LAST_WORDS: [&str; 9] = [
    "Error: ",
    "\"command failed\"",
    "\"level\":\"fatal\"",
    "level=fatal",
    "failed to verify flags",
    "flag provided but not defined",
    "Failed to listen and serve",
    "failed to run Kubelet",
    "panic: ",
];

pub(super) fn state(server: &Silent) -> ServerState {
    let Some(unit) = server.units.iter().find(|unit| is_wanted(unit)) else {
        return ServerState::Stopped;
    };
    // A static pod does not start either while its kubelet fails.
    let line = last_words(&server.program).or_else(|| {
        let is_its_own = unit.starts_with(&server.program);
        fatal_line(&unit_log(unit).filter(|_| is_its_own)?)
    });
    line.map_or(ServerState::Starting, ServerState::Fails)
}

/// Whether systemd runs the unit, or keeps trying to.
fn is_wanted(unit: &str) -> bool {
    output(&["systemctl", "is-active", unit])
        .is_some_and(|state| matches!(state.trim(), "active" | "activating" | "failed"))
}

fn output(words: &[&str]) -> Option<String> {
    let output = Command::new(words[0])
        .args(&words[1..])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The last minute, since a unit that fails is started again within seconds.
fn unit_log(unit: &str) -> Option<String> {
    let journal = output(&[
        "journalctl",
        "--unit",
        unit,
        "--since=-60s",
        "--lines=200",
        "--output=cat",
        "--quiet",
        "--no-pager",
    ]);
    journal
        .filter(|text| !text.is_empty())
        .or_else(|| recent_tail(Path::new(&format!("/var/log/{unit}.log"))))
}

/// The line with which a static pod of the control plane last gave up, if that was just now.
fn last_words(program: &str) -> Option<String> {
    let mut logs: Vec<PathBuf> = Vec::new();
    for pod in fs::read_dir(POD_LOGS).ok()?.flatten() {
        if pod
            .file_name()
            .to_string_lossy()
            .starts_with(&format!("kube-system_{program}-"))
        {
            let runs = fs::read_dir(pod.path().join(program))
                .into_iter()
                .flatten()
                .flatten();
            logs.extend(runs.map(|run| run.path()));
        }
    }
    logs.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
    // The newest run may have yet to fail.
    logs.iter()
        .rev()
        .take(2)
        .find_map(|path| fatal_line(&recent_tail(path)?))
}

fn recent_tail(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let metadata = file.metadata().ok()?;
    if metadata
        .modified()
        .ok()?
        .elapsed()
        .is_ok_and(|age| age > RECENT)
    {
        return None;
    }
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(TAIL)))
        .ok()?;
    let mut bytes = Vec::new();
    file.take(TAIL).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn fatal_line(log: &str) -> Option<String> {
    // The runtime puts the time, the stream and a flag before each line.
    let lines = log
        .lines()
        .map(|line| line.split_once(" stderr F ").map_or(line, |(_, text)| text));
    let is_klogs_fatal = |line: &str| {
        line.starts_with('F') && line.get(1..5).is_some_and(|day| day.parse::<u16>().is_ok())
    };
    let is_fatal = |line: &&str| {
        is_klogs_fatal(line)
            || LAST_WORDS.iter().any(|words| {
                if words.ends_with(' ') {
                    line.starts_with(words)
                } else {
                    line.contains(words)
                }
            })
    };
    let line = lines.rev().find(is_fatal)?;
    let message = match serde_json::from_str::<serde_json::Value>(line) {
        Ok(entry) => ["msg", "error"]
            .iter()
            .filter_map(|key| entry[key].as_str())
            .collect::<Vec<_>>()
            .join(": "),
        Err(_) => line
            .split_once("] ")
            .map_or(line, |(_, message)| message)
            .to_owned(),
    };
    Some(redact(&message).chars().take(LONGEST_LINE).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_with_which_a_program_gave_up_is_found() {
        let of_pod = |line| {
            format!("2030-01-31T10:00:00Z stderr F {line}\n2030-01-31T10:00:00Z stderr F Usage:\n")
        };
        let cases = [
            (
                r#"{"level":"fatal","msg":"discovery failed","error":"listen tcp 10.0.0.5:2380: bind"}"#,
                Some("discovery failed: listen tcp 10.0.0.5:2380: bind"),
            ),
            (
                "Error: unknown flag: --colour",
                Some("Error: unknown flag: --colour"),
            ),
            (
                "F0131 10:00:00.1 1 instance.go:232] Error creating leases",
                Some("Error creating leases"),
            ),
            (
                "W0131 10:00:00.1 1 logging.go:55] transport: Error: while dialing",
                None,
            ),
            ("Flag --address has been deprecated", None),
        ];
        for (line, expected) in cases {
            assert_eq!(fatal_line(&of_pod(line)).as_deref(), expected, "{line}");
        }
    }
}
