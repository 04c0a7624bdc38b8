//! How a finding is repaired, as one value that the plan, the repair, `fix` and SARIF's fixes all read.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::finding::Finding;
use super::freshness::Why;
use super::{Case, Rule};
use crate::address::parse_ip;
use crate::cluster::Cluster;
use crate::input::Place;

/// What a rule says about repairing its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Repair {
    /// Putting the present address in the stale one's place is enough.
    Replace,
    /// The same, and in one of the cluster's objects `kdoctor repair` may do it through the API.
    Patch,
    /// A person must do it. The rule's advice is shown, and its file is left as it is.
    ByHand,
    /// The place corrects itself once its node is repaired.
    ByItself,
    /// The place is a control plane's serving certificate, which its CA signs again.
    SignAgain,
    /// The place is a certificate that has expired, which its CA signs for another year.
    Renew,
    /// The place is a peer URL in etcd's member list.
    UpdateMember,
    /// The kubelet is told to keep the name that its certificate has.
    KeepName,
    /// The place is what a network add-on's agent recorded as it started, and it is started again.
    RestartAgent,
}

/// What cures one place of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fix {
    /// This address goes where the place's span is.
    Replace(IpAddr),
    /// The same would probably do, but nothing proves it. A reviewer is offered it, and a repair leaves it.
    Suggest(IpAddr),
    /// The place is in etcd's data and has no text, so its object gets this address through the API.
    ChangeObject(IpAddr),
    SignAgain,
    Renew,
    UpdateMember,
    KeepName,
    RestartAgent,
    ByHand,
}

impl Rule {
    pub(crate) fn allows_patch(&self) -> bool {
        self.repair == Some(Repair::Patch)
    }
}

impl Finding<'_> {
    /// Whether anything is wrong now, or will be at the next boot. A pin that works needs no repair.
    pub(crate) fn needs_fixing(&self) -> bool {
        self.is_broken() || self.stale.is_some() || self.case == Case::Saved
    }

    pub(crate) fn may_be_patched(&self) -> bool {
        self.rule.allows_patch()
    }

    /// Whether its rule says that no edit repairs it.
    pub(crate) fn is_for_a_person(&self) -> bool {
        self.rule.repair == Some(Repair::ByHand) && self.place().source.is_on_node()
    }

    pub(crate) fn is_of_expired_authority(&self) -> bool {
        self.rule.repair == Some(Repair::Renew) && self.case == Case::Authority
    }

    pub(crate) fn corrects_itself(&self) -> bool {
        self.rule.repair == Some(Repair::ByItself)
    }

    /// Whether the node's distribution writes the file, so that an edit would not last.
    pub(crate) fn is_generated(&self, cluster: &Cluster) -> bool {
        self.node
            .is_some_and(|id| cluster.node(id).generator(self.place()).is_some())
    }

    pub(crate) fn repair(&self, cluster: &Cluster, place: &Place) -> Fix {
        // Only its author knows whether the file of a user's rule may be edited, so silence means no.
        let unless_stated = if self.repaired_as.component.is_some() {
            Repair::Replace
        } else {
            Repair::ByHand
        };
        let repair = self.repaired_as.repair.unwrap_or(unless_stated);
        // A distribution that writes a certificate at each start renews it then.
        let is_renewed_at_start = repair == Repair::Renew && self.case == Case::Serving;
        if !self.needs_fixing() || (self.is_generated(cluster) && !is_renewed_at_start) {
            return Fix::ByHand;
        }
        match repair {
            Repair::Renew if matches!(self.case, Case::Authority | Case::Early) => Fix::ByHand,
            Repair::Renew => Fix::Renew,
            Repair::Replace | Repair::Patch => self.replacement(place).unwrap_or(Fix::ByHand),
            Repair::ByHand | Repair::ByItself => Fix::ByHand,
            Repair::SignAgain => Fix::SignAgain,
            Repair::UpdateMember => Fix::UpdateMember,
            Repair::KeepName if self.is_broken() || self.case == Case::Saved => Fix::KeepName,
            // Any other address is one that the agent would pick again.
            Repair::RestartAgent
                if self
                    .stale
                    .is_some_and(|stale| matches!(stale.why, Why::Former | Why::Missing)) =>
            {
                Fix::RestartAgent
            }
            Repair::KeepName | Repair::RestartAgent => Fix::ByHand,
        }
    }

    fn replacement(&self, place: &Place) -> Option<Fix> {
        let (old, new) = (self.ip()?, self.current()?);
        // Loopback, for one, may have been set on purpose. And no rule says what reads an unclassified address.
        let is_out_of_date = self.stale?.why.is_out_of_date();
        let is_certain = is_out_of_date && self.stale?.is_proven && !self.is_known_to_no_rule();
        let is_at_span = place.source.text.get(place.span.range()).and_then(parse_ip) == Some(old);
        // A running cluster keeps the family that it was built with. A repository may describe a new one.
        if old.is_ipv4() != new.is_ipv4() && (place.source.is_on_node() || !is_at_span) {
            None
        } else if is_at_span {
            Some(if is_certain {
                Fix::Replace(new)
            } else {
                Fix::Suggest(new)
            })
        } else {
            (is_certain && !place.source.has_text()).then_some(Fix::ChangeObject(new))
        }
    }
}
