//! The format of a rule's `[[example]]`: a small input, and what the rule must find in it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::State;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Example {
    pub(crate) expect: Expectation,
    /// Where a finding of that state must be: one of the example's paths, with `:LINE` or `:LINE:COLUMN` if wanted.
    pub(crate) place: Option<String>,
    /// The address that this finding must give as the one to put there.
    pub(crate) replacement: Option<IpAddr>,
    /// All of the node's addresses, as `--address` takes them.
    #[serde(default)]
    pub(crate) addresses: Vec<String>,
    /// As `--hostname`.
    pub(crate) hostname: Option<String>,
    /// As `--move`.
    #[serde(default)]
    pub(crate) moves: Vec<String>,
    /// Text by path on the node. A path in `exports/` is an export, one in `repository/` a repository's file, and
    /// `bundle.json` and `ip-addr.json` are the bundle's own. Any of these after `second-node/` is another node's.
    #[serde(default)]
    pub(crate) files: BTreeMap<String, String>,
    /// The files of `repository/` that were different at the revision of `--since`.
    #[serde(default)]
    pub(crate) before: BTreeMap<String, String>,
    /// Certificates by path on the node, each a list of its SANs. `CN=…` gives its common name, `ENDS=2030-01-31`
    /// its last day, and `KEY=…` and `ISSUER=…` the ids of its key and of the one that signed it.
    #[serde(default)]
    pub(crate) certificates: BTreeMap<String, Vec<String>>,
}

/// The gravest state that the rule gives an example, or `quiet` for no finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Expectation {
    Broken,
    Fragile,
    Harmless,
    Unclassified,
    Quiet,
}

impl Expectation {
    pub(crate) fn state(self) -> Option<State> {
        match self {
            Self::Broken => Some(State::Broken),
            Self::Fragile => Some(State::Fragile),
            Self::Harmless => Some(State::Harmless),
            Self::Unclassified => Some(State::Unclassified),
            Self::Quiet => None,
        }
    }
}
