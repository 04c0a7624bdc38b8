//! Checks that an output will replace nothing but an earlier output of its kind.
//!
//! A slip on the command line must not cost a file. In `scan --write-baseline *.yaml`, the shell makes the first
//! manifest the baseline's name.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::error::CommandError;
use super::output::cannot_write;
use crate::audit::Baseline;

/// This much of a file's start and of its end tells what it is.
const SAMPLE_LENGTH: u64 = 64 << 10;

/// Each of kdoctor's reports holds one of these: the JSON, SARIF, GitLab, human or Markdown, and Prometheus report.
const REPORT_MARKS: [&str; 5] = [
    "\"verdicts\"",
    "sarif-schema",
    "\"check_name\"",
    "Comes back after a restart",
    "# TYPE kdoctor_",
];

/// Refuses to replace a file that is an input, lies in one, or is a Kubernetes object, unless it is an earlier report.
pub(super) fn check_report(path: &Path, inputs: &[PathBuf]) -> Result<(), CommandError> {
    let Some(sample) = sample_of(path).map_err(|error| cannot_write(path, error))? else {
        return Ok(());
    };
    let real = path
        .canonicalize()
        .map_err(|error| cannot_write(path, error))?;
    // An input that does not exist is reported by the scan.
    let inputs: Vec<PathBuf> = inputs
        .iter()
        .flat_map(|input| input.canonicalize())
        .collect();
    let is_report = sample.trim() == "[]" || REPORT_MARKS.iter().any(|mark| sample.contains(mark));
    let is_object = sample.contains("apiVersion:") || sample.contains("\"apiVersion\"");
    let lies_in_input = inputs.iter().any(|input| real.starts_with(input));
    if inputs.contains(&real) || (!is_report && (is_object || lies_in_input)) {
        return Err(CommandError::WouldReplaceInput(path.into()));
    }
    Ok(())
}

pub(super) fn check_baseline(path: &Path) -> Result<(), CommandError> {
    match sample_of(path).map_err(|error| cannot_write(path, error))? {
        Some(sample) if !Baseline::is_start_of_one(&sample) => {
            Err(CommandError::NotABaseline(path.into()))
        }
        _ => Ok(()),
    }
}

/// `None` if writing there loses nothing: there is no such file, it is empty, or it is a device or a pipe.
fn sample_of(path: &Path) -> io::Result<Option<String>> {
    let length = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => metadata.len(),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => return Ok(None),
    };
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    (&mut file).take(SAMPLE_LENGTH).read_to_end(&mut bytes)?;
    let tail_start = length.saturating_sub(SAMPLE_LENGTH).max(bytes.len() as u64);
    io::Seek::seek(&mut file, io::SeekFrom::Start(tail_start))?;
    file.read_to_end(&mut bytes)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}
