//! Leads the nodes through the parts of a repair that has passed its checks, and sees whether they are back.

use super::{Coordinator, Failure, Prepared, Reach};
use crate::remote::{AgentRequest, Channel, RemoteError};
use crate::repair::{
    Ending, LastRepair, Leftover, NodePart, NodeStatus, Procedure, Repair, RepairError,
    still_broken,
};

pub(crate) enum RunOutcome {
    Finished(Finished),
    Stopped(Stopped),
}

/// Every step that was due has run.
#[derive(Default)]
pub(crate) struct Finished {
    pub(crate) procedures: Vec<Procedure>,
    /// What is still broken.
    pub(crate) broken: Vec<Leftover>,
    /// The objects that the API refused.
    pub(crate) unpatched: Vec<Leftover>,
    /// The links that are down after all the steps, a sentence each.
    pub(crate) down: Vec<String>,
    /// The nodes that have not been seen to work again.
    pub(crate) unconfirmed: Vec<String>,
    /// The cluster's nodes that neither the plan nor this command saw.
    pub(crate) unreached: Vec<String>,
    /// Those of the last node, the newest first.
    pub(crate) backups: Vec<String>,
}

pub(crate) struct Stopped {
    pub(crate) reason: String,
    /// Each node that has more to do, or `None` for one that can no longer be asked.
    pub(crate) nodes: Vec<(String, Option<LastRepair>)>,
}

impl Finished {
    pub(crate) fn leaves_steps_by_hand(&self) -> bool {
        self.procedures
            .iter()
            .any(|procedure| procedure.position.has_steps_by_hand)
    }
}

