//! Works out what a request means now, and checks all of it. Nothing here changes a node.
//!
//! The same request resumes an unfinished repair, and any other is refused. Only a repair that a further move has
//! overtaken makes way for a new plan, and only if none of its flags would be dropped.

use super::{Coordinator, Failure, Reach, Refusal};
use crate::cluster::GivenMove;
use crate::remote::{AgentRequest, Channel};
use crate::repair::{
    Beginning, JournalState, NodePart, Plan, Procedure, Repair, RepairError, RepairInput, Request,
    survey,
};

pub(crate) enum Work {
    /// The plan has nothing for these nodes.
    None(Box<Plan>),
    /// At boot, the node is where it was.
    NotMoved,
    Ready(Box<Prepared>),
}

/// A repair that has passed its checks.
pub(crate) struct Prepared {
    pub(crate) repair: Repair,
    /// `None` if an earlier run made the plan.
    pub(crate) plan: Option<Plan>,
    /// The parts that this run is to do.
    pub(crate) due: Vec<NodePart>,
    /// The steps of the first of those, as its node sees them now.
    pub(crate) first: (Procedure, Beginning),
    pub(super) is_unattended: bool,
}

impl<C: Channel> Coordinator<'_, C> {
    pub(crate) fn prepare(&mut self, request: &Request) -> Result<Work, Failure> {
        self.ask_statuses()?;
        let mut notes = Vec::new();
        let unfinished = self.unfinished();
        let moved_node = unfinished
            .as_ref()
            .and_then(|repair| self.moved_on_from(repair));
        if let Some(repair) = &unfinished {
            self.require_same_request(repair, request, moved_node)?;
            // Bundles are a part of the request, and only their plan shows whether they are the same.
            let needs_plan = self.reach == Reach::WithBundles && repair.request.is_some();
            if moved_node.is_some() {
                notes.push(format!(
                    "This plan takes over from {}, which a further move has overtaken.",
                    repair.title()
                ));
            } else if !needs_plan {
                return self.resume(repair.clone(), request);
            }
        }

        if self.reach == Reach::WithBundles {
            let plan = self.plan(request, &request.moves)?;
            if let Some(repair) = plan.as_ref().and_then(|plan| self.begun_with(plan)) {
                return self.resume(repair, request);
            }
            if let (Some(repair), None) = (&unfinished, moved_node) {
                return Err(self.other_request(repair).into());
            }
        }
        let moves = self.moves_not_made_yet(request, &mut notes)?;
        let Some(mut plan) = self.plan(request, &moves)? else {
            return Ok(Work::NotMoved);
        };
        plan.notes.splice(..0, notes);
        self.rehearse(request, plan)
    }

    pub(super) fn unfinished(&self) -> Option<Repair> {
        let unfinished = self.last_repairs().filter(|(_, last)| last.is_unfinished);
        unfinished
            .map(|(_, last)| &last.repair)
            .max_by_key(|repair| (&repair.started, repair.parts.len()))
            .cloned()
    }

    /// A node that has lost an address since the repair began. Half-exchanged data must be finished all the same.
    fn moved_on_from(&self, repair: &Repair) -> Option<usize> {
        if self.last_repairs().any(|(_, last)| last.is_half_exchanged) {
            return None;
        }
        let mut moved = self
            .last_repairs()
            .filter(|(_, last)| last.repair.plan == repair.plan && last.has_moved_on);
        moved.next().map(|(node, _)| node)
    }

    fn require_same_request(
        &self,
        repair: &Repair,
        request: &Request,
        moved_node: Option<usize>,
    ) -> Result<(), Refusal> {
        let (undo, abandon) = (self.command(" --undo"), self.command(" --abandon"));
        if self
            .last_repairs()
            .any(|(_, last)| last.state == JournalState::BeingUndone)
        {
            return Err(Refusal::UndoUnfinished {
                repair: repair.title(),
                undo,
                abandon,
            });
        }
        match moved_node {
            Some(_) if repair.flags().is_empty() || repair.flags() == request.flags() => Ok(()),
            Some(node) => Err(Refusal::MovedOn {
                repair: repair.title(),
                node: self.name(node).to_owned(),
                abandon,
            }),
            None if repair.is_asked_for_by(request) => Ok(()),
            None => Err(self.other_request(repair)),
        }
    }

    fn other_request(&self, repair: &Repair) -> Refusal {
        Refusal::OtherRequest {
            repair: repair.title(),
            same: self.command(&repair.flags()),
            undo: self.command(" --undo"),
            abandon: self.command(" --abandon"),
        }
    }

    /// The repair that this node has begun or made from the same plan.
    fn begun_with(&self, plan: &Plan) -> Option<Repair> {
        let (_, last) = self.last_repairs().next()?;
        let is_same = plan.id() == Some(&last.repair.plan) && last.state == JournalState::Standing;
        (is_same && (last.is_unfinished || last.is_in_place)).then(|| last.repair.clone())
    }

    /// After `--move A=B --move B=C`, what is at B was at A. So the same moves again leave out the second.
    fn moves_not_made_yet(
        &self,
        request: &Request,
        notes: &mut Vec<String>,
    ) -> Result<Vec<GivenMove>, Refusal> {
        let mut moves = request.moves.clone();
        let made: Vec<_> = self
            .statuses
            .iter()
            .flat_map(|status| &status.made_moves)
            .collect();
        for earlier in &made {
            let mut repeated = request.moves.clone();
            repeated.retain(|change| earlier.moves.contains(change));
            let safe = GivenMove::safe_to_repeat(&repeated);
            let count = moves.len();
            moves.retain(|change| safe.contains(change) || !repeated.contains(change));
            if moves.len() == count {
                continue;
            }
            let repair = earlier.repair.clone();
            if made
                .iter()
                .any(|other| other.repair == repair && !other.is_whole)
                || self.is_unfinished_elsewhere(&repair)
            {
                return Err(Refusal::PartlyMoved {
                    repair,
                    safe: self.command(
                        &Request {
                            moves,
                            ..request.clone()
                        }
                        .flags(),
                    ),
                });
            }
            notes.push(format!("These moves were made by {repair}, so an address that another has taken over stays where it is."));
        }
        Ok(moves)
    }

    /// Whether some node never began its part of the repair with this title.
    fn is_unfinished_elsewhere(&self, title: &str) -> bool {
        self.last_repairs().any(|(_, last)| {
            last.repair.title() == title
                && (last.is_unfinished || last.state == JournalState::Abandoned)
        })
    }

    /// `None` at a boot that has brought no move.
    fn plan(&mut self, request: &Request, moves: &[GivenMove]) -> Result<Option<Plan>, Failure> {
        if request.recover.is_some() {
            return Ok(Some(
                self.ask(0, &AgentRequest::PlanRecovery(request.clone()))?,
            ));
        }
        let operator = self.operator;
        let audit = operator.scan(&mut self.links, moves)?;
        let [judged] = &audit.clusters[..] else {
            return Err(Refusal::SeveralClusters.into());
        };
        let input = survey(judged, request);
        // The plan comes first, as it refuses when a stale address has no known successor. The node has no move to
        // show then, and must not pass for one that has stayed where it was.
        let plan = Plan::repair(&input, self.etcd_serves(&input)?)?;
        if request.is_unattended {
            if !input.has_moved() {
                return Ok(None);
            }
            if let Some(reason) = input.doubt() {
                return Err(RepairError::NotAtBoot(reason).into());
            }
            if let Some(reason) = plan.unproven {
                return Err(RepairError::Unproven(reason).into());
            }
        }
        let is_missing = !self.is_on_nodes() && !input.has_node(&self.statuses[0].info);
        if is_missing && (plan.unproven.is_none() || !plan.parts().is_empty()) {
            return Err(Refusal::NotInInput(self.name(0).to_owned()).into());
        }
        Ok(Some(plan))
    }

    /// etcd's own word on whether it has quorum, where the plan depends on that.
    fn etcd_serves(&mut self, input: &RepairInput) -> Result<Option<bool>, Failure> {
        let Some(endpoints) = input.quorum_in_doubt() else {
            return Ok(None);
        };
        // Each node must come to the same plan from the bundles, and quorum comes and goes while they do their parts.
        if self.reach == Reach::WithBundles {
            for serves in [false, true] {
                if let Ok(plan) = Plan::repair(input, Some(serves))
                    && let Some(id) = plan.id()
                    && (self.begun_with(&plan).is_some()
                        || self.statuses[0].handoffs.iter().any(|other| other == id))
                {
                    return Ok(Some(serves));
                }
            }
        }
        for node in 0..self.links.len() {
            let own_counts = input.holds_kept_data(&self.statuses[node].info);
            if let Some(serves) = self.ask(
                node,
                &AgentRequest::AskEtcd {
                    endpoints: endpoints.clone(),
                    own_counts,
                },
            )? {
                return Ok(Some(serves));
            }
        }
        Ok(None)
    }

    /// The parts that follow each other on the nodes at hand, from the first that is not finished.
    fn due(
        &self,
        parts: &[NodePart],
        is_finished: impl Fn(&NodePart) -> bool,
    ) -> Result<Vec<NodePart>, Refusal> {
        let mut due = Vec::new();
        for part in parts.iter().filter(|part| !is_finished(part)) {
            match self.node_of(part) {
                Some(_) => due.push(part.clone()),
                None if self.is_on_nodes() => {
                    return Err(Refusal::NodeLeftOut(part.node_name().to_owned()));
                }
                None if due.is_empty() => {}
                None => break,
            }
        }
        Ok(due)
    }

    fn rehearse(&mut self, request: &Request, plan: Plan) -> Result<Work, Failure> {
        let due = self.due(plan.parts(), |_| false)?;
        let Some(first) = due.first().map(|part| part.position.number) else {
            return Ok(Work::None(Box::new(plan)));
        };
        let etcd_bytes = self
            .statuses
            .iter()
            .map(|status| status.etcd_bytes)
            .max()
            .unwrap_or(0);
        let mut procedures: Vec<Procedure> = Vec::new();
        for node in 0..self.links.len() {
            let parts = plan
                .parts()
                .iter()
                .filter(|part| self.node_of(part) == Some(node))
                .cloned()
                .collect();
            procedures.extend(self.ask::<Vec<Procedure>>(
                node,
                &AgentRequest::Rehearse {
                    parts,
                    first,
                    etcd_bytes,
                },
            )?);
        }
        procedures.sort_by_key(|procedure| procedure.position.number);
        let repair = Repair::new(request, &plan, self.operator.now());
        ready(Prepared {
            repair,
            plan: Some(plan),
            due,
            first: (procedures.swap_remove(0), Beginning::Afresh),
            is_unattended: request.is_unattended,
        })
    }

    fn resume(&mut self, repair: Repair, request: &Request) -> Result<Work, Failure> {
        let (title, undo, abandon) = (
            repair.title(),
            self.command(" --undo"),
            self.command(" --abandon"),
        );
        let cannot_resume = |reason: String| Refusal::CannotResume {
            repair: title.clone(),
            reason,
            undo: undo.clone(),
            abandon: abandon.clone(),
        };
        let journals: Vec<_> = self
            .last_repairs()
            .filter(|(_, last)| last.repair.plan == repair.plan)
            .collect();
        let latest_begun = journals
            .iter()
            .flat_map(|(_, last)| &last.begun)
            .max()
            .copied();
        let is_finished = |part: &NodePart| {
            let number = part.position.number;
            let is_passed = self.node_of(part).is_none() && Some(number) < latest_begun;
            is_passed
                || journals
                    .iter()
                    .any(|(_, last)| last.finished.contains(&number))
        };
        let mut due = self
            .due(&repair.parts, is_finished)
            .map_err(|refusal| cannot_resume(refusal.to_string()))?;
        // From the same bundles again, the node's last part only shows that the node still works.
        if due.is_empty() {
            due.extend(
                repair
                    .parts
                    .iter()
                    .rfind(|part| self.node_of(part).is_some())
                    .cloned(),
            );
        }
        let lacking = due.iter().find(|part| {
            !journals.iter().any(|(node, last)| {
                self.node_of(part) == Some(*node) && last.state == JournalState::Standing
            })
        });
        if let Some(part) = lacking {
            return Err(cannot_resume(format!(
                "{} has closed it, or never began it",
                part.node_name()
            ))
            .into());
        }
        let Some((node, part)) = due
            .first()
            .and_then(|part| Some((self.node_of(part)?, part)))
        else {
            return Err(cannot_resume("this node has another name by now".to_owned()).into());
        };
        let first = self
            .hand_off(&repair, part, node)
            .and_then(|()| self.ask(node, &AgentRequest::Check(Box::new(part.clone()))))
            .map_err(|error| cannot_resume(error.to_string()))?;
        ready(Prepared {
            repair,
            plan: None,
            due,
            first,
            is_unattended: request.is_unattended,
        })
    }
}

fn ready(prepared: Prepared) -> Result<Work, Failure> {
    if prepared.is_unattended && prepared.first.0.touches_etcd_data() {
        return Err(RepairError::NotAtBoot("etcd's data would be replaced").into());
    }
    Ok(Work::Ready(Box::new(prepared)))
}
