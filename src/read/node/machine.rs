//! What reading a node tells about it, besides the contents of its files.

use std::path::PathBuf;
use std::sync::Arc;

use crate::contents::{Presence, Setting};
use crate::input::{BundleInfo, Content, Interface, Place, Source, Unread};
use crate::layout::{FileFormat, Generated};
use crate::read::network::Assignment;
use crate::syntax::etcd::EtcdData;
use crate::syntax::x509::Thumbprint;

/// A file that the scan looked at, by its path on the node. A bundle is made of these.
#[derive(Debug)]
pub(crate) enum ReadFile {
    Text(TextFile),
    /// A certificate in binary form.
    Der(PathBuf, Content),
    /// What was taken from etcd's database, under the path at which a bundle stores that.
    Etcd(PathBuf, EtcdData),
    /// A second name for a file, and the name under which it was read.
    Alias(PathBuf, PathBuf),
    /// Nothing in it is of use to a scan.
    Unused(PathBuf),
    Absent(PathBuf),
    Failed(PathBuf, Unread),
}

/// A node whose files were read.
#[derive(Debug, Default)]
pub(crate) struct Machine {
    /// As reports give it.
    pub(crate) path: String,
    pub(crate) folder: String,
    /// Put together from loose files, so nothing is known of what it lacks.
    pub(crate) is_loose: bool,
    /// The distribution first, then what it is built on.
    pub(crate) layouts: Vec<String>,
    pub(crate) info: BundleInfo,
    pub(crate) interfaces: Option<Vec<Interface>>,
    pub(crate) assignments: Vec<Assignment>,
    /// The certificate authorities that tell which cluster it belongs to.
    pub(crate) cas: Vec<Thumbprint>,
    /// Where a layout's file of the cluster's certificate authority is on the node, if that is among its files.
    pub(crate) ca_file: Option<String>,
    /// Each key that the API server accepts tokens from. `None` is one whose id is unknown.
    pub(crate) signing_keys: Vec<Option<String>>,
    pub(crate) boot_repair: Option<BootRepair>,
    /// Whether every static pod is in the input.
    pub(crate) has_all_manifests: bool,
    /// Pairs of manifests that define the same static pod: the one that runs, then the one that it hides.
    pub(crate) shadowed: Vec<(Place, Place)>,
    /// Files that a layout expects or a setting names, and that the node is proven to lack.
    pub(crate) absent: Vec<(Place, Option<Setting>)>,
    /// etcd's database is proven absent, so its member starts anew.
    pub(crate) lacks_etcd_data: bool,
    /// Empty unless a bundle is being made.
    pub(crate) files: Vec<ReadFile>,
    /// The settings that decide how its distribution starts were not among its files.
    pub(crate) lacks_settings: bool,
    pub(crate) generated: Vec<Generated>,
}

impl Machine {
    /// Whether the file is a manifest that another one hides, and so does not run.
    pub(crate) fn is_shadowed(&self, source: &Arc<Source>) -> bool {
        self.shadowed
            .iter()
            .any(|(_, hidden)| hidden.source.id == source.id)
    }
}

/// What a node's boot script does when its address has changed.
#[derive(Debug)]
pub(crate) struct BootRepair {
    /// Patterns of the files in which it replaces the address.
    pub(crate) files: Vec<String>,
    /// The script was not read, so `files` is only what the newest one would do.
    pub(crate) is_assumed: bool,
    /// The certificate that it deletes and issues again, if it does.
    pub(crate) reissues: Option<String>,
    /// The file that it needs for that.
    pub(crate) needs: Place,
    pub(crate) has_needed: Presence,
}

/// A text file that was read on a node.
#[derive(Debug)]
pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    pub(crate) source: Arc<Source>,
    pub(crate) format: FileFormat,
    /// The `collect_lines` of its `[[file]]`.
    pub(crate) only_lines_with: Option<String>,
}
