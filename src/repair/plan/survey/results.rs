//! What a repair takes from the scans that it makes while it runs.

use std::collections::BTreeMap;

use crate::audit::Judged;
use crate::cluster::Cluster;
use crate::input::Place;
use crate::repair::action::Replacements;
use crate::repair::plan::situation::Leftover;
use crate::rules::{Finding, Fix};

/// What a scan after a repair finds broken. While other nodes are still to have their turns, only what this node's
/// own should have cured counts.
pub(in crate::repair) fn broken(judged: &Judged, is_whole: bool) -> Vec<Leftover> {
    let cluster = &judged.cluster;
    let is_own = |finding: &Finding| {
        matches!(
            finding.repair(cluster, finding.place()),
            Fix::Replace(_) | Fix::SignAgain
        )
    };
    let findings = judged
        .findings
        .iter()
        .filter(|finding| finding.is_broken() && (is_whole || is_own(finding)));
    findings
        .map(|finding| leftover(cluster, finding, finding.place()))
        .collect()
}

/// The text of an export that was scanned alone, with each fix made.
pub(in crate::repair) fn corrected_export(clusters: &[Judged], text: &str) -> String {
    let mut new_at = BTreeMap::new();
    for judged in clusters {
        for finding in &judged.findings {
            for place in &finding.locations {
                if let Fix::Replace(new) = finding.repair(&judged.cluster, place) {
                    new_at.insert(place.span.range().start, new);
                }
            }
        }
    }
    Replacements::at_offsets(text, &new_at).applied_to(text)
}

pub(super) fn leftover(cluster: &Cluster, finding: &Finding, place: &Place) -> Leftover {
    Leftover {
        place: match &place.object {
            Some(object) if !place.source.has_text() => object.to_string(),
            _ => format!("{}:{}", place.source.path, place.start().line),
        },
        problem: finding.message(cluster),
        advice: finding.fix(cluster),
        is_broken: finding.is_broken(),
    }
}
