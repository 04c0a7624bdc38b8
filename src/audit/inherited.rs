//! The findings that a repository had at the revision of `--since` too.
//!
//! A finding is the same one wherever its file or line has gone. An error must also be about the same things as before,
//! and about no more of them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::Audit;
use crate::address::{Host, parse_ip};
use crate::rules::{Finding, Level};

fn kind<'a>(finding: &'a Finding) -> (&'a str, Level, Option<&'a str>, &'a str) {
    let place = finding.place();
    (
        &finding.rule.id,
        finding.level,
        place.object.as_deref(),
        &place.field,
    )
}

/// The hosts that an error is about. A warning that an address is written down stays the same when that changes.
fn things(finding: &Finding) -> BTreeSet<Host> {
    if !finding.is_broken() {
        return BTreeSet::new();
    }
    let cited = finding
        .related
        .iter()
        .filter_map(|place| parse_ip(place.source.text.get(place.span.range())?));
    cited.map(Host::Ip).chain(finding.value.clone()).collect()
}

/// The fingerprints of the findings that the repository had `before` too, and that so fail no change.
pub(super) fn fingerprints(before: &Audit, now: &Audit) -> HashSet<String> {
    let moved: HashMap<_, _> = now
        .rosters()
        .flat_map(|roster| &roster.change.moved)
        .collect();
    let mut unmatched: HashMap<_, Vec<(&str, BTreeSet<Host>)>> = HashMap::default();
    for (_, finding) in before.findings() {
        let mut things = things(finding);
        let successors: Vec<Host> = things
            .iter()
            .filter_map(|host| Some(Host::Ip(**moved.get(&host.ip()?)?)))
            .collect();
        things.extend(successors);
        unmatched
            .entry(kind(finding))
            .or_default()
            .push((&finding.place().source.path, things));
    }

    let mut inherited = HashSet::default();
    // Those that are still in their file go first, so that a copy in a new file is the one that counts as new.
    for needs_same_file in [true, false] {
        for (_, finding) in now.findings() {
            let Some(candidates) = unmatched
                .get_mut(&kind(finding))
                .filter(|_| !inherited.contains(finding.fingerprint.as_str()))
            else {
                continue;
            };
            let (path, things) = (&finding.place().source.path, things(finding));
            let is_it = |(old_path, old_things): &(&str, BTreeSet<Host>)| {
                (!needs_same_file || old_path == path) && things.is_subset(old_things)
            };
            if let Some(position) = candidates.iter().position(is_it) {
                candidates.swap_remove(position);
                inherited.insert(finding.fingerprint.to_string());
            }
        }
    }
    inherited
}
