//! What `kdoctor repair` shows and asks, in which order, and its exit code. An error from here is a refusal.

use std::time::Duration;

use super::Outcome;
use super::error::CommandError;
use crate::coordinator::{Coordinator, Failure, Refusal, RunOutcome, UndoOutcome, Work};
use crate::remote::Channel;
use crate::repair::{Beginning, Plan, RepairError, RepairEvent, Request, retry};
use crate::report::{plan as plan_report, repair as report, undo as undo_report};

pub(crate) trait Terminal {
    /// A terminal that has gone away must not stop a repair half way, so this cannot fail.
    fn say(&self, text: &str);
    fn complain(&self, text: &str);
    /// The last thing before the first change.
    fn confirm(&self, question: &str) -> Result<(), CommandError>;
}

pub(crate) fn repair<C: Channel>(
    coordinator: &mut Coordinator<C>,
    request: &Request,
    patience: Duration,
    terminal: &dyn Terminal,
) -> Result<Outcome, Failure> {
    // At boot a lease, the container runtime and the other members may all come late.
    let mut said = String::new();
    let patience = if request.is_unattended {
        patience
    } else {
        Duration::ZERO
    };
    let work = retry(patience, || {
        let attempt = coordinator.prepare(request);
        if let Err(error) = &attempt
            && request.is_unattended
            && error.to_string() != said
        {
            said = error.to_string();
            let waiting = format!("waiting, with nothing changed: {said}");
            terminal.say(&report::progress(&RepairEvent::Caution(waiting)));
        }
        attempt
    })?;
    let prepared = match work {
        Work::Ready(prepared) => prepared,
        Work::NotMoved => {
            coordinator.close()?;
            terminal.say("This node has not moved, so nothing is changed.\n");
            return Ok(Outcome::Clean);
        }
        Work::None(plan) => {
            if plan.unproven.is_none() {
                coordinator.close()?;
            }
            return without_steps(&plan, terminal);
        }
    };
    terminal.say(&report::prepared(&prepared, &coordinator.reach));
    if prepared.first.1 != Beginning::AlreadyDone {
        terminal.confirm(&report::question_for(&prepared))?;
    }
    let outcome = coordinator.run(&prepared)?;
    let command: report::Command = &|flags| coordinator.command(flags);
    match outcome {
        RunOutcome::Finished(finished) => {
            let ending = report::ending(&prepared.repair, &finished, &coordinator.reach, command);
            terminal.say(&ending);
            let is_met = finished.broken.is_empty()
                && finished.down.is_empty()
                && finished.unpatched.is_empty()
                && !finished.leaves_steps_by_hand();
            Ok(Outcome::clean_if(is_met))
        }
        RunOutcome::Stopped(stopped) => {
            for line in report::stopped(&stopped, &prepared.repair.flags(), command) {
                terminal.complain(&line);
            }
            Ok(Outcome::Findings)
        }
    }
}

fn without_steps(plan: &Plan, terminal: &dyn Terminal) -> Result<Outcome, Failure> {
    if let Some(reason) = &plan.unproven {
        terminal.say(&plan_report::whole(plan));
        return Err(RepairError::Unproven(reason.clone()).into());
    }
    terminal.say(&plan_report::nothing_here(plan));
    let is_broken =
        plan.procedures.is_empty() && plan.leftovers.iter().any(|leftover| leftover.is_broken);
    Ok(Outcome::clean_if(!is_broken))
}

pub(crate) fn undo<C: Channel>(
    coordinator: &mut Coordinator<C>,
    is_forced: bool,
    terminal: &dyn Terminal,
) -> Result<Outcome, Failure> {
    let reversal = coordinator.prepare_undo()?;
    terminal.say(&undo_report::reversal(&reversal, is_forced));
    if !reversal.hazards.is_empty() && !is_forced {
        return Err(Refusal::NeedsForce {
            hazards: reversal.hazards,
            force: coordinator.command(" --undo --force"),
        }
        .into());
    }
    terminal.confirm("Undo it?")?;
    let complaints = match coordinator.undo(&reversal) {
        UndoOutcome::Undone => {
            terminal.say(&undo_report::undone(&reversal));
            return Ok(Outcome::Clean);
        }
        UndoOutcome::NotServing(reason) => {
            vec![reason, undo_report::not_serving(&coordinator.command(""))]
        }
        UndoOutcome::Stopped(stopped) => vec![
            stopped.reason,
            undo_report::stopped(&|flags| coordinator.command(flags)),
        ],
    };
    for line in complaints {
        terminal.complain(&line);
    }
    Ok(Outcome::Findings)
}

pub(crate) fn abandon<C: Channel>(
    coordinator: &mut Coordinator<C>,
    terminal: &dyn Terminal,
) -> Result<Outcome, Failure> {
    let Some(repair) = coordinator.prepare_abandon()? else {
        coordinator.close()?;
        terminal.say("No repair is unfinished, so there is none to close.\n");
        return Ok(Outcome::Clean);
    };
    terminal.say(&undo_report::abandoning(&repair));
    terminal.confirm("Close it?")?;
    if let Err(error) = coordinator.abandon_unfinished() {
        terminal.complain(&format!(
            "{error}. See to that, and run {} again",
            coordinator.command(" --abandon")
        ));
        return Ok(Outcome::Findings);
    }
    terminal.say(&undo_report::abandoned(&repair, &|flags| {
        coordinator.command(flags)
    }));
    Ok(Outcome::Clean)
}
