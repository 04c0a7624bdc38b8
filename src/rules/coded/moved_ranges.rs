//! A range, or an end of one, that lies in a subnet which has moved.

use crate::rules::check::{Check, Run};
use crate::rules::freshness::abandoned;
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;

pub(in crate::rules) const CHECK: Check = Check {
    about: "A selected range or address that lies in a range which `--move` or an earlier repair has moved.",
    matches: Some("The ranges, pools and lists of sources."),
    ..Check::new("moved-range", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    if !cluster.book.has_moved_ranges() {
        return;
    }
    for (node_id, contents) in cluster.contents() {
        rule.selectors.each(contents, &mut |value| {
            for (mention, place) in value.addresses() {
                let Some(ip) = mention.host.ip() else {
                    continue;
                };
                let freshness = abandoned(cluster, ip);
                if freshness.is_stale()
                    && cluster.has_moved_whole(mention.network().unwrap_or(ip.into()))
                {
                    let finding =
                        sink.judge(rule, Pin::new(mention.host, place, node_id), freshness);
                    sink.report(finding);
                }
            }
        });
    }
}
