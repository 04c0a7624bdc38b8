//! `kdoctor scan`: audits the input, writes the report, and picks the exit code.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::Outcome;
use super::destination::{check_baseline, check_report};
use super::error::CommandError;
use super::inputs::InputArguments;
use super::nodes::test_here;
use super::output::{complain, print, to_file, to_stdout, unstyled};
use crate::audit::{self, Audit, Baseline, Config, Tester};
use crate::next_step::next_step;
use crate::report::{count, gitlab, human, json, markdown, prometheus, sarif};
use crate::rules::{Catalogue, Level, When};

#[derive(clap::Args)]
pub(super) struct ScanArguments {
    #[command(flatten)]
    inputs: InputArguments,
    /// Also dial each link from its own node: on this one, or with --node or --kind
    #[arg(long, conflicts_with_all = ["moves", "since"])]
    live: bool,
    /// The report's format
    #[arg(long, value_enum, default_value = "human")]
    format: ReportFormat,
    /// Write the report to a file; the terminal still gets the human report
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every finding with its source line in place of the one-screen report, and put every note into SARIF and GitLab reports
    #[arg(long, short)]
    verbose: bool,
    /// The mildest level that makes the scan exit 1
    #[arg(long, value_enum, default_value = "error", value_name = "LEVEL")]
    fail_on: FailOn,
    /// Keep only what matters for this event; may be repeated
    #[arg(long, value_enum, value_name = "EVENT", value_delimiter = ',')]
    when: Vec<When>,
    /// Exit 2 unless every verdict is known
    #[arg(long)]
    require_complete: bool,
    /// Leave out the findings that this file records, unless they have turned broken
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the present findings in this file, and treat them as known
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Put this folder before each path in SARIF and GitLab reports, as for a scan made on a node
    #[arg(long, value_name = "DIR")]
    path_prefix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ReportFormat {
    Human,
    Json,
    Sarif,
    Gitlab,
    Markdown,
    Prometheus,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Note,
    Never,
}

impl FailOn {
    fn is_reached_by(self, level: Level) -> bool {
        match self {
            Self::Error => level <= Level::Error,
            Self::Warning => level <= Level::Warning,
            Self::Note => level <= Level::Note,
            Self::Never => false,
        }
    }
}

pub(super) fn run(arguments: &ScanArguments) -> Result<Outcome, CommandError> {
    let (mut options, catalogue, config) = arguments.inputs.load_without_nodes()?;
    check_destinations(arguments, &config)?;
    // A baseline that cannot be read is said before the scan, which may take long. One that is being written replaces it.
    let mut baseline = match (&arguments.baseline, &arguments.write_baseline) {
        (Some(path), None) => Some(Baseline::read(path)?),
        _ => None,
    };
    let inputs = &arguments.inputs;
    if arguments.live && !inputs.paths.is_empty() && !inputs.remote.is_given() {
        return Err(CommandError::LiveCopy);
    }
    let mut nodes = inputs
        .remote
        .reach(inputs.rule_folders(), options.skips_etcd)?;
    options.fetched = std::mem::take(&mut nodes.fetched);
    let tester: Tester = &|probes| {
        if inputs.remote.is_given() {
            nodes.test(probes)
        } else {
            test_here(probes)
        }
    };
    let mut audit = audit::run_testing(
        &options,
        arguments.live.then_some(tester),
        &catalogue,
        &config,
    )?;
    drop(nodes);
    audit.configure(&config);
    audit.narrow(&arguments.when);
    if let Some(path) = &arguments.write_baseline {
        baseline = write_baseline(path, &audit)?;
    }
    if let Some(baseline) = &baseline {
        baseline.apply(&mut audit);
    }
    let outcome = outcome(&audit, arguments);
    write_reports(arguments, &mut audit, &catalogue, &config)?;
    // Freeing these piece by piece takes longer than writing the report.
    std::mem::forget(audit);
    std::mem::forget(catalogue);
    outcome
}

fn check_destinations(arguments: &ScanArguments, config: &Config) -> Result<(), CommandError> {
    if let Some(path) = &arguments.write_baseline {
        if arguments.output.as_ref() == Some(path) {
            return Err(CommandError::OneFileForTwoOutputs);
        }
        check_baseline(path)?;
    }
    let Some(path) = &arguments.output else {
        return Ok(());
    };
    let mut inputs = arguments.inputs.read_paths();
    inputs.extend(arguments.baseline.clone());
    inputs.extend(config.path.as_ref().map(PathBuf::from));
    check_report(path, &inputs)
}

/// `None` if the scan is incomplete, as its baseline would lack findings that the next scan then reports as new.
fn write_baseline(path: &Path, audit: &Audit) -> Result<Option<Baseline>, CommandError> {
    let name = path.display();
    if audit.has_failed() {
        complain(&format!(
            "{name} was not written, since the scan is incomplete"
        ));
        return Ok(None);
    }
    let baseline = Baseline::of(audit);
    to_file(path, &mut |out| {
        serde_json::to_writer_pretty(&mut *out, &baseline)?;
        writeln!(out)
    })?;
    complain(&format!(
        "recorded {} in {name}",
        count(baseline.len(), "finding")
    ));
    Ok(Some(baseline))
}

fn write_reports(
    arguments: &ScanArguments,
    audit: &mut Audit,
    catalogue: &Catalogue,
    config: &Config,
) -> Result<(), CommandError> {
    let shows_human = arguments.output.is_some() || arguments.format == ReportFormat::Human;
    let is_for_people = shows_human || arguments.format == ReportFormat::Markdown;
    let next_step = if is_for_people {
        next_step(audit, &arguments.inputs.invocation())
    } else {
        None
    };
    let mut for_people = String::new();
    if shows_human {
        let options = human::HumanOptions {
            is_verbose: arguments.verbose,
            next_step: next_step.as_deref(),
            config: config.path.as_deref(),
        };
        for_people = human::render(audit, &options);
    }
    // Each finding in these formats becomes an alert that somebody has to dismiss.
    if !arguments.verbose && matches!(arguments.format, ReportFormat::Sarif | ReportFormat::Gitlab)
    {
        audit.keep_alerts();
    }
    let prefix = path_prefix(arguments);
    let mut write_report = |out: &mut dyn Write| -> io::Result<()> {
        match arguments.format {
            ReportFormat::Human => out.write_all(unstyled(&for_people).as_bytes()),
            ReportFormat::Json => json::write(out, audit),
            ReportFormat::Sarif => sarif::write(out, audit, catalogue, &prefix),
            ReportFormat::Gitlab => gitlab::write(out, audit, &prefix),
            ReportFormat::Markdown => {
                markdown::write(out, audit, next_step.as_deref(), arguments.verbose)
            }
            ReportFormat::Prometheus => prometheus::write(out, audit),
        }
    };
    if let Some(path) = &arguments.output {
        to_file(path, &mut write_report)?;
        // To kubectl, `-o json` names a format.
        let name = path.to_string_lossy();
        if ReportFormat::from_str(&name, true).is_ok() || matches!(&*name, "yaml" | "wide") {
            complain(&format!(
                "wrote the report to a file named `{name}`; to choose its format, use --format"
            ));
        }
    }
    if shows_human {
        print(&for_people)
    } else {
        to_stdout(&mut write_report)
    }
}

/// `--path-prefix` with one slash at its end, or nothing.
fn path_prefix(arguments: &ScanArguments) -> String {
    let given = arguments.path_prefix.as_deref();
    match given.map(|prefix| prefix.trim_matches('/')) {
        None | Some("") => String::new(),
        Some(prefix) => format!("{prefix}/"),
    }
}

fn outcome(audit: &Audit, arguments: &ScanArguments) -> Result<Outcome, CommandError> {
    arguments.inputs.require_read(audit)?;
    let is_complete = !audit.has_nothing_to_check && audit.has_every_verdict();
    if arguments.require_complete && !is_complete {
        return Err(CommandError::UnknownVerdict);
    }
    let fails = audit.findings().any(|(_, finding)| {
        arguments.fail_on.is_reached_by(finding.level) && !audit.is_inherited(finding)
    });
    Ok(Outcome::clean_if(!fails))
}
