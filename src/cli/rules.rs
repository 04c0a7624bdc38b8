//! `kdoctor rules`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use rayon::prelude::*;

use super::Outcome;
use super::error::CommandError;
use super::inputs::RuleFolders;
use super::output::print;
use crate::audit::examples;
use crate::report::{count, printable, reference};
use crate::rules::{Catalogue, Examples, Rule};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Option<RulesCommand>,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(Subcommand)]
enum RulesCommand {
    /// List the rules (the default)
    List {
        /// The list's format
        #[arg(long, value_enum, default_value = "human")]
        format: ListFormat,
    },
    /// Print the reference of the checks that a rule can name, in Markdown
    Checks,
    /// Run the examples of your rules, or with none given, of the built-in ones
    Test {
        /// Folders of rules, as with --rules
        #[arg(value_name = "DIR")]
        more: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum ListFormat {
    Human,
    Json,
    Markdown,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, CommandError> {
    let format = match &arguments.action {
        Some(RulesCommand::Test { more }) => {
            return test(&[&arguments.rules.folders[..], more].concat());
        }
        Some(RulesCommand::List { format }) => *format,
        Some(RulesCommand::Checks) => {
            let built_in = Catalogue::load(&[], Examples::Skipped)?;
            print(&reference::checks(&built_in))?;
            return Ok(Outcome::Clean);
        }
        None => ListFormat::Human,
    };
    let catalogue = Catalogue::load(&arguments.rules.folders, Examples::Skipped)?;
    print(&match format {
        ListFormat::Human => reference::list(&catalogue),
        ListFormat::Json => format!("{:#}\n", reference::json(&catalogue)),
        ListFormat::Markdown => reference::markdown(&catalogue),
    })?;
    Ok(Outcome::Clean)
}

fn test(folders: &[PathBuf]) -> Result<Outcome, CommandError> {
    let catalogue = Catalogue::load(folders, Examples::Loaded)?;
    // With a folder of their own, people want to hear about their rules only.
    let tests_built_in = folders.is_empty();
    let mut rules: Vec<&Rule> = catalogue.rules.iter().collect();
    rules.retain(|rule| rule.component.is_some() == tests_built_in);
    let failures: Vec<_> = rules
        .par_iter()
        .flat_map_iter(|rule| examples::failures(rule, &catalogue))
        .collect();

    let mut text = String::new();
    for failure in &failures {
        text += &format!("{}\n", printable(&failure.to_string()));
    }
    let total = rules.iter().map(|rule| rule.examples.len()).sum();
    text += &format!(
        "{}, {}, {} failed\n",
        count(rules.len(), "rule"),
        count(total, "example"),
        failures.len()
    );
    print(&text)?;
    Ok(Outcome::clean_if(failures.is_empty()))
}
