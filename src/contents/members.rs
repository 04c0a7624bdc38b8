//! etcd's members as one typed value, whether they come from etcd's data or from `etcdctl member list -w json`.

use compact_str::{CompactString, format_compact};

use crate::syntax::etcd::{EtcdData, StoredMember};
use crate::syntax::{Scalar, Tree};

/// One copy of the list of members. Copies differ when a member was down during a change.
#[derive(Debug, Default)]
pub(crate) struct MemberList {
    pub(crate) members: Vec<ListedMember>,
    /// A running cluster gave this list to `etcdctl`, so it outranks any member's data.
    pub(crate) is_from_etcdctl: bool,
    /// Whether it is known to hold every change. Some versions of etcd never update the list in their database.
    pub(crate) is_exact: bool,
    /// The newest revision in the data, or 0 for a list from `etcdctl`.
    pub(crate) revision: u64,
    /// The position in the log at which the data had that revision.
    pub(crate) applied: Option<u64>,
    /// The member whose data this is, if its log was read.
    pub(crate) own_id: Option<u64>,
    /// The id of the etcd cluster that the data belongs to, if its log was read.
    pub(crate) cluster_id: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct ListedMember {
    pub(crate) id: u64,
    /// Empty until the member has started once.
    pub(crate) name: CompactString,
    pub(crate) is_learner: bool,
    /// `Document::peer_hosts` gives their hosts and places.
    pub(crate) peer_urls: Vec<Scalar>,
}

impl MemberList {
    pub(crate) fn from_data(data: &EtcdData) -> Self {
        Self {
            members: data.members.iter().map(ListedMember::stored).collect(),
            is_from_etcdctl: false,
            is_exact: data.exact,
            revision: data.revision,
            applied: data.applied,
            own_id: data.own_id,
            cluster_id: data.cluster_id,
        }
    }

    pub(crate) fn from_etcdctl(output: &Tree) -> Self {
        let records = output.get("members").items();
        Self {
            members: records.iter().map(ListedMember::printed).collect(),
            is_from_etcdctl: true,
            is_exact: true,
            ..Self::default()
        }
    }
}

impl ListedMember {
    /// Its name, or else its id as etcdctl's table prints it.
    pub(crate) fn display_name(&self) -> CompactString {
        if self.name.is_empty() {
            format_compact!("{:x}", self.id)
        } else {
            self.name.clone()
        }
    }

    fn stored(member: &StoredMember) -> Self {
        let urls = member.peer_urls.iter();
        Self {
            id: member.id,
            name: member.name.as_deref().unwrap_or("").into(),
            is_learner: member.is_learner,
            peer_urls: urls.map(|url| Scalar::unplaced(url)).collect(),
        }
    }

    fn printed(record: &Tree) -> Self {
        // With `--hex`, etcdctl prints ids in hexadecimal. etcd itself uses 0 for "no id".
        let id = record.get("ID").text();
        let id = id.parse().or_else(|_| u64::from_str_radix(id, 16));
        Self {
            id: id.unwrap_or(0),
            name: record.get("name").text().into(),
            is_learner: record.get("isLearner").is_true(),
            peer_urls: record.get("peerURLs").scalars().cloned().collect(),
        }
    }
}
