//! Takes the objects that name a moved address into the cluster, from etcd's data and from a large export.
//!
//! Of those in etcd's data only the addresses were read. That is enough to say that one is stale, and too little for any
//! other judgement, so the rest are dropped.

use foldhash::HashSet;

use super::Cluster;
use crate::address::addresses_in;
use crate::contents::Document;
use crate::syntax::TreePath;

impl Cluster {
    pub(super) fn admit_stored_workloads(&mut self) {
        self.unpack_what_has_moved();
        let mut stored = std::mem::take(&mut self.shared.stored_workloads);
        for node in &mut self.nodes {
            stored.append(&mut node.contents.stored_workloads);
        }
        if stored.is_empty() {
            return;
        }
        // Members that stopped at different times hold different versions. An export has lines, and so wins.
        stored.sort_by_key(|object| std::cmp::Reverse(object.version()));
        let mut seen = HashSet::default();
        for object in &self.shared.documents {
            seen.insert(object.label.clone());
        }
        for object in &self.shared.packed {
            seen.insert(object.unpack().label);
        }
        stored
            .retain(|object| seen.insert(object.label.clone()) && self.names_moved_address(object));
        self.shared.documents.append(&mut stored);
    }

    /// A plan patches these, so it needs more than their findings.
    fn unpack_what_has_moved(&mut self) {
        if !self.book.has_formers() {
            return;
        }
        let mut packed = std::mem::take(&mut self.shared.packed);
        let moved = packed.extract_if(.., |object| self.names_moved_address(&object.unpack()));
        let mut moved = moved.map(|object| object.unpack()).collect();
        self.shared.documents.append(&mut moved);
        self.shared.packed = packed;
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
