//! What a repair set out to do on this node, and how far it has got. It lies in the backup, and is on the disk before
//! each action begins, so that a run after a power cut can finish the work or take it back.

use serde::{Deserialize, Serialize};

use crate::repair::action::Action;
use crate::repair::error::Result;
use crate::repair::host::backup::{self, BACKUPS};
use crate::repair::host::disk::Disk;
use crate::repair::plan::Procedure;

/// Each backup of a control plane holds a copy of etcd's data.
const BACKUPS_KEPT: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Journal {
    /// The backup folder that holds it.
    #[serde(skip)]
    pub(in crate::repair) folder: String,
    pub(in crate::repair) plan: String,
    /// Counts this node's repairs. A clock cannot order them, as it may be wrong after a power cut.
    sequence: u64,
    /// A restore gives a node two parts.
    pub(in crate::repair) records: Vec<Record>,
    pub(in crate::repair) undo: Undo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Record {
    pub(in crate::repair) procedure: Procedure,
    /// How many of its actions have finished. The next one may have begun.
    pub(in crate::repair) done: usize,
    pub(in crate::repair) is_finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repair) enum Undo {
    NotAsked,
    Begun,
    Finished,
}

impl Record {
    pub(in crate::repair) fn begun(&self) -> impl Iterator<Item = &Action> {
        self.procedure.actions().take(self.done + 1)
    }
}

impl Journal {
    /// The oldest first. A backup folder that has no journal is not kdoctor's to touch.
    pub(in crate::repair) fn all(disk: Disk) -> Result<Vec<Self>> {
        let mut journals = Vec::new();
        for name in disk.list(BACKUPS)? {
            let folder = format!("{BACKUPS}/{name}");
            if name.starts_with("kdoctor-")
                && disk.at(&folder).is_dir()
                && let Some(journal) = read::<Self>(disk, &format!("{folder}/journal.json"))?
            {
                journals.push(Self { folder, ..journal });
            }
        }
        journals.sort_by_key(|journal| journal.sequence);
        Ok(journals)
    }

    pub(in crate::repair) fn newest(disk: Disk) -> Result<Option<Self>> {
        Ok(Self::all(disk)?.pop())
    }

    /// The same move can happen twice, and the earlier backup then makes way.
    pub(in crate::repair) fn begin(disk: Disk, plan: &str) -> Result<Self> {
        let sequence = Self::newest(disk)?.map_or(1, |newest| newest.sequence + 1);
        let folder = backup::folder_of(plan);
        if disk.exists(&format!("{folder}/journal.json")) {
            disk.rename(&folder, &disk.unused_name(&folder))?;
        }
        Ok(Self {
            folder,
            plan: plan.to_owned(),
            sequence,
            records: Vec::new(),
            undo: Undo::NotAsked,
        })
    }

    pub(in crate::repair) fn save(&self, disk: Disk) -> Result<()> {
        disk.write_json(&format!("{}/journal.json", self.folder), self)
    }

    pub(in crate::repair) fn is_for(&self, plan: &str) -> bool {
        self.plan == plan && self.undo == Undo::NotAsked
    }

    pub(in crate::repair) fn record(&self, number: usize) -> Option<&Record> {
        self.records
            .iter()
            .find(|record| record.procedure.position.number == number)
    }

    pub(in crate::repair) fn unfinished(&self) -> Option<&Record> {
        let last = self.records.last()?;
        (self.undo == Undo::NotAsked && !last.is_finished).then_some(last)
    }

    /// Removes all but the newest backups, and returns the folders of those.
    pub(in crate::repair) fn prune(disk: Disk) -> Result<Vec<String>> {
        let mut folders: Vec<String> = Self::all(disk)?
            .into_iter()
            .rev()
            .map(|journal| journal.folder)
            .collect();
        for old in folders.split_off(folders.len().min(BACKUPS_KEPT)) {
            disk.remove(&old)?;
        }
        Ok(folders)
    }
}

/// Also reads what was written under the earlier names of its fields.
pub(in crate::repair) fn read<T: serde::de::DeserializeOwned>(
    disk: Disk,
    path: &str,
) -> Result<Option<T>> {
    let Some(mut stored) = disk.read_json(path)? else {
        return Ok(None);
    };
    rename_keys(&mut stored);
    let what = path.to_owned();
    serde_json::from_value(stored)
        .map_err(|source| crate::repair::RepairError::Damaged { what, source })
}

const RENAMED: [(&str, &str); 7] = [
    ("stage", "procedure"),
    ("site", "info"),
    ("duty", "task"),
    ("wishes", "requested"),
    ("Offer", "CompareLog"),
    ("round", "comparison"),
    ("offered", "compared"),
];

fn rename_keys(value: &mut serde_json::Value) {
    for item in value.as_array_mut().into_iter().flatten() {
        rename_keys(item);
    }
    let Some(entries) = value.as_object_mut() else {
        return;
    };
    for (old, new) in RENAMED {
        if let Some(inner) = entries.remove(old) {
            entries.insert(new.to_owned(), inner);
        }
    }
    for inner in entries.values_mut() {
        rename_keys(inner);
    }
}
