//! `kdoctor plan`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::Outcome;
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{cannot_write, complain, print};
use crate::audit;
use crate::plan::{Plan, Script, survey};
use crate::report::plan::{Scripts, prevention, repair};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    inputs: InputArguments,
    /// Also write the repair as scripts, to run in name order, each as root on the node that it names
    #[arg(long, value_name = "DIR")]
    scripts: Option<PathBuf>,
    /// Print how the cluster can stop depending on addresses, instead of a repair
    #[arg(long, conflicts_with = "scripts")]
    prevent: bool,
}

/// Ignores do not apply: a repair that leaves a place out does not work.
pub(super) fn run(arguments: &Arguments) -> Result<Outcome, CommandError> {
    let (options, catalogue, config) = arguments.inputs.load()?;
    let audit = audit::run(&options, &catalogue, &config)?;
    arguments.inputs.require_read(&audit)?;
    audit.notices.iter().for_each(|notice| complain(notice));
    let situations = audit
        .clusters
        .iter()
        .map(|judged| survey(judged, &options.moves));
    if arguments.prevent {
        let pages: Vec<String> = situations
            .map(|situation| prevention(&Plan::prevention(&situation)))
            .collect();
        return print(&pages.join("\n")).map(|()| Outcome::Clean);
    }

    let plans = situations
        .map(Plan::repair)
        .collect::<Result<Vec<_>, _>>()
        .map_err(CommandError::Plan)?;
    if let Some(folder) = &arguments.scripts {
        let mut sets = plans
            .iter()
            .map(Plan::scripts)
            .filter(|scripts| !scripts.is_empty());
        match (sets.next(), sets.next()) {
            (Some(scripts), None) => write(folder, &scripts)?,
            (Some(_), Some(_)) => {
                return Err(CommandError::Plan(
                    "several clusters need a repair; give --scripts one at a time".into(),
                ));
            }
            (None, _) => {}
        }
    }
    let repeated = arguments.inputs.repeated();
    let scripts = arguments
        .scripts
        .as_deref()
        .map_or(Scripts::Offered(&repeated), Scripts::Written);
    let pages: Vec<String> = plans.iter().map(|plan| repair(plan, scripts)).collect();
    print(&pages.join("\n")).map(|()| Outcome::Clean)
}

/// Another plan's scripts would run among these, and may be the only way to undo that plan, so they stop it.
fn write(folder: &Path, scripts: &[Script]) -> Result<(), CommandError> {
    let failed = |error: io::Error| cannot_write(folder, error);
    fs::create_dir_all(folder).map_err(failed)?;
    for entry in fs::read_dir(folder).map_err(failed)? {
        let path = entry.map_err(failed)?.path();
        let is_this = |script: &Script| {
            path.ends_with(&script.name)
                && fs::read(&path).is_ok_and(|bytes| bytes == script.text.as_bytes())
        };
        if path.extension().is_some_and(|extension| extension == "sh")
            && !scripts.iter().any(is_this)
        {
            return Err(CommandError::Plan(format!(
                "{} is not of this plan; give --scripts an empty folder",
                path.display()
            )));
        }
    }
    for script in scripts
        .iter()
        .filter(|script| !folder.join(&script.name).exists())
    {
        let file = fs::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(folder.join(&script.name));
        file.and_then(|mut file| file.write_all(script.text.as_bytes()))
            .map_err(failed)?;
    }
    Ok(())
}
