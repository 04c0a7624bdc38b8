//! Tells by its content whether a folder holds a node's files, and in which form.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::bundle::{INFO_FILE, ROOT_FOLDER, interfaces_file};
use super::dump::DumpSpec;
use super::paths::base_name;
use super::root::Root;

/// Every Linux system has this file, so it marks a root on which no layout is detected.
const HOSTNAME_FILE: &str = "/etc/hostname";

const SYSTEM_FOLDERS: &str =
    "{bin,boot,dev,etc,home,lib*,media,mnt,opt,proc,run,sbin,snap,srv,sys,tmp,usr,var}";

/// What the layouts say a node's files look like.
#[derive(Default)]
pub(crate) struct Landmarks<'a> {
    /// A folder that has any one of these paths is a node's root.
    pub(crate) root_paths: Vec<&'a str>,
    pub(crate) copies: Vec<&'a FolderCopy>,
    pub(crate) dumps: &'a [DumpSpec],
    /// Patterns of what is no part of a node or of a repository's configuration, such as images and logs.
    pub(crate) skipped: &'a [String],
    /// Paths that only a node which has run has.
    pub(crate) signs_of_running: &'a [String],
}

/// Whether a path fits a pattern. A pattern without a slash is of the last name alone.
pub(crate) fn fits_path(pattern: &str, path: &str) -> bool {
    let name = base_name(path);
    let Some((_, last)) = pattern.rsplit_once('/') else {
        return fits_name(pattern, name);
    };
    // Most paths fail by their name, which is the cheaper test.
    (last == "**" || fits_name(last, name)) && fast_glob::glob_match(pattern, path)
}

/// Every file meets `*.{a,b,c}`, and a glob would go through the name once for each extension.
fn fits_name(pattern: &str, name: &str) -> bool {
    let listed = pattern
        .strip_prefix("*.{")
        .and_then(|rest| rest.strip_suffix('}'));
    match listed.filter(|list| {
        list.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b',')
    }) {
        Some(list) => name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| list.split(',').any(|known| known == extension)),
        None => fast_glob::glob_match(pattern, name),
    }
}

/// How to recognise a copy of one folder of a node, which people often bring in place of the whole root.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FolderCopy {
    /// The folder's path on the node.
    pub(crate) of: String,
    /// Sets of paths inside the folder. A folder that has every path of one set is a copy.
    pub(crate) signs: Vec<Vec<String>>,
    /// Its own subfolders. In a git repository, any other subfolder is searched for loose files.
    #[serde(default)]
    folders: Vec<String>,
}

/// The form in which a folder holds a node's files.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
pub(super) enum NodeForm<'a> {
    /// The folder is the node's `/`.
    Root,
    /// The node's files are in `root/`.
    Bundle,
    /// A bundle without `root/` still says which addresses its node has.
    AddressesOnly,
    Copy(&'a FolderCopy),
}

impl<'a> Landmarks<'a> {
    pub(super) fn skips(&self, path: &str) -> bool {
        self.skipped.iter().any(|pattern| fits_path(pattern, path))
    }

    /// `None` for a folder of loose files.
    pub(super) fn recognise(&self, folder: &Root) -> Option<NodeForm<'a>> {
        let has_landmark = self.root_paths.iter().any(|path| folder.exists(path));
        if has_landmark || folder.exists(HOSTNAME_FILE) || self.dump_in(folder).is_some() {
            return Some(NodeForm::Root);
        }
        if is_bundle(folder) {
            return Some(NodeForm::Bundle);
        }
        if let Some(copy) = self.copies.iter().find(|copy| copy.is_shown_by(folder)) {
            return Some(NodeForm::Copy(copy));
        }
        interfaces_file(folder).and(Some(NodeForm::AddressesOnly))
    }

    /// Whether a `folder` that has a node's files at `root` was taken from a node, and is no template for one.
    pub(super) fn has_run(&self, root: &Root, folder: &Root) -> bool {
        interfaces_file(folder).is_some()
            || folder.exists(INFO_FILE)
            || self.dump_in(folder).is_some()
            || self.signs_of_running.iter().any(|path| root.exists(path))
    }

    /// The support tool that gathered this root, if one did.
    pub(super) fn dump_in(&self, folder: &Root) -> Option<&'a DumpSpec> {
        self.dumps.iter().find(|dump| dump.is_shown_by(folder))
    }

    /// Whether an entry of an archive is one that is not worth unpacking.
    pub(super) fn is_bulk(&self, entry: &Path) -> bool {
        let entry = entry.as_os_str().as_encoded_bytes();
        let mut patterns = self.dumps.iter().flat_map(|dump| &dump.bulk);
        patterns.any(|pattern| fast_glob::glob_match(pattern, entry))
    }

    /// Whether a top-level entry of such a folder is part of the node's own files.
    pub(super) fn is_nodes_own(&self, form: NodeForm, name: &str) -> bool {
        match form {
            NodeForm::Bundle | NodeForm::AddressesOnly => name == ROOT_FOLDER,
            NodeForm::Root => {
                let top = Path::new("/").join(name);
                let mut landmarks = self.root_paths.iter().map(Path::new);
                let mut signs = self.dumps.iter().filter_map(|dump| dump.sign.as_deref());
                fast_glob::glob_match(SYSTEM_FOLDERS, name)
                    || signs.any(|sign| top == Path::new(sign))
                    || landmarks.any(|path| path.starts_with(&top))
            }
            NodeForm::Copy(copy) => {
                name.contains('.') || copy.folders.iter().any(|own| own == name)
            }
        }
    }
}

impl FolderCopy {
    fn is_shown_by(&self, folder: &Root) -> bool {
        self.signs
            .iter()
            .any(|paths| paths.iter().all(|path| folder.exists(path)))
    }
}

fn is_bundle(folder: &Root) -> bool {
    // A `root` that is a link could lead to the files of the machine that runs the scan.
    let root = Path::new("/").join(ROOT_FOLDER);
    if folder.real_path(&root).as_ref() != Some(&root) {
        return false;
    }
    interfaces_file(folder).is_some()
        || folder.exists(INFO_FILE)
        || folder.exists(root.join("etc"))
        || folder.exists(root.join("var"))
}
