//! One whole scan: read, group, judge, then hide what the configuration and the baseline say to.
//!
//! [`run`] does the first three, and gives an [`Audit`] with every finding. Hiding is a separate step, since verdicts
//! and repairs must not depend on what a team has chosen to ignore.

mod baseline;
mod blame;
mod config;
mod config_spec;
#[cfg(test)]
mod cuts;
pub(crate) mod examples;
mod fingerprint;
mod ignore_index;
mod ignores;
mod inherited;
mod live;
mod loose;
mod options;
mod outcome;
mod past;
mod paths;
mod read;
mod shared_files;
mod verdict;

use foldhash::HashMap;
use rayon::prelude::*;

pub(crate) use baseline::{Baseline, BaselineError};
pub(crate) use config::{Config, ConfigError};
pub(crate) use config_spec::ConfigSpec;
pub(crate) use live::Tester;
pub(crate) use options::{AuditError, Options};
pub(crate) use outcome::{Audit, Hidden, Judged};
pub(crate) use paths::Repository;
pub(crate) use verdict::{Answer, Verdict};

use self::verdict::Grounds;
use crate::cluster::{Cluster, GivenMove};
use crate::input::{Exclusion, Inputs, KindsToFetch, Request, discover, discover_at};
use crate::links::{Clock, Links};
use crate::read::Reading;
use crate::repository::since::{self, short_name};
use crate::rules::{self, Catalogue, Finding, Level, MissingInput, Rule};
use crate::upgrade;

/// Every finding of the input, none hidden.
pub(crate) fn run<'r>(
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, AuditError> {
    run_testing(options, None, catalogue, config)
}

/// [`run`], which with a `tester` also has the nodes dial their links.
pub(crate) fn run_testing<'r>(
    options: &Options,
    tester: Option<Tester>,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, AuditError> {
    let wanted = options.kubectl.then(|| catalogue.wanted());
    let request = Request {
        paths: &options.paths,
        fetched: &options.fetched,
        root: None,
        only_tracked: options.only_tracked,
        kubectl: wanted.as_ref().map(|wanted| wanted as &dyn KindsToFetch),
        landmarks: catalogue.layouts.landmarks(),
        excluded: Exclusion(Some(&|path| config.excludes(path))),
    };
    let Some(revision) = &options.since else {
        return examine_since(None, tester, discover(&request), options, catalogue, config);
    };
    let past = discover_at(&request, revision)?;
    let before = examine(past.inputs, &Options::default(), catalogue, config)?;
    let inputs = discover(&request);
    let mut audit = examine_since(Some(&before), None, inputs, options, catalogue, config)?;
    past::account(&mut audit, &before, past.uncompared);
    Ok(audit)
}

/// [`run`] for inputs that have been discovered already.
pub(crate) fn examine<'r>(
    inputs: Inputs,
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, AuditError> {
    examine_since(None, None, inputs, options, catalogue, config)
}

pub(crate) fn examine_testing<'r>(
    inputs: Inputs,
    tester: Option<Tester>,
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, AuditError> {
    examine_since(None, tester, inputs, options, catalogue, config)
}

