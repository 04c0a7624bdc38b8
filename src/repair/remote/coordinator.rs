//! Leads the nodes' agents through a plan.
//!
//! Half way through a repair the nodes' files no longer tell the whole story. So before the first change every node
//! gets a copy of the plan's parts, and a later run, from any coordinator, goes on with those.

use super::link::{Channel, Link, RemoteError};
use super::message::AgentRequest;
use super::threads::at_once;
use crate::input::Fetched;
use crate::repair::context::RepairEvent;
use crate::repair::execute::executor::Beginning;
use crate::repair::execute::run::Ending;
use crate::repair::execute::undo::UndoSummary;
use crate::repair::node_info::NodeInfo;
use crate::repair::plan::{NodePart, Procedure, RepairInput};

type Result<T> = std::result::Result<T, RemoteError>;

pub(crate) struct Coordinator<'a, C> {
    links: Vec<Link<C>>,
    /// What each link's node says of itself.
    infos: Vec<NodeInfo>,
    unfinished: Option<Vec<NodePart>>,
    progress: &'a dyn Fn(RepairEvent),
}

/// A plan whose parts have all been taken.
pub(crate) struct FinishedParts {
    pub(crate) procedures: Vec<Procedure>,
    /// The nodes that have not been seen to work again.
    pub(crate) unconfirmed: Vec<String>,
}

impl FinishedParts {
    pub(crate) fn leaves_steps_by_hand(&self) -> bool {
        self.procedures
            .iter()
            .any(|procedure| procedure.position.has_steps_by_hand)
    }
}

impl<'a, C: Channel> Coordinator<'a, C> {
    /// From here on, no other repair can run on these nodes.
    pub(crate) fn begin(
        mut links: Vec<Link<C>>,
        progress: &'a dyn Fn(RepairEvent),
    ) -> Result<Self> {
        let (mut infos, mut unfinished) = (Vec::new(), None);
        for link in &mut links {
            unfinished = link
                .ask::<Option<Vec<NodePart>>>(&AgentRequest::Begin, progress)?
                .filter(|parts| !parts.is_empty())
                .or(unfinished);
            infos.push(link.ask(&AgentRequest::Identify, progress)?);
        }
        Ok(Self {
            links,
            infos,
            unfinished,
            progress,
        })
    }

    /// As `--node` has it.
    pub(crate) fn node(&self, index: usize) -> &str {
        &self.links[index].node
    }

    /// Every node's bundle, as the node is now.
    pub(crate) fn collect(&mut self) -> Result<Vec<Fetched>>
    where
        C: Send,
    {
        let bundles = at_once(&mut self.links, |link| {
            Ok(Fetched {
                bundle: Ok(link.collect()?.into()),
                node: link.node.clone(),
            })
        });
        bundles.into_iter().collect()
    }

    /// The parts of a plan that an earlier run did not finish.
    pub(crate) fn unfinished(&mut self) -> Option<Vec<NodePart>> {
        self.unfinished.take()
    }

    /// etcd's own word on whether it has quorum, where the plan depends on that.
    pub(crate) fn etcd_serves(&mut self, input: &RepairInput) -> Result<Option<bool>> {
        let Some(endpoints) = input.quorum_in_doubt() else {
            return Ok(None);
        };
        for link in &mut self.links {
            if let Some(serves) =
                link.ask(&AgentRequest::AskEtcd(endpoints.clone()), self.progress)?
            {
                return Ok(Some(serves));
            }
        }
        Ok(None)
    }

    /// Makes each check that can be made before the first part.
    pub(crate) fn rehearse(&mut self, parts: &[NodePart]) -> Result<()> {
        for part in parts.iter().skip(1) {
            self.ask::<()>(part, AgentRequest::Rehearse(Box::new(part.clone())))?;
        }
        for part in parts.iter().take(1) {
            self.prepare(part)?;
        }
        Ok(())
    }

