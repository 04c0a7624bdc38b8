//! `kdoctor explain`: prints a rule's page, or the causes of an error line or a log.

use std::path::{Path, PathBuf};

use clap::Parser;

use super::Outcome;
use super::error::CommandError;
use super::inputs::{InputArguments, RuleFolders};
use super::output::{complain, print};
use crate::audit::{self, Audit};
use crate::explain::{Knowledge, troubles_in};
use crate::input::Content;
use crate::next_step::next_step;
use crate::report::diagnosis::{self, Scanned};
use crate::report::reference;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
#[command(override_usage = "kdoctor explain [OPTIONS] <RULE|ERROR|-> [PATH]...")]
pub(super) struct ExplainArguments {
    /// A rule's id, an error line in quotes, or - to read a log from stdin. After it, the paths and flags that tell
    /// `scan` what to read, so that the findings choose among the causes [default, as root: this node]
    #[arg(required = true, allow_hyphen_values = true, value_name = "RULE|ERROR")]
    words: Vec<String>,
    #[command(flatten)]
    rules: RuleFolders,
}

/// What may follow the error. An error may hold dashes, so the first parser leaves all of this among the words.
#[derive(Parser)]
#[command(name = "kdoctor explain ERROR", no_binary_name = true)]
struct AfterError {
    #[command(flatten)]
    inputs: InputArguments,
}

/// The command line, taken apart.
struct ExplainRequest<'a> {
    error: &'a [String],
    /// Paths and flags for the scan, but for `--rules`.
    input_words: &'a [String],
    rule_folders: Vec<PathBuf>,
}

impl<'a> ExplainRequest<'a> {
    fn of(arguments: &'a ExplainArguments) -> Self {
        let mut words = &arguments.words[..];
        let mut rule_folders = arguments.rules.folders.clone();
        while let [before @ .., flag, folder] = words
            && flag == "--rules"
            && !before.is_empty()
        {
            rule_folders.push(PathBuf::from(folder));
            words = before;
        }
        let (error, input_words) = words.split_at(if is_error_and_inputs(words) {
            1
        } else {
            words.len()
        });
        Self {
            error,
            input_words,
            rule_folders,
        }
    }

    fn inputs(&self) -> Result<InputArguments, clap::Error> {
        let mut words: Vec<std::ffi::OsString> = self.input_words.iter().map(Into::into).collect();
        for folder in &self.rule_folders {
            words.extend(["--rules".into(), folder.into()]);
        }
        Ok(AfterError::try_parse_from(words)?.inputs)
    }
}

/// An error that was pasted without quotes comes as many words, and none of those is meant as a path.
fn is_error_and_inputs(words: &[String]) -> bool {
    let [first, rest @ ..] = words else {
        return false;
    };
    let exists = |word: &String| Path::new(word).exists();
    let is_whole = first == "-" || first.contains(char::is_whitespace);
    // A path with a typing mistake must be reported, and not be taken for the end of the error.
    let is_prose = |word: &String| !exists(word) && (word.contains(' ') || word.ends_with(':'));
    rest.iter().all(exists) || (is_whole && !rest.iter().any(is_prose))
}

pub(super) fn run(arguments: &ExplainArguments) -> Result<Outcome, CommandError> {
    let question = ExplainRequest::of(arguments);
    let inputs = match question.inputs() {
        Ok(inputs) => inputs,
        Err(error) => return Ok(super::usage(&error)),
    };
    let text = if question.error == ["-"] {
        read_stdin()?
    } else {
        question.error.join(" ")
    };
    let is_scan_asked_for = !question.input_words.is_empty();
    if !is_scan_asked_for {
        return explain_unasked(&text, &inputs, &question.rule_folders);
    }

    let (options, catalogue, config) = inputs.load()?;
    if let Some(rule) = catalogue.rule(text.trim()) {
        complain("a rule's page is the same for every input; `kdoctor scan` shows its findings");
        print(&reference::explain(rule))?;
        return Ok(Outcome::Clean);
    }
    let audit = audit::run(&options, &catalogue, &config)?;
    if audit.is_recognised {
        answer(&text, &catalogue, Some(&audit), &inputs)?;
    }
    inputs.require_read(&audit)?;
    Ok(Outcome::Clean)
}

/// Without a path, root's scan of this machine is a help and no condition: it may well be no node.
fn explain_unasked(
    text: &str,
    inputs: &InputArguments,
    rule_folders: &[PathBuf],
) -> Result<Outcome, CommandError> {
    let catalogue = Catalogue::load(rule_folders, Examples::Skipped)?;
    if let Some(rule) = catalogue.rule(text.trim()) {
        print(&reference::explain(rule))?;
        return Ok(Outcome::Clean);
    }
    let mut audit = None;
    if rustix::process::geteuid().is_root() {
        match scan_this_node(inputs, &catalogue) {
            Ok(scanned) if scanned.is_recognised => audit = Some(scanned),
            Ok(_) => {}
            Err(error) => complain(&format!("this node was not scanned: {error}")),
        }
    }
    answer(text, &catalogue, audit.as_ref(), inputs)?;
    Ok(Outcome::Clean)
}

fn scan_this_node<'r>(
    inputs: &InputArguments,
    catalogue: &'r Catalogue,
) -> Result<Audit<'r>, CommandError> {
    let (options, _, config) = inputs.load()?;
    Ok(audit::run(&options, catalogue, &config)?)
}

fn answer(
    text: &str,
    catalogue: &Catalogue,
    audit: Option<&Audit>,
    inputs: &InputArguments,
) -> Result<(), CommandError> {
    let knowledge = Knowledge::load(catalogue);
    let troubles = troubles_in(text, &knowledge);
    if troubles.is_empty() && looks_like_id(text) {
        return Err(CommandError::UnknownRule(catalogue.unknown(text)));
    }
    if troubles.is_empty() {
        return Err(CommandError::UnknownError);
    }
    let invocation = inputs.invocation();
    let scanned = audit.map(|audit| Scanned {
        audit,
        next_step: next_step(audit, &invocation),
        scan: invocation.command("scan"),
    });
    print(&diagnosis::render(
        &troubles,
        text.lines().count(),
        scanned.as_ref(),
    ))
}

/// A log may hold any byte, so unlike a file it is never refused as binary.
fn read_stdin() -> Result<String, CommandError> {
    let bytes = Content::from_stream(std::io::stdin())
        .and_then(|log| log.decompressed())
        .map_err(CommandError::Stdin)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Only such a text is safe to repeat in an error.
fn looks_like_id(text: &str) -> bool {
    text.len() < 64
        && text.contains('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-'))
}
