//! Walks a folder or an archive, and sorts what it holds into nodes and loose files.
//!
//! The walk stops at a node's root. Which of a node's files are read is the layouts' business, so a copy of a whole
//! disk costs no more than a bundle.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tracing::debug;

use super::archive::{self, Unpacked};
use super::bundle::{self, EXPORTS_FOLDER, INFO_FILE, INTERFACES_FILE, ROOT_FOLDER};
use super::file::Fault;
use super::gitignore::{GitIgnores, IGNORE_FILE};
use super::inputs::{FileOrigin, Inputs, LooseFile, NodeInput};
use super::landmarks::{Landmarks, NodeForm};
use super::paths::{base_name, has_other_extension, join};
use super::root::{Lookup, Root};
use super::store::{Entries, Store};
use super::unread::{Unread, UnreadCause};

const MAX_DEPTH: usize = 64;

/// Says which paths the configuration excludes. The default excludes none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exclusion<'a>(pub(crate) Option<&'a (dyn Fn(&str) -> bool + Sync)>);

impl Exclusion<'_> {
    pub(crate) fn covers(self, path: &str) -> bool {
        self.0.is_some_and(|is_excluded| is_excluded(path))
    }
}

/// A folder on disk or in an archive.
pub(super) struct Folder {
    store: Store,
    /// Its path as reports give it.
    label: String,
    /// Its path below the one that was named.
    local: String,
    /// `None` outside a git repository.
    git: Option<GitIgnores>,
    /// It is in or below `exports/`, so its files must parse, and count as files of the folder above that.
    is_exports: bool,
    /// It is in or below a hidden folder outside a repository, which holds tools' files and neither nodes nor objects.
    is_hidden: bool,
    /// It is a git repository as it was at some revision.
    is_from_git: bool,
    /// It is the top of a git repository.
    is_git_top: bool,
    /// It is, or lies in, a folder that `collect` or a person made of one node. All of that counts, whatever git ignores.
    is_in_bundle: bool,
    /// The folder that was named, and the way from there. A link may lead anywhere within that.
    top: (Store, PathBuf),
}

impl Folder {
    pub(super) fn on_disk(path: &Path, label: &str, only_tracked: bool) -> Self {
        let git = GitIgnores::above(path, only_tracked);
        Self {
            is_git_top: path.join(".git").exists(),
            ..Self::named(Store::on_disk(path), label, git)
        }
    }

    pub(super) fn in_memory(entries: Entries, label: &str) -> Self {
        Self::named(Store::in_memory(entries), label, None)
    }

    /// `path` is where it is now.
    pub(super) fn from_git(entries: Entries, path: &Path, label: &str) -> Self {
        Self {
            is_from_git: true,
            is_git_top: path.join(".git").exists(),
            ..Self::in_memory(entries, label)
        }
    }

    /// Whether it is a part of a repository, and no folder that was named for what it is.
    fn is_repositorys(&self) -> bool {
        self.is_in_repository() && !self.is_in_bundle && (self.is_git_top || !self.local.is_empty())
    }

    /// What an entry is. A link is followed from the folder that was named, so that `..` works.
    fn lookup(&self, here: &Root, path: &Path) -> Lookup {
        if !here.is_link(path) {
            return here.lookup(path);
        }
        let (store, way) = &self.top;
        Root::new(store.clone(), "/", String::new())
            .lookup(&way.join(path.file_name().unwrap_or_default()))
    }

    fn is_in_repository(&self) -> bool {
        self.git.is_some() || self.is_from_git
    }

    fn named(store: Store, label: &str, git: Option<GitIgnores>) -> Self {
        Self {
            top: (store.clone(), "/".into()),
            is_git_top: false,
            is_in_bundle: false,
            store,
            label: label.into(),
            local: String::new(),
            git,
            is_exports: false,
            is_hidden: false,
            is_from_git: false,
        }
    }

    fn subfolder(&self, name: &OsStr, git: Option<&GitIgnores>, is_of_node: bool) -> Self {
        let text = name.to_string_lossy();
        let is_exports =
            self.is_exports || (name == EXPORTS_FOLDER && (is_of_node || !self.is_repositorys()));
        Self {
            top: (self.top.0.clone(), self.top.1.join(name)),
            is_git_top: false,
            is_in_bundle: self.is_in_bundle || is_exports,
            store: self.store.below(name),
            label: join(&self.label, &text),
            local: join(&self.local, &text),
            git: git.map(|git| git.in_subfolder(name)),
            is_exports,
            is_hidden: self.is_hidden || (is_hidden(&text) && !self.is_in_repository()),
            is_from_git: self.is_from_git,
        }
    }

