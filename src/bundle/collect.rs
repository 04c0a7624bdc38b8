//! Makes a node's bundle: exactly the files that a scan of it reads, with only the values that it reads.
//!
//! The bundle is made by scanning the node and keeping what the scan looked at, so the two cannot drift apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, SystemTimeError, UNIX_EPOCH};

use serde_json::Value;

use super::needed::BundleFilter;
use crate::audit::Options;
use crate::input::absolute;
use crate::input::{
    BUNDLE_FORMAT, BundleInfo, Exclusion, Fault, INFO_FILE, INTERFACES_FILE, Interface, LiveReport,
    Lookup, ROOT_FOLDER, Request, Root, Unread, discover, write_interfaces,
};
use crate::read::{ReadFile, Reading, read_machine};
use crate::rules::{Catalogue, Rule};
use crate::syntax::etcd::Section;
use crate::syntax::secrets::{is_secret_name, redact};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CollectError {
    #[error(
        "this machine has no Kubernetes files that kdoctor knows; run collect on a node, with sudo"
    )]
    NotANode,
    #[error("cannot read {}: {fault}", path.display())]
    File { path: PathBuf, fault: Fault },
    #[error("cannot write the bundle's own files: {0}")]
    Json(#[from] serde_json::Error),
    #[error("this machine's clock is set before 1970")]
    Clock(#[from] SystemTimeError),
}

#[derive(Debug)]
pub(crate) enum BundleEntry {
    File(Vec<u8>),
    Folder,
    /// Always relative, and inside the bundle.
    Link(PathBuf),
}

#[derive(Debug)]
pub(crate) struct Bundle {
    /// The node's host name.
    pub(crate) name: String,
    /// By path in the bundle.
    pub(crate) entries: BTreeMap<PathBuf, BundleEntry>,
    pub(crate) unread: Vec<Unread>,
    /// Seconds since 1970.
    pub(crate) time: u64,
}

impl Bundle {
    /// `root` is where this node's root is mounted, if not at `/`.
    pub(crate) fn collect(
        root: Option<&Path>,
        live: Option<LiveReport>,
        options: &Options,
        catalogue: &Catalogue,
    ) -> Result<Self, CollectError> {
        let mut inputs = discover(&Request {
            root,
            ..Request::default()
        });
        let input = inputs.nodes.pop().ok_or(CollectError::NotANode)?;
        let reading = Reading {
            layouts: &catalogue.layouts,
            wanted: &catalogue.wanted(),
            etcd: !options.skips_etcd,
            keeps_files: true,
            excluded: Exclusion::default(),
            progress: options.progress,
        };
        let (machine, contents, mut unread) = read_machine(&input, &reading);
        if machine.layouts.is_empty() {
            return Err(CollectError::NotANode);
        }
        unread.extend(inputs.unread);

        let of_rules = catalogue.rules.iter().flat_map(Rule::all_selectors);
        let needs = BundleFilter::new(&catalogue.layouts, of_rules, &contents);
        let mut copy = NodeCopy::default();
        for file in machine.files {
            copy.add(file, &needs)?;
        }
        copy.add_landmarks(&input.root, &catalogue.layouts.landmarks().root_paths);
        copy.withhold_the_rest(&input.root);

        let time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let is_given = |own: &Interface| options.addresses.iter().any(|given| given.ip == own.ip);
        let is_another_machine = root.is_some()
            && !options.addresses.is_empty()
            && !machine.interfaces.iter().flatten().any(is_given);
        // This kernel's sockets and routes say nothing of a node that has other addresses.
        let of_kernel = if is_another_machine {
            BundleInfo::default()
        } else {
            machine.info.clone()
        };
        let info = BundleInfo {
            format: BUNDLE_FORMAT,
            time: Some(time.into()),
            hostname: options.hostname.clone().or(machine.info.hostname),
            listed: as_strings(&copy.listed),
            withheld: as_strings(&copy.withheld),
            unread: copy.unread,
            live,
            ..of_kernel
        };
        let mut entries = copy.entries;
        let info_file = json_file(serde_json::to_string_pretty(&info)?);
        entries.insert(INFO_FILE.into(), info_file);
        let interfaces = if options.addresses.is_empty() {
            machine.interfaces.as_ref()
        } else {
            Some(&options.addresses)
        };
        if let Some(interfaces) = interfaces {
            let interfaces_file = json_file(write_interfaces(interfaces)?);
            entries.insert(INTERFACES_FILE.into(), interfaces_file);
        }
        Ok(Self {
            name: info.hostname.unwrap_or_else(|| "this node".into()),
            entries,
            unread,
            time,
        })
    }
}

/// The bundle's `root/`, and the account of what it leaves out. See [`BundleInfo`] for the last three fields.
#[derive(Default)]
struct NodeCopy {
    /// By path in the bundle.
    entries: BTreeMap<PathBuf, BundleEntry>,
    listed: BTreeSet<PathBuf>,
    withheld: BTreeSet<PathBuf>,
    unread: Vec<Unread>,
}

impl NodeCopy {
    fn add(&mut self, file: ReadFile, needs: &BundleFilter) -> Result<(), CollectError> {
        match file {
            ReadFile::Text(file) => self.insert(
                &file.path,
                BundleEntry::File(needs.text_of(&file).into_bytes()),
            ),
            ReadFile::Der(path, content) => match content.bytes() {
                Ok(bytes) => self.insert(&path, BundleEntry::File(bytes)),
                Err(fault) => return Err(CollectError::File { path, fault }),
            },
            ReadFile::Etcd(path, mut data) => {
                for object in &mut data.objects {
                    needs.blank_data(object);
                    redact_metadata(object);
                }
                self.insert(&path, BundleEntry::File(serde_json::to_vec_pretty(&data)?));
            }
            ReadFile::Alias(path, first_name) => {
                let up_to_root: PathBuf = below_root(&path).iter().skip(1).map(|_| "..").collect();
                let target = up_to_root.join(below_root(&first_name));
                self.insert(&path, BundleEntry::Link(target));
            }
            ReadFile::Absent(path) => self.listed.extend(path.parent().map(Path::to_path_buf)),
            ReadFile::Unused(path) => {
                self.withheld.insert(path);
            }
            ReadFile::Failed(path, failure) => {
                self.unread.push(Unread {
                    path: path.to_string_lossy().into_owned(),
                    ..failure
                });
                self.withheld.insert(path);
            }
        }
        Ok(())
    }

    /// The first entry for a path stays.
    fn insert(&mut self, path_on_node: &Path, entry: BundleEntry) {
        self.entries.entry(in_bundle(path_on_node)).or_insert(entry);
    }

    /// What shows the distribution must be in the bundle too, though its content is of no use.
    fn add_landmarks(&mut self, root: &Root, landmarks: &[&str]) {
        for path in landmarks.iter().map(Path::new) {
            if matches!(root.lookup(path), Lookup::File(_)) {
                self.insert(path, BundleEntry::File(Vec::new()));
            } else if root.exists(path) {
                self.insert(path, BundleEntry::Folder);
            }
        }
    }

    /// In a listed folder, a file that is neither copied nor withheld would count as absent from the node.
    fn withhold_the_rest(&mut self, root: &Root) {
        for folder in &self.listed {
            let Ok(paths) = root.list(folder) else {
                // Nothing in a folder that cannot be listed is proven absent.
                self.withheld.insert(folder.clone());
                continue;
            };
            for path in paths {
                // A folder that is listed itself accounts for its own files.
                if !self.entries.contains_key(&in_bundle(&path)) && !self.listed.contains(&path) {
                    self.withheld.insert(path);
                }
            }
        }
    }
}

/// A node's path without its leading slash. Settings name such paths, so one may hold `..`.
fn below_root(path: &Path) -> PathBuf {
    absolute(Path::new("/"), path).iter().skip(1).collect()
}

fn in_bundle(path: &Path) -> PathBuf {
    Path::new(ROOT_FOLDER).join(below_root(path))
}

fn as_strings(paths: &BTreeSet<PathBuf>) -> Vec<String> {
    paths
        .iter()
        .map(|path| path.to_string_lossy().into_owned())
        .collect()
}

fn json_file(json: String) -> BundleEntry {
    BundleEntry::File((json + "\n").into_bytes())
}

/// An object from etcd has only the labels and annotations that a selector names, and one may hold a command line.
fn redact_metadata(object: &mut Value) {
    for section in [Section::Labels, Section::Annotations] {
        let pointer = format!("/{}", section.path().join("/"));
        let Some(Value::Object(entries)) = object.pointer_mut(&pointer) else {
            continue;
        };
        for (key, value) in entries {
            *value = match value.as_str() {
                Some(text) if !is_secret_name(key) => redact(text).into(),
                _ => "".into(),
            };
        }
    }
}
