//! Leads a repair, on this node alone or on several. Each node's agent does the work and decides nothing.
//!
//! `prepare` works out what a request means, given what the nodes' journals say, and checks it. `run` leads the nodes
//! through the plan. `undo` and `abandon` are the two other ways out of a repair.

mod abandon;
mod error;
mod prepare;
mod run;
mod undo;

use std::time::SystemTime;

use serde::de::DeserializeOwned;

pub(crate) use self::error::Refusal;
pub(crate) use self::prepare::{Prepared, Work};
pub(crate) use self::run::{Finished, RunOutcome, Stopped};
pub(crate) use self::undo::{Reversal, UndoOutcome};
use crate::audit::Audit;
use crate::cluster::GivenMove;
use crate::remote::{AgentRequest, Channel, Link, RemoteError};
use crate::repair::{LastRepair, NodePart, NodeStatus, RepairEvent};

pub(crate) type Failure = Box<dyn std::error::Error>;

/// What the coordinator needs of whoever runs it.
pub(crate) trait Operator<C> {
    /// Scans what the command line names, as if the moves had been given.
    fn scan(&self, links: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure>;
    /// Scans the nodes alone, since any other input is from before the repair.
    fn scan_again(&self, links: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure>;
    fn hear(&self, event: RepairEvent);
    fn is_interrupted(&self) -> bool;
    fn now(&self) -> SystemTime;
}

/// How the command reaches the nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    ThisNode,
    /// This node, with the others' bundles. The operator goes from node to node.
    WithBundles,
    /// Every node that is named, by these flags.
    Nodes(String),
}

pub(crate) struct Coordinator<'a, C> {
    operator: &'a dyn Operator<C>,
    pub(crate) reach: Reach,
    links: Vec<Link<C>>,
    /// What each link's node said of itself when it was last asked.
    statuses: Vec<NodeStatus>,
}

impl<'a, C: Channel> Coordinator<'a, C> {
    pub(crate) fn new(operator: &'a dyn Operator<C>, reach: Reach, links: Vec<Link<C>>) -> Self {
        Self {
            operator,
            reach,
            links,
            statuses: Vec::new(),
        }
    }

    /// The command that reaches the same nodes, with these flags.
    pub(crate) fn command(&self, flags: &str) -> String {
        match &self.reach {
            Reach::Nodes(nodes) => format!("`kdoctor repair{nodes}{flags}`"),
            Reach::ThisNode | Reach::WithBundles => format!("`kdoctor repair{flags}`"),
        }
    }

    fn is_on_nodes(&self) -> bool {
        matches!(self.reach, Reach::Nodes(_))
    }

    /// From here on, no other repair can run on these nodes.
    fn ask_statuses(&mut self) -> Result<(), RemoteError> {
        let is_first_time = self.statuses.is_empty();
        self.statuses = (0..self.links.len())
            .map(|node| self.ask(node, &AgentRequest::Status))
            .collect::<Result<_, _>>()?;
        for status in self.statuses.iter().filter(|_| is_first_time) {
            for reason in &status.damaged {
                self.operator.hear(RepairEvent::Caution(format!(
                    "on {}, {reason}. That repair is left alone",
                    status.info.name
                )));
            }
        }
        Ok(())
    }

    /// Each node that has had a repair, with its last.
    fn last_repairs(&self) -> impl Iterator<Item = (usize, &LastRepair)> {
        let statuses = self.statuses.iter().enumerate();
        statuses.filter_map(|(node, status)| Some((node, status.last.as_ref()?)))
    }

    fn name(&self, node: usize) -> &str {
        &self.statuses[node].info.name
    }

    /// `None` if this command does not reach the part's node.
    fn node_of(&self, part: &NodePart) -> Option<usize> {
        self.statuses
            .iter()
            .position(|status| status.info.is(part.info()))
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        node: usize,
        request: &AgentRequest,
    ) -> Result<T, RemoteError> {
        let operator = self.operator;
        self.links[node].ask(request, &|event| operator.hear(event))
    }

    fn announce(&self, node: usize, what: &str) {
        if self.is_on_nodes() {
            self.operator.hear(RepairEvent::Heading(format!(
                "On {}:{what}",
                self.name(node)
            )));
        }
    }
}
