//! How a finding is repaired.

use schemars::JsonSchema;
use serde::Deserialize;

/// What a rule says about repairing its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Repair {
    /// Putting the present address in the stale one's place is enough.
    Replace,
    /// A person must do it. The rule's advice is shown, and its file is left as it is.
    ByHand,
}
