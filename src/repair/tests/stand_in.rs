//! A node in a temporary folder, which can record what a power cut would leave before each change of a repair.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tempfile::TempDir;

use super::programs::{self, FakeNode, World};
use crate::input::{Inputs, Request, discover};
use crate::repair::host::disk::{Disk, Lock};
use crate::repair::host::system::{Background, Call, CallOutcome, System, ThisMachine};

pub(super) const ETCD_MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";
const CONTAINERS: [&str; 5] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
];

/// Each file's mode and content, by its path on the node.
pub(super) type FileContents = BTreeMap<String, (u32, Vec<u8>)>;

pub(super) struct StandIn {
    /// Laid out as a bundle, with the node's `/` in `root`.
    pub(super) folder: PathBuf,
    root: PathBuf,
    pub(super) address: RefCell<String>,
    pub(super) world: Rc<RefCell<World>>,
    pub(super) containers: RefCell<BTreeSet<String>>,
    /// The programs that are not installed, and the units that have failed.
    pub(super) missing: RefCell<Vec<&'static str>>,
    pub(super) failed_units: RefCell<Vec<String>>,
    /// Every command that was run.
    pub(super) commands: RefCell<Vec<String>>,
    /// Held on etcd's database while its container runs.
    etcd_lock: RefCell<Option<Lock>>,
    /// If this is set, it gets a copy of the node before each change.
    cuts: RefCell<Option<Vec<Cut>>>,
    pub(super) changes: Cell<usize>,
}

/// A node and its cluster as a power cut left them.
pub(super) struct Cut {
    folder: TempDir,
    world: World,
}

impl Cut {
    /// The power comes back on a copy of the node, which lasts as long as its folder.
    pub(super) fn boot(&self, address: &str) -> (TempDir, StandIn) {
        let folder = copy_of(self.folder.path());
        let node = StandIn::new(
            folder.path().into(),
            address,
            Rc::new(RefCell::new(self.world.clone())),
        );
        node.boot();
        (folder, node)
    }
}

