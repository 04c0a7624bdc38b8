//! A node's journals on its disk: reading them all, beginning one, and making room.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use super::{FORMAT, Journal, JournalState, Repair, unnumbered};
use crate::cluster::RepairMark;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup::{self, BACKUPS};
use crate::repair::host::disk::Disk;

/// Each backup of a control plane holds a copy of etcd's data.
const BACKUPS_KEPT: usize = 3;

/// It is there while a repair is unfinished, and after one was closed half way. `rules/layouts/kubeadm.toml` has a scan
/// read it.
const UNFINISHED: &str = "/var/lib/kdoctor/unfinished";

#[derive(Default)]
pub(in crate::repair) struct Journals {
    /// The oldest first.
    pub(in crate::repair) readable: Vec<Journal>,
    /// Why each of the others cannot be read. They are left alone.
    pub(in crate::repair) damaged: Vec<String>,
    /// Whether one of those is from after the last readable one.
    pub(in crate::repair) is_newest_damaged: bool,
}

pub(super) fn path_in(folder: &str) -> String {
    format!("{folder}/journal.json")
}

fn read(disk: Disk, folder: &str) -> Result<Option<Journal>> {
    let path = path_in(folder);
    let Some(mut stored) = disk.read_json::<Value>(&path)? else {
        return Ok(None);
    };
    match stored["format"].as_u64() {
        None => stored = unnumbered::journal(disk, &path, stored),
        Some(format) if format > FORMAT.into() => return Err(RepairError::NewerJournal(path)),
        Some(_) => {}
    }
    let journal = serde_json::from_value(stored)
        .map_err(|source| RepairError::Damaged { what: path, source })?;
    Ok(Some(Journal {
        folder: folder.to_owned(),
        ..journal
    }))
}

impl Journals {
    /// A backup folder that has no journal is not kdoctor's to touch. `node` is this node's name.
    pub(in crate::repair) fn read(disk: Disk, node: &str) -> Result<Self> {
        let (mut journals, mut last_damage) = (Self::default(), None);
        for name in disk.list(BACKUPS)? {
            let folder = format!("{BACKUPS}/{name}");
            if !name.starts_with("kdoctor-") || !disk.at(&folder).is_dir() {
                continue;
            }
            match read(disk, &folder) {
                Ok(journal) => journals.readable.extend(journal),
                Err(error) => {
                    journals.damaged.push(error.to_string());
                    last_damage = last_damage.max(disk.modified(&path_in(&folder)));
                }
            }
        }
        journals.readable.sort_by_key(|journal| journal.sequence);
        if let Err(error) = unnumbered::add_kept_plan(disk, node, &mut journals.readable) {
            journals.damaged.push(error.to_string());
        }
        let last_written = journals
            .newest()
            .and_then(|journal| disk.modified(&path_in(&journal.folder)));
        journals.is_newest_damaged = last_damage > last_written;
        Ok(journals)
    }

    pub(in crate::repair) fn newest(&self) -> Option<&Journal> {
        self.readable.last()
    }

    /// The same move can happen twice, and the earlier backup then makes way.
    pub(in crate::repair) fn begin(
        &self,
        disk: Disk,
        repair: Repair,
        node: &str,
        addresses: Vec<IpAddr>,
    ) -> Result<()> {
        let folder = backup::folder_of(&repair.plan);
        if disk.exists(&path_in(&folder)) {
            disk.rename(&folder, &disk.unused_name(&folder))?;
        }
        let journal = Journal {
            format: FORMAT,
            repair,
            folder,
            sequence: self.newest().map_or(1, |newest| newest.sequence + 1),
            node: node.to_owned(),
            addresses,
            records: Vec::new(),
            state: JournalState::Standing,
        };
        journal.save(disk)
    }

    /// Tells a scan whether the newest is unfinished, where a power cut came between the two writes.
    pub(in crate::repair) fn remove_mark_unless_unfinished(&self, disk: Disk) -> Result<()> {
        match self.newest() {
            Some(journal) if journal.is_unfinished() => Ok(()),
            _ => disk.remove(UNFINISHED),
        }
    }

    /// Keeps the newest backups, and the last copy of etcd's data however old. Returns their folders, the newest first.
    pub(in crate::repair) fn prune(&self, disk: Disk) -> Result<Vec<String>> {
        let (mut kept, mut has_etcd_data) = (Vec::new(), false);
        for (age, journal) in self.readable.iter().rev().enumerate() {
            let holds_data = disk.exists(&format!("{}/etcd", journal.folder));
            let is_a_backup = !journal.records.is_empty();
            if (is_a_backup && kept.len() < BACKUPS_KEPT) || (holds_data && !has_etcd_data) {
                kept.push(journal.folder.clone());
                has_etcd_data |= holds_data;
            } else if age > 0 {
                disk.remove(&journal.folder)?;
            }
        }
        Ok(kept)
    }
}

impl Journal {
    pub(in crate::repair) fn save(&self, disk: Disk) -> Result<()> {
        disk.write_json(&path_in(&self.folder), self)?;
        disk.remove(unnumbered::KEPT_PLAN)?;
        self.update_mark(disk)
    }

    /// Half changed files have some of each address, and may no longer show that the older one was this node's.
    fn update_mark(&self, disk: Disk) -> Result<()> {
        if !self.is_unfinished() && self.state != JournalState::Abandoned {
            return disk.remove(UNFINISHED);
        }
        let mut had = BTreeSet::new();
        for part in self.own_parts() {
            let moves = part.position.moves.abandoned();
            for old in &part.info().old_addresses {
                had.extend(moves.get(*old).into_iter().flat_map(|new| [*old, new]));
            }
        }
        let began = self.is_unfinished().then(|| self.repair.date());
        let mark = RepairMark { began, had }.to_string();
        if disk.read_if_present(UNFINISHED)?.as_deref() == Some(mark.as_bytes()) {
            return Ok(());
        }
        disk.write(UNFINISHED, mark.as_bytes())
    }
}
