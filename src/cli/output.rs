//! Printing, and writing files.
//!
//! Colour is kept only on a terminal that wants it, and a closed pipe is no error. A file appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use super::error::CommandError;
use crate::report::{printable, repair};

/// Writes a whole output to whatever it is given.
type WriteAll<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

/// Output that goes to a file or a pipe is wrapped the same everywhere.
pub(super) fn fit_terminal() {
    if let Ok(size) = rustix::termios::tcgetwinsize(io::stdout())
        && size.ws_col > 0
    {
        crate::report::wrap_to(size.ws_col.into());
    }
}

/// Prints text that may hold styles.
pub(super) fn print(text: &str) -> Result<(), CommandError> {
    if anstream::AutoStream::choice(&io::stdout()) == anstream::ColorChoice::Never {
        return to_stdout(&mut |out| out.write_all(unstyled(text).as_bytes()));
    }
    to_stdout(&mut |out| out.write_all(text.as_bytes()))
}

pub(super) fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

pub(super) fn to_stdout(write: WriteAll) -> Result<(), CommandError> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        // `kdoctor scan | head` closes the pipe on purpose.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(CommandError::Stdout),
    }
}

pub(super) fn to_file(path: &Path, write: WriteAll) -> Result<(), CommandError> {
    replace(path, None, write).map_err(|error| cannot_write(path, error))
}

/// [`to_file`] with these permissions, whatever the umask and the old file say.
pub(super) fn to_file_with_mode(
    path: &Path,
    mode: u32,
    write: WriteAll,
) -> Result<(), CommandError> {
    replace(path, Some(Permissions::from_mode(mode)), write)
        .map_err(|error| cannot_write(path, error))
}

/// The new file has no name until it is whole, so a full disk or an interrupt leaves the old one and nothing else.
fn replace(path: &Path, permissions: Option<Permissions>, write: WriteAll) -> io::Result<()> {
    // A device, a pipe or an inherited descriptor such as /dev/stdout has no content to keep, and cannot be replaced.
    let is_special = fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
    if is_special || path.starts_with("/dev/fd") || path == Path::new("/dev/stdout") {
        return write_buffered(&mut File::create(path)?, write);
    }
    // A link stays, and what it leads to is replaced.
    let target = if path.exists() {
        path.canonicalize()?
    } else {
        path.into()
    };
    let mut file = AtomicWriteFile::open(target)?;
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    write_buffered(&mut file, write)?;
    file.commit()
}

fn write_buffered(file: &mut dyn Write, write: WriteAll) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, file);
    write(&mut out)?;
    out.flush()
}

pub(super) fn cannot_write(path: &Path, error: io::Error) -> CommandError {
    CommandError::Write {
        path: path.into(),
        error,
    }
}

/// Prints a line on stderr. If that is closed, there is nowhere left to say so.
pub(super) fn complain(message: &str) {
    writeln!(io::stderr(), "kdoctor: {}", printable(message)).ok();
}

/// Asks before a change, unless `--yes` has answered.
pub(super) fn confirm(is_confirmed: bool, question: &str) -> Result<(), CommandError> {
    if is_confirmed {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(CommandError::NobodyToAsk);
    }
    print(&repair::question(question))?;
    let mut answer = String::new();
    io::stdin()
        .read_line(&mut answer)
        .map_err(|error| CommandError::Stdin(error.into()))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(CommandError::Declined),
    }
}
