//! `--abandon`: closes an unfinished repair, so that another can be planned from what the nodes hold now.

use super::{Coordinator, Failure, Refusal};
use crate::remote::{AgentRequest, Channel};
use crate::repair::{JournalState, Repair};

impl<C: Channel> Coordinator<'_, C> {
    /// The repair that would be closed, if there is one.
    pub(crate) fn prepare_abandon(&mut self) -> Result<Option<Repair>, Failure> {
        self.ask_statuses()?;
        if let Some((node, last)) = self.last_repairs().find(|(_, last)| last.is_half_exchanged) {
            let (same, undo) = (self.command(&last.repair.flags()), self.command(" --undo"));
            return Err(Refusal::HalfExchanged {
                node: self.name(node).to_owned(),
                same,
                undo,
            }
            .into());
        }
        Ok(self.unfinished())
    }

    /// A node that has finished its own parts closes it too, as it may hold the handoff folder.
    pub(crate) fn abandon_unfinished(&mut self) -> Result<(), Failure> {
        let unfinished = self.last_repairs().filter(|(_, last)| last.is_unfinished);
        let plans: Vec<&String> = unfinished.map(|(_, last)| &last.repair.plan).collect();
        let concerned = self.last_repairs().filter(|(_, last)| {
            plans.contains(&&last.repair.plan) && last.state != JournalState::Undone
        });
        for node in Vec::from_iter(concerned.map(|(node, _)| node)) {
            self.ask::<()>(node, &AgentRequest::Abandon)?;
        }
        Ok(())
    }
}
