//! `kdoctor collect`: writes this node's bundle as a folder, as an archive, or to stdout.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

use super::Outcome;
use super::error::CommandError;
use super::inputs::{NodeArguments, RuleFolders};
use super::nodes::test_here;
use super::output::{cannot_write, complain, to_file_with_mode, to_stdout};
use crate::audit::{self, Config};
use crate::bundle::{Bundle, BundleEntry, PRIVATE_FILE, PRIVATE_FOLDER};
use crate::input::INFO_FILE;
use crate::report::count;
use crate::rules::{Catalogue, Examples};

const SHARED_FILE: u32 = 0o640;

#[derive(clap::Args)]
pub(super) struct CollectArguments {
    /// A new or empty folder, a file that ends in .tar.gz or .tgz, or - for a .tar.gz on stdout
    out: PathBuf,
    /// Where this node's root is mounted, when kdoctor runs in a container on the host's network
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Also dial this node's links, and put the results into the bundle
    #[arg(long, conflicts_with = "root")]
    live: bool,
    /// Let the group of a .tar.gz file read it too
    #[arg(long)]
    group_readable: bool,
    #[command(flatten)]
    node: NodeArguments,
    #[command(flatten)]
    rules: RuleFolders,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BundleDestination {
    Stdout,
    Archive,
    Folder,
}

pub(super) fn run(arguments: &CollectArguments) -> Result<Outcome, CommandError> {
    let out = &arguments.out;
    let destination = choose_destination(out)?;
    let catalogue = Catalogue::load(&arguments.rules.folders, Examples::Skipped)?;
    let options = arguments.node.options();
    let mut live = None;
    if arguments.live {
        let audit = audit::run_testing(&options, Some(&test_here), &catalogue, &Config::default())?;
        let mut nodes = audit
            .clusters
            .into_iter()
            .flat_map(|judged| judged.cluster.nodes);
        live = nodes.find_map(|node| node.machine?.info.live);
    }
    let bundle = Bundle::collect(arguments.root.as_deref(), live, &options, &catalogue)?;
    match destination {
        BundleDestination::Stdout => to_stdout(&mut |out| bundle.write_archive(out))?,
        BundleDestination::Archive => {
            let mode = if arguments.group_readable {
                SHARED_FILE
            } else {
                PRIVATE_FILE
            };
            to_file_with_mode(out, mode, &mut |out| bundle.write_archive(out))?
        }
        BundleDestination::Folder => {
            write_folder(&bundle, out).map_err(|error| cannot_write(out, error))?
        }
    }
    if destination != BundleDestination::Stdout {
        let files = count(bundle.entries.len(), "file");
        complain(&format!(
            "wrote {files} of {} to {}",
            bundle.name,
            out.display()
        ));
    }
    for file in &bundle.unread {
        complain(&format!("not read: {}: {}", file.path, file.reason));
    }
    if bundle.unread.iter().any(|file| file.needed) {
        return Ok(Outcome::Failed);
    }
    Ok(Outcome::Clean)
}

fn choose_destination(out: &Path) -> Result<BundleDestination, CommandError> {
    let name = out.to_string_lossy();
    if name == "-" {
        if io::stdout().is_terminal() {
            return Err(CommandError::BundleToTerminal);
        }
        return Ok(BundleDestination::Stdout);
    }
    if name.ends_with(".tar.gz") || name.ends_with(".tgz") {
        let has_content = fs::metadata(out).is_ok_and(|file| file.len() > 0);
        if has_content && !is_bundle(out).unwrap_or(false) {
            return Err(CommandError::NotABundle(out.into()));
        }
        return Ok(BundleDestination::Archive);
    }
    let is_empty_folder = fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none());
    if out.exists() && !is_empty_folder {
        return Err(CommandError::BundleFolderInUse(out.into()));
    }
    Ok(BundleDestination::Folder)
}

fn is_bundle(archive: &Path) -> io::Result<bool> {
    let mut archive = tar::Archive::new(GzDecoder::new(fs::File::open(archive)?));
    for entry in archive.entries()? {
        if entry?.path()?.ends_with(INFO_FILE) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The bundle is written under a hidden name, and gets its own only when it is whole.
fn write_folder(bundle: &Bundle, out: &Path) -> io::Result<()> {
    let out = std::path::absolute(out)?;
    // A folder that exists may be a mount point, and then only what is inside it can be renamed into it.
    let around = match out.parent() {
        Some(parent) if !out.exists() => parent,
        _ => &out,
    };
    fs::create_dir_all(around)?;
    let partial = tempfile::Builder::new()
        .prefix(".kdoctor-partial-")
        .permissions(Permissions::from_mode(PRIVATE_FOLDER))
        .tempdir_in(around)?;
    write_entries(bundle, partial.path())?;
    if around != out {
        return fs::rename(partial.path(), &out);
    }
    // The node's files come last in this order, and without them no scan takes the folder for a bundle.
    let names: BTreeSet<_> = bundle
        .entries
        .keys()
        .filter_map(|path| path.iter().next())
        .collect();
    for name in names {
        fs::rename(partial.path().join(name), out.join(name))?;
    }
    Ok(())
}

fn write_entries(bundle: &Bundle, top: &Path) -> io::Result<()> {
    let mut folders = DirBuilder::new();
    folders.recursive(true).mode(PRIVATE_FOLDER);
    let mut files = OpenOptions::new();
    files.write(true).create_new(true).mode(PRIVATE_FILE);
    for (path, entry) in &bundle.entries {
        let path = top.join(path);
        if let Some(folder) = path.parent() {
            folders.create(folder)?;
        }
        match entry {
            BundleEntry::File(bytes) => files.open(path)?.write_all(bytes)?,
            BundleEntry::Folder => folders.create(path)?,
            BundleEntry::Link(target) => std::os::unix::fs::symlink(target, path)?,
        }
    }
    Ok(())
}
