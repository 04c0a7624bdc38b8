//! Takes the objects that name a moved address from etcd's data into the cluster.
//!
//! Of those objects only the addresses were read. That is enough to say that one is stale, and too little for any
//! other judgement, so the rest are dropped.

use foldhash::HashSet;

use super::Cluster;
use crate::address::addresses_in;
use crate::contents::Document;
use crate::syntax::TreePath;

impl Cluster {
    pub(super) fn admit_stored_workloads(&mut self) {
        let mut stored = std::mem::take(&mut self.shared.stored_workloads);
        for node in &mut self.nodes {
            stored.append(&mut node.contents.stored_workloads);
        }
        if stored.is_empty() {
            return;
        }
        // Members that stopped at different times hold different versions. An export has lines, and so wins.
        stored.sort_by_key(|object| std::cmp::Reverse(object.version()));
        let mut seen: HashSet<_> = self
            .shared
            .documents
            .iter()
            .map(|object| object.label.clone())
            .collect();
        stored
            .retain(|object| seen.insert(object.label.clone()) && self.names_moved_address(object));
        self.shared.documents.append(&mut stored);
    }

    fn names_moved_address(&self, object: &Document) -> bool {
        let mut is_found = false;
        object.select(&TreePath::default(), &mut |value| {
            let mut addresses =
                addresses_in(&value.scalar.text).filter_map(|mention| mention.host.ip());
            is_found |= addresses.any(|ip| self.former(ip).is_some());
        });
        is_found
    }
}
