//! Turns the paths of a command line into nodes and loose files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use tracing::debug;

use super::file::{Content, decode};
use super::folder::{Exclusion, Explorer, Folder};
use super::git::GitError;
use super::inputs::{Inputs, LooseFile, NodeInput};
use super::ip_output::{is_ip_output, parse_interfaces};
use super::kubectl::{self, KindsToFetch};
use super::landmarks::Landmarks;
use super::past::{PastFolder, Uncompared};
use super::paths::{base_name, join};
use super::root::Root;
use super::store::{Entries, Store, Stored};
use super::unread::{Unread, UnreadCause};
use super::{archive, kernel};

/// A bundle that came straight from its node, and is on no disk.
#[derive(Clone, Debug)]
pub(crate) struct Fetched {
    pub(crate) node: String,
    /// The archive, or why there is none.
    pub(crate) bundle: Result<Arc<[u8]>, String>,
}

/// What to read.
#[derive(Default)]
pub(crate) struct Request<'a> {
    /// With none, and nothing fetched, this node is read.
    pub(crate) paths: &'a [PathBuf],
    pub(crate) fetched: &'a [Fetched],
    /// Where this node's root is mounted, if not at `/`.
    pub(crate) root: Option<&'a Path>,
    /// The objects to fetch, if `--kubectl` was given.
    pub(crate) kubectl: Option<&'a dyn KindsToFetch>,
    /// In a git repository, only the files in its index count.
    pub(crate) only_tracked: bool,
    pub(crate) landmarks: Landmarks<'a>,
    pub(crate) excluded: Exclusion<'a>,
}

impl Request<'_> {
    fn explorer(&self) -> Explorer<'_> {
        Explorer {
            landmarks: &self.landmarks,
            excluded: self.excluded,
        }
    }
}

pub(crate) fn discover(request: &Request) -> Inputs {
    let explorer = request.explorer();
    // The order of the arguments must not change the report.
    let mut paths: Vec<&PathBuf> = request.paths.iter().collect();
    paths.sort();
    paths.dedup();

    let mut inputs = if paths.is_empty() && request.fetched.is_empty() {
        this_node(request.root.unwrap_or(Path::new("/")))
    } else {
        Inputs::default()
    };
    let only_tracked = request.only_tracked;
    let found: Vec<Inputs> = paths
        .par_iter()
        .map(|path| named_path(path, &explorer, only_tracked))
        .collect();
    for part in found {
        inputs.absorb(part);
    }
    for Fetched { node, bundle } in request.fetched {
        inputs.absorb(match bundle {
            Ok(bytes) => {
                explorer.file(LooseFile::named(Content::Memory(bytes.clone()), node, node))
            }
            Err(reason) => Unread::new(node, UnreadCause::Unavailable, reason, true).into(),
        });
    }
    take_saved_addresses(&mut inputs);
    if let Some(wishlist) = request.kubectl {
        inputs.absorb(kubectl::fetch(wishlist));
    }
    inputs
}

/// Gives a node that lacks its addresses the output of `ip address`, under any name, that lies beside it or is named
/// with it.
fn take_saved_addresses(inputs: &mut Inputs) {
    for node in inputs
        .nodes
        .iter_mut()
        .filter(|node| node.interfaces.is_none())
    {
        if let Some(position) = node.attached.iter().position(holds_addresses) {
            let file = node.attached.remove(position);
            inputs.unread.extend(read_addresses(&file, node).err());
        }
    }
    let named = inputs
        .files
        .extract_if(.., |file| file.needed && holds_addresses(file));
    for file in named {
        match &mut inputs.nodes[..] {
            [node] => inputs.unread.extend(read_addresses(&file, node).err()),
            _ => {
                let reason = "the output of `ip address`, which needs exactly one node beside it; or give --address";
                inputs.unread.push(Unread::malformed(file.path, reason));
            }
        }
    }
}

/// A file that cannot be opened is reported when it is read as a loose file.
fn holds_addresses(file: &LooseFile) -> bool {
    let Ok(head) = file.content.head() else {
        return false;
    };
    decode(head).is_ok_and(|start| is_ip_output(&start))
}

