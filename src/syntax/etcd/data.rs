//! All that a scan takes from one etcd database. A bundle stores it as JSON, in the database's place.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};
use thiserror::Error;

use super::error::EtcdError;
use super::member::StoredMember;
use super::raft::Membership;
use crate::input::Content;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EtcdData {
    pub(crate) revision: u64,
    /// The last entry of the log that the database held at that revision. Older bundles lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) applied: Option<u64>,
    pub(crate) members: Vec<StoredMember>,
    /// Whether the members are known to be up to date; see [`Membership`].
    pub(crate) exact: bool,
    /// The member whose data this is, if its log was read.
    pub(crate) own_id: Option<u64>,
    /// The id of the etcd cluster, if the log was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cluster_id: Option<u64>,
    #[serde(skip)]
    pub(super) bookkeeping: Bookkeeping,
    /// In the shape that an export has. Of a Secret there is only its name and its token's key id.
    pub(crate) objects: Vec<serde_json::Value>,
    /// The other objects that hold an address, with nothing else in their values. Older bundles lack them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) workloads: Option<Vec<serde_json::Value>>,
    pub(crate) unreadable: Vec<UnreadableKind>,
}

/// What a database says about itself, which decides whether its list of members can be trusted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bookkeeping {
    /// The major and minor version that the cluster runs at.
    pub(super) version: Option<(u32, u32)>,
    /// The last entry of the log that the database holds.
    pub(super) applied: u64,
}

impl Bookkeeping {
    /// 3.5.1 to 3.5.19 add and remove members in the database, and never update one. The database does not say which
    /// 3.5 wrote it, and may have been sound under 3.4 before.
    pub(super) fn may_miss_updates(self) -> bool {
        self.version == Some((3, 5))
    }

    /// From 3.6 on etcd starts from the database's members, even where the log knew better.
    fn trusts_database(self) -> bool {
        self.version >= Some((3, 6))
    }
}

impl EtcdData {
    /// Reads what a bundle stores in place of the database.
    pub(crate) fn from_extract(content: &Content) -> Result<Self, EtcdError> {
        serde_json::from_slice(&content.bytes()?).map_err(EtcdError::DamagedExtract)
    }

    /// Brings the members up to date from the log, as etcd does when it starts.
    pub(crate) fn with_membership(self, membership: Option<Membership>) -> Self {
        let Some(membership) = membership else {
            return self;
        };
        let members = if self.bookkeeping.trusts_database() && !self.members.is_empty() {
            membership.continuing(&self.members, self.bookkeeping.applied)
        } else {
            membership.list(&self.members)
        };
        Self {
            members,
            cluster_id: Some(membership.cluster_id),
            exact: true,
            own_id: Some(membership.own_id),
            ..self
        }
    }
}

/// The kinds of object that can be decoded. Each needs its protobuf field numbers in `objects.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
pub(crate) enum StoredKind {
    ConfigMap,
    Node,
    Secret,
    /// Any kind that `workloads.rs` reads.
    Workload,
}

impl StoredKind {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Why stored objects were not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Error, VariantArray)]
pub(super) enum Obstacle {
    #[error("damaged, or stored in an encoding other than protobuf")]
    Undecodable,
    #[error("encrypted at rest")]
    Encrypted,
    #[error("more than the limit of {} MiB that is kept", MAX_KEPT >> 20)]
    TooMany,
    #[error("stored for several clusters, each under its own prefix")]
    SeveralClusters,
}

/// The most that is kept of all objects together. A rule that names no ConfigMap could otherwise want them all.
pub(super) const MAX_KEPT: usize = 64 << 20;

/// A kind of which some objects were not read. Bundles store it as the sentence that reports give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Error)]
#[error("{} objects are {obstacle}", .kind.name())]
#[serde(into = "String", try_from = "String")]
pub(crate) struct UnreadableKind {
    pub(crate) kind: StoredKind,
    pub(super) obstacle: Obstacle,
}

impl From<UnreadableKind> for String {
    fn from(unreadable: UnreadableKind) -> Self {
        unreadable.to_string()
    }
}

impl TryFrom<String> for UnreadableKind {
    type Error = &'static str;

    fn try_from(sentence: String) -> Result<Self, Self::Error> {
        for &kind in StoredKind::VARIANTS {
            for &obstacle in Obstacle::VARIANTS {
                let candidate = Self { kind, obstacle };
                if candidate.to_string() == sentence {
                    return Ok(candidate);
                }
            }
        }
        Err("not a sentence about an unreadable kind")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extract_of_format_1_is_read_and_its_sentences_are_written_back() {
        let sentences = [
            "Node objects are damaged, or stored in an encoding other than protobuf",
            "Secret objects are encrypted at rest",
        ];
        let extract = serde_json::json!({
            "revision": 7, "exact": false, "own_id": null, "objects": [], "unreadable": sentences,
            "members": [{"ID": 1, "name": null, "peerURLs": ["https://a:2380"], "clientURLs": null, "isLearner": null}],
        });
        let data: EtcdData = serde_json::from_value(extract.clone()).unwrap();
        assert_eq!(data.unreadable[1].kind, StoredKind::Secret);
        assert!(!data.members[0].is_learner);
        let written = serde_json::to_value(&data).unwrap();
        assert_eq!(written["unreadable"], extract["unreadable"]);
        assert_eq!(written["members"][0]["ID"], 1);
    }
}
