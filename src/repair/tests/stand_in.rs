//! Nodes in a temporary folder, whose power can fail and whose disks can fill before any change of a repair.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::TempDir;

use super::programs;
use crate::input::{Dialled, Inputs, LiveReport};
use crate::live::Probes;
use crate::repair::host::system::{Background, Call, CallOutcome, System, ThisMachine};
use crate::repair::node_info::Credentials;
use crate::syntax::etcd::{EtcdReply, EtcdRequest};

pub(super) const ETCD_MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";
const PROGRAMS: [&str; 6] = [
    "kubelet",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kube-proxy",
];

/// Each file's mode and content, by its path on the node.
pub(super) type FileContents = BTreeMap<String, (u32, Vec<u8>)>;

#[derive(Default)]
pub(super) struct Machine {
    /// The node's `/`.
    pub(super) folder: PathBuf,
    pub(super) addresses: RefCell<Vec<String>>,
    /// The kubelet, and the containers.
    pub(super) running: RefCell<BTreeSet<String>>,
    /// The programs that are not installed, and the units that have failed.
    pub(super) missing: RefCell<Vec<&'static str>>,
    pub(super) failed_units: RefCell<Vec<String>>,
    /// Every command that was run.
    pub(super) commands: RefCell<Vec<String>>,
    pub(super) changes: Cell<usize>,
    /// After this many more writes the disk is full.
    pub(super) writes_left: Cell<Option<usize>>,
    /// Held on etcd's database while its container runs.
    etcd_lock: RefCell<Option<fs::File>>,
}

/// What the nodes share.
pub(super) struct World {
    pub(super) folder: TempDir,
    pub(super) machines: Vec<Rc<Machine>>,
    /// Seconds since 1970. Each command takes one.
    pub(super) clock: Cell<u64>,
    /// After this many more changes the power fails, on all nodes at once.
    pub(super) changes_left: Cell<Option<usize>>,
    /// Ctrl-C is pressed when a command with these words runs.
    pub(super) interrupt_at: Cell<Option<&'static str>>,
    pub(super) is_interrupted: Cell<bool>,
    /// A patch of a workload needs this machine's kubelet to reach the API.
    pub(super) webhook_on: Cell<Option<usize>>,
    /// The object that the API will not have changed.
    pub(super) denied: Cell<Option<&'static str>>,
    pub(super) is_encrypted: Cell<bool>,
    /// If this is set, it gets a copy of all disks before each change.
    pub(super) cuts: RefCell<Option<Vec<TempDir>>>,
}

pub(super) struct StandIn {
    pub(super) machine: Rc<Machine>,
    pub(super) world: Rc<World>,
}

impl std::ops::Deref for StandIn {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

/// A repair syncs each change to the disk, and some tests make thousands.
pub(super) fn fast_folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap()
}

pub(super) fn copy_of(folder: &Path) -> TempDir {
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

impl World {
    /// A machine for each address, called `m0`, `m1` and so on in the folder.
    pub(super) fn new(folder: TempDir, addresses: &[&str]) -> Self {
        let mut machines = Vec::new();
        for (number, address) in addresses.iter().enumerate() {
            let machine = Machine {
                folder: folder.path().join(format!("m{number}")),
                ..Machine::default()
            };
            machine.give(address);
            machines.push(Rc::new(machine));
        }
        Self {
            folder,
            machines,
            clock: Cell::new(1_700_000_000),
            changes_left: Cell::default(),
            interrupt_at: Cell::default(),
            is_interrupted: Cell::default(),
            webhook_on: Cell::default(),
            denied: Cell::default(),
            is_encrypted: Cell::default(),
            cuts: RefCell::default(),
        }
    }

    pub(super) fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.clock.get())
    }

    pub(super) fn has_power(&self) -> bool {
        self.changes_left.get() != Some(0)
    }

    pub(super) fn machine_at(&self, host: &str) -> Option<&Machine> {
        self.machines
            .iter()
            .map(Rc::as_ref)
            .find(|machine| machine.addresses.borrow().iter().any(|own| own == host))
    }
}

impl Machine {
    /// Several addresses have spaces between them.
    pub(super) fn give(&self, addresses: &str) {
        self.addresses
            .replace(addresses.split_whitespace().map(str::to_owned).collect());
    }

    pub(super) fn address(&self) -> String {
        self.addresses.borrow().join(" ")
    }