    /// Runs every part. It can run again after any failure.
    pub(crate) fn take_parts(
        &mut self,
        parts: &[NodePart],
        announce: &dyn Fn(&NodePart, Beginning),
    ) -> Result<FinishedParts> {
        self.tell_all(&AgentRequest::KeepPlan(parts.to_vec()))?;
        let mut procedures = Vec::new();
        let mut unconfirmed: Vec<&NodePart> = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let (procedure, start) = match self.prepare(part) {
                // The same part would be refused for ever, as after another move, so the next run plans anew.
                Err(refusal @ RemoteError::OnNode { .. }) => {
                    self.tell_all(&AgentRequest::KeepPlan(Vec::new()))?;
                    return Err(refusal);
                }
                prepared => prepared?,
            };
            announce(part, start);
            let ending: Ending = self.ask(part, AgentRequest::Run)?;
            unconfirmed.retain(|earlier| earlier.node_name() != part.node_name());
            // A balancer's host cannot ask the cluster. Its proof is that a node gets through to the endpoint.
            if procedure.waits_for_endpoint() {
                unconfirmed.retain(|earlier| !earlier.is_for_host_services());
            }
            if !ending.is_confirmed && !part.needs_later_confirmation() {
                unconfirmed.push(part);
            }
            procedures.push(procedure);
            if part.position.hands_off {
                self.hand_off(part, &parts[index + 1])?;
            }
        }
        self.drop_plan(parts)?;
        let names = unconfirmed.iter().map(|part| part.node_name().to_owned());
        Ok(FinishedParts {
            procedures,
            unconfirmed: names.collect(),
        })
    }

    /// Removes the plan's copies, and with them the handoff folders, which hold every Secret.
    fn drop_plan(&mut self, parts: &[NodePart]) -> Result<()> {
        match parts.first() {
            Some(part) => self.tell_all(&AgentRequest::DropPlan(part.position.plan.clone())),
            None => Ok(()),
        }
    }

    /// Brings the next part's node the files of the handoff folder that it lacks.
    fn hand_off(&mut self, part: &NodePart, next: &NodePart) -> Result<()> {
        let (from, to) = (self.position(part)?, self.position(next)?);
        let Ok([source, target]) = self.links.get_disjoint_mut([from, to]) else {
            return Ok(());
        };
        let plan = &part.position.plan;
        let listing = AgentRequest::ListHandoff(plan.clone());
        let present: Vec<(String, String)> = target.ask(&listing, self.progress)?;
        for file in source.ask::<Vec<(String, String)>>(&listing, self.progress)? {
            if !present.contains(&file) {
                target.copy_from(source, plan, &file.1)?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, part: &NodePart) -> Result<(Procedure, Beginning)> {
        self.ask(part, AgentRequest::Prepare(Box::new(part.clone())))
    }

    pub(crate) fn confirm(&mut self, part: &NodePart) -> Result<()> {
        self.ask(part, AgentRequest::Confirm(Box::new(part.clone())))
    }

    /// The nodes that have a repair to undo, the one whose part was last first.
    pub(crate) fn prepare_undo(&mut self) -> Result<Vec<(usize, UndoSummary)>> {
        let mut found = Vec::new();
        for (index, link) in self.links.iter_mut().enumerate() {
            let summary: Option<UndoSummary> =
                link.ask(&AgentRequest::PrepareUndo, self.progress)?;
            found.extend(summary.map(|summary| (index, summary)));
        }
        found.sort_by_key(|(_, summary)| std::cmp::Reverse(summary.part));
        let Some((_, last)) = found.first() else {
            return Err(RemoteError::NothingToUndo);
        };
        if found.iter().any(|(_, summary)| summary.plan != last.plan) {
            return Err(RemoteError::SeveralPlans);
        }
        Ok(found)
    }

    pub(crate) fn undo(&mut self, index: usize, summary: &UndoSummary) -> Result<()> {
        self.tell_all(&AgentRequest::DropPlan(summary.plan.clone()))?;
        self.links[index].ask(&AgentRequest::Undo, self.progress)
    }

    fn position(&self, part: &NodePart) -> Result<usize> {
        let wanted = &part.node.info;
        let position = self.infos.iter().position(|info| info.is(wanted));
        position.ok_or_else(|| RemoteError::NodeLeftOut(wanted.name.clone()))
    }

    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        part: &NodePart,
        request: AgentRequest,
    ) -> Result<T> {
        let position = self.position(part)?;
        self.links[position].ask(&request, self.progress)
    }

    fn tell_all(&mut self, request: &AgentRequest) -> Result<()> {
        for link in &mut self.links {
            link.ask::<()>(request, self.progress)?;
        }
        Ok(())
    }
}
