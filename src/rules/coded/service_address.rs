//! A setting that must hold one particular Service's address.

use crate::address::{Host, is_routable};
use crate::rules::check::{Check, Parameter, Run};
use crate::rules::finding::Finding;
use crate::rules::freshness::{Freshness, Why};
use crate::rules::pin::Pin;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;

const SERVICE: Parameter = Parameter {
    name: "service",
    about: "The Service's addresses.",
};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A node's setting that holds none of a Service's addresses. It is broken when the address is in the service \
            range and no Service has it. Any other may be a server of the site's own, and is a warning.",
    matches: Some("The setting."),
    parameters: &[SERVICE],
    other: Some("The Service's address."),
    ..Check::new("service-address", Run::OnCluster(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let service = rule.with(&SERVICE).addresses(&cluster.shared);
    let Some((current, evidence)) = service.first() else {
        return;
    };
    for (id, node) in cluster.each_node() {
        let configured = rule.selectors.addresses(&node.contents);
        // A cache on the node listens on a link-local address, or on one that it adds to the node.
        let may_work = configured
            .iter()
            .any(|(ip, _)| !is_routable(*ip) || cluster.services.have(*ip) || node.has(*ip));
        if may_work {
            continue;
        }
        for (ip, place) in configured {
            let differs = Freshness::stale_because(Why::Differs, None, Some(*current))
                .proven_if(cluster.is_unassigned_service_address(ip));
            let finding = Finding::of_pin(rule, Pin::new(Host::Ip(ip), place, Some(id)), differs);
            sink.report(finding.against(current).citing([evidence.clone()]));
        }
    }
}