    pub(super) fn at(&self, path: &str) -> PathBuf {
        self.folder.join(path.trim_start_matches('/'))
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

    /// Without kdoctor's own backups and lock.
    pub(super) fn files(&self) -> FileContents {
        let mut files = FileContents::new();
        let is_kdoctors = |entry: &walkdir::DirEntry| {
            entry.path().ends_with("var/backups") || entry.path().ends_with("run")
        };
        for entry in walkdir::WalkDir::new(&self.folder)
            .follow_links(true)
            .into_iter()
            .filter_entry(|entry| !is_kdoctors(entry))
        {
            let entry = entry.unwrap();
            if entry.file_type().is_file() {
                let path = format!(
                    "/{}",
                    entry.path().strip_prefix(&self.folder).unwrap().display()
                );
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

    pub(super) fn runs(&self, program: &str) -> bool {
        self.running.borrow().contains(program)
    }

    pub(super) fn has(&self, program: &str) -> bool {
        !self.missing.borrow().contains(&program)
    }

    /// The power comes back, and the kubelet starts whatever its manifests say.
    pub(super) fn boot(&self) {
        fs::remove_dir_all(self.at("/run")).ok();
        self.stop("etcd");
        self.start_kubelet();
    }

    pub(super) fn start_kubelet(&self) {
        self.running.replace(PROGRAMS.map(String::from).into());
        if let Ok(database) = fs::File::open(self.at(&self.database()))
            && database.try_lock().is_ok()
        {
            self.etcd_lock.replace(Some(database));
        }
    }

    pub(super) fn stop(&self, program: &str) {
        self.running.borrow_mut().remove(program);
        if program == "etcd"
            && let Some(database) = self.etcd_lock.take()
        {
            database.unlock().unwrap();
        }
    }
}

impl StandIn {
    /// The files of its bundle, by their paths in that.
    pub(super) fn bundle(&self) -> Vec<(String, Vec<u8>)> {
        let addresses = self.addresses.borrow();
        let addresses = Vec::from_iter(
            addresses
                .iter()
                .map(|address| json!({"local": address, "prefixlen": 24})),
        );
        let mut files = vec![
            (
                "ip-addr.json".to_owned(),
                json!([{"ifname": "eth0", "addr_info": addresses}])
                    .to_string()
                    .into(),
            ),
            (
                "bundle.json".to_owned(),
                json!({"format": 1, "listed": ["/etc/kubernetes/pki"]})
                    .to_string()
                    .into(),
            ),
        ];
        for (path, (_, content)) in self.files() {
            if !path.starts_with("/var/lib/etcd")
                && !path.starts_with("/var/lib/live")
                && !path.contains("/handoff/")
            {
                files.push((format!("root{path}"), content));
            }
        }
        if let Some(data) = self.data() {
            let extract = data.extract(self.world.is_encrypted.get());
            files.push((
                format!("root{}.kdoctor.json", self.database()),
                extract.to_string().into(),
            ));
        }
        files
    }

    fn before_change(&self) -> io::Result<()> {
        let world = &self.world;
        world
            .changes_left
            .set(world.changes_left.get().map(|left| left.saturating_sub(1)));
        if !world.has_power() {
            return Err(io::Error::other("the power is off"));
        }
        self.changes.set(self.changes.get() + 1);
        if let Some(cuts) = world.cuts.borrow_mut().as_mut() {
            cuts.push(copy_of(world.folder.path()));
        }
        Ok(())
    }
}

impl StandIn {
    /// Notes a call, unless the power fails before it or its program is missing.
    fn begin(&self, call: &Call) -> io::Result<()> {
        if programs::changes_something(call) {
            self.before_change()?;
        }
        if !self.has(&call.words[0]) || !self.world.has_power() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let command = call.to_string();
        if self
            .world
            .interrupt_at
            .get()
            .is_some_and(|words| command.contains(words))
        {
            self.world.is_interrupted.set(true);
        }
        self.commands.borrow_mut().push(command);
        Ok(())
    }
}

impl System for StandIn {
    fn root(&self) -> &Path {
        &self.folder
    }

    fn inputs(&self) -> Inputs {
        Inputs::in_memory("node", self.bundle())
    }

    fn addresses(&self) -> Vec<IpAddr> {
        self.addresses
            .borrow()
            .iter()
            .map(|address| address.parse().unwrap())
            .collect()
    }

    fn now(&self) -> SystemTime {
        self.world.now()
    }

    fn free_space(&self, _: &Path) -> io::Result<(u64, u64)> {
        Ok((
            0,
            if self.writes_left.get() == Some(0) {
                0
            } else {
                u64::MAX
            },
        ))
    }

    /// Only the API and etcd's peers are modelled. `missing` can name a port that a firewall drops.
    fn test(&self, probes: &Probes) -> LiveReport {
        let mut report = LiveReport::default();
        for probe in &probes.links {
            let (host, port) = &probe.targets[0];
            let answers = match port {
                6443 => self
                    .world
                    .api_for(self, programs::KUBELET_CONF, Some(host))
                    .is_some(),
                2380 => self
                    .world
                    .machine_at(host)
                    .is_some_and(|peer| peer.etcd_address().is_some()),
                _ => true,
            };
            let is_open = self.has(&format!("port {port}"));
            let silent = Dialled::Silent(format!("{host}:{port} does not answer"));
            report.links.insert(
                probe.name.clone(),
                if answers && is_open {
                    Dialled::Answers
                } else {
                    silent
                },
            );
        }
        report
    }

    fn ask_etcd(
        &self,
        endpoint: &str,
        _: &Credentials,
        request: EtcdRequest,
    ) -> io::Result<EtcdReply> {
        self.begin(&Call::new(["etcd's API", endpoint]).with(request.words("ID")))?;
        programs::ask_etcd(self, endpoint, request).ok_or_else(|| io::Error::other("it failed"))
    }

    fn run(&self, call: &Call) -> io::Result<CallOutcome> {
        self.begin(call)?;
        let answer = programs::answer(self, call);
        Ok(CallOutcome {
            is_success: answer.is_ok(),
            stdout: answer.clone().unwrap_or_default(),
            stderr: answer.err().unwrap_or_default().to_owned(),
        })
    }

    fn spawn(&self, _: &Call) -> io::Result<Box<dyn Background>> {
        self.before_change()?;
        Ok(Box::new(Endless))
    }

    /// Each write ends in a rename.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if from.to_string_lossy().ends_with(".partial") {
            self.writes_left
                .set(self.writes_left.get().map(|left| left.saturating_sub(1)));
            if self.writes_left.get() == Some(0) {
                return Err(io::ErrorKind::StorageFull.into());
            }
        }
        self.before_change()?;
        ThisMachine.rename(from, to)
    }

    fn exchange(&self, one: &Path, other: &Path) -> io::Result<()> {
        self.before_change()?;
        ThisMachine.exchange(one, other)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::symlink_metadata(path)?;
        self.before_change()?;
        ThisMachine.remove(path)
    }
}

struct Endless;

impl Background for Endless {
    fn ended(&mut self) -> io::Result<Option<CallOutcome>> {
        Ok(None)
    }
}
