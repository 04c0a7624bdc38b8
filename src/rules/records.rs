//! Compares a record with the running values that it will overwrite, which a rule selects with `[[running]]`.
//!
//! For example, an upgrade rewrites `--advertise-address` from an annotation. If the two differ, the upgrade moves the
//! API server, even when the node has both addresses.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::freshness::{Freshness, Why, own_freshness};
use super::pin::Pin;
use super::spec::{Role, Subject};
use super::{Case, Finding, Rule};
use crate::address::{Host, is_routable};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;

/// The running values as they will be once repaired, each with the first place that holds it.
#[derive(Default)]
pub(super) struct RunningValues(IndexMap<Host, Place>);

impl RunningValues {
    /// A record on a node overwrites that node's values, and one in the cluster's objects every control plane's. The
    /// result is empty if there is nothing sure to compare with.
    pub(super) fn of(cluster: &Cluster, rule: &Rule, node_id: Option<NodeId>) -> Self {
        let mut values = Self::default();
        if rule.running_values.is_empty() || rule.overriding_values.finds_any(&cluster.shared) {
            return values;
        }
        let nodes = match &node_id {
            Some(id) => std::slice::from_ref(id),
            None => &cluster.api.servers,
        };
        for id in nodes {
            for (host, place) in rule.running_values.hosts(&cluster.node(*id).contents) {
                let Some(host) = once_repaired(cluster, rule, *id, host) else {
                    return Self::default();
                };
                values.0.entry(host).or_insert(place);
            }
        }
        values
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn would_be_overwritten_by(&self, recorded: &Host, node: Option<&Node>) -> bool {
        if self.is_empty() || self.0.contains_key(recorded) {
            return false;
        }
        let is_nodes_own = |host: &Host| match (node, host.ip()) {
            (Some(node), Some(ip)) => node.has(ip) || node.bound.contains_key(&ip),
            _ => false,
        };
        // When the record is the node's address and the running value is not, the running value is the doubtful one.
        let is_record_right = is_nodes_own(recorded) && !self.0.keys().any(is_nodes_own);
        !is_record_right
    }

    /// The finding for a record that differs from them.
    pub(super) fn finding<'r>(&self, rule: &'r Rule, record: Pin) -> Finding<'r> {
        let current = match self.0.first() {
            Some((only, _)) if self.0.len() == 1 => only.ip(),
            _ => None,
        };
        let differs = Freshness::stale_because(Why::Differs, record.node_id, current);
        let hosts: Vec<String> = self.0.keys().map(Host::to_string).collect();
        Finding::of_pin(rule, record, differs)
            .in_case(Case::Differs)
            .against(hosts.join(", "))
            .citing(self.0.values().next().cloned())
    }
}

/// Drops the findings about a setting that nothing reads, because its rule's `[[overriding]]` finds what wins over it.
pub(super) fn drop_overridden(cluster: &Cluster, findings: &mut Vec<Finding>) {
    let mut in_objects: HashMap<String, bool> = HashMap::default();
    findings.retain(|finding| {
        let (rule, overriding) = (finding.rule, &finding.rule.overriding_values);
        // A record that is overridden is still judged as a pin, only not against the running values.
        if overriding.is_empty() || !rule.running_values.is_empty() {
            return true;
        }
        let is_in_objects = *in_objects
            .entry(rule.id.clone())
            .or_insert_with(|| overriding.finds_any(&cluster.shared));
        let is_on_node = finding
            .node
            .is_some_and(|id| overriding.finds_any(&cluster.node(id).contents));
        !is_in_objects && !is_on_node
    });
}

/// `None` if it is unknown which address the value will hold, as for a wildcard.
fn once_repaired(cluster: &Cluster, rule: &Rule, id: NodeId, host: Host) -> Option<Host> {
    if rule.subject() != Subject::ThisNode {
        return Some(host);
    }
    let repaired = own_freshness(cluster, Role::Advertise, id, &host).repaired(&host)?;
    repaired.ip().is_some_and(is_routable).then_some(repaired)
}
