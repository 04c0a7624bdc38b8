//! A serving certificate that names addresses, but not the one by which its node is known.

use super::{NAME, WANTED_HOST};
use crate::address::Host;
use crate::cluster::NodeId;
use crate::rules::checks::node_addresses::known_addresses;
use crate::rules::checks::{Check, Run};
use crate::rules::freshness::abandoned;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

pub(crate) const CHECK: Check = Check {
    variant: Some("node-address"),
    former_name: Some("serving-certificate"),
    about: "A program's `tls-cert-file` against the address by which its node is known. Its clients may not verify it, \
            so this is a warning.",
    matches: Some("The program, as `program` with `settings = \"tls-cert-file\"`."),
    other: WANTED_HOST,
    ..Check::new(NAME, Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    for program in rule
        .selectors
        .iter()
        .flat_map(|selector| selector.programs())
    {
        let Some(file) = node.contents.certificate_of(program, "tls-cert-file") else {
            continue;
        };
        let Some(certificate) = &file.certificate else {
            continue;
        };
        let Some(&ip) = known_addresses(cluster, node).first() else {
            continue;
        };
        // A node that is known by a virtual IP, or by one that it lacks, has another finding about that.
        let is_its_own = node.has(ip) && !cluster.book.is_virtual(ip);
        if !is_its_own || certificate.covers(&Host::Ip(ip)) {
            continue;
        }
        let addresses = certificate.names.iter().filter_map(Host::ip);
        let named: Vec<_> = addresses
            .filter(|ip| !cluster.is_unremarkable(*ip))
            .collect();
        let former = named.iter().find(|ip| node.former(**ip).is_some());
        if let Some(&old) = former.or(named.first()) {
            let finding = Finding::new(rule, State::Fragile, Some(id), file.place.clone());
            sink.report(
                finding
                    .about(Host::Ip(old))
                    .stale_by(abandoned(cluster, old).stale())
                    .against(ip),
            );
        }
    }
}
