//! A change to one of the cluster's objects, once its API is back.
//!
//! Each field's value before and after is on the disk before the patch, and the patch tests the old value. So a second
//! run moves nothing twice, and an undo takes back only what still is as the repair left it.

use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use super::field_patch::{self, ChangedValue};
use super::stored_setting::StoredSetting;
use crate::cluster::GivenMove;
use crate::contents::KubeadmMap;
use crate::quote::file_name;
use crate::repair::context::Context;
use crate::repair::error::Result;
use crate::repair::host::system::Call;
use crate::repair::host::tools::kubectl;
use crate::repair::node_info::NodeInfo;

/// An object as kubectl takes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::repair) struct ObjectName {
    /// Such as `deployment.apps`.
    pub(in crate::repair) resource: String,
    /// Empty for an object that is in none.
    pub(in crate::repair) namespace: String,
    pub(in crate::repair) name: String,
}

/// Fetches an object and scans it, so that only the places which a rule knows are changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct EditObject {
    pub(in crate::repair) object: ObjectName,
    pub(in crate::repair) moves: Vec<GivenMove>,
    /// The pod and Service ranges that stay.
    #[serde(default)]
    pub(in crate::repair) own_ranges: Vec<IpNetwork>,
    pub(in crate::repair) settings: Vec<StoredSetting>,
}

impl ObjectName {
    pub(in crate::repair) fn of(map: KubeadmMap) -> Self {
        let namespace = if map == KubeadmMap::ClusterInfo {
            "kube-public"
        } else {
            "kube-system"
        };
        Self {
            resource: "configmap".to_owned(),
            namespace: namespace.to_owned(),
            name: map.name().to_owned(),
        }
    }

    pub(in crate::repair) fn is_kubeadms(&self) -> bool {
        KubeadmMap::IN_ORDER.map(Self::of).contains(self)
    }

    /// kubectl's arguments for doing something to it. A name cannot pass for a flag in them.
    pub(in crate::repair) fn words(&self, verb: &str) -> Vec<String> {
        let mut words = vec![verb.to_owned(), self.label()];
        if !self.namespace.is_empty() {
            words.push(format!("--namespace={}", self.namespace));
        }
        words
    }

    pub(super) fn label(&self) -> String {
        format!("{}/{}", self.resource, self.name)
    }

    fn get(&self, info: &NodeInfo) -> Call {
        kubectl::at_own_server(info).with(self.words("get")).with([
            "--ignore-not-found",
            "--show-managed-fields",
            "-o",
            "json",
        ])
    }

    fn fetch(&self, context: &Context) -> Result<Option<Value>> {
        self.get(context.info).json_if_any(context.system)
    }

    /// In the backup.
    fn note(&self, context: &Context, extension: &str) -> String {
        let name = file_name(&format!(
            "{}_{}_{}",
            self.resource, self.namespace, self.name
        ));
        context.backup.path(&format!("objects/{name}.{extension}"))
    }

    /// Changes each field that has its old value, and leaves every field with the owner that it had.
    fn patch(&self, context: &Context, mut object: Value, changes: &[ChangedValue]) -> Result<()> {
        let owners_note = self.note(context, "owners");
        if let Some(patch) = field_patch::guarded(&object, changes) {
            if !field_patch::is_owned_by_kdoctor(&object) {
                context
                    .disk
                    .write_json(&owners_note, &field_patch::owners_after(&object, changes))?;
            }
            object = field_patch::call(context.info, self, &patch).json(context.system)?;
        }
        if field_patch::is_owned_by_kdoctor(&object)
            && let Some(owners) = context.disk.read_json(&owners_note)?
        {
            field_patch::call(context.info, self, &field_patch::to_owners(owners))
                .output(context.system)?;
        }
        Ok(())
    }

    /// Only the values that still hold what the repair wrote go back.
    pub(super) fn undo(&self, context: &Context) -> Result<()> {
        let note = self.note(context, "json");
        let Some(changes) = context.disk.read_json::<Vec<ChangedValue>>(&note)? else {
            return Ok(());
        };
        if let Some(object) = self.fetch(context)? {
            let reversed = Vec::from_iter(changes.into_iter().map(ChangedValue::reversed));
            self.patch(context, object, &reversed)?;
            context.say(&format!("put back {}", self.label()));
        }
        context.disk.rename(&note, &format!("{note}.undone"))
    }
}

impl EditObject {
    fn changes_to(
        &self,
        context: &Context,
        object: &Value,
        moves: &[GivenMove],
    ) -> Result<Vec<ChangedValue>> {
        let mut object = object.clone();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        let mut corrected = context
            .objects
            .corrected(&object, moves, &self.own_ranges)?;
        for setting in &self.settings {
            setting.set_in(&mut corrected)?;
        }
        Ok(field_patch::compare(&object, &corrected))
    }

    pub(super) fn attempt(&self, context: &Context) -> Result<()> {
        let Some(object) = self.object.fetch(context)? else {
            return Ok(());
        };
        let note = self.object.note(context, "json");
        let noted: Vec<ChangedValue> = context.disk.read_json(&note)?.unwrap_or_default();
        let (mut changes, overtaken): (Vec<_>, Vec<_>) = noted
            .iter()
            .cloned()
            .partition(|change| change.fits(&object));
        if noted.is_empty() {
            changes = self.changes_to(context, &object, &self.moves)?;
        } else if !overtaken.is_empty() {
            // Somebody has edited it since, and may have done part of the work.
            let mut anew =
                self.changes_to(context, &object, &GivenMove::safe_to_repeat(&self.moves))?;
            anew.retain(|change| changes.iter().all(|known| known.pointer != change.pointer));
            changes.append(&mut anew);
        }
        if changes != noted && !changes.is_empty() {
            context.disk.write_json(&note, &changes)?;
        }
        self.object.patch(context, object, &changes)
    }
}

impl Act for EditObject {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = vec![self.object.get(info).into()];
        for change in &self.moves {
            let (old, new) = change.texts();
            details.extend([Detail::Removed(old), Detail::Added(new)]);
        }
        for setting in &self.settings {
            details.push(Detail::Added(setting.to_string()));
        }
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        kubectl::require(context.system, context.info)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        context.wait(&format!("{} is up to date", self.object.label()), || {
            self.attempt(context)
        })
    }

    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        self.object.undo(context)
    }
}
