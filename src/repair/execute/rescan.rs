//! The scans that a repair makes itself: of the node before it acts and after, and of an object that it has fetched.

use std::net::IpAddr;

use ipnetwork::IpNetwork;
use serde_json::Value;

use crate::contents::Kind;
use crate::input::{Inputs, UnreadCause};
use crate::repair::action::ObjectName;

use crate::audit;
use crate::audit::{Audit, Config, Options};
use crate::cluster::GivenMove;
use crate::repair::context::ObjectScanner;
use crate::repair::error::{RepairError, Result};
use crate::repair::host::system::{System, addresses_of};
use crate::repair::moves::Moves;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::{Leftover, NodeState};
use crate::repair::{Request, plan};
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
        let addresses = addresses_of(&inputs);
        let audit = self.examine(inputs, moves.abandoned().given())?;
        let mut nodes = audit
            .clusters
            .iter()
            .flat_map(|judged| plan::survey(judged, &Request::default()).nodes);
        let node = nodes.next().ok_or(RepairError::NotANode)?;
        Ok(FreshScan { node, addresses })
    }

    pub(in crate::repair) fn broken(
        self,
        system: &dyn System,
        moves: &Moves,
        is_whole: bool,
    ) -> Result<Vec<Leftover>> {
        let audit = self.examine(system.inputs(), moves.abandoned().given())?;
        require_all_read(&audit)?;
        let clusters = audit.clusters.iter();
        let broken = clusters.flat_map(|judged| plan::still_broken(judged, is_whole));
        Ok(broken.collect())
    }

    fn export(
        self,
        text: String,
        moves: &[GivenMove],
        own_ranges: &[IpNetwork],
    ) -> Result<Audit<'a>> {
        let file = ("exports/objects.json".to_owned(), text.into_bytes());
        let options = Options {
            moves: moves.to_vec(),
            own_ranges: own_ranges.to_vec(),
            ..Options::default()
        };
        Ok(audit::examine(
            Inputs::in_memory("kubectl", [file]),
            &options,
            self.catalogue,
            self.config,
        )?)
    }
}

/// Fails unless the scan read every file which a verdict rests on.
pub(super) fn require_all_read(audit: &Audit) -> Result<()> {
    if let Some(file) = audit.unread.iter().find(|file| file.needed) {
        return Err(RepairError::Unread {
            path: file.path.clone(),
            reason: file.reason.clone(),
        });
    }
    Ok(())
}

impl ObjectScanner for Scanner<'_> {
    fn corrected(
        &self,
        object: &Value,
        moves: &[GivenMove],
        own_ranges: &[IpNetwork],
    ) -> Result<Value> {
        let (text, name) = (format!("{object:#}"), "the object".to_owned());
        let audit = self.export(text.clone(), moves, own_ranges)?;
        match plan::corrected_export(&audit.clusters, &text) {
            Ok(edited) => serde_json::from_str(&edited)
                .map_err(|source| RepairError::Damaged { what: name, source }),
            Err(refusal) => Err(RepairError::Edit {
                path: name,
                refusal,
            }),
        }
    }

    fn stale_in(
        &self,
        list: String,
        moves: &[GivenMove],
        own_ranges: &[IpNetwork],
    ) -> Result<(Vec<ObjectName>, Vec<Leftover>)> {
        let audit = self.export(list, moves, own_ranges)?;
        if let Some(file) = audit
            .unread
            .iter()
            .find(|file| file.cause == UnreadCause::Limit)
        {
            return Err(RepairError::Unread {
                path: "the API's answer".to_owned(),
                reason: file.reason.clone(),
            });
        }
        Ok(plan::stale_workloads(&audit.clusters))
    }

    /// A volume cannot be patched, but the operator must hear of it.
    fn kinds_with_addresses(&self) -> Vec<String> {
        let rules = self
            .catalogue
            .rules
            .iter()
            .filter(|rule| rule.allows_patch());
        let selectors = rules.flat_map(|rule| rule.all_selectors());
        let mut kinds: Vec<String> = selectors
            .filter_map(|selector| selector.kinds())
            .flatten()
            .cloned()
            .collect();
        kinds.push(Kind::PersistentVolume.name().to_owned());
        // These cannot be changed, or belong to a controller, and their lists are the longest.
        kinds.retain(|kind| !["Pod", "Job", "Node"].contains(&kind.as_str()));
        kinds
    }
}

impl FreshScan {
    pub(in crate::repair) fn require_ready_for(&self, info: &NodeInfo) -> Result<()> {
        let describe = |info: &NodeInfo| match &info.hostname {
            Some(host) if *host != info.name => format!("node {} on the host {host}", info.name),
            _ => format!("node {}", info.name),
        };
        if !self.node.info.is(info) {
            return Err(RepairError::WrongNode {
                wanted: describe(info),
                found: describe(&self.node.info),
            });
        }
        for address in &info.new_addresses {
            if !self.addresses.contains(address) {
                return Err(RepairError::AddressMissing(*address));
            }
        }
        Ok(())
    }
}