    /// The folder as a file system, seen as if it were at `mount` on a node.
    fn mounted_at(&self, mount: &str) -> Root {
        Root::new(self.store.clone(), mount, self.label.clone())
    }

    fn node_root(&self, form: NodeForm) -> Root {
        let label = join(&self.label, ROOT_FOLDER);
        match form {
            NodeForm::Root => self.mounted_at("/"),
            NodeForm::Copy(copy) => self.mounted_at(&copy.of),
            NodeForm::Bundle => Root::new(self.store.below(ROOT_FOLDER), "/", label),
            NodeForm::AddressesOnly => Root::new(Store::in_memory(Entries::new()), "/", label),
        }
    }
}

pub(super) struct Explorer<'a> {
    pub(super) landmarks: &'a Landmarks<'a>,
    pub(super) excluded: Exclusion<'a>,
}

impl Explorer<'_> {
    /// `parent` is the folder that holds it, which later helps to group inputs into clusters.
    pub(super) fn folder(&self, folder: &Folder, parent: &str) -> Inputs {
        let here = folder.mounted_at("/");
        // A repository keeps files for nodes and images under their own paths, such as `roles/lb/files/etc/`.
        let is_node = |form: &NodeForm| {
            !folder.is_hidden
                && (!folder.is_repositorys()
                    || self.landmarks.has_run(&folder.node_root(*form), &here))
        };
        let Some(form) = self.landmarks.recognise(&here).filter(is_node) else {
            return self.entries(folder, &here, parent, None);
        };
        debug!(
            path = folder.label,
            form = <&str>::from(form),
            "found a node's files"
        );
        let mut inputs = self.entries(folder, &here, "", Some(form));
        let mut node = NodeInput {
            root: folder.node_root(form),
            path: folder.label.clone(),
            folder: parent.into(),
            info: Default::default(),
            interfaces: None,
            attached: std::mem::take(&mut inputs.files),
        };
        match bundle::read_interfaces(&here) {
            Ok(interfaces) => node.interfaces = interfaces,
            Err(unread) => inputs.unread.push(unread),
        }
        match bundle::read_info(&here) {
            Ok(Some(info)) => node.info = info,
            Ok(None) => {}
            Err(unread) => inputs.unread.push(unread),
        }
        if let Some(dump) = self.landmarks.dump_in(&here) {
            inputs.unread.extend(dump.describe(&mut node));
        }
        for unread in &node.info.unread {
            let path = node.root.display(Path::new(&unread.path));
            inputs.unread.push(unread.carried_as(path));
        }
        inputs.nodes.push(node);
        inputs
    }

    /// One file, or what it holds if it is an archive.
    pub(super) fn file(&self, file: LooseFile) -> Inputs {
        if is_archive(&file) {
            self.unpacked(file)
        } else {
            file.into()
        }
    }

    fn unpacked(&self, file: LooseFile) -> Inputs {
        let unpacked = match archive::unpack(&file.content, self.landmarks) {
            Ok(Unpacked::Archive(unpacked)) => unpacked,
            Ok(Unpacked::File(content)) => return LooseFile { content, ..file }.into(),
            Err(fault) => return Unread::of_fault(file.path, &fault, true).into(),
        };
        let folder = Folder::in_memory(unpacked.entries, &file.path);
        let mut inputs = self.folder(&folder, &file.folder);
        for (name, fault) in unpacked.refused {
            let unread = Unread::of_fault(join(&file.path, &name), &fault, true);
            inputs.unread.push(unread);
        }
        inputs
    }

    /// The folder's loose files, and all that its subfolders hold. With a `form`, the node's own files are left out.
    fn entries(
        &self,
        folder: &Folder,
        here: &Root,
        parent: &str,
        form: Option<NodeForm>,
    ) -> Inputs {
        let paths = match here.list(Path::new("/")) {
            Ok(paths) => paths,
            Err(fault) => return Unread::of_fault(&*folder.label, &fault, true).into(),
        };
        let mut git = folder.git.clone();
        if let Some(git) = &mut git
            && matches!(here.lookup(Path::new(IGNORE_FILE)), Lookup::File(_))
        {
            git.add_own_file();
        }
        let group = if folder.is_exports {
            parent
        } else {
            &folder.label
        };

        let mut inputs = Inputs::default();
        let (mut subfolders, mut ignored) = (Vec::new(), Vec::new());
        for path in paths {
            let Some(raw_name) = path.file_name() else {
                continue;
            };
            let name = raw_name.to_string_lossy();
            if form.is_some_and(|form| !self.lies_beside_node(folder, form, &name)) {
                continue;
            }
            let label = join(&folder.label, &name);
            let found = folder.lookup(here, &path);
            let is_folder = matches!(found, Lookup::Folder);
            let is_of_bundle = folder.is_in_bundle || (form.is_some() && name == EXPORTS_FOLDER);
            if let Some(reason) = self.reason_to_skip(folder, raw_name) {
                debug!(path = label, "skipped: {reason}");
            } else if self.excluded.covers(&label) {
                debug!(path = label, "skipped: the configuration excludes it");
                inputs.excluded += 1;
            } else if !is_of_bundle
                && git
                    .as_ref()
                    .is_some_and(|git| git.ignores(raw_name, is_folder))
            {
                debug!(path = label, "skipped: git ignores it");
                ignored.push((raw_name.to_owned(), found));
            } else if !is_folder {
                inputs.absorb(self.file_in(folder, &name, found, group));
            } else if here.is_link(&path) {
                // It leads to a folder that is walked anyway.
                debug!(path = label, "skipped: a link to a folder");
            } else {
                subfolders.push(folder.subfolder(raw_name, git.as_ref(), form.is_some()));
            }
        }
        let below: Vec<Inputs> = subfolders
            .par_iter()
            .map(|subfolder| self.subfolder(subfolder, group))
            .collect();
        for part in below {
            inputs.absorb(part);
        }
        if form.is_none() && !folder.is_exports {
            self.account_for_bundles(folder, ignored, &mut inputs);
        }
        inputs
    }

    /// In a folder of bundles each one counts, whatever it is called and whatever git ignores. So one that cannot be read
    /// fails the scan, though a repository may keep any archive for any reason.
    fn account_for_bundles(
        &self,
        folder: &Folder,
        ignored: Vec<(OsString, Lookup)>,
        inputs: &mut Inputs,
    ) {
        let is_directly_in = |path: &str| join(&folder.label, base_name(path)) == path;
        let has_bundle =
            |inputs: &Inputs| inputs.nodes.iter().any(|node| is_directly_in(&node.path));
        if !has_bundle(inputs) && (!folder.local.is_empty() || folder.is_git_top) {
            return;
        }
        let mut found = Inputs::default();
        let mut files: Vec<LooseFile> = inputs
            .files
            .extract_if(.., |file| is_directly_in(&file.path) && is_packed(file))
            .collect();
        for (name, entry) in ignored {
            let label = join(&folder.label, &name.to_string_lossy());
            match entry {
                Lookup::File(content) => {
                    let file = LooseFile {
                        folder: folder.label.clone(),
                        needed: false,
                        ..LooseFile::named(content, &label, &label)
                    };
                    if is_packed(&file) || archive::is_archive_name(&label) {
                        files.push(file);
                    }
                }
                Lookup::Folder => {
                    let subfolder = Folder {
                        git: None,
                        is_in_bundle: true,
                        ..folder.subfolder(&name, None, false)
                    };
                    if self
                        .landmarks
                        .recognise(&subfolder.mounted_at("/"))
                        .is_some()
                    {
                        found.absorb(self.folder(&subfolder, &folder.label));
                    }
                }
                Lookup::Missing | Lookup::Unreadable(_) => {}
            }
        }
        for file in files {
            if folder.store.is_in_memory() && !folder.is_from_git {
                found
                    .unread
                    .push(Unread::of_fault(file.path, &Fault::NestedArchive, true));
                continue;
            }
            let unpacked = self.unpacked(file);
            if !unpacked.nodes.is_empty() || unpacked.files.is_empty() {
                found.absorb(unpacked);
            }
        }
        if has_bundle(inputs) || has_bundle(&found) {
            inputs.absorb(found);
            for unread in &mut inputs.unread {
                unread.needed |= is_directly_in(&unread.path);
            }
        }
    }

    fn subfolder(&self, folder: &Folder, parent: &str) -> Inputs {
        if folder.local.matches('/').count() >= MAX_DEPTH {
            return Unread::of_fault(&*folder.label, &Fault::TooDeep(MAX_DEPTH), true).into();
        }
        self.folder(folder, parent)
    }

    fn file_in(&self, folder: &Folder, name: &str, found: Lookup, group: &str) -> Inputs {
        let path = join(&folder.label, name);
        let origin = origin(folder, name);
        let content = match found {
            Lookup::File(content) => content,
            // A link that leads nowhere, or a socket, hides no text.
            Lookup::Unreadable(fault) if origin == FileOrigin::Other && fault != Fault::Denied => {
                return Inputs::default();
            }
            Lookup::Unreadable(fault) => {
                return Unread::of_fault(path, &fault, folder.is_exports).into();
            }
            Lookup::Folder | Lookup::Missing => return Inputs::default(),
        };
        let file = LooseFile {
            content,
            path,
            local: join(&folder.local, name),
            folder: group.into(),
            needed: folder.is_exports,
            has_whole_lists: false,
            origin,
            is_in_repository: folder.is_in_repository(),
        };
        if origin != FileOrigin::Other && (!folder.store.is_in_memory() || folder.is_from_git) {
            let is_stray = !file.needed;
            let mut inputs = self.file(file);
            // A folder of bundles needs each of them, but a repository may keep any archive for any reason.
            for unread in inputs.unread.iter_mut().filter(|_| is_stray) {
                let is_nested = inputs.nodes.is_empty()
                    && archive::is_archive_name(&unread.path)
                    && unread.cause == UnreadCause::Limit;
                unread.needed &= !folder.is_in_repository() && !is_nested;
            }
            return inputs;
        }
        // An archive inside an archive is never opened, which bounds the memory that a hostile one can take.
        if origin != FileOrigin::Other && archive::is_archive_name(name) {
            return Unread::of_fault(file.path, &Fault::NestedArchive, true).into();
        }
        file.into()
    }

    /// Whether a top-level entry of a node's folder is to be searched for loose files.
    fn lies_beside_node(&self, folder: &Folder, form: NodeForm, name: &str) -> bool {
        if name == EXPORTS_FOLDER {
            return true;
        }
        let is_bundles_own = matches!(
            name,
            ROOT_FOLDER | INFO_FILE | INTERFACES_FILE | bundle::INTERFACES_TEXT_FILE
        );
        if is_bundles_own || self.landmarks.is_nodes_own(form, name) {
            return false;
        }
        // A copied root may hold any amount of data, but a repository keeps a node's files beside its others.
        matches!(form, NodeForm::Bundle | NodeForm::AddressesOnly) || folder.is_in_repository()
    }

    fn reason_to_skip(&self, folder: &Folder, name: &OsStr) -> Option<&'static str> {
        if name == ".git" || name == "kdoctor.toml" {
            Some("it is git's or kdoctor's own")
        } else if !folder.is_exports
            && self
                .landmarks
                .skips(&join(&folder.local, &name.to_string_lossy()))
        {
            Some("a layout says that it holds no configuration")
        } else {
            None
        }
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && name != ".kube" && name != ".env"
}

fn origin(folder: &Folder, name: &str) -> FileOrigin {
    if folder.is_exports {
        FileOrigin::Export
    } else if folder.is_hidden || is_hidden(name) || has_other_extension(name) {
        FileOrigin::Other
    } else {
        FileOrigin::Configuration
    }
}

/// A name that promises an archive is held to it, as a failed transfer leaves an empty file or an error message. For
/// other files the first bytes decide, but they are read only where packed data is likely.
fn is_archive(file: &LooseFile) -> bool {
    if archive::is_archive_name(&file.path) {
        return true;
    }
    let is_likely = file.needed || archive::is_compressed_name(&file.path);
    is_likely && is_packed(file)
}

/// A file that cannot be opened is reported when it is read as a loose file.
fn is_packed(file: &LooseFile) -> bool {
    file.content
        .head()
        .is_ok_and(|head| archive::is_packed(&head))
}
