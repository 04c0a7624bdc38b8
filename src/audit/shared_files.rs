//! A file that several clusters share is judged with each of them, and reported with one.

use foldhash::HashMap;

use super::ClusterFindings;

/// Of the findings about one address in one place, keeps those of one cluster: one that declares the address if there
/// is any, since the place is most likely meant for that, and otherwise the one that finds the most wrong.
pub(super) fn report_once(clusters: &mut [ClusterFindings]) {
    if clusters
        .iter()
        .filter(|judged| !judged.cluster.roster.files.is_empty())
        .count()
        < 2
    {
        return;
    }
    let mut best = HashMap::default();
    for (position, judged) in clusters.iter().enumerate() {
        let roster = &judged.cluster.roster;
        for finding in &judged.findings {
            let declares = finding.ip().is_some_and(|ip| {
                roster.owner(ip).is_some() && !roster.change.addresses.contains_key(&ip)
            });
            let rank = (!declares, finding.level, finding.state, position);
            let known = best
                .entry((finding.place().identity(), finding.ip()))
                .or_insert(rank);
            *known = rank.min(*known);
        }
    }
    for (position, judged) in clusters.iter_mut().enumerate() {
        judged.findings.retain(|finding| {
            let (.., chosen) = best[&(finding.place().identity(), finding.ip())];
            chosen == position
        });
    }
}
