//! `kdoctor fix`: edits a repository's files in place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Outcome;
use super::error::CommandError;
use super::inputs::{RuleFolders, require_read};
use super::moves::{MoveArgument, options_of};
use super::output::{complain, print, to_file};
use crate::audit::{self, Config, Options};
use crate::cluster::GivenMove;
use crate::fix::{FileFix, RepositoryFix, has_repository};
use crate::report;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub(super) struct FixArguments {
    /// The repository, or some of its folders
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Follow each address that has changed since this git revision
    #[arg(long, value_name = "REV", group = "change", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    since: Option<String>,
    /// Change this address, or this range such as 10.0.0.0/24; repeat for changes that happen at once
    #[arg(long = "move", value_name = "OLD=NEW", group = "change")]
    moves: Vec<MoveArgument>,
    /// The configuration [default: the nearest kdoctor.toml in the working folder or above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleFolders,
}

pub(super) fn run(arguments: &FixArguments) -> Result<Outcome, CommandError> {
    let catalogue = Catalogue::load(&arguments.rules.folders, Examples::Skipped)?;
    let config = Config::load(arguments.config.as_deref(), &catalogue)?;
    let given = options_of(&arguments.moves)?;
    let scan = |moves| {
        let options = Options {
            paths: arguments.paths.clone(),
            since: arguments.since.clone(),
            moves,
            ..given.clone()
        };
        let mut audit = audit::run(&options, &catalogue, &config)?;
        audit.configure(&config);
        Ok::<_, CommandError>(audit)
    };
    let audit = scan(given.moves.clone())?;
    require_read(&audit)?;
    if !has_repository(&audit) && !audit.is_of_files_alone() {
        return Err(CommandError::NoRepository);
    }
    for notice in &audit.notices {
        complain(notice);
    }

    let mut fix = RepositoryFix::of(&audit);
    let mut written = BTreeSet::new();
    for file in std::mem::take(&mut fix.files) {
        match write(&file, &mut written) {
            Ok(()) => fix.files.push(file),
            Err(reason) => fix.left.extend(file.left_because(&reason.to_string())),
        }
    }
    // Exit 0 says that the gate passes now, and only a new scan shows that. After a swap the old addresses are right.
    fix.add_errors(&scan(GivenMove::safe_to_repeat(&given.moves))?);
    print(&report::fix::made(&fix))?;
    Ok(Outcome::clean_if(fix.left.is_empty()))
}

/// Links can lead to one file by two paths, and it is edited once.
fn write(
    file: &FileFix,
    written: &mut BTreeSet<PathBuf>,
) -> Result<(), Box<dyn std::error::Error>> {
    let path = Path::new(&file.source.path).canonicalize()?;
    if !written.contains(&path) {
        let bytes = file.edited(&std::fs::read(&path)?)?.into_bytes();
        to_file(&path, &mut |out| out.write_all(&bytes))?;
        written.insert(path);
    }
    Ok(())
}
