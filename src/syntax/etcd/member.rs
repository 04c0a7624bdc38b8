//! One member of an etcd cluster, as its data records it.

use serde::{Deserialize, Deserializer, Serialize};

/// The fields are spelled as in `etcdctl member list -w json`, which is also how a bundle stores them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredMember {
    #[serde(rename = "ID", alias = "id")]
    pub(crate) id: u64,
    /// A member has no name until it has started once.
    pub(crate) name: Option<String>,
    #[serde(rename = "peerURLs", deserialize_with = "null_as_default")]
    pub(crate) peer_urls: Vec<String>,
    #[serde(rename = "clientURLs", skip_serializing_if = "Option::is_none")]
    pub(crate) client_urls: Option<Vec<String>>,
    #[serde(rename = "isLearner", default, deserialize_with = "null_as_default")]
    pub(crate) is_learner: bool,
}

impl StoredMember {
    /// Reads a record of the database's `members` bucket, which is JSON.
    pub(super) fn from_record(record: &[u8]) -> Option<Self> {
        serde_json::from_slice(record).ok()
    }
}

/// Go writes an empty list as `null`, and bundles of format 1 may write `false` that way.
pub(super) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
