//! `kdoctor repair --node`: every node's turns, from one seat.

use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, confirm, print};
use super::plan::AnswerArguments;
use super::{Outcome, nodes};
use crate::audit::{self, Config, Options};
use crate::repair::remote::{Seat, Shell};
use crate::repair::{Beginning, Leftover, Plan, RepairError, Turn, still_broken};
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
        let mut seat = Seat::begin(links.collect::<Result<_, _>>()?, &|event| {
            say(&report::progress(&event))
        })?;
        if is_undo {
            return self.undo(&mut seat);
        }
        let mut setup = ScanSetup {
            options,
            catalogue,
            config,
        };
        let turns = match seat.unfinished() {
            Some(turns) => {
                print(&report::resumed(&turns))?;
                turns
            }
            None => {
                let plan = self.plan(&mut seat, &mut setup)?;
                if plan.turns().is_empty() {
                    return super::plan::without_a_turn(&plan);
                }
                seat.rehearse(plan.turns())?;
                print(&plan_report::whole(&plan))?;
                plan.turns().to_vec()
            }
        };
        confirm(self.is_confirmed, "Repair these nodes?")?;
        let taken = match seat.take_turns(&turns, &announce) {
            Ok(taken) => taken,
            Err(error) => {
                complain(&error.to_string());
                complain(report::STOPPED_ON_NODES);
                return Ok(Outcome::Findings);
            }
        };
        let broken = match self.verify(&mut seat, &mut setup, &turns) {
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

    fn plan(&self, seat: &mut Seat<Shell>, setup: &mut ScanSetup) -> Result<Plan, CommandError> {
        setup.options.fetched = seat.collect()?;
        let repair_inputs =
            self.answers
                .survey(self.inputs, &setup.options, &setup.catalogue, &setup.config)?;
        let [input] = &repair_inputs[..] else {
            return Err(RepairError::SeveralClusters.into());
        };
        Ok(Plan::repair(input, seat.etcd_serves(input)?)?)
    }

    /// A node whose turn ended before etcd had quorum has not been seen to come back yet.
    fn verify(
        &self,
        seat: &mut Seat<Shell>,
        setup: &mut ScanSetup,
        turns: &[Turn],
    ) -> Result<Vec<Leftover>, CommandError> {
        for turn in turns.iter().filter(|turn| turn.needs_later_confirmation()) {
            say(&report::heading(&format!(
                "On {}: confirm that it is back",
                turn.node_name()
            )));
            seat.confirm(turn)?;
        }
        // The nodes remember the moves now. Any other input is from before the repair.
        let options = Options {
            fetched: seat.collect()?,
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

    fn undo(&self, seat: &mut Seat<Shell>) -> Result<Outcome, CommandError> {
        let reversals = seat.prepare_undo()?;
        for (index, summary) in &reversals {
            print(&report::heading(&format!("On {}:", seat.node(*index))))?;
            print(&report::reversal(summary))?;
        }
        confirm(self.is_confirmed, "Undo it?")?;
        let mut outcome = Outcome::Clean;
        for (index, summary) in &reversals {
            say(&report::heading(&format!("On {}:", seat.node(*index))));
            // One node that cannot finish must not leave the others with the new addresses.
            if let Err(error) = seat.undo(*index, summary) {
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

fn announce(turn: &Turn, start: Beginning) {
    let again = if start == Beginning::AlreadyDone {
        ", which has had this turn"
    } else {
        ""
    };
    say(&report::heading(&format!(
        "On {}{again}:",
        turn.node_name()
    )));
}
