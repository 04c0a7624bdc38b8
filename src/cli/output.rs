//! Printing. Colour is kept only on a terminal that wants it, and a closed pipe is no error.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::report::printable;

type Content<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

fn quietly(result: io::Result<()>) -> Result<(), String> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}

/// Text that may hold styles.
pub(super) fn print(text: &str) -> Result<(), String> {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => {
            to_stdout(&mut |out| out.write_all(unstyled(text).as_bytes()))
        }
        _ => to_stdout(&mut |out| out.write_all(text.as_bytes())),
    }
}

pub(super) fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

pub(super) fn to_stdout(content: Content) -> Result<(), String> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    quietly(content(&mut out).and_then(|()| out.flush()))
}

pub(super) fn to_file(path: &Path, content: Content) -> Result<(), String> {
    let written = File::create(path)
        .map(BufWriter::new)
        .and_then(|mut out| content(&mut out).and_then(|()| out.flush()));
    written.map_err(|error| cannot_write(path, &error))
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// A line on stderr.
pub(super) fn complain(message: &str) {
    writeln!(io::stderr(), "kdoctor: {}", printable(message)).ok();
}
