//! What a change of address still needs in a repository: the edits that the rules allow, and what is left for a person.
//!
//! `kdoctor plan` shows these, and `kdoctor fix` makes them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashSet;

use crate::audit::{Audit, Judged};
use crate::cluster::Cluster;
use crate::edit::{DiffLine, Editor, Refusal, Replacements, address_splice, diff};
use crate::input::{Place, Source};
use crate::rules::{Finding, Fix, State};

#[derive(Default)]
pub(crate) struct RepositoryFix {
    pub(crate) files: Vec<FileFix>,
    pub(crate) left: BTreeSet<LeftPlace>,
    /// What to know before the edited files reach a cluster.
    pub(crate) doubts: BTreeSet<String>,
}

pub(crate) struct FileFix {
    pub(crate) source: Arc<Source>,
    new_at: BTreeMap<usize, IpAddr>,
    pub(crate) diff: Vec<DiffLine>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LeftPlace {
    pub(crate) path: String,
    pub(crate) line: u32,
    pub(crate) advice: String,
}

/// Whether every input is a repository's, so that there is no node to run a command on.
pub(crate) fn is_of_repository(audit: &Audit) -> bool {
    let has_node = |judged: &Judged| {
        let mut nodes = judged.cluster.nodes.iter();
        nodes.any(|node| {
            node.is_complete
                || node
                    .machine
                    .as_ref()
                    .is_none_or(|machine| !machine.is_loose)
        })
    };
    has_repository(audit) && !audit.clusters.iter().any(has_node)
}

pub(crate) fn has_repository(audit: &Audit) -> bool {
    audit
        .clusters
        .iter()
        .any(|judged| !judged.cluster.roster.files.is_empty())
}

/// A comment may well mean the old address, and what the change did not bring is not its to mend.
fn is_due(audit: &Audit, finding: &Finding) -> bool {
    finding.needs_fixing() && finding.state != State::Harmless && !audit.is_inherited(finding)
}

/// The warnings that the change as a whole may stop the cluster, which no edit of an address removes.
pub(crate) fn doubts<'a>(audit: &'a Audit) -> impl Iterator<Item = (&'a Cluster, &'a Finding<'a>)> {
    let findings = audit.findings();
    findings.filter(|(_, finding)| {
        finding.may_stop && finding.is_suspect() && !audit.is_inherited(finding)
    })
}

pub(crate) fn has_edits(audit: &Audit) -> bool {
    is_of_repository(audit)
        && audit.findings().any(|(cluster, finding)| {
            is_due(audit, finding)
                && matches!(finding.repair(cluster, finding.place()), Fix::Replace(_))
        })
}

impl RepositoryFix {
    pub(crate) fn of(audit: &Audit) -> Self {
        // A node's files and an export are copies, and an edit of them would mend nothing.
        let rosters = audit
            .clusters
            .iter()
            .flat_map(|judged| &judged.cluster.roster.files);
        let editable: HashSet<&str> = rosters.map(|file| file.source.path.as_str()).collect();

        let mut files: BTreeMap<&str, FileFix> = BTreeMap::new();
        let mut not_edited: Vec<(&Place, String)> = Vec::new();
        for (cluster, finding) in audit
            .findings()
            .filter(|(_, finding)| is_due(audit, finding))
        {
            for place in &finding.locations {
                let source = &place.source;
                let new = match finding.repair(cluster, place) {
                    Fix::Replace(new) if editable.contains(source.path.as_str()) => new,
                    _ => {
                        not_edited.push((place, advice(finding, cluster)));
                        continue;
                    }
                };
                if let Err(refusal) = address_splice(&source.text, place.span.range(), new) {
                    not_edited.push((place, format!("Put {new} here yourself: {refusal}.")));
                    continue;
                }
                let file = files.entry(&source.path).or_insert_with(|| FileFix {
                    source: source.clone(),
                    new_at: BTreeMap::new(),
                    diff: Vec::new(),
                });
                file.new_at.insert(place.span.range().start, new);
            }
        }

        let mut fix = Self::default();
        for (place, advice) in not_edited {
            let file = files.get(place.source.path.as_str());
            if !file.is_some_and(|file| file.new_at.contains_key(&place.span.range().start)) {
                fix.left.insert(LeftPlace {
                    path: place.source.path.clone(),
                    line: place.start().line,
                    advice,
                });
            }
        }
        for (cluster, finding) in doubts(audit).filter(|_| !files.is_empty()) {
            fix.doubts.insert(advice(finding, cluster));
        }
        for mut file in files.into_values() {
            match file.edited(file.source.text.as_bytes()) {
                Ok(editor) => {
                    file.diff = diff(&file.source.text, editor.text());
                    fix.files.push(file);
                }
                Err(refusal) => fix.left.extend(file.left_because(&refusal.to_string())),
            }
        }
        fix
    }

    /// Adds the errors that a scan after the edits still finds, at places that are not listed yet.
    pub(crate) fn add_errors(&mut self, audit: &Audit) {
        let listed: BTreeSet<(String, u32)> = self
            .left
            .iter()
            .map(|left| (left.path.clone(), left.line))
            .collect();
        for (cluster, finding) in audit.findings() {
            let place = finding.place();
            let (path, line) = (place.source.path.clone(), place.start().line);
            let is_listed = listed.contains(&(path.clone(), line));
            if finding.is_broken() && !audit.is_inherited(finding) && !is_listed {
                let advice = advice(finding, cluster);
                self.left.insert(LeftPlace { path, line, advice });
            }
        }
    }
}

fn advice(finding: &Finding, cluster: &Cluster) -> String {
    let cure = Finding {
        rule: finding.repaired_as,
        ..finding.clone()
    }
    .fix(cluster);
    format!("{} {cure}", finding.message(cluster))
}

impl FileFix {
    /// `bytes` are the file as it is on the disk, which a byte order mark may set apart from the scanned text.
    pub(crate) fn edited(&self, bytes: &[u8]) -> Result<Editor, Refusal> {
        let mut editor = Editor::new(bytes);
        editor.replace(&Replacements::at_offsets(&self.source.text, &self.new_at))?;
        Ok(editor)
    }

    pub(crate) fn places(&self) -> usize {
        self.new_at.len()
    }

    pub(crate) fn left_because(&self, reason: &str) -> Vec<LeftPlace> {
        let left = |(offset, new): (&usize, &IpAddr)| LeftPlace {
            path: self.source.path.clone(),
            line: self.source.position(*offset as u32).line,
            advice: format!("Put {new} here yourself. The file was left alone: {reason}."),
        };
        self.new_at.iter().map(left).collect()
    }
}