/// A repair syncs each change to the disk, and some tests make thousands.
pub(super) fn fast_folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap()
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = fast_folder();
    for entry in walkdir::WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .map(Result::unwrap)
    {
        let target = copy.path().join(entry.path().strip_prefix(folder).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
    copy
}

impl StandIn {
    pub(super) fn new(folder: PathBuf, address: &str, world: Rc<RefCell<World>>) -> Self {
        let node = Self {
            root: folder.join("root"),
            folder,
            address: RefCell::default(),
            world,
            containers: RefCell::default(),
            missing: RefCell::default(),
            failed_units: RefCell::default(),
            commands: RefCell::default(),
            etcd_lock: RefCell::default(),
            cuts: RefCell::default(),
            changes: Cell::new(0),
        };
        node.give(address);
        node
    }

    pub(super) fn give(&self, address: &str) {
        let links = serde_json::json!([{"ifname": "eth0", "addr_info": [{"local": address, "prefixlen": 24}]}]);
        fs::create_dir_all(&self.folder).unwrap();
        fs::write(self.folder.join("ip-addr.json"), links.to_string()).unwrap();
        self.address.replace(address.to_owned());
    }

    pub(super) fn at(&self, path: &str) -> PathBuf {
        Disk(self).at(path)
    }

    pub(super) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    pub(super) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    pub(super) fn edit(&self, path: &str, from: &str, to: &str) {
        assert!(self.read(path).contains(from), "{path} has no {from}");
        self.write(path, self.read(path).replace(from, to));
    }

    /// Without kdoctor's own backups.
    pub(super) fn files(&self) -> FileContents {
        let mut files = FileContents::new();
        for entry in walkdir::WalkDir::new(&self.root)
            .into_iter()
            .map(Result::unwrap)
        {
            let path = format!(
                "/{}",
                entry.path().strip_prefix(&self.root).unwrap().display()
            );
            if entry.file_type().is_file() && !path.starts_with("/var/backups") {
                files.insert(
                    path,
                    (
                        entry.metadata().unwrap().mode(),
                        fs::read(entry.path()).unwrap(),
                    ),
                );
            }
        }
        files
    }

    /// The power comes back, and the kubelet starts whatever its manifests say.
    pub(super) fn boot(&self) {
        self.etcd_lock.take();
        self.start_kubelet();
        if self.at(ETCD_MANIFEST).exists()
            && !self
                .read(ETCD_MANIFEST)
                .contains("--initial-cluster-state=existing")
        {
            let files = self.files();
            let has = |end: &str| {
                files.keys().any(|path| {
                    path.ends_with(end) && !path.contains(".before.") && !path.contains(".new.")
                })
            };
            assert!(
                has("/member/snap/db") && has(".wal"),
                "etcd would found an empty cluster"
            );
        }
    }

    /// Does some work, and returns what a power cut would have left before each of its changes, and after the last.
    pub(super) fn cuts_during(&self, work: impl FnOnce()) -> Vec<Cut> {
        self.cuts.replace(Some(Vec::new()));
        work();
        self.note_change();
        self.cuts.take().unwrap()
    }

    fn note_change(&self) {
        self.changes.set(self.changes.get() + 1);
        if let Some(cuts) = self.cuts.borrow_mut().as_mut() {
            cuts.push(Cut {
                folder: copy_of(&self.folder),
                world: self.world.borrow().clone(),
            });
        }
    }
}

impl FakeNode for StandIn {
    fn path(&self, path: &str) -> PathBuf {
        self.at(path)
    }

    fn running(&self) -> Vec<String> {
        self.containers.borrow().iter().cloned().collect()
    }

    fn start_kubelet(&self) {
        self.containers.replace(CONTAINERS.map(String::from).into());
        let database = "/var/lib/etcd/member/snap/db";
        if self.at(database).exists() && self.etcd_lock.borrow().is_none() {
            self.etcd_lock.replace(Disk(self).lock(database).unwrap());
        }
    }

    fn stop(&self, container: &str) {
        self.containers.borrow_mut().remove(container);
        if container == "etcd" {
            self.etcd_lock.take();
        }
    }

    fn can_serve(&self) -> bool {
        let listener = format!("--listen-peer-urls=https://{}:", self.address.borrow());
        let manifest = fs::read_to_string(self.at(ETCD_MANIFEST)).unwrap_or_default();
        self.containers.borrow().contains("etcd") && manifest.contains(&listener)
    }

    fn has(&self, program: &str) -> bool {
        !self.missing.borrow().contains(&program)
    }

    fn failed_units(&self) -> &RefCell<Vec<String>> {
        &self.failed_units
    }
}

impl System for StandIn {
    fn root(&self) -> &Path {
        &self.root
    }

    fn now(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH
    }

    fn inputs(&self) -> Inputs {
        discover(&Request {
            paths: std::slice::from_ref(&self.folder),
            ..Request::default()
        })
    }

    fn run(&self, call: &Call) -> io::Result<CallOutcome> {
        if programs::changes_something(call) {
            self.note_change();
        }
        if !self.has(&call.words[0]) {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.commands.borrow_mut().push(call.to_string());
        let answer = programs::answer(self, &mut self.world.borrow_mut(), call);
        Ok(CallOutcome {
            is_success: answer.is_some(),
            stdout: answer.unwrap_or_default(),
            stderr: String::new(),
        })
    }

    fn spawn(&self, _: &Call) -> io::Result<Box<dyn Background>> {
        self.note_change();
        Ok(Box::new(Endless))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.note_change();
        ThisMachine.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::symlink_metadata(path)?;
        self.note_change();
        ThisMachine.remove(path)
    }
}

struct Endless;

impl Background for Endless {
    fn ended(&mut self) -> io::Result<Option<CallOutcome>> {
        Ok(None)
    }
}
