//! What a check declares about itself. Rules are validated against it, and docs/checks.md is generated from it.

use super::case::Case;
use super::faults::Faults;
pub(super) use super::rule::Parameter;
use super::rule::Rule;
use super::sink::FindingSink;
use crate::cluster::NodeId;

#[derive(Debug)]
pub(crate) struct Check {
    /// What a rule writes after `check =`.
    pub(crate) name: &'static str,
    /// What it writes after `variant =`, where one idea has several forms.
    pub(crate) variant: Option<&'static str>,
    pub(crate) run: Run,
    /// What it compares, and when it calls that broken.
    pub(crate) about: &'static str,
    /// What the rule's `[[match]]` must select. A check without this finds its values itself.
    pub(crate) matches: Option<&'static str>,
    pub(crate) parameters: &'static [Parameter],
    /// Whether its selectors take a `key`.
    pub(crate) pairs_by_key: bool,
    /// The rule's optional keys that have an effect with it.
    pub(crate) reads: &'static [RuleKey],
    /// The cases that its rule may word beyond the common ones, each with its meaning.
    pub(crate) cases: &'static [(Case, &'static str)],
    /// What it puts into `{other}`.
    pub(crate) other: Option<&'static str>,
    /// What it puts into `{detail}`.
    pub(crate) detail: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Run {
    OnCluster(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule)),
    /// The nodes are judged in parallel.
    OnEachNode(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule, NodeId)),
    /// It runs on what the rules without a check, and the two kinds above, left in each document.
    Last,
    /// It runs on the links, once the findings of the three kinds above have been held against them.
    OnLinks(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule, &Faults<'_, 'r>)),
    /// It runs for a cluster that has a repository's files, once all the others have reported.
    OnRepository(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule)),
}

/// A key of a rule that only some checks read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RuleKey {
    Failover,
    HeldBy,
    IfCurrent,
    IfStale,
    ReachedBy,
    Subject,
}

impl RuleKey {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// The keys that a check reads by calling `FindingSink::judge`.
pub(super) const JUDGES_PINS: &[RuleKey] = &[RuleKey::IfStale, RuleKey::IfCurrent];

impl Check {
    /// A check that takes nothing from its rule but the wording.
    pub(super) const fn new(name: &'static str, run: Run) -> Self {
        Self {
            name,
            variant: None,
            run,
            about: "",
            matches: None,
            parameters: &[],
            pairs_by_key: false,
            reads: &[],
            cases: &[],
            other: None,
            detail: None,
        }
    }
}
