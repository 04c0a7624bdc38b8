//! Asks git what a repository tracks, now or at a revision. Each command only reads, and none fetches.

use std::ffi::OsStr;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::archive;
use super::file::MAX_FILE;
use super::store::{Entries, Stored};

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("--since needs git: {0}")]
    NotRun(#[from] io::Error),
    #[error("--since needs a git repository, and {0} is in none that git will read")]
    NoRepository(String),
    #[error("git does not know the revision {0}; in CI, fetch it first, as with `fetch-depth: 0`")]
    UnknownRevision(String),
    #[error("this clone lacks {0} at that revision; fetch it without a filter")]
    MissingFile(String),
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // A repository's own configuration could name a program for git to start.
    command
        .args(["-c", "core.fsmonitor=false", "-C"])
        .arg(folder)
        .args(arguments);
    command
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_OPTIONAL_LOCKS", "0");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}

/// `None` if git fails.
fn answer(folder: &Path, arguments: &[&str]) -> io::Result<Option<Vec<u8>>> {
    let output = git(folder, arguments).output()?;
    Ok(output.status.success().then_some(output.stdout))
}

/// The files below `top` that are tracked although an ignore file covers them. Without git there are none.
pub(super) fn tracked_despite_ignores(top: &Path) -> Vec<PathBuf> {
    let arguments = [
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
    ];
    let listing = answer(top, &arguments).ok().flatten().unwrap_or_default();
    let names = listing
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty());
    names
        .map(|name| top.join(OsStr::from_bytes(name)))
        .collect()
}

/// The regular files that `folder` had at a revision, and that `is_wanted` by their path below it.
pub(super) fn files_at(
    folder: &Path,
    revision: &str,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Entries, GitError> {
    if answer(folder, &["rev-parse", "--git-dir"])?.is_none() {
        return Err(GitError::NoRepository(folder.display().to_string()));
    }
    let Some(listing) = answer(folder, &["ls-tree", "-rz", "--end-of-options", revision])? else {
        return Err(GitError::UnknownRevision(revision.into()));
    };
    let (mut ids, mut paths) = (Vec::new(), Vec::new());
    for entry in listing.split(|byte| *byte == 0) {
        // An entry is `MODE TYPE ID<tab>PATH`, and the mode of a regular file starts with 100.
        let Some(tab) = memchr::memchr(b'\t', entry) else {
            continue;
        };
        let (head, path) = (&entry[..tab], &entry[tab + 1..]);
        if head.starts_with(b"100") && is_wanted(&String::from_utf8_lossy(path)) {
            ids.extend(head.rsplit(|byte| *byte == b' ').next().unwrap_or_default());
            ids.push(b'\n');
            paths.push(Path::new(OsStr::from_bytes(path)));
        }
    }
    let mut child = git(folder, &["cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (Some(mut requests), Some(answers)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
    };
    // git answers while it is still being asked, so one thread doing both would block on a full pipe.
    let entries = std::thread::scope(|scope| {
        scope.spawn(move || requests.write_all(&ids));
        read_blobs(io::BufReader::new(answers), &paths)
    });
    child.wait()?;
    entries
}

/// Each blob comes as a line `ID blob SIZE`, its bytes, and a line feed.
fn read_blobs(mut answers: impl BufRead, paths: &[&Path]) -> Result<Entries, GitError> {
    let mut entries = Entries::new();
    for path in paths {
        let mut heading = String::new();
        answers.read_line(&mut heading)?;
        let Some(size) = heading
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse::<u64>().ok())
        else {
            return Err(GitError::MissingFile(path.display().to_string()));
        };
        let mut blob = answers.by_ref().take(size + 1);
        if size > MAX_FILE {
            io::copy(&mut blob, &mut io::sink())?;
            continue;
        }
        let mut bytes = Vec::new();
        blob.read_to_end(&mut bytes)?;
        bytes.pop();
        archive::insert(
            &mut entries,
            Path::new("/").join(path),
            Stored::File(bytes.into()),
        );
    }
    Ok(entries)
}
