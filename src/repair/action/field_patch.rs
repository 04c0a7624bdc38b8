//! A JSON patch of single fields, after which `kubectl apply` works as it did before.
//!
//! `kubectl replace` would write the whole object into the annotation that client-side apply goes by. And any write
//! makes its writer the owner of the field, so that the next server-side apply of another value conflicts.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::object::ObjectName;
use crate::repair::host::system::Call;
use crate::repair::host::tools::{items, kubectl};
use crate::repair::node_info::NodeInfo;

const MANAGER: &str = "kdoctor";

/// One string of an object, before and after the repair.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ChangedValue {
    pub(super) pointer: String,
    before: String,
    after: String,
}

impl ChangedValue {
    pub(super) fn reversed(self) -> Self {
        Self {
            pointer: self.pointer,
            before: self.after,
            after: self.before,
        }
    }

    /// Whether the field has one of the two values.
    pub(super) fn fits(&self, object: &Value) -> bool {
        object
            .pointer(&self.pointer)
            .is_some_and(|value| *value == self.before || *value == self.after)
    }

    fn is_due(&self, object: &Value) -> bool {
        object
            .pointer(&self.pointer)
            .is_some_and(|value| *value == self.before)
    }
}

/// A repair changes only strings, so the two have one shape.
pub(super) fn compare(before: &Value, after: &Value) -> Vec<ChangedValue> {
    let mut changes = Vec::new();
    compare_at("", before, after, &mut changes);
    changes
}

fn compare_at(pointer: &str, before: &Value, after: &Value, changes: &mut Vec<ChangedValue>) {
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
                compare_at(&format!("{pointer}/{index}"), item, &after[index], changes);
            }
        }
        (Value::Object(entries), _) => {
            for (key, value) in entries {
                let escaped = key.replace('~', "~0").replace('/', "~1");
                compare_at(&format!("{pointer}/{escaped}"), value, &after[key], changes);
            }
        }
        _ => {}
    }
}

/// `None` if no field has its old value.
pub(super) fn guarded(object: &Value, changes: &[ChangedValue]) -> Option<Value> {
    let mut operations = Vec::new();
    for change in changes.iter().filter(|change| change.is_due(object)) {
        operations.push(json!({"op": "test", "path": change.pointer, "value": change.before}));
        operations.push(json!({"op": "replace", "path": change.pointer, "value": change.after}));
    }
    (!operations.is_empty()).then(|| operations.into())
}

/// The patch goes on stdin, as a command line is seen by every user and is repeated in a message.
pub(super) fn call(info: &NodeInfo, object: &ObjectName, patch: &Value) -> Call {
    let mut call = kubectl::at_own_server(info)
        .with(object.words("patch"))
        .with([
            "--type=json",
            "--patch-file=/dev/stdin",
            &format!("--field-manager={MANAGER}"),
            "--show-managed-fields",
            "-o",
            "json",
        ]);
    call.input = patch.to_string();
    call
}

pub(super) fn is_owned_by_kdoctor(object: &Value) -> bool {
    items(&object["metadata"]["managedFields"]).any(|owner| owner["manager"] == MANAGER)
}

/// The object's owners as they are to be after the changes.
pub(super) fn owners_after(object: &Value, changes: &[ChangedValue]) -> Value {
    with_new_keys(&object["metadata"]["managedFields"], changes)
}

/// Some lists know an item by its address, as `hostAliases` does in `k:{"ip":"10.0.0.5"}`.
fn with_new_keys(value: &Value, changes: &[ChangedValue]) -> Value {
    let renamed = |key: &String| {
        let quoted = |text: &String| format!("\"{text}\"");
        match changes
            .iter()
            .find(|change| key.contains(&quoted(&change.before)))
        {
            Some(change) => key.replace(&quoted(&change.before), &quoted(&change.after)),
            None => key.clone(),
        }
    };
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| with_new_keys(item, changes))
            .collect(),
        Value::Object(entries) => entries
            .iter()
            .map(|(key, inner)| (renamed(key), with_new_keys(inner, changes)))
            .collect(),
        other => other.clone(),
    }
}

pub(super) fn to_owners(owners: Value) -> Value {
    json!([{"op": "replace", "path": "/metadata/managedFields", "value": owners}])
}
