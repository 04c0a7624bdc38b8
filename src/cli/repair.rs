//! `kdoctor repair`.

use std::time::Duration;

use super::Outcome;
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, confirm, print};
use super::plan::{AnswerArguments, without_a_part};
use super::repair_nodes::NodesRepair;
use crate::audit::Options;
use crate::repair::{
    Beginning, CheckedProcedure, Executor, RepairError, Scanner, Surroundings, ThisMachine,
};
use crate::report::{plan as plan_report, repair as report};

/// The kubelet may wait five minutes before it starts a container that has kept crashing.
const USUAL_PATIENCE: u64 = 360;

const NOT_WITH_THE_SERVICE: [&str; 8] = [
    "paths", "nodes", "kind", "moves", "endpoint", "sans", "prevent", "undo",
];

#[derive(clap::Args)]
pub(super) struct RepairArguments {
    #[command(flatten)]
    inputs: InputArguments,
    #[command(flatten)]
    answers: AnswerArguments,
    /// Do not ask; required without a terminal
    #[arg(long, short)]
    yes: bool,
    /// Take back this node's last repair
    #[arg(long)]
    undo: bool,
    /// Give up a wait after this long
    #[arg(long, value_name = "SECONDS", env = "KDOCTOR_WAIT", default_value_t = USUAL_PATIENCE)]
    wait: u64,
    /// Install a systemd unit that repairs this node at each boot, when its new address is certain
    #[arg(long, conflicts_with_all = NOT_WITH_THE_SERVICE)]
    install_service: bool,
    /// Remove that unit
    #[arg(long, conflicts_with_all = NOT_WITH_THE_SERVICE, conflicts_with = "install_service")]
    remove_service: bool,
    /// What that unit runs
    #[arg(long, hide = true, conflicts_with_all = NOT_WITH_THE_SERVICE)]
    at_boot: bool,
}

/// What there is to do, once every check has passed.
enum Work {
    CheckedProcedure(Box<CheckedProcedure>),
    /// Nothing on this node. The text has been printed.
    None(Outcome),
}

/// An error from here is a refusal, and nothing has changed. Once a change has begun, a failure is an [`Outcome`].
pub(super) fn run(arguments: &RepairArguments) -> Result<Outcome, CommandError> {
    if arguments.inputs.remote.is_given() {
        let repair = NodesRepair {
            inputs: &arguments.inputs,
            answers: &arguments.answers,
            is_confirmed: arguments.yes,
            patience: arguments.wait,
        };
        return repair.run(arguments.undo);
    }
    let machine = ThisMachine::as_root()?;
    let (options, catalogue, config) = arguments.inputs.load()?;
    let around = Surroundings {
        system: &machine,
        patience: Duration::from_secs(arguments.wait),
        // A terminal that has gone away must not stop a repair half way.
        progress: &|progress| drop(print(&report::progress(&progress))),
    };
    let scanner = Scanner {
        catalogue: &catalogue,
        config: &config,
        skips_etcd: options.skips_etcd,
    };
    let executor = Executor::new(around, scanner)?;
    if arguments.install_service || arguments.remove_service {
        return change_service(arguments, &executor);
    }
    if arguments.undo {
        return undo(arguments, &executor);
    }
    let work = if !arguments.at_boot {
        find_work(arguments, &options, scanner, &executor)?
    } else if let Some(checked) = executor.checked_at_boot()? {
        Work::CheckedProcedure(Box::new(checked))
    } else {
        print("This node has not moved, so nothing is changed.\n")?;
        Work::None(Outcome::Clean)
    };
    match work {
        Work::CheckedProcedure(checked) => carry_out(arguments, &executor, *checked),
        Work::None(outcome) => Ok(outcome),
    }
}

fn change_service(
    arguments: &RepairArguments,
    executor: &Executor,
) -> Result<Outcome, CommandError> {
    let said = if arguments.remove_service {
        executor.remove_service()?
    } else {
        let program = std::env::current_exe().map_err(|error| CommandError::Read {
            path: "kdoctor's own program".into(),
            error,
        })?;
        executor.install_service(&program.to_string_lossy())?
    };
    print(&format!("{said}\n"))?;
    Ok(Outcome::Clean)
}

fn find_work(
    arguments: &RepairArguments,
    options: &Options,
    scanner: Scanner,
    executor: &Executor,
) -> Result<Work, CommandError> {
    // Half way through a repair the files no longer tell the whole story, and the journal does.
    if options.paths.is_empty()
        && options.moves.is_empty()
        && let Some(checked) = executor.interrupted()?
    {
        return Ok(Work::CheckedProcedure(Box::new(checked)));
    }
    let repair_inputs = arguments.answers.survey(
        &arguments.inputs,
        options,
        scanner.catalogue,
        scanner.config,
    )?;
    let [input] = &repair_inputs[..] else {
        return Err(RepairError::SeveralClusters.into());
    };
    let plan = executor.plan(input)?;
    let Some(part) = executor.next_part(input, &plan)? else {
        return Ok(Work::None(without_a_part(&plan)?));
    };
    let checked = executor.prepare(part)?;
    print(&plan_report::overview(&plan))?;
    print(&plan_report::by_hand(&plan))?;
    Ok(Work::CheckedProcedure(Box::new(checked)))
}

fn carry_out(
    arguments: &RepairArguments,
    executor: &Executor,
    checked: CheckedProcedure,
) -> Result<Outcome, CommandError> {
    print(&report::checked(&checked))?;
    if checked.start != Beginning::AlreadyDone && !arguments.at_boot {
        confirm(
            arguments.yes,
            &format!("Repair {}?", checked.procedure.info.name),
        )?;
    }
    let procedure = checked.procedure.clone();
    match executor.run(checked) {
        Ok(ending) => {
            print(&report::ending(&procedure, &ending)).ok();
            Ok(if ending.broken.is_empty() {
                Outcome::Clean
            } else {
                Outcome::Findings
            })
        }
        Err(error) => {
            complain(&error.to_string());
            complain(&report::stopped(&procedure));
            Ok(Outcome::Findings)
        }
    }
}

fn undo(arguments: &RepairArguments, executor: &Executor) -> Result<Outcome, CommandError> {
    let reversal = executor.prepare_undo()?;
    print(&report::reversal(&reversal.summary()))?;
    confirm(arguments.yes, "Undo it?")?;
    if let Err(error) = executor.undo(reversal) {
        complain(&error.to_string());
        return Ok(Outcome::Findings);
    }
    print(report::UNDONE).ok();
    Ok(Outcome::Clean)
}
