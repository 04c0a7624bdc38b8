//! The node's own programs that a repair calls, and how to talk to each.

pub(in crate::repair) mod etcd;
pub(in crate::repair) mod kubectl;
pub(in crate::repair) mod members;
pub(in crate::repair) mod runtime;

use serde_json::Value;

/// The items of a list in a program's JSON. A list that is not there has none.
pub(in crate::repair) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
