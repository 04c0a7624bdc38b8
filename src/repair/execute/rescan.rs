//! The scans that a repair makes itself: of the node before it acts and after, and of an object that it has fetched.

use std::net::IpAddr;

use crate::audit;
use crate::audit::{Audit, Config, Options};
use crate::cluster::GivenMove;
use crate::input::Inputs;
use crate::repair::context::ObjectEditor;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::System;
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan;
use crate::repair::plan::{Answers, Leftover, NodeState};
use crate::rules::Catalogue;

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) config: &'a Config,
    pub(crate) skips_etcd: bool,
}

/// The node as it is now.
pub(in crate::repair) struct FreshScan {
    pub(in crate::repair) node: NodeState,
    addresses: Vec<IpAddr>,
}

impl<'a> Scanner<'a> {
    pub(in crate::repair) fn examine(
        self,
        inputs: Inputs,
        moves: Vec<GivenMove>,
    ) -> Result<Audit<'a>> {
        let options = Options {
            moves,
            skips_etcd: self.skips_etcd,
            ..Options::default()
        };
        Ok(audit::examine(
            inputs,
            &options,
            self.catalogue,
            self.config,
        )?)
    }

    /// An address that changed hands is left out of `moves`: one node's files cannot show whose it is now.
    pub(in crate::repair) fn this_node(
        self,
        system: &dyn System,
        moves: &Moves,
    ) -> Result<FreshScan> {
        let inputs = system.inputs();
        let interfaces = inputs
            .nodes
            .iter()
            .flat_map(|node| node.interfaces.iter().flatten());
        let addresses = interfaces.map(|interface| interface.ip).collect();
        let audit = self.examine(inputs, moves.abandoned().given())?;
        let mut nodes = audit
            .clusters
            .iter()
            .flat_map(|judged| plan::survey(judged, &Answers::default()).nodes);
        let node = nodes.next().ok_or(RepairError::NotANode)?;
        Ok(FreshScan { node, addresses })
    }

    /// A scan of the node that read every file which a verdict rests on.
    pub(in crate::repair) fn whole_node(
        self,
        system: &dyn System,
        moves: &Moves,
    ) -> Result<Audit<'a>> {
        let audit = self.examine(system.inputs(), moves.abandoned().given())?;
        if let Some(file) = audit.unread.iter().find(|file| file.needed) {
            return Err(RepairError::Unread {
                path: file.path.clone(),
                reason: file.reason.clone(),
            });
        }
        Ok(audit)
    }

    pub(in crate::repair) fn broken(
        self,
        system: &dyn System,
        moves: &Moves,
        is_whole: bool,
    ) -> Result<Vec<Leftover>> {
        let audit = self.whole_node(system, moves)?;
        Ok(audit
            .clusters
            .iter()
            .flat_map(|judged| plan::still_broken(judged, is_whole))
            .collect())
    }
}

impl ObjectEditor for Scanner<'_> {
    fn corrected(&self, export: &str, moves: &[GivenMove]) -> Result<String> {
        let file = ("exports/object.json".to_owned(), export.as_bytes().to_vec());
        let audit = self.examine(Inputs::in_memory("kubectl", [file]), moves.to_vec())?;
        let path = "the object".to_owned();
        plan::corrected_export(&audit.clusters, export)
            .map_err(|refusal| RepairError::Edit { path, refusal })
    }
}

impl FreshScan {
    pub(in crate::repair) fn has_all(&self, addresses: &[IpAddr]) -> bool {
        addresses
            .iter()
            .all(|address| self.addresses.contains(address))
    }

    pub(in crate::repair) fn is(&self, info: &NodeInfo) -> bool {
        self.node.info.is(info)
    }

    pub(in crate::repair) fn require_is(&self, info: &NodeInfo) -> Result<()> {
        if self.is(info) {
            return Ok(());
        }
        let describe = |info: &NodeInfo| match &info.hostname {
            Some(host) if *host != info.name => format!("node {} on the host {host}", info.name),
            _ => format!("node {}", info.name),
        };
        Err(RepairError::WrongNode {
            wanted: describe(info),
            found: describe(&self.node.info),
        })
    }

    pub(in crate::repair) fn require_ready_for(&self, info: &NodeInfo) -> Result<()> {
        self.require_is(info)?;
        match info
            .new_addresses
            .iter()
            .find(|address| !self.addresses.contains(address))
        {
            Some(missing) => Err(RepairError::AddressMissing(*missing)),
            None => Ok(()),
        }
    }
}
