//! `kdoctor rules`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use rayon::prelude::*;

use super::Outcome;
use super::inputs::RuleFolders;
use super::output::print;
use crate::audit::examples;
use crate::report::{count, printable, reference};
use crate::rules::{Catalogue, Examples, Expectation, Rule};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(Subcommand)]
enum Action {
    /// List the rules (the default)
    List {
        /// The list's format
        #[arg(long, value_enum, default_value = "human")]
        format: Format,
    },
    /// Run the examples of your rules, or with none given, of the built-in ones
    Test {
        /// Folders of rules, as with --rules
        #[arg(value_name = "DIR")]
        more: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    Markdown,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, String> {
    let format = match &arguments.action {
        Some(Action::Test { more }) => return test(&[&arguments.rules.folders[..], more].concat()),
        Some(Action::List { format }) => *format,
        None => Format::Human,
    };
    let catalogue = Catalogue::load(&arguments.rules.folders, Examples::Skipped)?;
    print(&match format {
        Format::Human => reference::list(&catalogue),
        Format::Json => format!("{:#}\n", reference::json(&catalogue)),
        Format::Markdown => reference::markdown(&catalogue),
    })?;
    Ok(Outcome::Clean)
}

fn test(folders: &[PathBuf]) -> Result<Outcome, String> {
    let catalogue = Catalogue::load(folders, Examples::Loaded)?;
    let rules: Vec<&Rule> = catalogue
        .rules
        .iter()
        .filter(|rule| rule.component.is_some() == folders.is_empty())
        .collect();
    let problems = |rule: &&Rule| {
        let failures = examples::failures(rule, &catalogue).into_iter();
        let mut problems: Vec<String> = failures
            .map(|(number, why)| format!("FAILED {}, example {number}: {why}", rule.id))
            .collect();
        let quiet = rule
            .examples
            .iter()
            .filter(|example| example.expect == Expectation::Quiet)
            .count();
        if quiet == rule.examples.len() {
            problems.push(format!("FAILED {}: it has no example that fires", rule.id));
        } else if quiet == 0 && rule.component.is_some() {
            problems.push(format!("FAILED {}: it has no quiet example", rule.id));
        }
        problems
    };
    let problems: Vec<String> = rules.par_iter().flat_map_iter(problems).collect();
    let total = rules.iter().map(|rule| rule.examples.len()).sum();
    let lines: String = problems
        .iter()
        .map(|problem| format!("{}\n", printable(problem)))
        .collect();
    print(&format!(
        "{lines}{}, {}, {} failed\n",
        count(rules.len(), "rule"),
        count(total, "example"),
        problems.len()
    ))?;
    Ok(if problems.is_empty() {
        Outcome::Clean
    } else {
        Outcome::Findings
    })
}
