//! Patches the objects that are not the cluster's own records. That comes last in a plan, since a webhook that must
//! admit the change may run on any worker.

use std::collections::{BTreeMap, BTreeSet};

use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use super::object::{EditObject, ObjectName};
use crate::cluster::GivenMove;
use crate::quote::words;
use crate::repair::context::{Context, holds};
use crate::repair::error::{RepairError, Result};
use crate::repair::host::tools::kubectl;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::Leftover;
use crate::syntax::secrets::redact;

/// In the backup: each object that may have been patched.
const LIST: &str = "objects/workloads.list";
/// The API may quote the whole object in its refusal.
const LONGEST_REASON: usize = 300;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct PatchWorkloads {
    /// Those that the plan saw, each with its own moves.
    pub(in crate::repair) known: Vec<EditObject>,
    /// For the others, which only the API can show, as when etcd's data is encrypted.
    pub(in crate::repair) moves: Vec<GivenMove>,
    pub(in crate::repair) own_ranges: Vec<IpNetwork>,
}

impl PatchWorkloads {
    /// Each list is scanned alone, so that only one is in memory. What a person must change goes to the ending.
    fn stale_in(&self, context: &Context, resource: &str) -> Result<Vec<ObjectName>> {
        let list = kubectl::at_own_server(context.info).with([
            "get",
            resource,
            "--all-namespaces",
            "-o",
            "json",
        ]);
        let (objects, mut left) = context.objects.stale_in(
            list.output(context.system)?,
            &self.moves,
            &self.own_ranges,
        )?;
        context.left.borrow_mut().append(&mut left);
        Ok(objects)
    }

    fn patch(&self, context: &Context, object: &ObjectName) -> Result<()> {
        let known = self.known.iter().find(|edit| edit.object == *object);
        let edit = known.cloned().unwrap_or_else(|| EditObject {
            object: object.clone(),
            moves: self.moves.clone(),
            own_ranges: self.own_ranges.clone(),
            settings: Vec::new(),
        });
        edit.attempt(context)?;
        context.say(&format!("{} is up to date", object.label()));
        Ok(())
    }
}

/// A webhook that cannot be called may be starting. One that has said no will say so again.
fn is_final(error: &RepairError) -> bool {
    let RepairError::Failed { said, .. } = error else {
        return true;
    };
    [
        "denied",
        "Forbidden",
        "forbidden",
        "immutable",
        "Invalid value",
    ]
    .iter()
    .any(|word| said.contains(word))
}

fn refusal(place: String, error: &RepairError, commands: Vec<String>) -> Leftover {
    let reason = match error {
        RepairError::Failed { said, .. } => redact(said),
        other => other.to_string(),
    };
    Leftover {
        place,
        problem: format!(
            "The API refused: {}",
            reason.chars().take(LONGEST_REASON).collect::<String>()
        ),
        advice: "See to that, or change it yourself.".to_owned(),
        commands,
        is_broken: true,
    }
}

impl Act for PatchWorkloads {
    fn describe(&self, info: &NodeInfo, plan: &str) -> Vec<Detail> {
        let mut details = Vec::new();
        for edit in &self.known {
            details.extend(edit.describe(info, plan));
        }
        details.push(Detail::Note(
            "Ask the API for any other object that names a moved address, and patch that too."
                .to_owned(),
        ));
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        kubectl::require(context.system, context.info)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let list = context.backup.path(LIST);
        let kinds = context.objects.kinds_with_addresses();
        let mut unlisted = context.wait("the API names its kinds of object", || {
            kubectl::resources(context.system, context.info, &kinds)
        })?;
        let mut objects: BTreeSet<ObjectName> = context.disk.read_json(&list)?.unwrap_or_default();
        objects.extend(self.known.iter().map(|edit| edit.object.clone()));
        let mut settled = BTreeSet::new();
        let mut refused: BTreeMap<Vec<String>, Leftover> = BTreeMap::new();

        // All of them share one wait, and none holds up another.
        let outcome = context.retry(|| {
            for resource in std::mem::take(&mut unlisted) {
                refused.remove(std::slice::from_ref(&resource));
                match self.stale_in(context, &resource) {
                    Ok(stale) => objects.extend(stale),
                    Err(error) => {
                        refused.insert(
                            vec![resource.clone()],
                            refusal(format!("the list of {resource}"), &error, Vec::new()),
                        );
                        unlisted.push(resource);
                    }
                }
            }
            context.disk.write_json(&list, &objects)?;
            for object in &objects - &settled {
                let edit = object.words("edit");
                refused.remove(&edit);
                if let Err(error) = self.patch(context, &object) {
                    let command = format!("kubectl {}", words(&edit));
                    refused.insert(edit, refusal(object.label(), &error, vec![command]));
                    if !is_final(&error) {
                        continue;
                    }
                }
                settled.insert(object);
            }
            holds(unlisted.is_empty() && settled == objects)
        });
        match outcome {
            Ok(()) | Err(RepairError::NotYet) if !refused.is_empty() => {
                Err(RepairError::ObjectsRefused(refused.into_values().collect()))
            }
            outcome => outcome,
        }
    }

    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        let objects: Vec<ObjectName> = context
            .disk
            .read_json(&context.backup.path(LIST))?
            .unwrap_or_default();
        let outcomes: Vec<Result<()>> = objects.iter().map(|object| object.undo(context)).collect();
        outcomes.into_iter().collect()
    }
}
