//! The table of a cluster's pinned addresses, which the human and the JSON report both show.
//!
//! It answers "what would a change of this address cost?": whose it is, how likely it is to change, and in how many
//! places it is written.

use std::net::IpAddr;

use serde::Serialize;

use crate::address::is_routable;
use crate::audit::Judged;
use crate::cluster::{Cluster, Stability};
use crate::layout::Owner;
use crate::repository::RosterEntry;

#[derive(Serialize)]
pub(super) struct AddressRow<'a> {
    pub(super) address: IpAddr,
    pub(super) cluster: &'a str,
    pub(super) owner: String,
    #[serde(skip)]
    pub(super) is_owner_unknown: bool,
    pub(super) stability: Stability,
    /// What shows the stability.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) evidence: String,
    pub(super) pins: u32,
    /// Where a repository declares it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    declared: Vec<DeclarationRow<'a>>,
}

#[derive(Serialize)]
struct DeclarationRow<'a> {
    #[serde(rename = "as")]
    owner: Owner,
    #[serde(skip_serializing_if = "str::is_empty")]
    name: &'a str,
    path: &'a str,
    line: u32,
}

impl<'a> From<RosterEntry<'a>> for DeclarationRow<'a> {
    fn from(entry: RosterEntry<'a>) -> Self {
        Self {
            owner: entry.owner,
            name: entry.machine_name(),
            path: &entry.file.source.path,
            line: entry.place().start().line,
        }
    }
}

/// Each address that a finding is about, and each that a scanned node is known by, with the number of its findings.
pub(super) fn pins(judged: &Judged) -> Vec<(IpAddr, u32)> {
    let cluster = &judged.cluster;
    let nodes = cluster.nodes.iter().filter(|node| node.is_complete);
    let own = nodes.flat_map(|node| node.own_addresses().map(|address| address.ip));
    let pinned = judged.findings.iter().filter_map(|finding| finding.ip());
    let mut pins: Vec<_> = own
        .filter(|ip| !cluster.is_unremarkable(*ip))
        .map(|ip| (ip, 0))
        .collect();
    pins.extend(pinned.filter(|ip| is_routable(*ip)).map(|ip| (ip, 1)));
    pins.sort_unstable();
    pins.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        if is_same {
            first.1 += later.1;
        }
        is_same
    });
    pins
}

pub(super) fn row(cluster: &Cluster, (address, pins): (IpAddr, u32)) -> AddressRow<'_> {
    let (stability, evidence) = cluster.stability(address, None);
    let owner = cluster.describe_owner(address);
    AddressRow {
        address,
        cluster: &cluster.name,
        is_owner_unknown: owner.is_none(),
        owner: owner.unwrap_or_else(|| "unknown".into()),
        stability,
        evidence,
        pins,
        declared: cluster
            .roster
            .of(address)
            .map(DeclarationRow::from)
            .collect(),
    }
}

impl Stability {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Leased => "leased",
            Self::Container => "container",
            Self::Cloud => "cloud",
            Self::Static => "static",
            Self::Virtual => "virtual",
            Self::Declared => "declared stable",
            Self::Unknown => "unknown",
        }
    }
}
