//! Has each scanned node test its own links, and files the results with the node's other facts.

use super::AuditError;
use crate::cluster::Cluster;
use crate::input::LiveReport;
use crate::layout::Layouts;
use crate::links::{Clock, Links};
use crate::live::Probes;

/// Runs the probes of the nodes with these paths, each on its own node and all at once. The results are in that order,
/// with `None` for a copy.
pub(crate) type Tester<'a> =
    &'a dyn Fn(Vec<(&str, Probes)>) -> Result<Vec<Option<LiveReport>>, String>;

pub(super) fn test(
    clusters: &mut [Cluster],
    layouts: &Layouts,
    clock: Clock,
    tester: Tester,
) -> Result<(), AuditError> {
    let (mut nodes, mut requests) = (Vec::new(), Vec::new());
    for (position, cluster) in clusters.iter().enumerate() {
        for (id, probes) in Links::probes(cluster, layouts, clock) {
            if let Some(machine) = &cluster.node(id).machine {
                nodes.push((position, id));
                requests.push((machine.path.as_str(), probes));
            }
        }
    }
    let reports = tester(requests).map_err(AuditError::Live)?;
    for ((position, id), report) in nodes.into_iter().zip(reports) {
        if let Some(report) = report {
            clusters[position].take_live_report(id, report);
        }
    }
    Ok(())
}
