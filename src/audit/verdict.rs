//! The three answers for a cluster. `no` needs a finding, and `yes` needs everything to have been read.

use serde::Serialize;

use crate::cluster::{Cluster, Quorum};
use crate::rules::{Finding, MissingInput, Rule, State, When};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Answer {
    Yes,
    No,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Verdict {
    pub(crate) restart: Answer,
    /// An upgrade or a join.
    pub(crate) upgrade: Answer,
    /// Whether it would come back on other addresses.
    pub(crate) address_change: Answer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) quorum: Option<Quorum>,
}

const RESTART: &[When] = &[When::Restart];
const UPGRADE: &[When] = &[When::Upgrade, When::Join];

/// All that a cluster's verdicts rest on.
pub(super) struct Grounds<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) findings: &'a [Finding<'a>],
    pub(super) unchecked: &'a [(&'a Rule, MissingInput)],
    /// Something that may be this cluster's was not read.
    pub(super) has_unread: bool,
}

impl Grounds<'_> {
    pub(super) fn verdict(&self) -> Verdict {
        let quorum = self.cluster.etcd.quorum;
        let has_lost_quorum = quorum == Some(Quorum::Lost);
        let breaks_restart = self.is_broken_at(RESTART);
        Verdict {
            restart: self.answer(RESTART, breaks_restart || has_lost_quorum),
            upgrade: self.answer(UPGRADE, self.is_broken_at(UPGRADE)),
            address_change: self.answer(RESTART, breaks_restart || self.is_pinned()),
            quorum,
        }
    }

    fn answer(&self, events: &[When], fails: bool) -> Answer {
        let mut unchecked = self.unchecked.iter();
        if fails {
            Answer::No
        } else if self.has_unread
            || unchecked.any(|(rule, input)| input.text().decides && overlaps(&rule.when, events))
        {
            Answer::Unknown
        } else {
            Answer::Yes
        }
    }

    fn is_broken_at(&self, events: &[When]) -> bool {
        self.deciding(events)
            .any(|finding| finding.state == State::Broken)
    }

    /// The findings that bear on the cluster at these events. One person's own kubeconfig does not.
    fn deciding(&self, events: &[When]) -> impl Iterator<Item = &Finding<'_>> {
        let findings = self.findings.iter();
        findings.filter(|finding| !finding.rule.personal && overlaps(finding.when, events))
    }

    /// Whether a restart depends on an address. A virtual IP does not count, as it follows the service.
    fn is_pinned(&self) -> bool {
        self.deciding(RESTART).any(|finding| {
            finding.is_live_pin()
                && finding
                    .ip()
                    .is_some_and(|ip| !self.cluster.book.is_virtual(ip))
        })
    }
}

pub(super) fn overlaps(some: &[When], others: &[When]) -> bool {
    some.iter().any(|event| others.contains(event))
}

impl Verdict {
    pub(crate) fn is_complete(&self) -> bool {
        ![self.restart, self.upgrade, self.address_change].contains(&Answer::Unknown)
    }
}
