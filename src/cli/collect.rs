//! `kdoctor collect`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType;

use super::Outcome;
use super::inputs::NodeFacts;
use super::output::{cannot_write, complain, to_file, to_stdout};
use crate::audit::{Bundle, Entry};
use crate::report::count;
use crate::rules::{Catalogue, Examples};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A new or empty folder, a file that ends in .tar.gz or .tgz, or - for a .tar.gz on stdout
    out: PathBuf,
    /// Where this node's root is mounted, when kdoctor runs in a container on the host's network
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    node: NodeFacts,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, String> {
    let (out, name) = (&arguments.out, arguments.out.to_string_lossy());
    let is_archive = name.ends_with(".tar.gz") || name.ends_with(".tgz");
    if name == "-" && io::stdout().is_terminal() {
        return Err("a bundle is binary; send stdout to a file or a pipe".into());
    } else if name != "-"
        && !is_archive
        && out.exists()
        && !fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none())
    {
        return Err(format!(
            "{name} exists and is not an empty folder; an older bundle's files would mix with the new ones"
        ));
    }
    let catalogue = Catalogue::load(&[], Examples::Skipped)?;
    let bundle = Bundle::collect(
        arguments.root.as_deref(),
        &arguments.node.options(),
        &catalogue.layouts,
    )?;
    if name == "-" {
        to_stdout(&mut |out| archive(&bundle, out))?;
    } else {
        if is_archive {
            to_file(out, &mut |out| archive(&bundle, out))
        } else {
            folder(&bundle, out).map_err(|error| cannot_write(out, &error))
        }?;
        complain(&format!(
            "wrote {} of {} to {name}",
            count(bundle.entries.len(), "file"),
            bundle.name
        ));
    }
    bundle
        .unread
        .iter()
        .for_each(|file| complain(&format!("not read: {}: {}", file.path, file.reason)));
    Ok(if bundle.unread.iter().any(|file| file.needed) {
        Outcome::Failed
    } else {
        Outcome::Clean
    })
}

fn folder(bundle: &Bundle, top: &Path) -> io::Result<()> {
    for (path, entry) in &bundle.entries {
        let path = top.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        match entry {
            Entry::File(bytes) => fs::write(path, bytes)?,
            Entry::Folder => fs::create_dir_all(path)?,
            Entry::Link(target) => std::os::unix::fs::symlink(target, path)?,
        }
    }
    Ok(())
}

fn archive(bundle: &Bundle, out: &mut dyn Write) -> io::Result<()> {
    let mut builder = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    for (path, entry) in &bundle.entries {
        let mut header = tar::Header::new_gnu();
        let (kind, mode, bytes) = match entry {
            Entry::File(bytes) => (EntryType::Regular, 0o644, &bytes[..]),
            Entry::Folder => (EntryType::Directory, 0o755, &[][..]),
            Entry::Link(_) => (EntryType::Symlink, 0o777, &[][..]),
        };
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(bundle.time);
        header.set_size(bytes.len() as u64);
        match entry {
            Entry::Link(target) => builder.append_link(&mut header, path, target)?,
            _ => builder.append_data(&mut header, path, bytes)?,
        }
    }
    builder.into_inner()?.finish().map(drop)
}
