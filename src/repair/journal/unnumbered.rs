//! Reads what repairs wrote before journals had a format number.
//!
//! Such a journal has other names for some fields, no request and no date, and only the parts that had begun. A repair
//! with `--node` kept its whole plan in a second file.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::store::path_in;
use super::{FORMAT, Journal, JournalState, Repair};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::backup;
use crate::repair::host::disk::Disk;
use crate::repair::plan::{NodePart, NodeState};

pub(super) const KEPT_PLAN: &str = "/var/lib/kdoctor/plan.json";

const RENAMED: [(&str, &str); 7] = [
    ("stage", "procedure"),
    ("site", "info"),
    ("duty", "task"),
    ("wishes", "requested"),
    ("Offer", "CompareLog"),
    ("round", "comparison"),
    ("offered", "compared"),
];

fn rename_keys(value: &mut Value) {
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

fn date_of(disk: Disk, path: &str) -> String {
    let written = disk.modified(path).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH);
    humantime::format_rfc3339_seconds(written).to_string()
}

/// The same journal in today's format.
pub(super) fn journal(disk: Disk, path: &str, mut old: Value) -> Value {
    rename_keys(&mut old);
    let mut parts = Vec::new();
    for record in old["records"].as_array().into_iter().flatten() {
        // A part that has begun runs from its record, so its task is never read.
        let mut node = json!(NodeState::default());
        node["info"] = record["procedure"]["info"].clone();
        parts.push(
            json!({"position": record["procedure"]["position"], "task": "Kubelet", "node": node}),
        );
    }
    let info = &old["records"][0]["procedure"]["info"];
    json!({
        "format": FORMAT,
        "repair": {"plan": old["plan"], "started": date_of(disk, path), "parts": parts, "unreached": []},
        "sequence": old["sequence"],
        "node": info["name"],
        "addresses": info["new_addresses"],
        "records": old["records"],
        "state": match old["undo"].as_str() {
            Some("Begun") => JournalState::BeingUndone,
            Some("Finished") => JournalState::Undone,
            _ => JournalState::Standing,
        },
    })
}

/// Gives the kept plan to its journal, or makes one if this node's part had not begun.
pub(super) fn add_kept_plan(disk: Disk, node: &str, journals: &mut Vec<Journal>) -> Result<()> {
    let Some(mut stored) = disk.read_json::<Value>(KEPT_PLAN)? else {
        return Ok(());
    };
    rename_keys(&mut stored);
    let what = KEPT_PLAN.to_owned();
    let parts: Vec<NodePart> =
        serde_json::from_value(stored).map_err(|source| RepairError::Damaged { what, source })?;
    let Some(plan) = parts.first().map(|part| part.position.plan.clone()) else {
        return Ok(());
    };
    let newest = journals.last_mut();
    let is_overtaken = newest
        .as_ref()
        .is_some_and(|journal| disk.modified(&path_in(&journal.folder)) > disk.modified(KEPT_PLAN));
    match newest {
        Some(journal) if journal.repair.plan == plan => journal.repair.parts = parts,
        _ if is_overtaken => {}
        newest => {
            let own = parts.iter().find(|part| part.node_name() == node);
            let journal = Journal {
                format: FORMAT,
                folder: backup::folder_of(&plan),
                sequence: newest.map_or(1, |journal| journal.sequence + 1),
                node: node.to_owned(),
                addresses: own
                    .map(|part| part.info().new_addresses.clone())
                    .unwrap_or_default(),
                records: Vec::new(),
                state: JournalState::Standing,
                repair: Repair {
                    request: None,
                    plan,
                    started: date_of(disk, KEPT_PLAN),
                    parts,
                    unreached: Vec::new(),
                    new_endpoint: None,
                    old_endpoint: None,
                },
            };
            journals.push(journal);
        }
    }
    Ok(())
}
