//! The result of a scan, which every report and the repair read.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::paths::Repository;
use super::verdict::{Verdict, overlaps, stops_an_upgrade};
use crate::cluster::Cluster;
use crate::input::Unread;
use crate::layout::Owner;
use crate::links::Links;
use crate::repository::Roster;
use crate::rules::{Finding, Level, MissingInput, Rule, State, When};

#[derive(Debug, Default)]
pub(crate) struct Audit<'r> {
    pub(crate) clusters: Vec<Judged<'r>>,
    pub(crate) unread: Vec<Unread>,
    /// Whether any input was Kubernetes configuration.
    pub(crate) is_recognised: bool,
    /// It is a git repository without any, which is no failure.
    pub(crate) has_nothing_to_check: bool,
    /// `--since` was given.
    pub(crate) is_of_change: bool,
    pub(crate) hidden: Hidden,
    /// Things about the request itself that the user should hear.
    pub(crate) notices: Vec<String>,
    pub(crate) repository: Repository,
    /// The fingerprints of the findings that were there at the revision of `--since` too.
    pub(super) inherited: HashSet<String>,
}

/// One cluster with all that the rules say of it.
#[derive(Debug)]
pub(crate) struct Judged<'r> {
    pub(crate) cluster: Cluster,
    pub(crate) links: Links<'r>,
    /// The gravest first, then by place.
    pub(crate) findings: Vec<Finding<'r>>,
    /// Each rule that could not run, with the input that it lacked.
    pub(crate) unchecked: Vec<(&'r Rule, MissingInput)>,
    /// From every finding, whether it is hidden later or not.
    pub(crate) verdict: Verdict,
}

/// What the report leaves out.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Hidden {
    pub(crate) ignored: usize,
    pub(crate) baselined: usize,
    /// Paths, not findings.
    pub(crate) excluded: usize,
    /// Ignores that hid nothing.
    pub(crate) unused_ignores: Vec<String>,
}

impl<'r> Audit<'r> {
    pub(crate) fn findings(&self) -> impl Iterator<Item = (&Cluster, &Finding<'r>)> {
        self.clusters.iter().flat_map(|judged| {
            let findings = judged.findings.iter();
            findings.map(|finding| (&judged.cluster, finding))
        })
    }

    pub(super) fn rosters(&self) -> impl Iterator<Item = &Roster> {
        self.clusters.iter().map(|judged| &judged.cluster.roster)
    }

    /// Keeps only what matters for one of the events; with none, everything.
    pub(crate) fn narrow(&mut self, events: &[When]) {
        if events.is_empty() {
            return;
        }
        for judged in &mut self.clusters {
            judged.findings.retain(|finding| {
                overlaps(finding.when, events)
                    || (events.contains(&When::Upgrade) && stops_an_upgrade(finding))
            });
            judged
                .unchecked
                .retain(|(rule, _)| overlaps(&rule.when, events));
        }
    }

    /// Whether it is of a repository alone, whose reviewer has no node to ask.
    pub(crate) fn is_of_files_alone(&self) -> bool {
        let mut clusters = self.clusters.iter().map(|judged| &judged.cluster);
        let has_written_files = self.rosters().any(|roster| !roster.files.is_empty());
        let has_only_loose_nodes = |cluster: &Cluster| {
            let mut machines = cluster.nodes.iter().map(|node| &node.machine);
            machines.all(|machine| {
                self.is_of_change && machine.as_ref().is_some_and(|machine| machine.is_loose)
            })
        };
        (has_written_files || self.is_of_change || self.has_nothing_to_check)
            && clusters.all(has_only_loose_nodes)
    }

    /// Keeps what deserves an alert that somebody has to dismiss. A repository's notes only list what it declares, and
    /// the places that use one outside server there make one alert.
    pub(crate) fn keep_alerts(&mut self) {
        for Judged {
            cluster, findings, ..
        } in &mut self.clusters
        {
            let written: HashSet<_> = cluster
                .roster
                .files
                .iter()
                .map(|file| file.source.id)
                .collect();
            let is_repository = !written.is_empty() && cluster.nodes.is_empty();
            let mut first_uses = HashMap::default();
            let mut kept: Vec<Finding> = Vec::new();
            for finding in findings.drain(..) {
                let is_written = is_repository || written.contains(&finding.place().source.id);
                let is_listing =
                    finding.state == State::Unclassified || (is_written && finding.stale.is_none());
                if finding.level == Level::Note && is_listing {
                    continue;
                }
                let server = finding.ip().filter(|ip| {
                    is_written && finding.is_live_pin() && cluster.roster.is(*ip, Owner::Storage)
                });
                match server.map(|ip| *first_uses.entry(ip).or_insert(kept.len())) {
                    Some(first) if first < kept.len() => {
                        kept[first].locations.extend(finding.locations)
                    }
                    _ => kept.push(finding),
                }
            }
            *findings = kept;
        }
    }

    /// The inputs that any cluster lacks, and that its reader could give.
    pub(crate) fn needs(&self) -> BTreeSet<MissingInput> {
        if self.is_of_files_alone() {
            return BTreeSet::new();
        }
        let unchecked = self.clusters.iter().flat_map(|judged| &judged.unchecked);
        unchecked.map(|(_, input)| *input).collect()
    }

    /// Whether `--since` shows that the change did not bring this finding, which then does not fail the scan.
    pub(crate) fn is_inherited(&self, finding: &Finding) -> bool {
        self.inherited.contains(finding.fingerprint.as_str())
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

    /// Whether no cluster's verdict is left open.
    pub(crate) fn has_every_verdict(&self) -> bool {
        self.clusters
            .iter()
            .all(|judged| judged.verdict.is_complete())
    }
}