impl<C: Channel> Coordinator<'_, C> {
    /// An error from here is a refusal: no node has changed. It can run again after any failure.
    pub(crate) fn run(&mut self, prepared: &Prepared) -> Result<RunOutcome, Failure> {
        if prepared.plan.is_some() {
            self.begin(&prepared.repair)?;
        }
        Ok(match self.do_parts(prepared) {
            Ok(finished) => RunOutcome::Finished(finished),
            Err(error) => RunOutcome::Stopped(self.stopped(error.to_string())),
        })
    }

    /// For a plan that has nothing to do. An earlier repair may have left the kubelet stopped, or Secrets behind.
    pub(crate) fn close(&mut self) -> Result<(), Failure> {
        self.abandon_unfinished()?;
        Ok(self.tidy()?)
    }

    /// With bundles, the next node may still need this one's handoff folder.
    fn tidy(&mut self) -> Result<(), RemoteError> {
        if self.reach != Reach::WithBundles {
            for node in 0..self.links.len() {
                self.ask::<()>(node, &AgentRequest::Tidy)?;
            }
        }
        Ok(())
    }

    /// Every node gets the journal, so that any of them can tell a later run what was asked.
    fn begin(&mut self, repair: &Repair) -> Result<(), Failure> {
        self.abandon_unfinished()?;
        let request = AgentRequest::Begin {
            repair: Box::new(repair.clone()),
            keeps_handoff: !self.is_on_nodes(),
        };
        for node in 0..self.links.len() {
            if let Err(error) = self.ask::<()>(node, &request) {
                for begun in 0..node {
                    // If this fails too, the next run says so.
                    self.ask::<()>(begun, &AgentRequest::Abandon).ok();
                }
                return Err(format!("{error}. Nothing was changed").into());
            }
        }
        Ok(())
    }

    fn do_parts(&mut self, prepared: &Prepared) -> Result<Finished, Failure> {
        let parts = &prepared.repair.parts;
        let (mut finished, mut left) = (Finished::default(), Vec::new());
        // With --node, this run answers for the parts of the earlier ones too.
        let mut to_confirm: Vec<&NodePart> = Vec::new();
        if self.is_on_nodes() {
            to_confirm.extend(
                parts
                    .iter()
                    .filter(|part| part.position.number < prepared.due[0].position.number),
            );
        }
        for part in &prepared.due {
            if self.operator.is_interrupted() {
                return Err(RepairError::Interrupted.into());
            }
            let Some(node) = self.node_of(part) else {
                continue;
            };
            self.hand_off(&prepared.repair, part, node)?;
            self.announce(node, "");
            let request = AgentRequest::Run {
                part: Box::new(part.clone()),
                is_unattended: prepared.is_unattended,
            };
            let mut ending: Ending = self.ask(node, &request)?;
            to_confirm.retain(|earlier| {
                earlier.node_name() != part.node_name() || !part.confirms_its_node()
            });
            // A balancer's host cannot ask the cluster. Its proof is that a node gets through to the endpoint.
            if ending.procedure.waits_for_endpoint() {
                to_confirm.retain(|earlier| !earlier.is_for_host_services());
            }
            if !ending.is_confirmed && part.confirms_its_node() {
                to_confirm.push(part);
            }
            left.append(&mut ending.left);
            (finished.broken, finished.unpatched, finished.backups) =
                (ending.broken, ending.unpatched, ending.backups);
            finished.procedures.push(ending.procedure);
        }
        if self.is_on_nodes() {
            self.tidy()?;
            self.verify(&prepared.repair, &to_confirm, &mut finished)?;
        } else {
            finished
                .unconfirmed
                .extend(to_confirm.iter().map(|part| part.node_name().to_owned()));
        }
        left.retain(|found| {
            finished
                .broken
                .iter()
                .all(|known| known.place != found.place)
        });
        finished.broken.append(&mut left);
        let is_last = finished
            .procedures
            .last()
            .is_some_and(|procedure| procedure.position.next.is_none());
        if is_last
            && finished.broken.is_empty()
            && finished.unpatched.is_empty()
            && !finished.leaves_steps_by_hand()
        {
            finished.down = self.prove(&prepared.repair)?;
        }
        finished.unreached.clone_from(&prepared.repair.unreached);
        finished
            .unreached
            .retain(|name| self.statuses.iter().all(|status| status.info.name != *name));
        Ok(finished)
    }

    /// Brings a node the files of the handoff folder that it lacks, from the node of the part before its own.
    pub(super) fn hand_off(
        &mut self,
        repair: &Repair,
        part: &NodePart,
        to: usize,
    ) -> Result<(), RemoteError> {
        let is_before = |other: &&NodePart| other.position.number + 1 == part.position.number;
        let before = repair
            .parts
            .iter()
            .find(is_before)
            .filter(|before| before.position.hands_off);
        let Some(from) = before
            .and_then(|before| self.node_of(before))
            .filter(|from| *from != to)
        else {
            return Ok(());
        };
        let listing = AgentRequest::ListHandoff(repair.plan.clone());
        let present: Vec<(String, String)> = self.ask(to, &listing)?;
        for file in self.ask::<Vec<(String, String)>>(from, &listing)? {
            if let Ok([source, target]) = self.links.get_disjoint_mut([from, to])
                && !present.contains(&file)
            {
                target.copy_from(source, &repair.plan, &file.0)?;
            }
        }
        Ok(())
    }

    fn verify(
        &mut self,
        repair: &Repair,
        to_confirm: &[&NodePart],
        finished: &mut Finished,
    ) -> Result<(), Failure> {
        for (index, part) in to_confirm.iter().enumerate() {
            if to_confirm[index + 1..]
                .iter()
                .any(|later| later.node_name() == part.node_name())
            {
                continue;
            }
            let mut is_confirmed = false;
            if let Some(node) = self.node_of(part) {
                self.announce(node, " confirm that it is back");
                is_confirmed = self.ask(node, &AgentRequest::Confirm(Box::new((*part).clone())))?;
            }
            if !is_confirmed {
                finished.unconfirmed.push(part.node_name().to_owned());
            }
        }
        let operator = self.operator;
        let audit = operator.scan_again(&mut self.links, &repair.parts[0].given_up())?;
        finished.broken = audit
            .clusters
            .iter()
            .flat_map(|judged| still_broken(judged, true))
            .collect();
        Ok(())
    }

    /// Has each node test its links. The first that has a doubt ends it, as the others would wait for the same.
    pub(super) fn prove(&mut self, repair: &Repair) -> Result<Vec<String>, RemoteError> {
        let gone = repair
            .request
            .iter()
            .flat_map(|request| request.without.clone())
            .collect();
        let request = AgentRequest::Prove { gone };
        for node in 0..self.links.len() {
            let doubts: Vec<String> = self.ask(node, &request)?;
            if !doubts.is_empty() {
                return Ok(doubts);
            }
        }
        Ok(Vec::new())
    }

    pub(super) fn stopped(&mut self, reason: String) -> Stopped {
        let mut nodes = Vec::new();
        for node in 0..self.links.len() {
            let name = self.name(node).to_owned();
            match self.ask::<NodeStatus>(node, &AgentRequest::Status) {
                Ok(status) => {
                    if let Some(last) = status.last
                        && last.is_unfinished
                    {
                        nodes.push((name, Some(last)));
                    }
                }
                Err(_) => nodes.push((name, None)),
            }
        }
        Stopped { reason, nodes }
    }
}
