//! Sorts findings into the blocks of the human report, so that a cause is told once.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::audit::Audit;
use crate::cluster::{Cluster, NodeId};
use crate::rules::{Finding, Level, State};

/// Up to this many blocks that say the same of different nodes are each shown.
const SHOWN_APART: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause<'a> {
    /// An address that is proven out of date.
    Stale(IpAddr),
    /// One rule's findings that are about something other than a pinned address.
    Rule(&'a str, State, Option<NodeId>),
    /// An address that works now.
    Pinned(IpAddr),
}

pub(super) struct Block<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) cause: Cause<'a>,
    /// The gravest first.
    pub(super) findings: Vec<&'a Finding<'a>>,
    /// The nodes or addresses of the blocks that were folded into this one.
    pub(super) alike: Vec<String>,
}

impl<'a> Block<'a> {
    pub(super) fn level(&self) -> Level {
        self.findings[0].level
    }

    /// Its findings in runs that have the same words.
    pub(super) fn runs(&self) -> impl Iterator<Item = &[&'a Finding<'a>]> {
        self.findings.chunk_by(|a, b| kind(a) == kind(b))
    }

    fn subject(&self) -> String {
        let node = |id| self.cluster.node(id).name.to_string();
        match self.cause {
            Cause::Rule(.., id) => id.map_or(self.cluster.name.clone(), node),
            Cause::Stale(ip) | Cause::Pinned(ip) => {
                match self.findings[0]
                    .stale
                    .map_or(self.cluster.book.owner(ip), |stale| stale.owner)
                {
                    Some(id) => format!("{} ({ip})", node(id)),
                    None => ip.to_string(),
                }
            }
        }
    }
}

fn kind<'a>(finding: &Finding<'a>) -> (Level, State, &'a str, &'static str) {
    (finding.level, finding.state, &finding.rule.id, finding.case)
}

/// The gravest first. Unless `is_verbose`, blocks that hold only notes on nothing fragile are left out, and many
/// blocks that differ only in their node are folded into one.
pub(super) fn blocks<'a>(audit: &'a Audit<'a>, is_verbose: bool) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    for judged in &audit.clusters {
        let mut by_cause: BTreeMap<Cause, Vec<&Finding>> = BTreeMap::new();
        for finding in &judged.findings {
            let cause = match finding.ip() {
                Some(ip) if finding.stale.is_some() => Cause::Stale(ip),
                Some(ip) if finding.is_live_pin() || finding.state > State::Fragile => {
                    Cause::Pinned(ip)
                }
                _ => Cause::Rule(&finding.rule.id, finding.state, finding.node),
            };
            by_cause.entry(cause).or_default().push(finding);
        }
        for (cause, mut findings) in by_cause {
            // What stops a restart comes before what stops an upgrade, and a cause before its effects.
            findings.sort_by_key(|finding| {
                (
                    finding.level,
                    finding.state,
                    finding.when[0],
                    finding.rule.role.map_or(u8::MAX, |role| role as u8),
                    kind(finding),
                )
            });
            let is_told = |finding: &&Finding| {
                finding.level < Level::Note
                    || finding.state <= State::Fragile
                    || finding.stale.is_some()
            };
            if is_verbose || findings.iter().any(is_told) {
                blocks.push(Block {
                    cluster: &judged.cluster,
                    cause,
                    findings,
                    alike: Vec::new(),
                });
            }
        }
    }
    // An error that is about no address, such as a hidden manifest, is often why the addresses are wrong.
    let rank = |block: &Block| match block.cause {
        Cause::Rule(..) if block.level() == Level::Error => (block.level(), 0),
        Cause::Stale(_) => (block.level(), 1),
        Cause::Rule(..) => (block.level(), 2),
        Cause::Pinned(_) => (block.level(), 3),
    };
    blocks.sort_by_key(rank);
    if is_verbose { blocks } else { fold(blocks) }
}

fn fold(blocks: Vec<Block>) -> Vec<Block> {
    let mut groups: Vec<Vec<Block>> = Vec::new();
    let mut by_content = foldhash::HashMap::default();
    for block in blocks {
        let content: Vec<_> = block.runs().map(|run| kind(run[0])).collect();
        let index = *by_content
            .entry((std::mem::discriminant(&block.cause), content))
            .or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(block);
    }
    for group in groups.iter_mut().filter(|group| {
        group.len()
            > if matches!(group[0].cause, Cause::Stale(_)) {
                SHOWN_APART
            } else {
                1
            }
    }) {
        group[0].alike = group[1..].iter().map(Block::subject).collect();
        group.truncate(1);
    }
    groups.into_iter().flatten().collect()
}
