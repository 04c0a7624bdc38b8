//! Printing. Colour is kept only on a terminal that wants it, and a closed pipe is no error.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::error::CommandError;
use crate::report::printable;

/// Writes a whole output to whatever it is given.
type WriteAll<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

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
    let written = File::create(path).and_then(|file| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    });
    written.map_err(|error| cannot_write(path, error))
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
