//! Sorts findings into the sections of the human report, so that each cause is told once.
//!
//! One changed address gives some twenty findings, and a fleet repeats them on every node. So findings are grouped by
//! their cause, and sections that say the same of different nodes are folded into one.

use std::collections::BTreeMap;
use std::mem;
use std::net::IpAddr;

use indexmap::IndexMap;

use crate::audit::Audit;
use crate::cluster::{Cluster, NodeId, RosterEntry};
use crate::rules::{Case, Finding, Level, State};

/// Up to this many stale addresses are each shown even if their sections read alike, since each has its own new value.
const STALE_SHOWN_APART: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SectionCause<'a> {
    /// An address that is proven out of date.
    Stale(IpAddr),
    /// One rule's findings that are about something other than a pinned address.
    Rule {
        id: &'a str,
        state: State,
        node: Option<NodeId>,
    },
    /// An address that works now.
    Pinned(IpAddr),
}

impl<'a> SectionCause<'a> {
    fn of(finding: &Finding<'a>) -> Self {
        match finding.ip() {
            Some(ip) if finding.stale.is_some() => Self::Stale(ip),
            Some(ip) if finding.is_live_pin() || !is_broken_or_fragile(finding) => Self::Pinned(ip),
            _ => Self::Rule {
                id: &finding.rule.id,
                state: finding.state,
                node: finding.node,
            },
        }
    }
}

pub(super) struct ReportSection<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) cause: SectionCause<'a>,
    /// The gravest first. Never empty.
    pub(super) findings: Vec<&'a Finding<'a>>,
    /// The nodes or addresses of the sections that were folded into this one.
    pub(super) alike: Vec<String>,
}

impl<'a> ReportSection<'a> {
    pub(super) fn level(&self) -> Level {
        self.findings[0].level
    }

    /// Its findings in groups that share one risk and one fix. No group is empty.
    pub(super) fn groups(&self) -> impl Iterator<Item = &[&'a Finding<'a>]> {
        self.findings
            .chunk_by(|a, b| WordingKey::of(a) == WordingKey::of(b))
    }

    /// What the repository says of the address, if this section is of a declared one that works.
    pub(super) fn declaration(&self) -> Option<RosterEntry<'a>> {
        match self.cause {
            SectionCause::Pinned(ip) => self.cluster.roster.of(ip).next(),
            SectionCause::Stale(_) | SectionCause::Rule { .. } => None,
        }
    }

    /// Whether it would only say that something outside the cluster is named once, as the table of addresses does.
    fn is_lone_declaration(&self) -> bool {
        let is_outside = self
            .declaration()
            .is_some_and(|entry| !entry.owner.is_of_cluster());
        is_outside && self.findings.len() == 1 && self.level() == Level::Note
    }

    /// Among sections of one level, a lower rank comes first.
    fn rank(&self) -> u8 {
        match self.cause {
            // An error that is about no address, such as a hidden manifest, is often why the addresses are wrong.
            SectionCause::Rule { .. } if self.level() == Level::Error => 0,
            SectionCause::Stale(_) => 1,
            SectionCause::Rule { .. } => 2,
            SectionCause::Pinned(_)
                if self
                    .declaration()
                    .is_some_and(|entry| entry.owner.is_of_cluster()) =>
            {
                3
            }
            SectionCause::Pinned(_) => 4,
        }
    }

    /// What this section is about, for the sentence "The same holds for …".
    fn subject(&self) -> String {
        let cluster = self.cluster;
        match self.cause {
            SectionCause::Rule { node: Some(id), .. } => cluster.node(id).name.to_string(),
            SectionCause::Rule { node: None, .. } => cluster.name.clone(),
            SectionCause::Stale(ip) | SectionCause::Pinned(ip) => {
                let owner = match self.findings[0].stale {
                    Some(stale) => stale.owner,
                    None => cluster.book.owner(ip),
                };
                match owner {
                    Some(id) => format!("{} ({ip})", cluster.node(id).name),
                    None => ip.to_string(),
                }
            }
        }
    }
}

/// Findings with equal keys get the same sentences from their rule, apart from names and addresses.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct WordingKey<'a> {
    level: Level,
    state: State,
    rule: &'a str,
    case: Case,
}

impl<'a> WordingKey<'a> {
    fn of(finding: &Finding<'a>) -> Self {
        Self {
            level: finding.level,
            state: finding.state,
            rule: &finding.rule.id,
            case: finding.case,
        }
    }
}

/// The gravest first. Unless `is_verbose`, sections with nothing to act on are left out, and alike ones are folded.
pub(super) fn sections<'a>(audit: &'a Audit<'a>, is_verbose: bool) -> Vec<ReportSection<'a>> {
    let mut sections = Vec::new();
    for judged in &audit.clusters {
        let mut by_cause: BTreeMap<SectionCause, Vec<&Finding>> = BTreeMap::new();
        for finding in &judged.findings {
            by_cause
                .entry(SectionCause::of(finding))
                .or_default()
                .push(finding);
        }
        for (cause, mut findings) in by_cause {
            if !is_verbose && !findings.iter().any(|finding| is_worth_telling(finding)) {
                continue;
            }
            sort_for_reading(&mut findings);
            sections.push(ReportSection {
                cluster: &judged.cluster,
                cause,
                findings,
                alike: Vec::new(),
            });
        }
    }
    sections.sort_by_key(|section| (section.level(), section.rank()));
    if is_verbose {
        sections
    } else {
        sections.retain(|section| !section.is_lone_declaration());
        fold_alike(sections)
    }
}

pub(super) fn is_broken_or_fragile(finding: &Finding) -> bool {
    matches!(finding.state, State::Broken | State::Fragile)
}

fn is_worth_telling(finding: &Finding) -> bool {
    finding.level != Level::Note || is_broken_or_fragile(finding) || finding.stale.is_some()
}

/// What stops a restart comes before what stops an upgrade. Roles are declared from cause to effect, so a program
/// that cannot listen comes before the clients that cannot reach it. Rules with no role come last.
fn sort_for_reading(findings: &mut [&Finding]) {
    findings.sort_by_key(|finding| {
        let role = finding.rule.role.map_or(u8::MAX, |role| role as u8);
        let earliest_event = finding.when[0];
        (
            finding.level,
            finding.state,
            earliest_event,
            role,
            WordingKey::of(finding),
        )
    });
}

/// Of sections that have the same kind of cause and the same wording, keeps the first and lists the others in it.
fn fold_alike(sections: Vec<ReportSection>) -> Vec<ReportSection> {
    let mut by_content: IndexMap<_, Vec<ReportSection>> = IndexMap::new();
    for section in sections {
        let wordings: Vec<_> = section
            .groups()
            .map(|group| WordingKey::of(group[0]))
            .collect();
        // Each declared address has its own files, which are what its section is for.
        let declared = section
            .declaration()
            .map(|entry| (entry.address.ip, &section.cluster.name));
        let content = (mem::discriminant(&section.cause), wordings, declared);
        by_content.entry(content).or_default().push(section);
    }
    let mut folded = Vec::new();
    for mut alike in by_content.into_values() {
        let is_stale = matches!(alike[0].cause, SectionCause::Stale(_));
        if !is_stale || alike.len() > STALE_SHOWN_APART {
            let others = alike.split_off(1);
            alike[0].alike = others.iter().map(ReportSection::subject).collect();
        }
        folded.extend(alike);
    }
    folded
}
