//! Actions on configuration files: backing them up, editing or writing one, and taking one away.

use std::fs;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::text_edit::TextEdit;
use crate::bundle::abridge;
use crate::edit::{DiffLine, diff, listed_addresses};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup;
use crate::repair::host::disk::parent;
use crate::repair::node_info::NodeInfo;

const KUBERNETES: &str = "/etc/kubernetes";
/// Far more than the configuration and a journal take.
const FILES_AND_JOURNAL: u64 = 8 << 20;
/// kubeadm leaves a copy of etcd's data here at each upgrade.
const UPGRADE_LEFTOVERS: &str = "/etc/kubernetes/tmp";

/// Copies /etc/kubernetes. Each other file is copied when it is first changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct BackUp;

impl Act for BackUp {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let folder = backup::folder_of(plan);
        vec![Detail::Note(if info.recipe.is_kubeadms() {
            format!("Copy {KUBERNETES}, and each other file that changes, to {folder}.")
        } else {
            format!("Copy each file that changes to {folder}.")
        })]
    }

    fn room(&self, _: &NodeInfo, _: u64) -> Vec<(String, u64)> {
        vec![(backup::BACKUPS.to_owned(), FILES_AND_JOURNAL)]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let copy = context.backup.path("kubernetes");
        // A balancer's host has none.
        if !context.disk.exists(&copy) && context.disk.exists(KUBERNETES) {
            context
                .disk
                .copy(KUBERNETES, &copy, Some(UPGRADE_LEFTOVERS))?;
        }
        context.say(&format!("the backup is in {}", context.backup.folder));
        Ok(())
    }
}

/// Copies what else a stopped server cannot do without, such as its token and an SQLite database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct BackUpServer;

impl Act for BackUpServer {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let (paths, folder) = (info.recipe.back_up.join(", "), backup::folder_of(plan));
        vec![Detail::Note(format!(
            "Copy those of these that there are to {folder}/server: {paths}."
        ))]
    }

    fn check(&self, context: &Context) -> Result<()> {
        let paths = context.info.recipe.back_up.iter();
        let needed: u64 = paths.filter_map(|path| context.disk.size(path).ok()).sum();
        if 2 * needed > context.disk.free_space(backup::BACKUPS)?.1 {
            return Err(RepairError::NoRoom {
                needed: (2 * needed).div_ceil(1 << 20),
                folder: backup::BACKUPS.into(),
            });
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let (disk, whole) = (context.disk, context.backup.path("server"));
        if disk.exists(&whole) {
            return Ok(());
        }
        // A database and its log must be from one moment, so the copy gets its name only when it has all.
        let partial = format!("{whole}.partial");
        disk.remove(&partial)?;
        disk.create_folder(&partial)?;
        for path in &context.info.recipe.back_up {
            if disk.exists(path) {
                disk.copy(path, &format!("{partial}{path}"), None)?;
            }
        }
        disk.rename(&partial, &whole)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct EditFile {
    path: String,
    edit: TextEdit,
    addresses_when_done: Vec<IpAddr>,
    /// The lines that go and come, with only what a report may show of them.
    diff: Vec<DiffLine>,
}

impl EditFile {
    /// `None` if the edit changes nothing in the scanned text.
    pub(in crate::repair) fn new(
        path: &str,
        scanned: &str,
        edit: TextEdit,
    ) -> Result<Option<Self>> {
        let editor = edit.apply(path, scanned.as_bytes(), None)?;
        let edited = editor.text();
        if edited == scanned {
            return Ok(None);
        }
        let mut diff = diff(scanned, edited);
        abridge(&mut diff);
        Ok(Some(Self {
            path: path.to_owned(),
            edit,
            addresses_when_done: listed_addresses(edited),
            diff,
        }))
    }

    /// The file's new content, or `None` if it needs no change.
    fn pending(&self, context: &Context) -> Result<Option<Vec<u8>>> {
        let bytes = context.disk.read(&self.path)?;
        let edited = self
            .edit
            .apply(&self.path, &bytes, Some(&self.addresses_when_done))?
            .into_bytes();
        Ok((edited != bytes).then_some(edited))
    }
}

/// A user chooses where a link in their home leads, and root must not write there for them.
pub(super) fn is_a_users_link(context: &Context, path: &str) -> bool {
    let is_link = |path: &str| fs::read_link(context.disk.at(path)).is_ok();
    path.starts_with("/home/") && (is_link(path) || is_link(parent(path)))
}

impl Act for EditFile {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = vec![Detail::Note(self.path.clone())];
        for changed in &self.diff {
            let line = format!("{:3}: {}", changed.number, changed.text);
            details.push(if changed.is_added {
                Detail::Added(line)
            } else {
                Detail::Removed(line)
            });
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        if !self.is_in_place(context)? {
            context.disk.require_writable(&self.path)?;
        }
        Ok(())
    }

    fn apply(&self, context: &Context) -> Result<()> {
        if is_a_users_link(context, &self.path) {
            context.caution(&format!(
                "{} is a link, so it is left for its owner",
                self.path
            ));
        } else if let Some(bytes) = self.pending(context)? {
            context.backup.replace(&self.path, &bytes)?;
            context.say(&format!("changed {}", self.path));
        }
        Ok(())
    }

    fn is_in_place(&self, context: &Context) -> Result<bool> {
        Ok(is_a_users_link(context, &self.path) || self.pending(context)?.is_none())
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.path]
    }
}

/// Takes a copy of a manifest out of the kubelet's folder, where kube-apiserver.yaml.bak wins over its original.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct SetAside(pub(in crate::repair) String);

impl Act for SetAside {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        vec![Detail::Note(format!("Move {} to the backup.", self.0))]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        if context.disk.exists(&self.0) {
            context.backup.remove(&self.0)?;
            context.say(&format!("moved {} to the backup", self.0));
        }
        Ok(())
    }

    fn is_in_place(&self, context: &Context) -> Result<bool> {
        Ok(!context.disk.exists(&self.0))
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.0]
    }
}

/// A file of kdoctor's own making.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repair) struct WriteFile {
    pub(in crate::repair) path: String,
    pub(in crate::repair) text: String,
}

impl Act for WriteFile {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = vec![Detail::Note(self.path.clone())];
        details.extend(self.text.lines().map(|line| Detail::Added(line.to_owned())));
        details
    }

    fn apply(&self, context: &Context) -> Result<()> {
        if !self.is_in_place(context)? {
            context.backup.replace(&self.path, self.text.as_bytes())?;
            context.say(&format!("wrote {}", self.path));
        }
        Ok(())
    }

    fn is_in_place(&self, context: &Context) -> Result<bool> {
        Ok(context.disk.read_if_present(&self.path)?.as_deref() == Some(self.text.as_bytes()))
    }

    fn files(&self) -> Vec<&str> {
        vec![&self.path]
    }
}
