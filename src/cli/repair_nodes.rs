//! `kdoctor repair --node`: every node's parts, from one coordinator.

use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, confirm, print};
use super::plan::AnswerArguments;
use super::{Outcome, nodes};
use crate::audit::{self, Config, Options};
use crate::repair::remote::{Coordinator, Shell};
use crate::repair::{Beginning, Leftover, NodePart, Plan, RepairError, still_broken};
use crate::report::{plan as plan_report, repair as report};
use crate::rules::Catalogue;

pub(super) struct NodesRepair<'a> {
    pub(super) inputs: &'a InputArguments,
    pub(super) answers: &'a AnswerArguments,
    pub(super) is_confirmed: bool,
    pub(super) patience: u64,
}

/// What a scan of the nodes takes.
struct ScanSetup {
    options: Options,
    catalogue: Catalogue,
    config: Config,
}

/// A terminal that has gone away must not stop a repair half way.
fn say(text: &str) {
    print(text).ok();
}

impl NodesRepair<'_> {
    /// An error from here is a refusal, and nothing has changed.
    pub(super) fn run(&self, is_undo: bool) -> Result<Outcome, CommandError> {
        let (options, catalogue, config) = self.inputs.load_without_nodes()?;
        let settings = nodes::settings(
            self.inputs.rule_folders(),
            options.skips_etcd,
            self.patience,
        )?;
        let links = self
            .inputs
            .remote
            .connect(&settings, Ok)?
            .into_iter()
            .map(|(_, link)| link);
        let mut coordinator = Coordinator::begin(links.collect::<Result<_, _>>()?, &|event| {
            say(&report::progress(&event))
        })?;
        if is_undo {
            return self.undo(&mut coordinator);
        }
        let mut setup = ScanSetup {
            options,
            catalogue,
            config,
        };
        let parts = match coordinator.unfinished() {
            Some(parts) => {
                print(&report::resumed(&parts))?;
                parts
            }
            None => {
                let plan = self.plan(&mut coordinator, &mut setup)?;
                if plan.parts().is_empty() {
                    return super::plan::without_a_part(&plan);
                }
                coordinator.rehearse(plan.parts())?;
                print(&plan_report::whole(&plan))?;
                plan.parts().to_vec()
            }
        };
        confirm(self.is_confirmed, "Repair these nodes?")?;
        let taken = match coordinator.take_parts(&parts, &announce) {
            Ok(taken) => taken,
            Err(error) => {
                complain(&error.to_string());
                complain(report::STOPPED_ON_NODES);
                return Ok(Outcome::Findings);
            }
        };
        let broken = match self.verify(&mut coordinator, &mut setup, &parts) {
            Ok(broken) => broken,
            Err(error) => {
                complain(&format!(
                    "the steps are done, but the cluster could not be confirmed: {error}"
                ));
                return Ok(Outcome::Findings);
            }
        };
        say(&report::ending_on_nodes(&taken, &broken));
        Ok(if broken.is_empty() && !taken.leaves_steps_by_hand() {
            Outcome::Clean
        } else {
            Outcome::Findings
        })
    }

    fn plan(
        &self,
        coordinator: &mut Coordinator<Shell>,
        setup: &mut ScanSetup,
    ) -> Result<Plan, CommandError> {
        setup.options.fetched = coordinator.collect()?;
        let repair_inputs =
            self.answers
                .survey(self.inputs, &setup.options, &setup.catalogue, &setup.config)?;
        let [input] = &repair_inputs[..] else {
            return Err(RepairError::SeveralClusters.into());
        };
        Ok(Plan::repair(input, coordinator.etcd_serves(input)?)?)
    }

    /// A node whose part ended before etcd had quorum has not been seen to come back yet.
    fn verify(
        &self,
        coordinator: &mut Coordinator<Shell>,
        setup: &mut ScanSetup,
        parts: &[NodePart],
    ) -> Result<Vec<Leftover>, CommandError> {
        for part in parts.iter().filter(|part| part.needs_later_confirmation()) {
            say(&report::heading(&format!(
                "On {}: confirm that it is back",
                part.node_name()
            )));
            coordinator.confirm(part)?;
        }
        // The nodes remember the moves now. Any other input is from before the repair.
        let options = Options {
            fetched: coordinator.collect()?,
            skips_etcd: setup.options.skips_etcd,
            ..Options::default()
        };
        let audit = audit::run(&options, &setup.catalogue, &setup.config)?;
        self.inputs.require_read(&audit)?;
        Ok(audit
            .clusters
            .iter()
            .flat_map(|judged| still_broken(judged, true))
            .collect())
    }

    fn undo(&self, coordinator: &mut Coordinator<Shell>) -> Result<Outcome, CommandError> {
        let reversals = coordinator.prepare_undo()?;
        for (index, summary) in &reversals {
            print(&report::heading(&format!(
                "On {}:",
                coordinator.node(*index)
            )))?;
            print(&report::reversal(summary))?;
        }
        confirm(self.is_confirmed, "Undo it?")?;
        let mut outcome = Outcome::Clean;
        for (index, summary) in &reversals {
            say(&report::heading(&format!(
                "On {}:",
                coordinator.node(*index)
            )));
            // One node that cannot finish must not leave the others with the new addresses.
            if let Err(error) = coordinator.undo(*index, summary) {
                complain(&error.to_string());
                outcome = Outcome::Findings;
            }
        }
        if outcome == Outcome::Clean {
            say(report::UNDONE);
        }
        Ok(outcome)
    }
}

fn announce(part: &NodePart, start: Beginning) {
    let again = if start == Beginning::AlreadyDone {
        ", which has done this part"
    } else {
        ""
    };
    say(&report::heading(&format!(
        "On {}{again}:",
        part.node_name()
    )));
}
