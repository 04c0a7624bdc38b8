//! Turns the paths of a command line into nodes and loose files.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::archive::{self, Entries};
use super::file::read_limited;
use super::folder::Folder;
use super::root::Stored;
use super::{BundleInfo, Content, Fault, Interface, Root, Unread, kernel, kubectl};

/// What to read.
#[derive(Default)]
pub(crate) struct Request<'a> {
    /// Empty means this node.
    pub(crate) paths: &'a [PathBuf],
    /// Where this node's root is mounted, if not at `/`.
    pub(crate) root: Option<&'a Path>,
    pub(crate) kubectl: bool,
    /// Whether a folder is a node's root; the layouts know.
    pub(crate) markers: &'a [&'a str],
    pub(crate) excluded: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
}

#[derive(Debug)]
pub(crate) struct NodeInput {
    pub(crate) root: Root,
    /// The bundle or folder, as reports give it.
    pub(crate) path: String,
    /// The folder that holds it; empty when it was named on the command line.
    pub(crate) folder: String,
    pub(crate) info: BundleInfo,
    /// The complete list of its addresses, if known.
    pub(crate) interfaces: Option<Vec<Interface>>,
    /// A bundle's files outside `root/`.
    pub(crate) attached: Vec<LooseFile>,
}

#[derive(Debug)]
pub(crate) struct LooseFile {
    pub(crate) content: Content,
    pub(crate) path: String,
    pub(crate) local: String,
    pub(crate) folder: String,
    /// Named on the command line or kept in `exports/`, so not a stray.
    pub(crate) needed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub(crate) nodes: Vec<NodeInput>,
    pub(crate) files: Vec<LooseFile>,
    pub(crate) unread: Vec<Unread>,
    /// Paths that the configuration excluded.
    pub(crate) excluded: usize,
}

impl Inputs {
    pub(super) fn absorb(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        self.files.extend(other.files);
        self.unread.extend(other.unread);
        self.excluded += other.excluded;
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn archive(content: Content) -> Self {
        file(content, "a.tar", "a.tar", "", true, &Request::default())
    }

    /// A folder that exists only in memory, as a rule's example does.
    pub(crate) fn in_memory(
        label: &str,
        files: impl IntoIterator<Item = (String, Vec<u8>)>,
    ) -> Self {
        let mut entries = Entries::new();
        for (path, bytes) in files {
            archive::insert(
                &mut entries,
                Path::new("/").join(path),
                Stored::File(bytes.into()),
            );
        }
        Folder::in_memory(entries, label).explore(&Request::default(), "")
    }
}

pub(crate) fn discover(request: &Request) -> Inputs {
    let mut paths: Vec<&PathBuf> = request.paths.iter().collect();
    paths.sort();
    paths.dedup();
    let mut inputs = Inputs::default();
    for found in paths
        .par_iter()
        .map(|path| named(path, request))
        .collect::<Vec<_>>()
    {
        inputs.absorb(found);
    }
    if paths.is_empty() {
        let interfaces = kernel::interfaces();
        if let Err(error) = &interfaces {
            inputs
                .unread
                .push(Unread::new("this node's addresses", error, true));
        }
        inputs.nodes.push(NodeInput {
            root: Root::on_disk(
                request.root.unwrap_or(Path::new("/")).into(),
                "/",
                "/".into(),
            ),
            path: "/".into(),
            folder: String::new(),
            info: kernel::describe(),
            interfaces: interfaces.ok(),
            attached: Vec::new(),
        });
    }
    for (name, needed, answer) in if request.kubectl {
        kubectl::fetch()
    } else {
        Vec::new()
    } {
        match answer {
            Ok(bytes) => inputs.absorb(file(
                Content::Memory(bytes.into()),
                name,
                name,
                "",
                needed,
                request,
            )),
            Err(reason) => inputs.unread.push(Unread::new(name, reason, needed)),
        }
    }
    inputs
}

fn named(path: &Path, request: &Request) -> Inputs {
    let label = path.to_string_lossy();
    let label = if label.len() > 1 {
        label.trim_end_matches('/')
    } else {
        &label
    };
    if path.is_dir() {
        return Folder::on_disk(path, label).explore(request, "");
    }
    let (label, content) = match label {
        "-" => (
            "stdin",
            read_limited(std::io::stdin(), 0).map(|bytes| Content::Memory(bytes.into())),
        ),
        _ => (label, Content::named(path.into())),
    };
    match content {
        Ok(_) if request.excluded.is_some_and(|excluded| excluded(label)) => Inputs {
            excluded: 1,
            ..Inputs::default()
        },
        Ok(content) => file(
            content,
            label,
            label.rsplit('/').next().unwrap_or(label),
            "",
            true,
            request,
        ),
        Err(fault) => unread(label, fault, true),
    }
}

pub(super) fn unread(path: &str, fault: Fault, needed: bool) -> Inputs {
    Inputs {
        unread: vec![Unread::new(path, fault, needed)],
        ..Inputs::default()
    }
}

/// One file, or what it holds if it is an archive.
pub(super) fn file(
    content: Content,
    path: &str,
    local: &str,
    folder: &str,
    needed: bool,
    request: &Request,
) -> Inputs {
    let may_be_archive =
        needed && !fast_glob::glob_match("**/*.{yaml,yml,json}", path) || is_archive_name(path);
    if !may_be_archive || !content.head().is_ok_and(|head| archive::is_archive(&head)) {
        let file = LooseFile {
            content,
            path: path.into(),
            local: local.into(),
            folder: folder.into(),
            needed,
        };
        return Inputs {
            files: vec![file],
            ..Inputs::default()
        };
    }
    match archive::unpack(&content) {
        Ok((entries, refused)) => {
            let mut inputs = Folder::in_memory(entries, path).explore(request, folder);
            inputs.unread.extend(
                refused
                    .into_iter()
                    .map(|(name, fault)| Unread::new(join(path, &name), fault, true)),
            );
            inputs
        }
        Err(fault) => unread(path, fault, true),
    }
}

pub(super) fn is_archive_name(path: &str) -> bool {
    [".tar", ".tgz", ".tar.gz"]
        .iter()
        .any(|end| path.ends_with(end))
}

pub(super) fn join(folder: &str, name: &str) -> String {
    match folder {
        "" | "." => name.into(),
        _ => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}
