//! Scans a saved cluster as if its files were on this machine already.

use super::executor::Executor;
use super::rescan::require_all_read;
use crate::input::{BundleInfo, Inputs};
use crate::repair::Request;
use crate::repair::error::{RepairError, Result};
use crate::repair::plan::Plan;
use crate::repair::saved_cluster::SavedCluster;

impl Executor<'_> {
    pub(crate) fn plan_recovery(&self, request: &Request) -> Result<Plan> {
        let from = request.recover.as_deref().unwrap_or_default();
        let saved = SavedCluster::read(self.disk, from)?;
        let files = saved
            .files
            .iter()
            .map(|(path, bytes)| (format!("root{path}"), bytes.clone()));
        let mut inputs = Inputs::in_memory(from, files);
        let machine = self.around.system.inputs().nodes.pop();
        let machine = machine.ok_or(RepairError::NotANode)?;
        if let Some(node) = inputs.nodes.first_mut() {
            node.interfaces = machine.interfaces;
            node.info = BundleInfo {
                hostname: self.this_node()?.hostname,
                listed: Vec::new(),
                ..machine.info
            };
        }
        let audit = self.scanner.examine(inputs, request.moves.clone())?;
        require_all_read(&audit)?;
        let judged = audit.clusters.first().ok_or(RepairError::NotANode)?;
        Plan::recovery(judged, &saved, request, self.disk)
    }
}
