//! The `primaryLocationLineHash` of each SARIF result, which is all that GitHub knows an alert by.
//!
//! GitHub's upload action warns about each hash that differs from its own, so its own is used wherever that works. It
//! does not where two results of one rule would share a hash and become one alert: in a binary file, which has no
//! lines, and for a second address on one line. There the finding's fingerprint stands in.

use foldhash::{HashMap, HashSet};

use super::line_hash::line_hashes;
use crate::input::{Source, SourceId};
use crate::rules::Finding;

/// One for each finding, in order.
pub(super) fn result_hashes(findings: &[&Finding]) -> Vec<String> {
    let mut offsets: HashMap<SourceId, (&Source, Vec<u32>)> = HashMap::default();
    for place in findings.iter().map(|finding| finding.place()) {
        if place.source.has_text() {
            let entry = offsets.entry(place.source.id);
            entry
                .or_insert((&place.source, Vec::new()))
                .1
                .push(place.span.start);
        }
    }
    let mut by_source = HashMap::default();
    for (key, (source, offsets)) in offsets {
        by_source.insert(key, line_hashes(&source.text, &offsets));
    }

    let mut used = HashSet::default();
    let mut hashes = Vec::with_capacity(findings.len());
    for finding in findings {
        let place = finding.place();
        let of_file = by_source.get(&place.source.id);
        match of_file.map(|of_file| &of_file[&place.span.start]) {
            Some(hash) if used.insert((&finding.rule.id, &place.source.path, hash)) => {
                hashes.push(hash.clone())
            }
            _ => hashes.push(format!("{}:1", &finding.fingerprint[..16])),
        }
    }
    hashes
}
