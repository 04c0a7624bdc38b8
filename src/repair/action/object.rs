//! A change to one of the cluster's objects, once its API is back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::act::{Act, Detail};
use super::stored_setting::StoredSetting;
use crate::cluster::GivenMove;
use crate::contents::KubeadmMap;
use crate::quote::file_name;
use crate::repair::context::Context;
use crate::repair::error::{RepairError, Result};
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
    pub(in crate::repair) settings: Vec<StoredSetting>,
}

/// One string of an object, before and after the repair.
#[derive(Serialize, Deserialize)]
struct ChangedValue {
    pointer: String,
    before: String,
    after: String,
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

    /// kubectl's arguments for doing something to it. A name cannot pass for a flag in them.
    pub(in crate::repair) fn words(&self, verb: &str) -> Vec<String> {
        let mut words = vec![verb.to_owned(), format!("{}/{}", self.resource, self.name)];
        if !self.namespace.is_empty() {
            words.push(format!("--namespace={}", self.namespace));
        }
        words
    }
}

impl EditObject {
    fn get(&self, info: &NodeInfo) -> Call {
        let get = kubectl::at_own_server(info).with(self.object.words("get"));
        get.with(["--ignore-not-found", "-o", "json"])
    }

    fn replace(info: &NodeInfo, object: String) -> Call {
        let mut call =
            kubectl::at_own_server(info).with(["replace", "--validate=false", "-f", "-"]);
        call.input = object;
        call
    }

    fn label(&self) -> String {
        format!("{}/{}", self.object.resource, self.object.name)
    }

    fn note(&self, context: &Context) -> String {
        let ObjectName {
            resource,
            namespace,
            name,
        } = &self.object;
        let name = file_name(&format!("{resource}_{namespace}_{name}"));
        context.backup.path(&format!("objects/{name}.json"))
    }

    fn parse(&self, object: &str) -> Result<Value> {
        serde_json::from_str(object).map_err(|source| RepairError::Damaged {
            what: self.label(),
            source,
        })
    }

    /// The object carries its version, so this fails if a controller wrote in between, and is then tried again.
    fn attempt(&self, context: &Context) -> Result<()> {
        let text = self.get(context.info).output(context.system)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let mut corrected = self.parse(&context.objects.corrected(&text, &self.moves)?)?;
        for setting in &self.settings {
            setting.set_in(&mut corrected)?;
        }
        let mut changes = Vec::new();
        compare(&self.parse(&text)?, &corrected, "", &mut changes);
        if changes.is_empty() {
            return Ok(());
        }
        context.disk.write_json(&self.note(context), &changes)?;
        Self::replace(context.info, corrected.to_string())
            .output(context.system)
            .map(drop)
    }
}

/// A repair changes only strings, so the two have one shape.
fn compare(before: &Value, after: &Value, pointer: &str, changes: &mut Vec<ChangedValue>) {
    match (before, after) {
        (Value::String(before), Value::String(after)) if before != after => {
            changes.push(ChangedValue {
                pointer: pointer.to_owned(),
                before: before.clone(),
                after: after.clone(),
            })
        }
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                compare(item, &after[index], &format!("{pointer}/{index}"), changes);
            }
        }
        (Value::Object(entries), _) => {
            for (key, value) in entries {
                let escaped = key.replace('~', "~0").replace('/', "~1");
                compare(value, &after[key], &format!("{pointer}/{escaped}"), changes);
            }
        }
        _ => {}
    }
}

impl Act for EditObject {
    fn describe(&self, info: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = vec![self.get(info).into()];
        for change in &self.moves {
            let (old, new) = change.texts();
            details.extend([Detail::Removed(old), Detail::Added(new)]);
        }
        details.extend(
            self.settings
                .iter()
                .map(|setting| Detail::Added(setting.to_string())),
        );
        details.push(Self::replace(info, String::new()).into());
        details
    }

    fn check(&self, context: &Context) -> Result<()> {
        kubectl::require(context.system)
    }

    fn apply(&self, context: &Context) -> Result<()> {
        context.wait(&format!("{} is up to date", self.label()), || {
            self.attempt(context)
        })
    }

    /// Only the values that still hold what the repair wrote go back.
    fn undo_in_cluster(&self, context: &Context) -> Result<()> {
        let note = self.note(context);
        let Some(changes) = context.disk.read_json::<Vec<ChangedValue>>(&note)? else {
            return Ok(());
        };
        let text = self.get(context.info).output(context.system)?;
        if !text.trim().is_empty() {
            let mut object = self.parse(&text)?;
            for ChangedValue {
                pointer,
                before,
                after,
            } in changes
            {
                if let Some(value) = object.pointer_mut(&pointer)
                    && *value == after
                {
                    *value = before.into();
                }
            }
            Self::replace(context.info, object.to_string()).output(context.system)?;
            context.say(&format!("put back {}", self.label()));
        }
        context.disk.rename(&note, &format!("{note}.undone"))
    }
}
