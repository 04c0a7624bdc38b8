//! The keys by which a rule words a finding in several ways, as in `message.broken` and `message.lacks`.

use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::State;

/// The reference of each check says what its own cases mean. They are in alphabetical order, as reports sort by them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Case {
    /// A finding that is no special case, and a text that holds for every case.
    #[default]
    #[serde(skip)]
    Usual,
    Account,
    Alone,
    /// Another machine has the address too.
    Ambiguous,
    Authority,
    Broken,
    /// A record differs from the running value that it will overwrite.
    Differs,
    Early,
    Elsewhere,
    Fragile,
    Harmless,
    Isolated,
    Kubelet,
    Lacks,
    Listed,
    /// A loopback address stands where the rule refuses one.
    Loopback,
    Malformed,
    Missing,
    Name,
    /// The node has the address, but its users are on another network.
    OutOfReach,
    Override,
    Range,
    /// The address may well lead to the API, but its certificate does not name it.
    Refused,
    Registered,
    Saved,
    /// The node's boot script keeps the value up to date. Only the shared wording has texts for this.
    SelfRepaired,
    Serving,
    Several,
    Single,
    /// The value is proven out of date, but nothing is broken by that.
    Stale,
    /// The address looks like a Service's or a node's, and none has it.
    Unassigned,
    Uncertified,
    Unclassified,
    Unknown,
    Unlisted,
    Unserved,
}

impl Case {
    /// The cases that any rule may word.
    pub(super) const COMMON: [Self; 11] = [
        Self::Broken,
        Self::Fragile,
        Self::Harmless,
        Self::Unclassified,
        Self::Stale,
        Self::Differs,
        Self::Loopback,
        Self::Ambiguous,
        Self::OutOfReach,
        Self::Refused,
        Self::Unassigned,
    ];

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

impl From<State> for Case {
    fn from(state: State) -> Self {
        match state {
            State::Broken => Self::Broken,
            State::Fragile => Self::Fragile,
            State::Harmless => Self::Harmless,
            State::Unclassified => Self::Unclassified,
        }
    }
}
