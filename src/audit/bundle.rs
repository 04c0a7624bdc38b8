//! Makes a node's bundle: exactly the files that a scan of it reads, with their secrets blanked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::Options;
use crate::input::{
    BUNDLE_FORMAT, BundleInfo, Lookup, Request, Unread, discover, write_interfaces,
};
use crate::layout::{Layouts, ReadFile, Reading, read_machine};
use crate::syntax::secrets::redact;

#[derive(Debug)]
pub(crate) enum Entry {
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
    pub(crate) entries: BTreeMap<PathBuf, Entry>,
    pub(crate) unread: Vec<Unread>,
    pub(crate) time: u64,
}

impl Bundle {
    /// `root` is where this node's root is mounted, if not at `/`.
    pub(crate) fn collect(
        root: Option<&Path>,
        options: &Options,
        layouts: &Layouts,
    ) -> Result<Self, String> {
        let mut inputs = discover(&Request {
            root,
            ..Request::default()
        });
        let mut input = inputs.nodes.pop().ok_or("this node cannot be read")?;
        let reading = Reading {
            layouts,
            etcd: !options.skips_etcd,
            keeps_files: true,
            excluded: None,
        };
        let (machine, _, mut unread) = read_machine(&mut input, &reading);
        if machine.layouts.is_empty() {
            return Err(
                "this machine has no Kubernetes files that kdoctor knows; run collect on a node, with sudo".into()
            );
        }
        let time = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_secs());
        let hostname = options.hostname.clone().or(machine.info.hostname.clone());
        let mut info = BundleInfo {
            format: BUNDLE_FORMAT,
            time: Some(time.into()),
            hostname,
            ..machine.info
        };
        let (mut files, mut listed, mut withheld) =
            (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for file in machine.files {
            let (path, entry) = match file {
                ReadFile::Text(path, source) => {
                    (path, Entry::File(redact(&source.text).into_bytes()))
                }
                ReadFile::Der(path, content) => (
                    path,
                    Entry::File(content.bytes().map_err(|fault| fault.to_string())?),
                ),
                ReadFile::Etcd(path, mut data) => {
                    data.objects.iter_mut().for_each(redact_data);
                    (
                        path,
                        Entry::File(
                            serde_json::to_vec_pretty(&data).map_err(|error| error.to_string())?,
                        ),
                    )
                }
                ReadFile::Alias(path, first) => {
                    let up: PathBuf = inside(&path).iter().skip(1).map(|_| "..").collect();
                    (path, Entry::Link(up.join(inside(&first))))
                }
                ReadFile::Absent(path) => {
                    listed.extend(path.parent().map(Path::to_path_buf));
                    continue;
                }
                ReadFile::Unused(path) => {
                    withheld.insert(path);
                    continue;
                }
                ReadFile::Failed(path, failure) => {
                    info.unread.push(Unread {
                        path: path.to_string_lossy().into_owned(),
                        ..failure
                    });
                    withheld.insert(path);
                    continue;
                }
            };
            files.entry(inside(&path)).or_insert(entry);
        }
        // What shows the distribution must be in the bundle too, though its content is of no use.
        for marker in layouts
            .markers()
            .into_iter()
            .map(Path::new)
            .filter(|marker| input.root.exists(marker))
        {
            let is_folder = !matches!(input.root.lookup(marker), Lookup::File(_));
            files.entry(inside(marker)).or_insert(if is_folder {
                Entry::Folder
            } else {
                Entry::File(Vec::new())
            });
        }
        for path in listed
            .iter()
            .flat_map(|folder| input.root.list(folder).unwrap_or_default())
        {
            withheld.extend((!files.contains_key(&inside(&path))).then_some(path));
        }
        let names = |paths: BTreeSet<PathBuf>| {
            paths
                .iter()
                .map(|path| path.to_string_lossy().into_owned())
                .collect()
        };
        (info.listed, info.withheld) = (names(listed), names(withheld));

        let mut entries: BTreeMap<PathBuf, Entry> = files
            .into_iter()
            .map(|(path, entry)| (Path::new("root").join(path), entry))
            .collect();
        let interfaces = Some(options.addresses.clone())
            .filter(|given| !given.is_empty())
            .or(machine.interfaces);
        let mut add = |name: &str, json: serde_json::Result<String>| {
            json.map(|json| {
                drop(entries.insert(name.into(), Entry::File((json + "\n").into_bytes())))
            })
            .map_err(|error| error.to_string())
        };
        add("bundle.json", serde_json::to_string_pretty(&info))?;
        interfaces
            .iter()
            .try_for_each(|interfaces| add("ip-addr.json", write_interfaces(interfaces)))?;
        unread.extend(inputs.unread);
        Ok(Self {
            name: info.hostname.unwrap_or_default(),
            entries,
            unread,
            time,
        })
    }
}

/// A node's path below `root/`. Settings name such paths, so one may hold `..`.
fn inside(path: &Path) -> PathBuf {
    super::paths::absolute(Path::new("/"), path)
        .iter()
        .skip(1)
        .collect()
}

fn redact_data(object: &mut Value) {
    for (key, value) in object
        .get_mut("data")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        let is_secret = crate::syntax::secrets::is_secret_name(key);
        *value = if is_secret {
            String::new()
        } else {
            redact(value.as_str().unwrap_or_default())
        }
        .into();
    }
}
