//! The format of `kdoctor.toml`, as it is written. The comments on its fields are also the JSON schema's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::rules::Level;

/// kdoctor's configuration.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ConfigSpec {
    /// The version of this format; 1 if left out.
    #[schemars(with = "Option<u32>")]
    pub(super) format: Option<Spanned<u32>>,
    /// Patterns of paths that are not read, from this file's folder. One without a slash matches at any depth.
    pub(super) exclude: Vec<String>,
    pub(super) addresses: AddressesSpec,
    /// The level of each named rule's findings.
    #[schemars(with = "BTreeMap<String, RuleLevel>")]
    pub(super) rules: BTreeMap<Spanned<String>, RuleLevel>,
    /// The clusters of a repository, where its files do not show them.
    #[schemars(with = "Vec<ClusterSpec>")]
    pub(super) cluster: Vec<Spanned<ClusterSpec>>,
    /// Findings to hide.
    #[schemars(with = "Vec<IgnoreSpec>")]
    pub(super) ignore: Vec<Spanned<IgnoreSpec>>,
}

/// One cluster of a repository. A file that no cluster's paths cover is shared by all.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ClusterSpec {
    pub(super) name: String,
    /// Patterns as in `exclude`.
    pub(super) paths: Vec<String>,
}

/// What the files cannot say about addresses.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AddressesSpec {
    /// Addresses and ranges that never change, such as DHCP reservations. Their fragile findings are notes.
    #[schemars(with = "Vec<String>")]
    pub(super) stable: Vec<Spanned<String>>,
    /// Addresses and ranges that move between nodes or belong to a balancer.
    #[serde(rename = "virtual")]
    #[schemars(with = "Vec<String>")]
    pub(super) virtual_ips: Vec<Spanned<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum RuleLevel {
    Error,
    Warning,
    Note,
    Off,
}

/// Hides the findings that match all of `rule`, `path` and `address` that are given.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct IgnoreSpec {
    /// A rule's id.
    pub(super) rule: Option<String>,
    /// A pattern as in `exclude`, or an absolute path on a node.
    pub(super) path: Option<String>,
    /// An address, a range or a host name.
    pub(super) address: Option<String>,
    /// Why, for the next reader.
    pub(super) reason: String,
}

impl RuleLevel {
    /// `None` for a rule that is switched off.
    pub(super) fn level(self) -> Option<Level> {
        match self {
            Self::Error => Some(Level::Error),
            Self::Warning => Some(Level::Warning),
            Self::Note => Some(Level::Note),
            Self::Off => None,
        }
    }
}
