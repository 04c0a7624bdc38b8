//! The table of a cluster's pinned addresses, which the human and the JSON report both show.
//!
//! It answers "what would a change of this address cost?": whose it is, how likely it is to change, and in how many
//! places it is written.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Serialize;

use crate::address::is_routable;
use crate::audit::Judged;
use crate::cluster::Stability;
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
    pub(super) pins: usize,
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

/// Each address that a finding is about, and each that a scanned node is known by.
pub(super) fn rows<'a>(judged: &'a Judged) -> Vec<AddressRow<'a>> {
    let cluster = &judged.cluster;
    let mut pins: BTreeMap<IpAddr, usize> = BTreeMap::new();
    for node in cluster.nodes.iter().filter(|node| node.is_complete) {
        for address in node.own_addresses() {
            if !cluster.is_unremarkable(address.ip) {
                pins.insert(address.ip, 0);
            }
        }
    }
    for finding in &judged.findings {
        if let Some(ip) = finding.ip()
            && is_routable(ip)
        {
            *pins.entry(ip).or_default() += 1;
        }
    }
    let mut rows = Vec::with_capacity(pins.len());
    for (address, pins) in pins {
        let (stability, evidence) = cluster.stability(address, None);
        let owner = cluster.describe_owner(address);
        rows.push(AddressRow {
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
        });
    }
    rows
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
