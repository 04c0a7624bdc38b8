//! A boot script that deletes the API server's certificate on a new address, and cannot issue a sound one again.

use crate::address::Host;
use crate::cluster::{Client, Cluster, Dial, NodeId, Sans};
use crate::contents::Presence;
use crate::input::Place;
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::missing_inputs::MissingInput;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const CHECK: Check = Check {
    about: "A layout's `boot_repair` script needs a file to issue the API certificate again. It is broken when that \
            file is missing or lacks a dialled name, and the address has changed.",
    matches: Some("The hosts that the file gives the new certificate."),
    cases: &[(
        Case::Lacks,
        "The file is there, but lacks a name that a client dials.",
    )],
    other: Some("The certificate's path."),
    ..Check::new("boot-repair", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(script) = node.boot_repair() else {
        return;
    };
    if script.is_assumed {
        sink.lacks(rule, MissingInput::BootScript);
    }
    let (Some(certificate), true) = (&script.reissues, node.is_control_plane) else {
        return;
    };
    let is_certain_to_run = node.will_repair_at_boot() && !script.is_assumed;
    let state = State::broken_if(is_certain_to_run);
    let finding = Finding::new(rule, state, Some(id), script.needs.clone()).against(certificate);
    match script.has_needed {
        Presence::Absent => sink.report(finding),
        Presence::NotCollected => {}
        Presence::Present => {
            if let Some((host, dial)) = lost_name(cluster, rule, id, &script.needs) {
                sink.report(
                    finding
                        .about(host.clone())
                        .in_case(Case::Lacks)
                        .citing([dial.place.clone()]),
                );
            }
        }
    }
}

/// The first host that a client of this node expects, and that a certificate made from `file` would not name.
fn lost_name<'c>(
    cluster: &'c Cluster,
    rule: &Rule,
    id: NodeId,
    file: &Place,
) -> Option<(&'c Host, &'c Dial)> {
    let node = cluster.node(id);
    let mut names = vec![Host::name(&node.name)];
    for (host, place) in rule.selectors.hosts(&node.contents) {
        if place.source.local == file.source.local {
            names.push(host);
        }
    }
    let sans = Sans::of(&names);
    for dial in cluster
        .api
        .dials_of(Some(id))
        .chain(cluster.api.dials_of(None))
    {
        let Some(host) = &dial.expects else { continue };
        // kubeadm adds the node's new address and the names of the `kubernetes` Service by itself.
        let is_added = match host {
            Host::Ip(ip) => !ip.is_loopback(),
            Host::Name(name) => name.starts_with("kubernetes"),
        };
        if dial.client != Client::Person && !is_added && !sans.cover(host) {
            return Some((host, dial));
        }
    }
    None
}
