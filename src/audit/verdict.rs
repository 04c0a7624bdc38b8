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

impl Verdict {
    pub(super) fn of(
        cluster: &Cluster,
        findings: &[Finding],
        unchecked: &[(&Rule, MissingInput)],
        has_unread: bool,
    ) -> Self {
        let answer = |events: &[When], fails: &dyn Fn(&Finding) -> bool| {
            let concerns = |when: &[When]| when.iter().any(|event| events.contains(event));
            if findings
                .iter()
                .any(|finding| concerns(finding.when) && fails(finding))
            {
                Answer::No
            } else if has_unread
                || unchecked
                    .iter()
                    .any(|(rule, need)| need.text().decides && concerns(&rule.when))
            {
                Answer::Unknown
            } else {
                Answer::Yes
            }
        };
        let is_broken = |finding: &Finding| finding.state == State::Broken;
        // A virtual IP follows the service, whatever becomes of a node's address.
        let is_pinned = |finding: &Finding| {
            finding.is_live_pin() && finding.ip().is_some_and(|ip| !cluster.book.is_virtual(ip))
        };
        let mut restart = answer(&[When::Restart], &is_broken);
        if cluster.etcd.quorum == Some(Quorum::Lost) {
            restart = Answer::No;
        }
        Self {
            restart,
            upgrade: answer(&[When::Upgrade, When::Join], &is_broken),
            address_change: answer(&[When::Restart], &|finding| {
                is_broken(finding) || is_pinned(finding)
            }),
            quorum: cluster.etcd.quorum,
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        ![self.restart, self.upgrade, self.address_change].contains(&Answer::Unknown)
    }
}
