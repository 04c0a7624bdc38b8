//! `kdoctor plan`, the dry run of `kdoctor repair`.

use super::Outcome;
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, print};
use crate::audit::{self, Audit, Config, Options};
use crate::cluster::GivenMove;
use crate::fix::{RepositoryFix, is_of_repository};
use crate::repair::{Endpoint, Plan, Request, San, survey};
use crate::report::plan::{self as report, NextStep};
use crate::rules::Catalogue;

#[derive(clap::Args)]
pub(super) struct PlanArguments {
    #[command(flatten)]
    inputs: InputArguments,
    #[command(flatten)]
    answers: AnswerArguments,
}

#[derive(clap::Args)]
pub(super) struct AnswerArguments {
    /// This node's host was renamed, and is no clone of it; may be repeated
    #[arg(long, value_name = "NODE")]
    renamed: Vec<String>,
    /// Keep this node's etcd data, where the members hold different histories
    #[arg(long, value_name = "NODE")]
    etcd_from: Option<String>,
    /// This control plane, or its etcd data, is gone for good: go on without it; may be repeated
    #[arg(long, value_name = "NODE")]
    without: Vec<String>,
    /// Have the cluster's clients dial this name or virtual IP, which must already lead to the API
    #[arg(long, value_name = "HOST[:PORT]")]
    endpoint: Option<Endpoint>,
    /// Add this name or address to the API server's certificate, for good; may be repeated
    #[arg(long = "add-san", value_name = "NAME")]
    sans: Vec<San>,
    /// Make the cluster stop depending on its addresses
    #[arg(long)]
    prevent: bool,
}

impl AnswerArguments {
    pub(super) fn request(&self, moves: &[GivenMove]) -> Request {
        Request {
            moves: moves.to_vec(),
            renamed: self.renamed.clone(),
            etcd_from: self.etcd_from.clone(),
            without: self.without.clone(),
            endpoint: self.endpoint.clone(),
            sans: self.sans.clone(),
            prevents: self.prevent,
            ..Request::default()
        }
    }
}

/// Scans the inputs for a plan. Ignores do not apply: a repair that leaves a place out does not work.
pub(super) fn scan<'r>(
    inputs: &InputArguments,
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, CommandError> {
    let audit = audit::run(options, catalogue, config)?;
    inputs.require_read(&audit)?;
    for notice in &audit.notices {
        complain(notice);
    }
    Ok(audit)
}

pub(super) fn run(arguments: &PlanArguments) -> Result<Outcome, CommandError> {
    let (options, catalogue, config) = arguments.inputs.load()?;
    let mut audit = scan(&arguments.inputs, &options, &catalogue, &config)?;
    // The moves are among the inputs' own flags.
    let request = arguments.answers.request(&[]);
    let repeated = arguments.inputs.repeated();
    if is_of_repository(&audit) && !request.asks_for_change() {
        audit.configure(&config);
        let fix = RepositoryFix::of(&audit);
        print(&crate::report::fix::planned(&fix, &repeated))?;
        return Ok(Outcome::Clean);
    }
    let plans = audit
        .clusters
        .iter()
        .map(|judged| Plan::repair(&survey(judged, &request), None));
    let plans = plans.collect::<Result<Vec<_>, _>>()?;
    let repeated = repeated + &request.flags();
    let mut next_step = NextStep::Repair(&repeated);
    if arguments.inputs.remote.is_given() {
        next_step = NextStep::RepairFromHere(&repeated);
    }
    let pages: Vec<String> = plans
        .iter()
        .map(|plan| report::repair(plan, next_step))
        .collect();
    print(&pages.join("\n"))?;
    Ok(Outcome::Clean)
}
