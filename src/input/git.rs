//! Asks git what a repository tracks, now or at a revision. Each command only reads, and none fetches.

use std::ffi::OsStr;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use foldhash::HashMap;

use super::file::MAX_FILE;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("--since needs git: {0}")]
    NotRun(#[from] io::Error),
    #[error("--since needs a git repository, and {0} is in none that git will read")]
    NoRepository(String),
    #[error("git does not know the revision {0}; in CI, fetch it first, as with `fetch-depth: 0`")]
    UnknownRevision(String),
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
    // In a hook these name the repository, and git would then take any folder for its top.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}

/// `None` if git fails.
fn answer(folder: &Path, arguments: &[&str]) -> io::Result<Option<Vec<u8>>> {
    let output = git(folder, arguments).output()?;
    Ok(output.status.success().then_some(output.stdout))
}

fn names(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
}

fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name).into()
}

/// The files below `top` that git tracks, or only those of them that an ignore file covers. Without git there are none.
pub(super) fn tracked(top: &Path, only_ignored: bool) -> Vec<PathBuf> {
    let which: &[&str] = if only_ignored {
        &["--ignored", "--exclude-standard"]
    } else {
        &["--recurse-submodules"]
    };
    let listing = answer(top, &[&["ls-files", "-z", "--cached"], which].concat());
    names(&listing.ok().flatten().unwrap_or_default())
        .map(|name| top.join(path_of(name)))
        .collect()
}

/// A regular file or a submodule.
pub(super) struct TreeEntry {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) is_submodule: bool,
}

/// What `folder` held at a revision. Before the first commit, `HEAD` holds nothing.
pub(super) fn tree_at(folder: &Path, revision: &str) -> Result<Vec<TreeEntry>, GitError> {
    let Some(listing) = answer(folder, &["ls-tree", "-rz", "--end-of-options", revision])? else {
        if answer(folder, &["rev-parse", "--git-dir"])?.is_none() {
            return Err(GitError::NoRepository(folder.display().to_string()));
        }
        let is_unborn = revision == "HEAD"
            && answer(folder, &["rev-parse", "--quiet", "--verify", "HEAD"])?.is_none();
        return if is_unborn {
            Ok(Vec::new())
        } else {
            Err(GitError::UnknownRevision(revision.into()))
        };
    };
    // An entry is `MODE TYPE ID<tab>PATH`, and the mode of a regular file starts with 100.
    let entries = names(&listing).filter_map(|entry| {
        let (head, path) = entry.split_at(memchr::memchr(b'\t', entry)?);
        let is_submodule = head.starts_with(b"160000");
        let id = String::from_utf8_lossy(head.rsplit(|byte| *byte == b' ').next()?).into_owned();
        (is_submodule || head.starts_with(b"100")).then(|| TreeEntry {
            path: path_of(&path[1..]),
            id,
            is_submodule,
        })
    });
    Ok(entries.collect())
}

/// Runs a command that answers while it is still being asked. One thread that did both would block on a full pipe.
fn converse<T>(
    folder: &Path,
    arguments: &[&str],
    requests: Vec<u8>,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, GitError>,
) -> Result<T, GitError> {
    let mut child = git(folder, arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
    };
    let answers = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(&requests));
        read(&mut io::BufReader::new(output))
    });
    child.wait()?;
    answers
}

/// The filter of each file that git stores in another form than it checks out.
pub(super) fn filters(
    folder: &Path,
    files: &[TreeEntry],
) -> Result<HashMap<PathBuf, String>, GitError> {
    let paths = files
        .iter()
        .flat_map(|file| [file.path.as_os_str().as_bytes(), b"\0"]);
    let requests = paths.flatten().copied().collect();
    let arguments = ["check-attr", "-z", "--stdin", "filter"];
    let mut listing = Vec::new();
    converse(folder, &arguments, requests, |answers| {
        Ok(answers.read_to_end(&mut listing)?)
    })?;

    let fields: Vec<&[u8]> = names(&listing).collect();
    let mut filters = HashMap::default();
    for &[path, _attribute, filter] in fields.as_chunks::<3>().0 {
        if !matches!(filter, b"unspecified" | b"unset") {
            filters.insert(path_of(path), String::from_utf8_lossy(filter).into_owned());
        }
    }
    Ok(filters)
}

/// A file as it would be checked out, through the filter that this clone's own configuration names.
pub(super) fn filtered(folder: &Path, revision: &str, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = format!("{revision}:./{}", path.display());
    answer(
        folder,
        &["cat-file", "--filters", "--end-of-options", &file],
    )
}

pub(super) enum Blob {
    Bytes(Vec<u8>),
    TooLarge,
    /// A partial clone has left it out.
    Missing,
}

pub(super) fn blobs(folder: &Path, files: &[TreeEntry]) -> Result<Vec<Blob>, GitError> {
    let ids = files.iter().flat_map(|file| [file.id.as_bytes(), b"\n"]);
    converse(
        folder,
        &["cat-file", "--batch"],
        ids.flatten().copied().collect(),
        |answers| files.iter().map(|_| read_blob(answers)).collect(),
    )
}

/// A blob comes as a line `ID blob SIZE`, its bytes, and a line feed.
fn read_blob(answers: &mut dyn BufRead) -> Result<Blob, GitError> {
    let mut heading = String::new();
    answers.read_line(&mut heading)?;
    let Some(Ok(size)) = heading.split_whitespace().nth(2).map(str::parse::<u64>) else {
        return Ok(Blob::Missing);
    };
    let mut blob = answers.take(size + 1);
    if size > MAX_FILE {
        io::copy(&mut blob, &mut io::sink())?;
        return Ok(Blob::TooLarge);
    }
    let mut bytes = Vec::new();
    blob.read_to_end(&mut bytes)?;
    bytes.pop();
    Ok(Blob::Bytes(bytes))
}
