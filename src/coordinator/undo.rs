//! `--undo`: takes the last repair back, on every node that it changed.
//!
//! Where the cluster serves and can go on serving, the nodes go one at a time, and each is back before the next stops.
//! Otherwise the cluster's own records go back while it answers: before the files if it serves now, and after them if
//! the nodes have their old addresses.

use super::{Coordinator, Failure, Refusal, Stopped};
use crate::remote::{AgentRequest, Channel, RemoteError};
use crate::repair::{JournalState, Repair, RepairError, UndoCheck, UndoStep};

/// An undo that has passed its checks.
pub(crate) struct Reversal {
    pub(crate) repair: Repair,
    pub(crate) returns_to_older_data: bool,
    /// What only `--force` accepts, a sentence each.
    pub(crate) hazards: Vec<String>,
    /// Why the cluster will not be seen to serve afterwards.
    pub(crate) obstacle: Option<String>,
    /// In the order in which they go back.
    nodes: Vec<usize>,
    serves_now: bool,
}

pub(crate) enum UndoOutcome {
    Undone,
    /// Everything is back, and the cluster should serve, but does not.
    NotServing(String),
    Stopped(Stopped),
}

impl<C: Channel> Coordinator<'_, C> {
    pub(crate) fn prepare_undo(&mut self) -> Result<Reversal, Failure> {
        self.ask_statuses()?;
        let newest = self
            .last_repairs()
            .map(|(_, last)| &last.repair)
            .max_by_key(|repair| (&repair.started, repair.parts.len()));
        let repair = self
            .unfinished()
            .or(newest.cloned())
            .ok_or(Refusal::NothingToUndo)?;
        let mut concerned: Vec<_> = self
            .last_repairs()
            .filter(|(_, last)| {
                last.repair.plan == repair.plan && last.state != JournalState::Undone
            })
            .collect();
        // A worker can follow only once the control planes are back.
        concerned.sort_by_key(|(node, last)| {
            (
                self.statuses[*node].info.api_server.is_none(),
                std::cmp::Reverse(last.begun.last()),
            )
        });
        let nodes: Vec<usize> = concerned.iter().map(|(node, _)| *node).collect();
        if nodes.is_empty() {
            return Err(Refusal::NothingToUndo.into());
        }
        let is_under_way = concerned
            .iter()
            .any(|(_, last)| last.state == JournalState::BeingUndone);

        let mut checks: Vec<UndoCheck> = Vec::new();
        for &node in &nodes {
            let check = self.ask(node, &AgentRequest::CheckUndo);
            checks.push(check.map_err(|error| Refusal::CannotUndo {
                repair: repair.title(),
                reason: error.to_string(),
                abandon: self.command(" --abandon"),
            })?);
        }
        let serves_now = checks.iter().any(|check| check.serves);
        let obstacle = self.obstacle_to_serving(&repair);
        let mut hazards = Vec::new();
        if self.statuses.iter().any(|status| status.has_later_failure) && !is_under_way {
            hazards.push(format!(
                "The last repair left no journal that can be read, so there is nothing of it to undo. This would take back an earlier one, {}.",
                repair.title()
            ));
        }
        if let Some(obstacle) = &obstacle
            && serves_now
            && checks.iter().any(|check| check.changes_files)
        {
            hazards.push(format!(
                "The cluster serves now, and the undo may stop it: {obstacle}."
            ));
        }
        if let Some(reason) = checks
            .iter()
            .find_map(|check| check.quorum_at_risk.as_ref())
        {
            hazards.push(format!("During the undo, {reason}."));
        }
        if checks.iter().any(|check| check.drops_writes) {
            hazards.push(format!(
                "etcd goes back to its data of {}, without the writes since.",
                repair.date()
            ));
        }
        let returns_to_older_data = checks.iter().any(|check| check.returns_to_older_data);
        Ok(Reversal {
            repair,
            returns_to_older_data,
            hazards,
            obstacle,
            nodes,
            serves_now,
        })
    }

    fn obstacle_to_serving(&self, repair: &Repair) -> Option<String> {
        for part in &repair.parts {
            let name = part.node_name();
            let Some(node) = self.node_of(part) else {
                return Some(format!(
                    "{name} has a part in the repair too, which this command does not undo"
                ));
            };
            let mut old = part.info().old_addresses.iter();
            if let Some(address) =
                old.find(|address| !self.statuses[node].addresses.contains(address))
            {
                return Some(format!("{name} does not have its old address, {address}"));
            }
            if part.mends_damage() {
                return Some(format!("{name} did not work before the repair"));
            }
        }
        let is_held = |address| {
            self.statuses
                .iter()
                .any(|status| status.addresses.contains(address))
        };
        let endpoint = repair
            .old_endpoint
            .as_ref()
            .filter(|address| !is_held(address))?;
        Some(format!(
            "nothing shows that the old endpoint, {endpoint}, leads to the API"
        ))
    }

    pub(crate) fn undo(&mut self, reversal: &Reversal) -> UndoOutcome {
        if let Err(error) = self.take_back(reversal) {
            return UndoOutcome::Stopped(self.stopped(error.to_string()));
        }
        for &node in reversal
            .nodes
            .iter()
            .filter(|_| reversal.obstacle.is_none())
        {
            self.announce(node, " confirm that it is back");
            if let Err(error) = self.step(node, UndoStep::AwaitCluster) {
                return UndoOutcome::NotServing(error.to_string());
            }
        }
        if reversal.obstacle.is_some() {
            return UndoOutcome::Undone;
        }
        match self.prove(&reversal.repair) {
            Ok(down) if down.is_empty() => UndoOutcome::Undone,
            Ok(down) => UndoOutcome::NotServing(down.join("; ")),
            Err(error) => UndoOutcome::NotServing(error.to_string()),
        }
    }

    fn take_back(&mut self, reversal: &Reversal) -> Result<(), Failure> {
        let nodes = &reversal.nodes;
        let will_serve = reversal.obstacle.is_none();
        let is_rolling = will_serve && reversal.serves_now && !reversal.returns_to_older_data;
        for &node in nodes {
            self.step(node, UndoStep::Begin)?;
        }
        // Each node whose changes to the cluster are not back yet, with the reason.
        let mut pending: Vec<(usize, RemoteError)> = Vec::new();
        for &node in nodes.iter().filter(|_| !is_rolling) {
            pending.extend(
                self.step(node, UndoStep::TryCluster)
                    .err()
                    .map(|error| (node, error)),
            );
        }
        for &node in nodes.iter().filter(|_| reversal.returns_to_older_data) {
            self.step(node, UndoStep::StopEmbeddedMember)?;
        }
        for &node in nodes {
            if self.operator.is_interrupted() {
                return Err(RepairError::Interrupted.into());
            }
            self.announce(node, "");
            if is_rolling {
                pending.extend(
                    self.step(node, UndoStep::TryCluster)
                        .err()
                        .map(|error| (node, error)),
                );
            }
            self.step(node, UndoStep::Node)?;
            if is_rolling {
                self.step(node, UndoStep::AwaitOwnServer)?;
            }
        }
        for (node, error) in pending {
            let status = &self.statuses[node];
            let old = reversal
                .repair
                .parts
                .iter()
                .filter(|part| part.info().is(&status.info));
            if !old
                .flat_map(|part| &part.info().old_addresses)
                .all(|address| status.addresses.contains(address))
            {
                return Err(format!(
                    "{error}. Give {} its old address, and undo again",
                    self.name(node)
                )
                .into());
            }
            self.step(node, UndoStep::Cluster)?;
        }
        for &node in nodes {
            self.step(node, UndoStep::Finish)?;
        }
        Ok(())
    }

    fn step(&mut self, node: usize, step: UndoStep) -> Result<(), RemoteError> {
        self.ask(node, &AgentRequest::Undo(step))
    }
}
