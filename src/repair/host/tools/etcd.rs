//! etcd's own programs. kubeadm installs none on the host, so they come from the node's etcd image where they can:
//! that one matches the data, and works while etcd is down.

use serde::Deserialize;
use serde_json::Value;

use super::runtime::{self, Container, Runtime};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::BACKUPS;
use crate::repair::host::disk::{Disk, parent};
use crate::repair::host::system::{Background, Call, System};
use crate::repair::node_info::{Credentials, LocalEtcd};

/// The kubelet keeps replacing the container of an etcd that crashes, so it may go while it is being looked at.
const ATTEMPTS: usize = 3;

/// Where the programs run.
enum Venue {
    /// In a throwaway container.
    Image { ctr: Call, options: Vec<String> },
    /// From PATH.
    Machine,
    /// In etcd's own container, and so only while that runs.
    Pod,
}

pub(in crate::repair) struct EtcdTools<'a> {
    system: &'a dyn System,
    etcd: &'a LocalEtcd,
    runtime: Runtime,
    venue: Venue,
}

/// A member as `etcdctl member list` gives it.
#[derive(Debug, Deserialize)]
pub(in crate::repair) struct LiveMember {
    #[serde(rename = "ID")]
    pub(in crate::repair) id: u64,
    /// Empty until the member has started.
    #[serde(default)]
    pub(in crate::repair) name: String,
    #[serde(rename = "peerURLs")]
    pub(in crate::repair) peer_urls: Vec<String>,
    #[serde(default, rename = "clientURLs")]
    pub(in crate::repair) client_urls: Vec<String>,
    #[serde(default, rename = "isLearner")]
    pub(in crate::repair) is_learner: bool,
}

#[derive(Deserialize)]
struct MemberListReply {
    members: Vec<LiveMember>,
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
            if !tools.has(&["etcdctl", "version"]) {
                tools.venue = Venue::Pod;
            }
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

    pub(in crate::repair) fn works_while_etcd_is_down(&self) -> bool {
        !matches!(self.venue, Venue::Pod)
    }

    pub(in crate::repair) fn has(&self, probe: &[&str]) -> bool {
        self.works_while_etcd_is_down() && self.output(Call::new(probe.iter().copied())).is_ok()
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
        self.placed(call, &runtime::unique_id())?
            .output(self.system)
    }

    pub(in crate::repair) fn start(&self, call: Call) -> Result<Throwaway> {
        let call = self.placed(call, &runtime::unique_id())?;
        let process = self.system.spawn(&call);
        Ok(Throwaway {
            process: process.map_err(|error| call.cannot_run(error))?,
            call,
        })
    }

    /// Puts before a call the words that make it run in the venue.
    fn placed(&self, mut call: Call, id: &str) -> Result<Call> {
        let prefix = match &self.venue {
            Venue::Machine => return Ok(call),
            Venue::Pod => {
                let running = self
                    .runtime
                    .running(self.system, &Container::of_system("etcd"))?;
                self.runtime
                    .exec(running.last().ok_or(RepairError::NoEtcdTool("etcdctl"))?)
            }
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
                .with(["--", &self.etcd.image, id]),
        };
        call.words.splice(..0, prefix.words);
        Ok(call)
    }

    fn mounts(&self) -> Vec<String> {
        let Credentials {
            ca,
            certificate,
            key,
        } = &self.etcd.credentials;
        let mut folders = vec![
            &self.etcd.data_dir,
            BACKUPS,
            parent(ca),
            parent(certificate),
            parent(key),
        ];
        folders.extend(self.etcd.wal_dir.as_deref().map(parent));
        folders.sort_unstable();
        folders.dedup();
        folders.retain(|folder| *folder != "/" && Disk(self.system).exists(folder));
        folders
            .iter()
            .map(|folder| runtime::bind(folder, "rw"))
            .collect()
    }

    pub(in crate::repair) fn ask(&self, endpoints: &[String], words: &[&str]) -> Result<String> {
        let credentials = match self.venue {
            Venue::Pod => &self.etcd.credentials_inside,
            _ => &self.etcd.credentials,
        };
        self.output(etcdctl(credentials, endpoints, words))
    }

    fn ask_json<T: serde::de::DeserializeOwned>(
        &self,
        endpoints: &[String],
        words: &[&str],
    ) -> Result<T> {
        let answer = self.ask(endpoints, &[words, &["--write-out=json"]].concat())?;
        serde_json::from_str(&answer).map_err(|source| RepairError::Damaged {
            what: "etcdctl's answer".to_owned(),
            source,
        })
    }

    pub(in crate::repair) fn members(&self, endpoints: &[String]) -> Result<Vec<LiveMember>> {
        let list: MemberListReply = self.ask_json(endpoints, &["member", "list"])?;
        Ok(list.members)
    }

    /// The id of the cluster that serves at an endpoint. A read gets an answer only when a majority agrees on it.
    pub(in crate::repair) fn serving_cluster(&self, endpoint: &str) -> Result<Option<u64>> {
        let answer: Value = self.ask_json(&[endpoint.to_owned()], &["get", "health"])?;
        Ok(answer["header"]["cluster_id"].as_u64())
    }

    pub(in crate::repair) fn revision_at(&self, endpoint: &str) -> Result<u64> {
        let answer: Value = self.ask_json(&[endpoint.to_owned()], &["get", "health"])?;
        Ok(answer["header"]["revision"].as_u64().unwrap_or(0))
    }

    pub(in crate::repair) fn is_learner(&self, endpoint: &str) -> Result<bool> {
        let answer: Value = self.ask_json(&[endpoint.to_owned()], &["endpoint", "status"])?;
        Ok(answer[0]["Status"]["isLearner"] == true)
    }

    /// The id of the member that answers at an endpoint, whether it has quorum or not.
    pub(in crate::repair) fn member_at(&self, endpoint: &str) -> Result<Option<u64>> {
        let answer: Value = self.ask_json(&[endpoint.to_owned()], &["endpoint", "status"])?;
        Ok(answer[0]["Status"]["header"]["member_id"].as_u64())
    }

    /// The first of the endpoints at which a majority serves.
    pub(in crate::repair) fn first_serving<'e>(
        &self,
        endpoints: &'e [String],
    ) -> Option<&'e String> {
        endpoints
            .iter()
            .find(|endpoint| self.serving_cluster(endpoint).is_ok())
    }
}

pub(in crate::repair) fn etcdctl(
    credentials: &Credentials,
    endpoints: &[String],
    words: &[&str],
) -> Call {
    let mut call = Call::new(["etcdctl", "--dial-timeout=2s", "--command-timeout=3s"]);
    let flags = [
        ("endpoints", &endpoints.join(",")),
        ("cacert", &credentials.ca),
        ("cert", &credentials.certificate),
        ("key", &credentials.key),
    ];
    for (flag, value) in flags {
        if !value.is_empty() {
            call.words.push(format!("--{flag}={value}"));
        }
    }
    call.with(words.iter().copied())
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
