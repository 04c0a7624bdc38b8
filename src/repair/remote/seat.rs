//! Leads the nodes' agents through a plan.
//!
//! Half way through a repair the nodes' files no longer tell the whole story. So before the first change every node
//! gets a copy of the plan's turns, and a later run, from any seat, goes on with those.

use super::link::{Channel, Link, RemoteError};
use super::message::AgentRequest;
use super::threads::at_once;
use crate::input::Fetched;
use crate::repair::context::RepairEvent;
use crate::repair::executor::Beginning;
use crate::repair::plan::{RepairInput, Stage, Turn};
use crate::repair::run::Ending;
use crate::repair::site::Site;
use crate::repair::undo::UndoSummary;

type Result<T> = std::result::Result<T, RemoteError>;

pub(crate) struct Seat<'a, C> {
    links: Vec<Link<C>>,
    /// What each link's node says of itself.
    sites: Vec<Site>,
    unfinished: Option<Vec<Turn>>,
    progress: &'a dyn Fn(RepairEvent),
}

/// A plan whose turns have all been taken.
pub(crate) struct TakenTurns {
    pub(crate) stages: Vec<Stage>,
    /// The nodes that have not been seen to work again.
    pub(crate) unconfirmed: Vec<String>,
}

impl TakenTurns {
    pub(crate) fn leaves_steps_by_hand(&self) -> bool {
        self.stages
            .iter()
            .any(|stage| stage.position.has_steps_by_hand)
    }
}

impl<'a, C: Channel> Seat<'a, C> {
    /// From here on, no other repair can run on these nodes.
    pub(crate) fn begin(
        mut links: Vec<Link<C>>,
        progress: &'a dyn Fn(RepairEvent),
    ) -> Result<Self> {
        let (mut sites, mut unfinished) = (Vec::new(), None);
        for link in &mut links {
            unfinished = link
                .ask::<Option<Vec<Turn>>>(&AgentRequest::Begin, progress)?
                .filter(|turns| !turns.is_empty())
                .or(unfinished);
            sites.push(link.ask(&AgentRequest::Identify, progress)?);
        }
        Ok(Self {
            links,
            sites,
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

    /// The turns of a plan that an earlier run did not finish.
    pub(crate) fn unfinished(&mut self) -> Option<Vec<Turn>> {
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

    /// Makes each check that can be made before the first turn.
    pub(crate) fn rehearse(&mut self, turns: &[Turn]) -> Result<()> {
        for turn in turns.iter().skip(1) {
            self.ask::<()>(turn, AgentRequest::Rehearse(Box::new(turn.clone())))?;
        }
        for turn in turns.iter().take(1) {
            self.prepare(turn)?;
        }
        Ok(())
    }

    /// Runs every turn. It can run again after any failure.
    pub(crate) fn take_turns(
        &mut self,
        turns: &[Turn],
        announce: &dyn Fn(&Turn, Beginning),
    ) -> Result<TakenTurns> {
        self.tell_all(&AgentRequest::KeepPlan(turns.to_vec()))?;
        let mut stages = Vec::new();
        let mut unconfirmed: Vec<&Turn> = Vec::new();
        for (index, turn) in turns.iter().enumerate() {
            let (stage, start) = match self.prepare(turn) {
                // The same turn would be refused for ever, as after another move, so the next run plans anew.
                Err(refusal @ RemoteError::OnNode { .. }) => {
                    self.tell_all(&AgentRequest::KeepPlan(Vec::new()))?;
                    return Err(refusal);
                }
                prepared => prepared?,
            };
            announce(turn, start);
            let ending: Ending = self.ask(turn, AgentRequest::Run)?;
            unconfirmed.retain(|earlier| earlier.node_name() != turn.node_name());
            // A balancer's host cannot ask the cluster. Its proof is that a node gets through to the endpoint.
            if stage.waits_for_endpoint() {
                unconfirmed.retain(|earlier| !earlier.is_for_host_services());
            }
            if !ending.is_confirmed && !turn.needs_later_confirmation() {
                unconfirmed.push(turn);
            }
            stages.push(stage);
            if turn.position.hands_off {
                self.hand_off(turn, &turns[index + 1])?;
            }
        }
        self.drop_plan(turns)?;
        let names = unconfirmed.iter().map(|turn| turn.node_name().to_owned());
        Ok(TakenTurns {
            stages,
            unconfirmed: names.collect(),
        })
    }

    /// Removes the plan's copies, and with them the handoff folders, which hold every Secret.
    fn drop_plan(&mut self, turns: &[Turn]) -> Result<()> {
        match turns.first() {
            Some(turn) => self.tell_all(&AgentRequest::DropPlan(turn.position.plan.clone())),
            None => Ok(()),
        }
    }

    /// Brings the next turn's node the files of the handoff folder that it lacks.
    fn hand_off(&mut self, turn: &Turn, next: &Turn) -> Result<()> {
        let (from, to) = (self.position(turn)?, self.position(next)?);
        let Ok([source, target]) = self.links.get_disjoint_mut([from, to]) else {
            return Ok(());
        };
        let plan = &turn.position.plan;
        let listing = AgentRequest::ListHandoff(plan.clone());
        let present: Vec<(String, String)> = target.ask(&listing, self.progress)?;
        for file in source.ask::<Vec<(String, String)>>(&listing, self.progress)? {
            if !present.contains(&file) {
                target.copy_from(source, plan, &file.1)?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, turn: &Turn) -> Result<(Stage, Beginning)> {
        self.ask(turn, AgentRequest::Prepare(Box::new(turn.clone())))
    }

    pub(crate) fn confirm(&mut self, turn: &Turn) -> Result<()> {
        self.ask(turn, AgentRequest::Confirm(Box::new(turn.clone())))
    }

    /// The nodes that have a repair to undo, the one whose turn was last first.
    pub(crate) fn prepare_undo(&mut self) -> Result<Vec<(usize, UndoSummary)>> {
        let mut found = Vec::new();
        for (index, link) in self.links.iter_mut().enumerate() {
            let summary: Option<UndoSummary> =
                link.ask(&AgentRequest::PrepareUndo, self.progress)?;
            found.extend(summary.map(|summary| (index, summary)));
        }
        found.sort_by_key(|(_, summary)| std::cmp::Reverse(summary.turn));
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

    fn position(&self, turn: &Turn) -> Result<usize> {
        let wanted = &turn.node.site;
        let position = self.sites.iter().position(|site| site.is(wanted));
        position.ok_or_else(|| RemoteError::NodeLeftOut(wanted.name.clone()))
    }

    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        turn: &Turn,
        request: AgentRequest,
    ) -> Result<T> {
        let position = self.position(turn)?;
        self.links[position].ask(&request, self.progress)
    }

    fn tell_all(&mut self, request: &AgentRequest) -> Result<()> {
        for link in &mut self.links {
            link.ask::<()>(request, self.progress)?;
        }
        Ok(())
    }
}
