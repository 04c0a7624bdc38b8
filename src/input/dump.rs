//! A node's root as a support tool gathers it, with the output of commands saved among the files.
//!
//! Which tools there are, and where each saves what, is in the layouts.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::bundle::read_part;
use super::inputs::{LooseFile, NodeInput};
use super::ip_output::parse_interfaces;
use super::root::{Lookup, Root};
use super::unread::{Unread, UnreadCause};

/// What a support tool gathers, and where it puts the output of commands.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DumpSpec {
    /// A folder that has this path is a node's root, gathered by this tool.
    pub(super) sign: Option<String>,
    /// Files that hold the output of `ip address`. The first that exists counts.
    addresses: Vec<String>,
    /// Files that hold the output of `hostname`. The first that exists counts.
    hostname: Vec<String>,
    /// Patterns of files that hold the output of `kubectl get`.
    objects: Vec<String>,
    /// A pattern of the name that the tool gives a dump once it has replaced the addresses in it.
    redacted_name: Option<String>,
    /// Patterns of the entries of an archive that are not unpacked, as they are large and no configuration.
    pub(super) bulk: Vec<String>,
}

impl DumpSpec {
    pub(super) fn is_shown_by(&self, folder: &Root) -> bool {
        self.sign.as_ref().is_some_and(|sign| folder.exists(sign))
    }

    /// Adds what the commands' output says to the node, and returns what could not be read.
    pub(super) fn describe(&self, node: &mut NodeInput) -> Vec<Unread> {
        let mut unread = Vec::new();
        let root = &node.root;
        if let Some(path) = self.addresses.iter().find(|path| root.exists(path)) {
            match read_part(root, path, parse_interfaces) {
                Ok(interfaces) => node.interfaces = interfaces,
                Err(error) => unread.push(error),
            }
        }
        if let Some(path) = self.hostname.iter().find(|path| root.exists(path)) {
            match read_part(root, path, first_word) {
                Ok(name) => node.info.hostname = name.flatten(),
                Err(error) => unread.push(error),
            }
        }
        for path in self.objects.iter().flat_map(|pattern| root.expand(pattern)) {
            node.attached.extend(saved_output(root, &path, &node.path));
        }
        let mut names = node.path.split('/');
        if let Some(pattern) = &self.redacted_name
            && names.any(|name| fast_glob::glob_match(pattern, name))
        {
            let reason = "its addresses are redacted, so those in this report are stand-ins";
            let cause = UnreadCause::Redacted;
            unread.push(Unread::new(&*node.path, cause, reason, false));
        }
        unread
    }
}

fn first_word(text: &str) -> Result<Option<String>, std::convert::Infallible> {
    Ok(text.split_whitespace().next().map(String::from))
}

/// It is not needed, as the tool saves kubectl's error too, and the API is often down when a dump is made.
fn saved_output(root: &Root, path: &Path, folder: &str) -> Option<LooseFile> {
    let Lookup::File(content) = root.lookup(path) else {
        return None;
    };
    let local = path.to_string_lossy();
    let mut file = LooseFile::named(content, &root.display(path), local.trim_start_matches('/'));
    file.folder = folder.into();
    file.needed = false;
    Some(file)
}
