//! One whole scan: read, group, judge, then hide what the configuration and the baseline say to.

mod baseline;
mod bundle;
mod config;
pub(crate) mod examples;
mod fingerprint;
mod ignores;
mod paths;
mod read;
mod verdict;

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;

pub(crate) use baseline::Baseline;
pub(crate) use bundle::{Bundle, Entry};
pub(crate) use config::{Config, ConfigSpec};
pub(crate) use ignores::Hidden;
pub(crate) use paths::Repository;
pub(crate) use verdict::{Answer, Verdict};

use crate::cluster::{Cluster, Move};
use crate::input::{Inputs, Interface, Request, Unread, discover};
use crate::rules::{self, Catalogue, Finding, Level, MissingInput, Rule, State, When};

/// What to scan, and what to assume.
#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) addresses: Vec<Interface>,
    pub(crate) hostname: Option<String>,
    pub(crate) moves: Vec<Move>,
    pub(crate) kubectl: bool,
    pub(crate) skips_etcd: bool,
}

/// One cluster with all that the rules say of it.
#[derive(Debug)]
pub(crate) struct Judged<'r> {
    pub(crate) cluster: Cluster,
    /// The gravest first, then by place.
    pub(crate) findings: Vec<Finding<'r>>,
    pub(crate) unchecked: Vec<(&'r Rule, MissingInput)>,
    /// From every finding, whether it is hidden later or not.
    pub(crate) verdict: Verdict,
}

#[derive(Debug, Default)]
pub(crate) struct Audit<'r> {
    pub(crate) clusters: Vec<Judged<'r>>,
    pub(crate) unread: Vec<Unread>,
    /// Whether any input was Kubernetes configuration.
    pub(crate) is_recognised: bool,
    pub(crate) hidden: Hidden,
    /// Things about the request itself that the user should hear.
    pub(crate) notices: Vec<String>,
    pub(crate) repository: Repository,
}

/// Every finding of the input, none hidden.
pub(crate) fn run<'r>(
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, String> {
    let markers = catalogue.layouts.markers();
    let excluded = |path: &str| config.excludes(path);
    let excluded = config.has_excludes().then_some(&excluded as _);
    let request = Request {
        paths: &options.paths,
        root: None,
        kubectl: options.kubectl,
        markers: &markers,
        excluded,
    };
    examine(discover(&request), options, catalogue, config)
}

pub(crate) fn examine<'r>(
    inputs: Inputs,
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, String> {
    let mut audit = Audit {
        repository: Repository::around(&options.paths),
        ..Audit::default()
    };
    let clusters = read::clusters(inputs, options, &catalogue.layouts, config, &mut audit)?;
    let is_alone = clusters.len() == 1;
    let judge = |mut cluster: Cluster| {
        cluster.conclude(&catalogue.layouts, &config.declared, &options.moves);
        let (mut findings, mut unchecked) = rules::judge(&cluster, catalogue);
        findings.par_sort_by(|a, b| order(a).cmp(&order(b)));
        findings.dedup_by(|a, b| order(a) == order(b));
        unchecked.sort_by_key(|(rule, need)| (*need, &rule.id));
        let is_unread = |unread: &Unread| {
            unread.reason != crate::layout::TEMPLATE
                && (is_alone || unread.path.starts_with(&cluster.name))
        };
        let verdict = Verdict::of(
            &cluster,
            &findings,
            &unchecked,
            audit.unread.iter().any(is_unread),
        );
        Judged {
            cluster,
            findings,
            unchecked,
            verdict,
        }
    };
    audit.clusters = clusters.into_par_iter().map(judge).collect();
    let is_recognised = audit
        .findings()
        .any(|(_, finding)| finding.state != State::Unclassified);
    audit.is_recognised |= is_recognised;
    read::name_clusters(&mut audit.clusters);
    fingerprint::assign(&mut audit.clusters, &audit.repository);
    for change in &options.moves {
        let is_known = |judged: &Judged| {
            judged
                .cluster
                .former(change.old)
                .is_some_and(|(node, _)| node.is_some())
        };
        if !audit.clusters.iter().any(is_known)
            && audit
                .findings()
                .all(|(_, finding)| finding.ip() != Some(change.old))
        {
            audit.notices.push(format!(
                "--move changes nothing: {} is nowhere in the input",
                change.old
            ));
        }
    }
    Ok(audit)
}

fn order<'a>(finding: &'a Finding) -> impl Ord + 'a {
    let place = finding.place();
    (
        finding.state,
        &place.source.path,
        place.span.start,
        &place.object,
        &place.field,
        &finding.rule.id,
        &finding.value,
        finding.node,
    )
}

impl<'r> Audit<'r> {
    pub(crate) fn findings(&self) -> impl Iterator<Item = (&Cluster, &Finding<'r>)> {
        self.clusters.iter().flat_map(|judged| {
            judged
                .findings
                .iter()
                .map(|finding| (&judged.cluster, finding))
        })
    }

    /// Keeps only what matters for one of the events.
    pub(crate) fn narrow(&mut self, events: &[When]) {
        let matters =
            |when: &[When]| events.is_empty() || when.iter().any(|event| events.contains(event));
        for judged in &mut self.clusters {
            judged.findings.retain(|finding| matters(finding.when));
            judged.unchecked.retain(|(rule, _)| matters(&rule.when));
        }
    }

    /// The inputs that any cluster lacks.
    pub(crate) fn needs(&self) -> BTreeSet<MissingInput> {
        self.clusters
            .iter()
            .flat_map(|judged| &judged.unchecked)
            .map(|(_, need)| *need)
            .collect()
    }

    pub(crate) fn count(&self, level: Level) -> usize {
        self.findings()
            .filter(|(_, finding)| finding.level == level)
            .count()
    }

    /// Whether nothing was recognised, or a file that a verdict rests on was not read.
    pub(crate) fn has_failed(&self) -> bool {
        !self.is_recognised || self.unread.iter().any(|unread| unread.needed)
    }
}
