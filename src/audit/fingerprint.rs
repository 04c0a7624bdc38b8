//! What tells a finding from the others, and stays the same when lines move or a certificate is renewed.
//!
//! Baselines store these, so what goes into one never changes.

use compact_str::{CompactString, format_compact};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Judged, Repository};
use crate::cluster::Cluster;
use crate::rules::Finding;

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
        // A node made of loose files is named after the path that was scanned.
        let node = finding.node.map(|id| cluster.node(id)).filter(|node| {
            node.machine
                .as_ref()
                .is_none_or(|machine| machine.path != node.name)
        });
        Self {
            node: node.map(|node| node.name.to_string()).unwrap_or_default(),
            path: repository.stable(&place.source),
            rule: finding.rule.id.clone(),
            object: place.object.as_deref().unwrap_or_default().into(),
            field: place.field.to_string(),
            value: finding
                .value
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        }
    }
}

fn digest(parts: &[&str]) -> CompactString {
    let mut hasher = Sha256::new();
    parts.iter().for_each(|part| {
        [part.as_bytes(), b"\0"]
            .iter()
            .for_each(|bytes| hasher.update(bytes))
    });
    let number = hasher
        .finalize()
        .iter()
        .take(12)
        .fold(0u128, |number, byte| number << 8 | u128::from(*byte));
    format_compact!("{number:024x}")
}

/// Findings that agree in everything but their line are numbered in order.
pub(super) fn assign(clusters: &mut [Judged], repository: &Repository) {
    clusters.par_iter_mut().for_each(
        |Judged {
             cluster, findings, ..
         }| {
            findings
                .par_iter_mut()
                .with_min_len(256)
                .for_each(|finding| {
                    let Identity {
                        node,
                        path,
                        rule,
                        object,
                        field,
                        value,
                    } = Identity::of(cluster, finding, repository);
                    finding.fingerprint = digest(&[&rule, &node, &path, &object, &field, &value]);
                });
        },
    );
    let mut seen = foldhash::HashMap::<CompactString, usize>::default();
    for finding in clusters.iter_mut().flat_map(|judged| &mut judged.findings) {
        let count = seen
            .entry(finding.fingerprint.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if *count > 1 {
            finding.fingerprint = digest(&[&finding.fingerprint, &count.to_string()]);
        }
    }
}