fn read_addresses(file: &LooseFile, node: &mut NodeInput) -> Result<(), Unread> {
    let text = file
        .content
        .text()
        .map_err(|fault| Unread::of_fault(&*file.path, &fault, true))?;
    let interfaces =
        parse_interfaces(&text).map_err(|error| Unread::malformed(&*file.path, error))?;
    node.interfaces = Some(interfaces);
    Ok(())
}

/// The request's paths as they were at a git revision.
#[derive(Default)]
pub(crate) struct Past {
    pub(crate) inputs: Inputs,
    pub(crate) uncompared: Vec<Uncompared>,
}

/// A path outside any repository, such as a bundle beside the checkout, has no past. At least one must have.
pub(crate) fn discover_at(request: &Request, revision: &str) -> Result<Past, GitError> {
    let explorer = request.explorer();
    let (mut past, mut has_past, mut outside) = (Past::default(), false, None);
    for path in request.paths.iter().collect::<BTreeSet<_>>() {
        let written = path.to_string_lossy();
        let label = written.trim_end_matches('/');
        let (folder, name) = if path.is_dir() {
            (label, "")
        } else {
            label.rsplit_once('/').unwrap_or((".", label))
        };
        let is_wanted = |file: &str| {
            if name.is_empty() {
                !request.landmarks.skips(file)
            } else {
                file == name
            }
        };
        let found = match PastFolder::read(Path::new(folder), revision, &is_wanted) {
            Err(error @ GitError::NoRepository(_)) => {
                outside = Some(error);
                continue;
            }
            found => found?,
        };
        has_past = true;
        for mut file in found.uncompared {
            file.unread.path = join(folder, &file.unread.path);
            past.uncompared
                .extend((!request.excluded.covers(&file.unread.path)).then_some(file));
        }
        if name.is_empty() {
            past.inputs
                .absorb(explorer.folder(&Folder::from_git(found.entries, path, label), ""));
        } else if let Some(Stored::File(bytes)) = found.entries.into_values().next_back() {
            let file = LooseFile::named(Content::Memory(bytes), label, name);
            past.inputs.absorb(explorer.file(file));
        }
    }
    outside.filter(|_| !has_past).map_or(Ok(past), Err)
}

fn this_node(root: &Path) -> Inputs {
    let mut inputs = Inputs::default();
    let interfaces = match kernel::interfaces() {
        Ok(interfaces) => Some(interfaces),
        Err(error) => {
            let cause = UnreadCause::Unavailable;
            let unread = Unread::new("this node's addresses", cause, error, true);
            inputs.unread.push(unread);
            None
        }
    };
    inputs.nodes.push(NodeInput {
        root: Root::new(Store::on_disk(root), "/", "/".into()),
        path: "/".into(),
        folder: String::new(),
        info: kernel::describe(),
        interfaces,
        attached: Vec::new(),
    });
    inputs
}

fn named_path(path: &Path, explorer: &Explorer, only_tracked: bool) -> Inputs {
    let written = path.to_string_lossy();
    let label = match &*written {
        "/" => "/",
        other => other.trim_end_matches('/'),
    };
    if path.is_dir() {
        return explorer.folder(&Folder::on_disk(path, label, only_tracked), "");
    }
    let (label, content) = match label {
        "-" => ("stdin", Content::from_stream(std::io::stdin())),
        _ => (label, Content::named(path.into())),
    };
    let content = match content {
        Ok(content) => content,
        Err(fault) => return Unread::of_fault(label, &fault, true).into(),
    };
    if explorer.excluded.covers(label) {
        debug!(path = label, "skipped: the configuration excludes it");
        return Inputs {
            excluded: 1,
            ..Inputs::default()
        };
    }
    explorer.file(LooseFile::named(content, label, base_name(label)))
}

impl Inputs {
    /// A bundle that exists only in memory, as a rule's example does.
    pub(crate) fn in_memory(
        label: &str,
        files: impl IntoIterator<Item = (String, Vec<u8>)>,
    ) -> Self {
        let mut entries = Entries::new();
        for (path, bytes) in files {
            archive::insert(&mut entries, Path::new(&path), Stored::File(bytes.into()));
        }
        let folder = Folder::in_memory(entries, label);
        Request::default().explorer().folder(&folder, "")
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn archive(content: Content) -> Self {
        let file = LooseFile::named(content, "a.tar", "a.tar");
        Request::default().explorer().file(file)
    }
}
