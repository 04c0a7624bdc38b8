//! The log that `KDOCTOR_LOG=debug` writes to stderr, which says why a scan came to its result.
//!
//! Without the variable no subscriber is installed, so each log call costs one comparison. Log calls name files,
//! addresses and rules, and never quote a file, which may hold a secret.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;

use super::output::complain;
use crate::report::printable;

const VARIABLE: &str = "KDOCTOR_LOG";

/// Starts the log if the environment asks for it. A wrong value is no reason to refuse a scan during an outage.
pub(super) fn start() {
    let Some(value) = std::env::var_os(VARIABLE) else {
        return;
    };
    if value.is_empty() {
        return;
    }
    let Ok(level) = value.to_string_lossy().parse::<LevelFilter>() else {
        complain(&format!(
            "{VARIABLE} is ignored: it must be off, error, warn, info, debug or trace"
        ));
        return;
    };
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(|| PrintableStderr)
        .without_time()
        .finish();
    // This fails only when the program that called `run` has a subscriber of its own, which then gets the log.
    tracing::subscriber::set_global_default(subscriber).ok();
}

/// Writes each event as one line without control characters, since a file's name can hold any byte.
struct PrintableStderr;

impl Write for PrintableStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = format!("{}\n", printable(text.trim_end()));
        // A closed stderr must not stop the scan.
        io::stderr().write_all(line.as_bytes()).ok();
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
