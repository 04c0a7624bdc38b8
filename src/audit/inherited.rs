//! The findings that a repository had at the revision of `--since` too.

use foldhash::{HashMap, HashSet};

use super::Audit;
use crate::rules::{Finding, Level};

/// A finding without its value and its line, which a harmless change may alter.
fn kind_and_place<'a>(finding: &'a Finding) -> (&'a str, Level, &'a str, Option<&'a str>, &'a str) {
    let place = finding.place();
    (
        &finding.rule.id,
        finding.level,
        &place.source.path,
        place.object.as_deref(),
        &place.field,
    )
}

/// The fingerprints of the findings that the repository had `before` too, and that so fail no change.
pub(super) fn fingerprints(before: &Audit, now: &Audit) -> HashSet<String> {
    let mut unmatched: HashMap<_, usize> = HashMap::default();
    for (_, finding) in before.findings() {
        *unmatched.entry(kind_and_place(finding)).or_default() += 1;
    }
    let mut inherited = HashSet::default();
    for (_, finding) in now.findings() {
        if let Some(count @ 1..) = unmatched.get_mut(&kind_and_place(finding)) {
            *count -= 1;
            inherited.insert(finding.fingerprint.to_string());
        }
    }
    inherited
}
