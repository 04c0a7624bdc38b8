//! `bundle.json`: what a copy of a node's files cannot say by itself.

use serde::{Deserialize, Serialize};

/// The newest format that this program writes and reads.
pub(crate) const BUNDLE_FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BundleInfo {
    pub(crate) format: u32,
    /// Seconds since 1970, UTC.
    pub(crate) time: Option<serde_json::Value>,
    /// The kernel's host name.
    pub(crate) hostname: Option<String>,
    /// Folders listed in full: a file that is neither there nor withheld is absent from the node.
    pub(crate) listed: Vec<String>,
    /// Files that the node has and the bundle leaves out.
    pub(crate) withheld: Vec<String>,
    /// Files that could not be read, by their path on the node.
    pub(crate) unread: Vec<super::Unread>,
    /// Whether the kernel lets a program bind an address that the node lacks, for IPv4 and IPv6.
    pub(crate) nonlocal_bind: Option<[bool; 2]>,
    /// The TCP ports on which something listened.
    pub(crate) listening: Option<Vec<u16>>,
}

impl BundleInfo {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let info: Self = serde_json::from_str(text)
            .map_err(|error| format!("not valid at line {}", error.line()))?;
        if info.format > BUNDLE_FORMAT {
            return Err(format!(
                "bundle format {} is newer than this kdoctor reads; upgrade kdoctor",
                info.format
            ));
        }
        Ok(info)
    }
}
