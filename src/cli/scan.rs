//! `kdoctor scan`.

use std::io::Write;
use std::path::PathBuf;

use clap::ValueEnum;

use super::Outcome;
use super::inputs::InputArguments;
use super::output::{complain, print, to_file, to_stdout, unstyled};
use crate::audit::{self, Audit, Baseline};
use crate::report::{count, gitlab, human, json, sarif};
use crate::rules::{Level, When};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    inputs: InputArguments,
    /// The report's format
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Write the report to a file; the terminal still gets the human report
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every finding with its source line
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
enum Format {
    Human,
    Json,
    Sarif,
    Gitlab,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Note,
    Never,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, String> {
    let (options, catalogue, config) = arguments.inputs.load()?;
    let mut baseline = arguments
        .baseline
        .as_deref()
        .filter(|_| arguments.write_baseline.is_none())
        .map(Baseline::read)
        .transpose()?;
    let mut audit = audit::run(&options, &catalogue, &config)?;
    audit.configure(&config);
    audit.narrow(&arguments.when);
    match &arguments.write_baseline {
        Some(path) if audit.has_failed() => complain(&format!(
            "{} was not written, since the scan is incomplete",
            path.display()
        )),
        Some(path) => {
            let known = baseline.insert(Baseline::of(&audit));
            to_file(path, &mut |out| {
                serde_json::to_writer_pretty(&mut *out, known)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(out))
            })?;
            complain(&format!(
                "recorded {} in {}",
                count(known.len(), "finding"),
                path.display()
            ));
        }
        None => {}
    }
    baseline
        .iter()
        .for_each(|baseline| baseline.apply(&mut audit));

    let repeated = arguments.inputs.repeated();
    let context = human::HumanOptions {
        is_verbose: arguments.verbose,
        arguments: &repeated,
        config: config.path.as_deref(),
    };
    let is_told = arguments.output.is_some() || arguments.format == Format::Human;
    let for_people = if is_told {
        human::render(&audit, &context)
    } else {
        String::new()
    };
    let prefix = arguments
        .path_prefix
        .as_ref()
        .map(|prefix| prefix.trim_matches('/'))
        .filter(|prefix| !prefix.is_empty());
    let prefix = prefix.map_or(String::new(), |prefix| format!("{prefix}/"));
    let mut report = |out: &mut dyn Write| match arguments.format {
        Format::Human => out.write_all(unstyled(&for_people).as_bytes()),
        Format::Json => json::write(out, &audit),
        Format::Sarif => sarif::write(out, &audit, &catalogue, &prefix),
        Format::Gitlab => gitlab::write(out, &audit, &prefix),
    };
    arguments
        .output
        .iter()
        .try_for_each(|path| to_file(path, &mut report))?;
    if is_told {
        print(&for_people)
    } else {
        to_stdout(&mut report)
    }?;
    let outcome = outcome(&audit, arguments);
    // Freeing these piece by piece takes longer than writing the report.
    std::mem::forget(audit);
    std::mem::forget(catalogue);
    outcome
}

fn outcome(audit: &Audit, arguments: &Arguments) -> Result<Outcome, String> {
    arguments.inputs.require_read(audit)?;
    let threshold = [Level::Error, Level::Warning, Level::Note].get(arguments.fail_on as usize);
    if arguments.require_complete
        && !audit
            .clusters
            .iter()
            .all(|judged| judged.verdict.is_complete())
    {
        Err("a verdict is unknown, and --require-complete is set; the report says which input would settle it".into())
    } else if audit
        .findings()
        .any(|(_, finding)| threshold.is_some_and(|threshold| finding.level <= *threshold))
    {
        Ok(Outcome::Findings)
    } else {
        Ok(Outcome::Clean)
    }
}
