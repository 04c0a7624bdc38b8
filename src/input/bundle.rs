//! The parts of a bundle that lie beside the node's files, and say what a copy of those cannot say by itself.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use ipnetwork::IpNetwork;
use serde::{Deserialize, Serialize};

use super::interfaces::Interface;
use super::ip_output::parse_interfaces;
use super::root::{Lookup, Root};
use super::unread::Unread;

/// The node's files.
pub(crate) const ROOT_FOLDER: &str = "root";
/// A [`BundleInfo`].
pub(crate) const INFO_FILE: &str = "bundle.json";
/// The output of `ip -j address`.
pub(crate) const INTERFACES_FILE: &str = "ip-addr.json";
/// The output of `ip address`, for a node whose `ip` has no `-j`.
pub(super) const INTERFACES_TEXT_FILE: &str = "ip-addr.txt";
/// Objects that the user saved with kubectl.
pub(super) const EXPORTS_FOLDER: &str = "exports";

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
    pub(crate) unread: Vec<Unread>,
    /// Whether the kernel lets a program bind an address that the node lacks, for IPv4 and IPv6.
    pub(crate) nonlocal_bind: Option<[bool; 2]>,
    /// The TCP ports on which something listened.
    pub(crate) listening: Option<Vec<u16>>,
    /// The far ends of the connections that the node had open, on the ports of the API, etcd and the kubelet.
    pub(crate) connected: Vec<SocketAddr>,
    /// In the order in which Kubernetes' programs try them.
    pub(crate) default_routes: Option<Vec<DefaultRoute>>,
    /// Every route to other machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) routes: Option<Vec<Route>>,
    /// `/etc/hosts` is newer than the kubelet's process, so a connection may come from a line that is gone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) hosts_changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) live: Option<LiveReport>,
}

/// What `--live` found on a node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LiveReport {
    /// By the link's name.
    pub(crate) links: BTreeMap<String, Dialled>,
    /// The servers that were not listening, by program.
    pub(crate) servers: BTreeMap<String, ServerState>,
}

/// From the worst. Each text says what happened.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dialled {
    /// Nothing came back, as from a firewall or a machine that is off.
    Silent(String),
    /// The machine answered that nothing has the port.
    Refused(String),
    /// The name does not resolve, or a certificate is not accepted. That holds whether the server runs or not.
    Rejected(String),
    Answers,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ServerState {
    /// Nothing tries to start it.
    Stopped,
    Starting,
    /// It keeps ending, with this line in its log.
    Fails(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub(crate) to: IpNetwork,
    /// It is a `blackhole`, `unreachable` or `prohibit` route.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) rejects: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DefaultRoute {
    pub(crate) interface: String,
    #[serde(default)]
    pub(crate) ipv6: bool,
}

#[derive(Debug, thiserror::Error)]
enum InfoError {
    /// serde's own words would quote the file.
    #[error("not valid at line {}", .0.line())]
    Invalid(#[from] serde_json::Error),
    #[error("bundle format {0} is newer than this kdoctor reads; upgrade kdoctor")]
    Newer(u32),
}

fn parse_info(text: &str) -> Result<BundleInfo, InfoError> {
    let info: BundleInfo = serde_json::from_str(text)?;
    if info.format > BUNDLE_FORMAT {
        return Err(InfoError::Newer(info.format));
    }
    Ok(info)
}

pub(super) fn read_info(bundle: &Root) -> Result<Option<BundleInfo>, Unread> {
    read_part(bundle, INFO_FILE, parse_info)
}

pub(super) fn read_interfaces(bundle: &Root) -> Result<Option<Vec<Interface>>, Unread> {
    match interfaces_file(bundle) {
        Some(name) => read_part(bundle, name, parse_interfaces),
        None => Ok(None),
    }
}

pub(super) fn interfaces_file(bundle: &Root) -> Option<&'static str> {
    [INTERFACES_FILE, INTERFACES_TEXT_FILE]
        .into_iter()
        .find(|name| bundle.exists(name))
}

/// Whether a reported path leads through a folder of exports.
pub(crate) fn lies_in_exports(path: &str) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|folder| folder == EXPORTS_FOLDER)
}

/// Every part of a bundle is optional, but one that is there must be sound.
pub(super) fn read_part<T, E: std::error::Error>(
    bundle: &Root,
    name: &str,
    parse: fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Unread> {
    let path = Path::new("/").join(name);
    let text = match bundle.lookup(&path) {
        Lookup::File(content) => content.text(),
        Lookup::Unreadable(fault) => Err(fault),
        Lookup::Missing | Lookup::Folder => return Ok(None),
    };
    let shown = bundle.display(&path);
    match text.as_deref().map(parse) {
        Ok(Ok(part)) => Ok(Some(part)),
        Ok(Err(error)) => Err(Unread::malformed(shown, error)),
        Err(fault) => Err(Unread::of_fault(shown, fault, true)),
    }
}
