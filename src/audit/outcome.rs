//! The result of a scan, which every report and the repair read.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::Serialize;

use super::paths::Repository;
use super::verdict::{Verdict, overlaps, stops_an_upgrade};
use crate::cluster::Cluster;
use crate::input::Unread;
use crate::links::Links;
use crate::rules::{Finding, Level, MissingInput, Rule, State, When};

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

    pub(crate) fn drop_unclassified_notes(&mut self) {
        for judged in &mut self.clusters {
            judged.findings.retain(|finding| {
                finding.state != State::Unclassified || finding.level != Level::Note
            });
        }
    }

    /// The inputs that any cluster lacks.
    pub(crate) fn needs(&self) -> BTreeSet<MissingInput> {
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
}
