//! `kdoctor plan`, the dry run of `kdoctor repair`.

use super::Outcome;
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, print};
use crate::audit::{self, Audit, Config, Options};
use crate::fix::{RepositoryFix, is_of_repository};
use crate::repair::{Answers, Endpoint, Plan, RepairError, RepairInput, San, survey};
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
    pub(super) fn survey(
        &self,
        inputs: &InputArguments,
        options: &Options,
        catalogue: &Catalogue,
        config: &Config,
    ) -> Result<Vec<RepairInput>, CommandError> {
        Ok(self.repair_inputs(&scan(inputs, options, catalogue, config)?))
    }

    fn repair_inputs(&self, audit: &Audit) -> Vec<RepairInput> {
        let answers = Answers {
            endpoint: self.endpoint.clone(),
            sans: self.sans.clone(),
            prevents: self.prevent,
            is_unattended: false,
            renamed: self.renamed.clone(),
            without: self.without.clone(),
            etcd_from: self.etcd_from.clone(),
        };
        audit
            .clusters
            .iter()
            .map(|judged| survey(judged, &answers))
            .collect()
    }

    pub(super) fn asks_for_change(&self) -> bool {
        self.endpoint.is_some() || !self.sans.is_empty() || self.prevent
    }

    /// These arguments as a shell takes them, each after a space.
    fn repeated(&self) -> String {
        let mut flags: Vec<(&str, String)> = Vec::new();
        flags.extend(self.renamed.iter().map(|node| ("--renamed", node.clone())));
        flags.extend(
            self.etcd_from
                .iter()
                .map(|node| ("--etcd-from", node.clone())),
        );
        flags.extend(
            self.endpoint
                .iter()
                .map(|endpoint| ("--endpoint", endpoint.to_string())),
        );
        flags.extend(self.sans.iter().map(|san| ("--add-san", san.to_string())));
        let words = flags
            .iter()
            .map(|(flag, value)| format!(" {flag} {}", crate::quote::word(value)));
        words
            .chain(self.prevent.then(|| " --prevent".to_owned()))
            .collect()
    }
}

/// How a repair ends that has nothing to run here.
pub(super) fn without_a_part(plan: &Plan) -> Result<Outcome, CommandError> {
    if let Some(reason) = &plan.unproven {
        print(&report::whole(plan))?;
        return Err(RepairError::Unproven(reason.clone()).into());
    }
    print(&report::nothing_here(plan))?;
    let is_broken =
        plan.procedures.is_empty() && plan.leftovers.iter().any(|leftover| leftover.is_broken);
    Ok(if is_broken {
        Outcome::Findings
    } else {
        Outcome::Clean
    })
}

/// Scans the inputs for a plan. Ignores do not apply: a repair that leaves a place out does not work.
fn scan<'r>(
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
    if is_of_repository(&audit) && !arguments.answers.asks_for_change() {
        audit.configure(&config);
        let fix = RepositoryFix::of(&audit);
        print(&crate::report::fix::planned(
            &fix,
            &arguments.inputs.repeated(),
        ))?;
        return Ok(Outcome::Clean);
    }
    let repair_inputs = arguments.answers.repair_inputs(&audit);
    let plans = repair_inputs.iter().map(|input| Plan::repair(input, None));
    let plans = plans.collect::<Result<Vec<_>, _>>()?;
    let repeated = arguments.inputs.repeated() + &arguments.answers.repeated();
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
