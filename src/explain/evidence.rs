//! Lets a scan's findings choose among the causes of an error.
//!
//! A finding bears on an error if its rule is one that shows a cause of it, or if it proves the error's address stale.
//! A pin that works today is no evidence: every healthy cluster has dozens.

use super::{Diagnosis, Distribution};
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::rules::{Finding, State};

/// A finding that bears on an error.
pub(crate) struct Evidence<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) finding: &'a Finding<'a>,
    /// The position of the cause that it shows. Without one, it only holds the error's address.
    pub(crate) cause: Option<usize>,
    /// Whether it is about the very address that failed.
    has_address: bool,
}

impl<'a> Evidence<'a> {
    /// The strongest first: what is broken, then what shows a cause, at the error's address, and the likelier cause.
    pub(crate) fn for_error(diagnosis: &Diagnosis, audit: &'a Audit<'a>) -> Vec<Self> {
        let address = diagnosis.clues.machine_address();
        let mut all = Vec::new();
        for (cluster, finding) in audit.findings() {
            let mut causes = diagnosis.causes.iter();
            let cause = causes.position(|cause| cause.rules.contains(&finding.rule.id));
            let has_address =
                address.is_some() && [finding.ip(), finding.current()].contains(&address);
            let is_suspect = finding.state == State::Fragile && !finding.is_live_pin();
            let shows_cause = cause.is_some() && (finding.is_broken() || is_suspect);
            let proves_stale = finding.is_broken() && address.is_some() && finding.ip() == address;
            if shows_cause || proves_stale {
                all.push(Self {
                    cluster,
                    finding,
                    cause,
                    has_address,
                });
            }
        }
        all.sort_by_key(|evidence| {
            let (state, cause) = (evidence.finding.state, evidence.cause);
            (state, cause.is_none(), !evidence.has_address, cause)
        });
        all
    }
}

/// The distribution of the scanned nodes, if they have just one.
pub(crate) fn distribution_of(audit: &Audit) -> Distribution {
    let mut found = Vec::new();
    for judged in &audit.clusters {
        let nodes = judged.cluster.each_node();
        let layouts = nodes.flat_map(|(_, node)| node.distributions());
        found.extend(
            layouts
                .filter_map(|name| name.parse::<Distribution>().ok())
                .min(),
        );
    }
    found.dedup();
    match found[..] {
        [only] => only,
        _ => Distribution::Unknown,
    }
}