/// `before` is the audit of the same paths at the revision of `--since`.
fn examine_since<'r>(
    before: Option<&Audit>,
    tester: Option<Tester>,
    inputs: Inputs,
    options: &Options,
    catalogue: &'r Catalogue,
    config: &Config,
) -> Result<Audit<'r>, AuditError> {
    let hidden = Hidden {
        excluded: inputs.excluded,
        ..Hidden::default()
    };
    let reading = Reading {
        layouts: &catalogue.layouts,
        wanted: &catalogue.wanted(),
        etcd: !options.skips_etcd,
        keeps_files: false,
        excluded: Exclusion(Some(&|path| config.excludes(path))),
        progress: options.progress,
    };
    let gathered = read::gather(inputs, &reading, config);
    let mut clusters = gathered.clusters;
    read::describe_node(&mut clusters, options)?;
    for cluster in &mut clusters {
        for range in &options.own_ranges {
            cluster.book.pods.insert(*range);
        }
    }
    let have_unread = gathered.paths.have_unread(&clusters, &gathered.unread);
    clusters
        .par_iter_mut()
        .for_each(|cluster| cluster.conclude(&catalogue.layouts, &config.declared, &options.moves));
    if let Some(before) = before {
        let old: Vec<_> = before.rosters().collect();
        let mut new: Vec<_> = clusters
            .iter_mut()
            .map(|cluster| &mut cluster.roster)
            .collect();
        since::compare(&old, &mut new);
    }
    for cluster in &mut clusters {
        for (old, new) in &options.renames {
            let names = &mut cluster.roster.change.names;
            names.insert(short_name(old).into(), Some(new.into()));
        }
    }
    let clock = Clock::from_environment(!options.fetched.is_empty())?;
    if let Some(tester) = tester {
        live::test(&mut clusters, &catalogue.layouts, clock, tester)?;
    }
    let mut found: Vec<_> = clusters
        .into_par_iter()
        .map(|cluster| find(cluster, catalogue, clock))
        .collect();
    shared_files::report_once(&mut found);
    let clusters = found.into_par_iter().zip(have_unread);
    let mut audit = Audit {
        clusters: clusters
            .map(|(found, has_unread)| judge(found, has_unread))
            .collect(),
        unread: gathered.unread,
        is_recognised: gathered.is_recognised,
        hidden,
        notices: Vec::new(),
        repository: Repository::around(&options.paths),
        is_of_change: before.is_some(),
        ..Audit::default()
    };
    // A file that a rule knows is recognised, even if no layout knows it.
    let is_known_to_rules = audit
        .findings()
        .any(|(_, finding)| !finding.is_known_to_no_rule());
    audit.is_recognised |= is_known_to_rules;
    // A gate must not stop a repository that has nothing for it yet.
    let is_repository =
        before.is_some() || options.paths.iter().any(|path| path.join(".git").exists());
    audit.has_nothing_to_check = is_repository
        && !audit.is_recognised
        && audit
            .findings()
            .all(|(_, finding)| finding.level == Level::Note);
    audit.is_recognised |= is_repository;
    name_clusters(&mut audit.clusters);
    fingerprint::assign(&mut audit.clusters, &audit.repository);
    if let Some(before) = before {
        audit.inherited = inherited::fingerprints(before, &audit);
    }
    for change in &options.moves {
        if !mentions(&audit, *change) {
            let (old, _) = change.texts();
            let notice = format!("--move changes nothing: {old} is nowhere in the input");
            audit.notices.push(notice);
        }
    }
    for (old, _) in &options.renames {
        let is_it = |finding: &Finding| {
            finding
                .value
                .as_ref()
                .is_some_and(|host| short_name(&host.to_string()) == short_name(old))
        };
        if !audit.findings().any(|(_, finding)| is_it(finding)) {
            audit.notices.push(format!(
                "--move changes nothing: no volume or workload is tied to {old}"
            ));
        }
    }
    Ok(audit)
}

/// What the rules say of a cluster, before its verdicts are drawn from that.
struct ClusterFindings<'r> {
    cluster: Cluster,
    links: Links<'r>,
    findings: Vec<Finding<'r>>,
    unchecked: Vec<(&'r Rule, MissingInput)>,
}

fn find(mut cluster: Cluster, catalogue: &Catalogue, clock: Clock) -> ClusterFindings<'_> {
    let packed = cluster.shared.take_packed();
    let mut links = Links::of(&cluster, &catalogue.layouts, clock);
    let edits = upgrade::dropped_edits(&cluster, &catalogue.layouts, clock, &links);
    let (mut findings, mut unchecked) =
        rules::judge(&cluster, packed, catalogue, &mut links, &edits);
    verdict::settle_by_links(&cluster, &links, &mut unchecked);
    // A stable sort would need as much room again. The level decides which of two equal findings stays.
    findings.par_sort_unstable_by(|a, b| order(a).cmp(&order(b)).then(a.level.cmp(&b.level)));
    findings.dedup_by(|a, b| order(a) == order(b));
    unchecked.sort_by_key(|(rule, input)| (*input, &rule.id));
    ClusterFindings {
        cluster,
        links,
        findings,
        unchecked,
    }
}

fn judge(found: ClusterFindings, has_unread: bool) -> Judged {
    let grounds = Grounds {
        cluster: &found.cluster,
        links: &found.links,
        findings: &found.findings,
        unchecked: &found.unchecked,
        has_unread,
    };
    let verdict = grounds.verdict();
    tracing::debug!(
        findings = found.findings.len(),
        has_unread,
        ?verdict,
        "judged a cluster"
    );
    Judged {
        verdict,
        cluster: found.cluster,
        links: found.links,
        findings: found.findings,
        unchecked: found.unchecked,
    }
}

/// The order of findings in a report. It is total, so the number of threads never changes one.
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

/// Whether a moved address was some node's, or is in some finding.
fn mentions(audit: &Audit, change: GivenMove) -> bool {
    let (old, _) = change.sides();
    let nodes = audit
        .clusters
        .iter()
        .flat_map(|judged| &judged.cluster.nodes);
    let of_nodes = nodes.flat_map(|node| node.formers.keys().copied());
    let of_findings = audit.findings().filter_map(|(_, finding)| finding.ip());
    of_nodes.chain(of_findings).any(|ip| old.contains(ip))
}

/// A cluster goes by the path that its inputs share, or else by its first node. No two get the same name.
fn name_clusters(clusters: &mut [Judged]) {
    let mut uses: HashMap<String, usize> = HashMap::default();
    for Judged { cluster, .. } in clusters {
        if cluster.name.is_empty() {
            let mut names = cluster.nodes.iter().map(|node| &*node.name);
            let first = names.find(|name| !matches!(*name, "" | "/" | "."));
            cluster.name = first.unwrap_or("cluster").into();
        }
        let count = uses.entry(cluster.name.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            cluster.name = format!("{} ({count})", cluster.name);
        }
    }
}
