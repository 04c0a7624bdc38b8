//! etcd's own programs, which a restore needs. kubeadm installs none on the host, so they come from the node's etcd image
//! where they can: that one matches the data.

use super::runtime::{self, Container, Runtime};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::BACKUPS;
use crate::repair::host::disk::{Disk, parent};
use crate::repair::host::system::{Background, Call, System};
use crate::repair::node_info::LocalEtcd;

/// The kubelet keeps replacing the container of an etcd that crashes, so it may go while it is being looked at.
const ATTEMPTS: usize = 3;

/// Where the programs run.
enum Venue {
    /// In a throwaway container.
    Image { ctr: Call, options: Vec<String> },
    /// From PATH.
    Machine,
}

pub(in crate::repair) struct EtcdTools<'a> {
    system: &'a dyn System,
    etcd: &'a LocalEtcd,
    runtime: Runtime,
    venue: Venue,
}

/// A program that runs beside the repair until this is dropped.
pub(in crate::repair) struct Throwaway {
    call: Call,
    process: Box<dyn Background>,
}

impl<'a> EtcdTools<'a> {
    pub(in crate::repair) fn find(
        system: &'a dyn System,
        etcd: &'a LocalEtcd,
        runtime: Runtime,
    ) -> Self {
        let mut tools = Self {
            system,
            etcd,
            runtime,
            venue: Venue::Machine,
        };
        if etcd.unit.is_some() || !tools.try_image() {
            tools.venue = Venue::Machine;
        }
        tools
    }

    fn try_image(&mut self) -> bool {
        let Runtime::Ctr(ctr) = &self.runtime else {
            return false;
        };
        for _ in 0..ATTEMPTS {
            if let Ok(options) =
                runtime::run_options(self.system, ctr, &Container::of_system("etcd"))
            {
                let ctr = ctr.clone();
                self.venue = Venue::Image { ctr, options };
                if self.has(&["etcdctl", "version"]) {
                    return true;
                }
            }
        }
        false
    }

    pub(in crate::repair) fn has(&self, probe: &[&str]) -> bool {
        self.output(Call::new(probe.iter().copied())).is_ok()
    }

    /// The images that Kubernetes built itself have no etcdutl. Until 3.6, etcdctl does the same with the same flags.
    pub(in crate::repair) fn restorer(&self) -> Result<&'static str> {
        if self.has(&["etcdutl", "version"]) {
            Ok("etcdutl")
        } else if self.has(&[
            "etcdctl",
            "snapshot",
            "restore",
            "--skip-hash-check",
            "--help",
        ]) {
            Ok("etcdctl")
        } else {
            Err(RepairError::NoEtcdTool("etcdutl"))
        }
    }

    pub(in crate::repair) fn output(&self, call: Call) -> Result<String> {
        self.placed(call).output(self.system)
    }

    pub(in crate::repair) fn start(&self, call: Call) -> Result<Throwaway> {
        let call = self.placed(call);
        let process = self.system.spawn(&call);
        Ok(Throwaway {
            process: process.map_err(|error| call.cannot_run(error))?,
            call,
        })
    }

    /// Puts before a call the words that make it run in the venue.
    fn placed(&self, mut call: Call) -> Call {
        let prefix = match &self.venue {
            Venue::Machine => return call,
            Venue::Image { ctr, options } => ctr
                .clone()
                .with([
                    "run",
                    "--rm",
                    "--net-host",
                    "--cgroup",
                    "",
                    "--cpu-shares",
                    "0",
                ])
                .with(call.folder.take().map(|folder| format!("--cwd={folder}")))
                .with(options)
                .with(self.mounts())
                .with(["--", &self.etcd.image, &runtime::unique_id()]),
        };
        call.words.splice(..0, prefix.words);
        call
    }

    fn mounts(&self) -> Vec<String> {
        let mut folders = vec![self.etcd.data_dir.as_str(), BACKUPS];
        folders.extend(self.etcd.wal_dir.as_deref().map(parent));
        folders.sort_unstable();
        folders.dedup();
        folders.retain(|folder| *folder != "/" && Disk(self.system).exists(folder));
        folders
            .iter()
            .map(|folder| runtime::bind(folder, "rw"))
            .collect()
    }
}

impl Throwaway {
    /// Fails, with the program's last words, if it has ended.
    pub(in crate::repair) fn require_running(&mut self) -> Result<()> {
        match self.process.ended() {
            Ok(None) => Ok(()),
            Ok(Some(reply)) => Err(self.call.failed(&reply)),
            Err(error) => Err(self.call.cannot_run(error)),
        }
    }
}
