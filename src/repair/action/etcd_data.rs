//! The member's data on this node: proving that nothing uses it, copying it, and putting other data in its place.
//! None of it is ever deleted. What is replaced stays beside the new data.

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::{self, BACKUPS};
use crate::repair::host::disk::{Lock, parent};
use crate::repair::node_info::{LocalEtcd, NodeInfo};

/// etcd keeps its database locked for as long as it runs, in whichever container or runtime. Getting that lock proves
/// that it has stopped, and holding it keeps etcd from starting. There is nothing to lock if the data is gone.
pub(super) fn lock(context: &Context) -> Result<Option<Lock>> {
    let database = context.info.require_etcd()?.database();
    if !context.disk.exists(&database) {
        return Ok(None);
    }
    let lock = context.disk.lock(&database)?;
    lock.map(Some).ok_or(RepairError::EtcdRunning(database))
}

/// Whether etcd's data is in the middle of a change of place. `is_next` says that such a change is the next action.
pub(in crate::repair) fn is_half_exchanged(context: &Context, is_next: bool) -> bool {
    Exchange::new(context).is_ok_and(|exchange| {
        context.disk.exists(&exchange.hidden_manifest()) || (is_next && exchange.has_begun())
    })
}

/// Copies the data into `folder` as `member/`, with the log in its usual place below that.
pub(super) fn copy_to(context: &Context, folder: &str) -> Result<()> {
    let etcd = context.info.require_etcd()?;
    let _stopped = lock(context)?;
    let (disk, partial) = (context.disk, format!("{folder}.partial"));
    disk.remove(&partial)?;
    disk.copy(&etcd.member_dir(), &format!("{partial}/member"), None)?;
    if let Some(log) = &etcd.wal_dir {
        disk.remove(&format!("{partial}/member/wal"))?;
        disk.copy(log, &format!("{partial}/member/wal"), None)?;
    }
    disk.rename(&partial, folder)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct BackUpEtcd;

impl Act for BackUpEtcd {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let folders: Vec<String> = info.etcd.iter().flat_map(LocalEtcd::folders).collect();
        vec![Detail::Note(format!(
            "Once no process holds etcd's database, copy {} to {}/etcd.",
            folders.join(" and "),
            backup::folder_of(plan)
        ))]
    }

    fn check(&self, context: &Context) -> Result<()> {
        let etcd = context.info.require_etcd()?;
        if context.disk.exists(&context.backup.path("etcd")) {
            return Ok(());
        }
        if !context.disk.exists(&etcd.database()) {
            return Err(RepairError::NoEtcdData(etcd.data_dir.clone()));
        }
        Ok(())
    }

    /// Twice, as the disk is often etcd's own, which must not be left full.
    fn room(&self, _: &NodeInfo, etcd_bytes: u64) -> Vec<(String, u64)> {
        vec![(BACKUPS.to_owned(), 2 * etcd_bytes)]
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let copy = context.backup.path("etcd");
        if !context.disk.exists(&copy) {
            copy_to(context, &copy)?;
            context.say(&format!("copied etcd's data to {copy}"));
        }
        Ok(())
    }
}

/// Puts other data, or none, in the place of the member's. That takes several renames.
///
/// Between them etcd must not start, even after a power cut: with no data it would found a new, empty cluster, and
/// with a log from other data it would apply every write twice. So its manifest is hidden from the kubelet meanwhile.
pub(super) struct Exchange<'c, 'a> {
    context: &'c Context<'a>,
    etcd: &'a LocalEtcd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewData {
    Staged,
    /// etcd starts with none, and the other members send it theirs.
    FromPeers,
}

impl<'c, 'a> Exchange<'c, 'a> {
    pub(super) fn new(context: &'c Context<'a>) -> Result<Self> {
        let etcd = context.info.require_etcd()?;
        Ok(Self { context, etcd })
    }

    /// Where the data goes that `folder` held before the repair.
    pub(super) fn kept(folder: &str, plan: &str) -> String {
        format!("{folder}.before.{plan}")
    }

    /// Where the data that is to take `folder`'s place is made ready.
    pub(super) fn staged(&self, folder: &str) -> String {
        format!("{folder}.new.{}", self.context.plan)
    }

    /// Once it has begun, only [`Self::finish`] or [`Self::reverse`] may touch the data.
    pub(super) fn has_begun(&self) -> bool {
        self.context
            .disk
            .exists(&self.context.backup.path("etcd.exchanged"))
    }

    /// Sets the old data aside, and puts in its place what was staged.
    pub(super) fn finish(&self, new: NewData) -> Result<()> {
        let Context { disk, plan, .. } = *self.context;
        let mark = self.context.backup.path("etcd.exchanged");
        if !self.has_begun() {
            // An earlier repair with this id may have left its old data here.
            for folder in self.etcd.folders() {
                let kept = Self::kept(&folder, plan);
                disk.rename_if_present(&kept, &disk.unused_name(&kept))?;
            }
            disk.write(&mark, b"")?;
        }
        let _stopped = lock(self.context)?;
        self.hide_manifest()?;
        for folder in self.etcd.folders() {
            let (kept, staged) = (Self::kept(&folder, plan), self.staged(&folder));
            let is_still_old =
                !disk.exists(&kept) && (new == NewData::FromPeers || disk.exists(&staged));
            if is_still_old {
                disk.rename_if_present(&folder, &kept)?;
            }
            disk.rename_if_present(&staged, &folder)?;
        }
        self.show_manifest()
    }

    pub(super) fn reverse(&self) -> Result<()> {
        let Context { disk, plan, .. } = *self.context;
        let _stopped = lock(self.context)?;
        for folder in self.etcd.folders() {
            disk.remove(&self.staged(&folder))?;
            let kept = Self::kept(&folder, plan);
            if !self.has_begun() || !disk.exists(&kept) {
                continue;
            }
            self.hide_manifest()?;
            if disk.exists(&folder) {
                let newer = disk.unused_name(&format!("{folder}.undone"));
                disk.rename(&folder, &newer)?;
                self.context.caution(&format!(
                    "what etcd has stored since the repair is only in {newer}"
                ));
            }
            disk.rename(&kept, &folder)?;
            self.context.say(&format!("put back {folder}"));
        }
        self.show_manifest()
    }

    fn hide_manifest(&self) -> Result<()> {
        let disk = self.context.disk;
        disk.rename_if_present(&self.etcd.manifest, &self.hidden_manifest())
    }

    fn show_manifest(&self) -> Result<()> {
        let disk = self.context.disk;
        disk.rename_if_present(&self.hidden_manifest(), &self.etcd.manifest)
    }

    /// The kubelet passes over a name that starts with a dot.
    fn hidden_manifest(&self) -> String {
        format!("{}/.etcd.held-by-kdoctor", parent(&self.etcd.manifest))
    }
}
