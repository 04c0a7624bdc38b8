//! What tells a finding from the others, and stays the same when lines move or a certificate is renewed.
//!
//! Baselines store these, so what goes into one never changes.

use compact_str::{CompactString, format_compact};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outcome::Judged;
use super::paths::Repository;
use crate::cluster::Cluster;
use crate::rules::Finding;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Identity {
    node: String,
    path: String,
    rule: String,
    object: String,
    field: String,
    value: String,
}

impl Identity {
    pub(super) fn of(cluster: &Cluster, finding: &Finding, repository: &Repository) -> Self {
        let place = finding.place();
        Self {
            node: stable_node_name(cluster, finding).unwrap_or("").into(),
            path: repository.stable(&place.source),
            rule: finding.rule.id.clone(),
            object: place.object.as_deref().unwrap_or("").into(),
            field: place.field.to_string(),
            value: finding
                .value
                .as_ref()
                .map_or_else(String::new, ToString::to_string),
        }
    }

    /// A node's files are not renamed, and there the path tells one program's finding from another's.
    pub(super) fn in_any_file(mut self) -> Self {
        if !self.path.starts_with('/') {
            self.path.clear();
        }
        self
    }

    fn fingerprint(&self) -> CompactString {
        digest(&[
            &self.rule,
            &self.node,
            &self.path,
            &self.object,
            &self.field,
            &self.value,
        ])
    }
}

/// A node made of loose files is named after the path that was scanned, which differs from one scan to the next.
fn stable_node_name<'a>(cluster: &'a Cluster, finding: &Finding) -> Option<&'a str> {
    let node = cluster.node(finding.node?);
    let is_named_by_path = node
        .machine
        .as_ref()
        .is_some_and(|machine| machine.path == node.name);
    (!is_named_by_path).then_some(&node.name)
}

/// The first twelve bytes of a SHA-256, in hexadecimal.
fn digest(parts: &[&str]) -> CompactString {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update(b"\0");
    }
    let mut number = 0u128;
    for byte in &hasher.finalize()[..12] {
        number = number << 8 | u128::from(*byte);
    }
    format_compact!("{number:024x}")
}

pub(super) fn assign(clusters: &mut [Judged], repository: &Repository) {
    clusters
        .par_iter_mut()
        .for_each(|judged| assign_in_cluster(judged, repository));
    // Findings that agree in everything but their line are numbered in order.
    let findings = clusters.iter_mut().flat_map(|judged| &mut judged.findings);
    let mut fingerprints: Vec<_> = findings.map(|finding| &mut finding.fingerprint).collect();
    fingerprints.par_sort();
    for equal in fingerprints.chunk_by_mut(|a, b| a == b) {
        for (count, fingerprint) in (2..).zip(&mut equal[1..]) {
            **fingerprint = digest(&[fingerprint, &format_compact!("{count}")]);
        }
    }
}

fn assign_in_cluster(judged: &mut Judged, repository: &Repository) {
    let findings = judged.findings.par_iter_mut().with_min_len(256);
    findings.for_each(|finding| {
        finding.fingerprint = Identity::of(&judged.cluster, finding, repository).fingerprint();
    });
}
