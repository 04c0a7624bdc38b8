//! A file per command. This is the one place that prints, and that picks the exit code.

mod collect;
mod destination;
pub(crate) mod dialogue;
pub(crate) mod error;
mod explain;
mod fix;
mod hold;
mod inputs;
mod logging;
mod moves;
mod nodes;
mod output;
mod plan;
mod progress;
mod repair;
mod rules;
mod scan;
mod signals;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use self::error::CommandError;
use self::output::{cannot_write, complain, print, to_stdout};
use crate::audit::ConfigSpec;
use crate::layout::LayoutSpec;
use crate::rules::RuleSpec;

/// Says what will break in a Kubernetes cluster on restart, upgrade or a new address, and how to repair it.
///
/// kdoctor reads a node's files, certificates and exported objects. Only `repair` changes a node, and only `fix`
/// a repository. The other commands dial no address that they find.
#[derive(Parser)]
#[command(name = "kdoctor", version, max_term_width = 110, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit 0: nothing at or above --fail-on. Exit 1: findings. \
                          Exit 2: wrong usage, nothing recognised, or a needed file could not be read.";

#[derive(Subcommand)]
enum Command {
    /// Audit this node, or bundles, copies, exports and snapshots
    #[command(after_help = EXIT_CODES)]
    Scan(scan::ScanArguments),
    /// Print what `repair` would do for a changed address or host name; it changes nothing itself
    #[command(
        after_help = "Exit 0: a plan, or nothing to repair. Exit 2: the input is not enough for a plan."
    )]
    Plan(plan::PlanArguments),
    /// Repair this node, or those of --node: show the plan, ask, do it, and verify it
    ///
    /// With no PATH it plans from this node alone. Where several nodes moved, name each with --node, and one command
    /// repairs them all.
    #[command(
        after_help = "Exit 0: verified. Exit 1: it failed, or something broken is left. Exit 2: refused, with nothing changed."
    )]
    Repair(repair::RepairArguments),
    /// Edit a repository's files in place, so that they follow a changed address
    #[command(
        after_help = "Exit 0: nothing is left. Exit 1: it lists what is left for a person. Exit 2: refused."
    )]
    Fix(fix::FixArguments),
    /// Write this node's bundle, without secrets, to scan elsewhere
    Collect(collect::CollectArguments),
    /// Find the causes and cures of an error line or a log, or print a rule's page
    Explain(explain::ExplainArguments),
    /// List the rules, or run their examples
    Rules(rules::Arguments),
    /// Print the JSON schema of kdoctor.toml, of a rule's file or of a layout's
    Schema { of: SchemaOf },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each command into a folder
    Man { folder: Option<PathBuf> },
    /// Answer a kdoctor that was given --node, on stdin and stdout
    #[command(hide = true)]
    Agent,
    /// Keep a pod alive until its bundle is fetched
    #[command(hide = true)]
    Hold(hold::HoldArguments),
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaOf {
    Config,
    Rule,
    Layout,
}

/// How a command ended. A command that returns a [`CommandError`] has `Failed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Clean = 0,
    Findings = 1,
    Failed = 2,
}

impl Outcome {
    fn clean_if(is_clean: bool) -> Self {
        if is_clean {
            Self::Clean
        } else {
            Self::Findings
        }
    }
}

/// Runs kdoctor with a command line, whose first word is the program's name, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    logging::start();
    output::fit_terminal();
    let outcome = match Cli::try_parse_from(arguments) {
        Ok(cli) => dispatch(cli.command).unwrap_or_else(|error| {
            complain(&error.to_string());
            Outcome::Failed
        }),
        Err(error) => usage(&error),
    };
    ExitCode::from(outcome as u8)
}

/// clap gives `--help` and `--version` as errors too, and prints those on stdout.
fn usage(error: &clap::Error) -> Outcome {
    error.print().ok();
    if error.use_stderr() {
        Outcome::Failed
    } else {
        Outcome::Clean
    }
}

fn dispatch(command: Command) -> Result<Outcome, CommandError> {
    match command {
        Command::Scan(arguments) => scan::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Repair(arguments) => repair::run(&arguments),
        Command::Fix(arguments) => fix::run(&arguments),
        Command::Collect(arguments) => collect::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Rules(arguments) => rules::run(&arguments),
        Command::Agent => nodes::agent(),
        Command::Hold(arguments) => hold::run(&arguments),
        Command::Schema { of } => schema(of),
        Command::Completions { shell } => completions(shell),
        Command::Man { folder } => man(folder.as_deref()),
    }
}

fn schema(of: SchemaOf) -> Result<Outcome, CommandError> {
    let schema = match of {
        SchemaOf::Config => schemars::schema_for!(ConfigSpec),
        SchemaOf::Rule => schemars::schema_for!(RuleSpec),
        SchemaOf::Layout => schemars::schema_for!(LayoutSpec),
    };
    print(&format!("{:#}\n", schema.as_value()))?;
    Ok(Outcome::Clean)
}

fn completions(shell: clap_complete::Shell) -> Result<Outcome, CommandError> {
    // clap_complete panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kdoctor", &mut script);
    to_stdout(&mut |out| out.write_all(&script))?;
    Ok(Outcome::Clean)
}

fn man(folder: Option<&Path>) -> Result<Outcome, CommandError> {
    match folder {
        None => to_stdout(&mut |out| clap_mangen::Man::new(Cli::command()).render(out))?,
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .map_err(|error| cannot_write(folder, error))?,
    }
    Ok(Outcome::Clean)
}
