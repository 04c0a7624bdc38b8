//! The format of a rule's file, as it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::fix::Repair;
use super::text::Text;
use super::{Example, MissingInput};
use crate::layout::When;
use crate::select::{OneOrMany, SelectorSpec};

/// A kdoctor rule.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSpec {
    /// The version of this format; 1 if left out.
    #[serde(default)]
    pub(crate) format: Option<u32>,
    /// Lower-case words joined by dashes. Baselines and ignores refer to it, so it never changes.
    pub(crate) id: String,
    /// One line that says what was found.
    pub(crate) title: String,
    /// What the address does in this place, which decides what proves it stale.
    pub(crate) role: Option<Role>,
    /// Whose address it should be. The default is `external` for the role `dial`, and otherwise `this-node`.
    pub(crate) subject: Option<Subject>,
    /// The events at which a stale value does its harm.
    pub(crate) when: Vec<When>,
    /// The finding's headline.
    pub(crate) message: Option<Text>,
    /// What stops when the value is stale.
    pub(crate) risk: Text,
    /// What to do.
    pub(crate) fix: Text,
    /// Parts of the error lines that it causes, for `kdoctor explain`. A `*` stands for any text.
    #[serde(default)]
    pub(crate) symptom: OneOrMany,
    /// How `kdoctor repair` treats a stale value here.
    pub(crate) repair: Option<Repair>,
    /// Whether the place accepts a DNS name.
    pub(crate) names: Option<bool>,
    /// The state of a value that is proven stale; `broken` if left out.
    pub(crate) if_stale: Option<State>,
    /// The state of any other value; `fragile` if left out.
    pub(crate) if_current: Option<State>,
    /// The values in one object stand in for each other, so it is broken only when all are stale.
    #[serde(default)]
    pub(crate) failover: bool,
    /// A loopback address is a fault here.
    #[serde(default)]
    pub(crate) refuses_loopback: bool,
    /// Who must reach the node at this address, so that it is wrong if they have it too or cannot get there. It is
    /// `nodes` for an address that the node advertises, and otherwise nobody.
    pub(crate) reached_by: Option<Audience>,
    /// Only the first address in a value is dialled, so a stale later one is a warning.
    #[serde(default)]
    pub(crate) first_counts: bool,
    /// It stops one person and not the cluster, so it decides no verdict.
    #[serde(default)]
    pub(crate) personal: bool,
    /// Its warning would explain an outage, so the verdicts of its events are unknown.
    #[serde(default)]
    pub(crate) suspect: bool,
    /// It takes only the values that no other rule took.
    #[serde(default)]
    pub(crate) fallback: bool,
    /// A value that is not stale is only a note, unless it is a node's address.
    #[serde(default)]
    pub(crate) minor: bool,
    /// It applies only to the files of such nodes.
    pub(crate) held_by: Option<NodeRole>,
    /// Rules whose finding about the same value in the same place this one replaces, unless theirs is graver.
    #[serde(default)]
    pub(crate) supersedes: OneOrMany,
    /// Inputs without which the rule is listed as unchecked.
    #[serde(default)]
    pub(crate) needs: Vec<MissingInput>,
    /// A built-in comparison that takes the place of the usual judgement; `kdoctor rules checks` lists them.
    pub(crate) check: Option<String>,
    /// Which form of the check, for one that has several.
    pub(crate) variant: Option<String>,
    /// The check's parameters by name, each a list of selectors.
    #[serde(default)]
    pub(crate) with: BTreeMap<String, Vec<SelectorSpec>>,
    /// Where the values are.
    #[serde(default, rename = "match")]
    pub(crate) matches: Vec<SelectorSpec>,
    /// The running values that a record will overwrite. A record that differs from them is stale.
    #[serde(default)]
    pub(crate) running: Vec<SelectorSpec>,
    /// Values that win over the matched one, on its node or in the cluster's objects. Where there is one, the rule is
    /// silent, or with `[[running]]`, the record overwrites nothing.
    #[serde(default)]
    pub(crate) overriding: Vec<SelectorSpec>,
    /// Values on the same node that stand in for a stale one. While one of them may work, it is only a warning.
    /// One with a `key` stands in only for the value that the key holds.
    #[serde(default)]
    pub(crate) standby: Vec<SelectorSpec>,
    /// The check runs only if one of these finds something, on the node or in the cluster that it is run on.
    #[serde(default)]
    pub(crate) given: Vec<SelectorSpec>,
    /// Inputs that `kdoctor rules test` scans.
    #[serde(default, rename = "example")]
    pub(crate) examples: Vec<Example>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// A program listens on it.
    Bind,
    /// A program tells others to use it.
    Advertise,
    /// A program connects to it.
    Dial,
    /// A certificate names it.
    Certify,
    /// It is stored, and read back later.
    Record,
    /// It is the node's name.
    Identify,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Subject {
    /// The node whose file, pod or Node object holds it.
    ThisNode,
    /// The cluster's API endpoint.
    Api,
    /// Any way to any of the cluster's API servers.
    ControlPlane,
    /// Anything. It is stale only as a node's former address, or by `--move`.
    External,
    /// Any of the cluster's nodes. An address that no node has or had is left to other rules.
    AnyNode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Audience {
    Nodes,
    ControlPlanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NodeRole {
    ControlPlane,
    Worker,
}

/// From the gravest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    Broken,
    Fragile,
    Harmless,
    Unclassified,
}

impl State {
    /// Broken with a proof, and fragile without one.
    pub(super) fn broken_if(is_proven: bool) -> Self {
        if is_proven {
            Self::Broken
        } else {
            Self::Fragile
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}
