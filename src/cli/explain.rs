//! `kdoctor explain`: prints a rule's page, found by its id or by an error line that it causes.

use std::path::PathBuf;

use super::Outcome;
use super::error::CommandError;
use super::inputs::RuleFolders;
use super::output::print;
use crate::input::Content;
use crate::report::reference;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
pub(super) struct ExplainArguments {
    /// A rule's id, an error line from a log, or - to read a log from stdin
    #[arg(
        required = true,
        allow_hyphen_values = true,
        value_name = "RULE|ERROR TEXT"
    )]
    words: Vec<String>,
    #[command(flatten)]
    rules: RuleFolders,
}

pub(super) fn run(arguments: &ExplainArguments) -> Result<Outcome, CommandError> {
    // An error may start with a dash, so the parser leaves the flags that follow the text among the words.
    let mut words = &arguments.words[..];
    let mut folders = arguments.rules.folders.clone();
    while let [before @ .., flag, folder] = words
        && flag == "--rules"
    {
        folders.push(PathBuf::from(folder));
        words = before;
    }
    let catalogue = Catalogue::load(&folders, Examples::Skipped)?;
    let text = if words == ["-"] {
        read_stdin()?
    } else {
        words.join(" ")
    };
    let rules = match catalogue.rule(text.trim()) {
        Some(rule) => vec![rule],
        None => catalogue.explaining(&text),
    };
    match &rules[..] {
        [best, others @ ..] => print(&reference::explain(best, others))?,
        [] if looks_like_id(&text) => {
            return Err(CommandError::UnknownRule(catalogue.unknown(&text)));
        }
        [] => return Err(CommandError::UnknownError),
    }
    Ok(Outcome::Clean)
}

/// A log may hold any byte, so unlike a file it is never refused as binary.
fn read_stdin() -> Result<String, CommandError> {
    let bytes = Content::from_stream(std::io::stdin()).and_then(|log| log.bytes());
    Ok(String::from_utf8_lossy(&bytes.map_err(CommandError::Stdin)?).into_owned())
}

/// Only such a text is safe to repeat in an error.
fn looks_like_id(text: &str) -> bool {
    text.len() < 64
        && text.contains('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-'))
}
