//! `kdoctor repair`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Outcome;
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, print};
use super::plan::AnswerArguments;
use crate::audit::Options;
use crate::repair::{
    Beginning, Executor, Job, RepairError, Scanner, Surroundings, ThisMachine, Turn,
};
use crate::report::{plan as plan_report, repair as report};

/// The kubelet may wait five minutes before it starts a container that has kept crashing.
const USUAL_PATIENCE: u64 = 360;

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
    /// This node's turn in a plan, as a script from `plan --scripts` carries it
    #[arg(long, value_name = "FILE", hide = true, conflicts_with = "paths")]
    turn: Option<PathBuf>,
}

/// What there is to do, once every check has passed.
enum Work {
    Job(Box<Job>),
    /// Nothing on this node. The text has been printed.
    None(Outcome),
}

/// An error from here is a refusal, and nothing has changed. Once a change has begun, a failure is an [`Outcome`].
pub(super) fn run(arguments: &RepairArguments) -> Result<Outcome, CommandError> {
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
    let turn = arguments.turn.as_deref().map(read_turn).transpose()?;
    if arguments.undo {
        return undo(arguments, &executor, turn.as_ref());
    }
    let work = match &turn {
        Some(turn) => Work::Job(Box::new(executor.prepare(turn)?)),
        None => find_work(arguments, &options, scanner, &executor)?,
    };
    match work {
        Work::Job(job) => carry_out(arguments, &executor, *job),
        Work::None(outcome) => Ok(outcome),
    }
}

fn read_turn(path: &Path) -> Result<Turn, CommandError> {
    let json = std::fs::read(path).map_err(|error| CommandError::Read {
        path: path.into(),
        error,
    })?;
    Ok(Turn::parse(&json)?)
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
        && let Some(job) = executor.interrupted()?
    {
        return Ok(Work::Job(Box::new(job)));
    }
    let situations = arguments.answers.survey(
        &arguments.inputs,
        options,
        scanner.catalogue,
        scanner.config,
    )?;
    let [situation] = &situations[..] else {
        return Err(RepairError::SeveralClusters.into());
    };
    let plan = executor.plan(situation)?;
    let Some(turn) = executor.next_turn(situation, &plan)? else {
        print(&plan_report::nothing_here(&plan))?;
        let is_broken =
            plan.stages.is_empty() && plan.leftovers.iter().any(|leftover| leftover.is_broken);
        return Ok(Work::None(if is_broken {
            Outcome::Findings
        } else {
            Outcome::Clean
        }));
    };
    let job = executor.prepare(turn)?;
    print(&plan_report::overview(&plan))?;
    Ok(Work::Job(Box::new(job)))
}

fn carry_out(
    arguments: &RepairArguments,
    executor: &Executor,
    job: Job,
) -> Result<Outcome, CommandError> {
    print(&report::job(&job))?;
    if job.start != Beginning::AlreadyDone {
        confirm(arguments, &format!("Repair {}?", job.stage.site.name))?;
    }
    let stage = job.stage.clone();
    match executor.run(job) {
        Ok(ending) => {
            print(&report::ending(&stage, &ending)).ok();
            Ok(if ending.broken.is_empty() {
                Outcome::Clean
            } else {
                Outcome::Findings
            })
        }
        Err(error) => {
            complain(&error.to_string());
            complain(&report::stopped(&stage));
            Ok(Outcome::Findings)
        }
    }
}

fn undo(
    arguments: &RepairArguments,
    executor: &Executor,
    turn: Option<&Turn>,
) -> Result<Outcome, CommandError> {
    let reversal = executor.prepare_undo(turn)?;
    print(&report::reversal(&reversal))?;
    confirm(arguments, "Undo it?")?;
    if let Err(error) = executor.undo(reversal) {
        complain(&error.to_string());
        return Ok(Outcome::Findings);
    }
    print("\nThe repair is undone.\n").ok();
    Ok(Outcome::Clean)
}

fn confirm(arguments: &RepairArguments, question: &str) -> Result<(), CommandError> {
    if arguments.yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(CommandError::NobodyToAsk);
    }
    print(&report::question(question))?;
    let mut answer = String::new();
    io::stdin()
        .read_line(&mut answer)
        .map_err(|error| CommandError::Stdin(error.into()))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(CommandError::Declined),
    }
}
