//! `manifest-copy`: a static pod's manifest against a second version of the same pod, in another file or in the API.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use crate::address::Host;
use crate::cluster::NodeId;
use crate::contents::{Document, Kind};
use crate::input::{Place, SourceId};
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::selectors::machine_addresses_of;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;
use crate::syntax::TreePath;

const NAME: &str = "manifest-copy";

/// Every address in a pod that could be a machine's.
fn addresses(pod: &Document) -> Vec<(IpAddr, Place)> {
    let mut found = Vec::new();
    pod.select(&TreePath::default(), &mut |value| {
        found.extend(machine_addresses_of(&value));
    });
    found
}

pub(in crate::rules) const HIDDEN_FILE: Check = Check {
    variant: Some("hidden-file"),
    about: "Two files in the kubelet's folder that define one pod. It is broken when the one that runs has lost the \
            node's address, which the hidden one has.",
    other: Some("The name of the hidden file."),
    ..Check::new(NAME, Run::OnEachNode(hidden_file))
};

/// Which kinds of address a manifest holds.
#[derive(Clone, Copy, Default)]
struct HeldAddresses {
    present: bool,
    /// One that the node advertises, though it lacks it and no NAT is known to lead there.
    lost: bool,
}

fn hidden_file<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(machine) = &node.machine else { return };
    if machine.shadowed.is_empty() {
        return;
    }
    let mut by_file: HashMap<SourceId, HeldAddresses> = HashMap::default();
    for pod in node.contents.of_kind(Kind::Pod) {
        let held = by_file.entry(pod.source.id).or_default();
        for (ip, _) in addresses(pod) {
            held.present |= node.has(ip);
            held.lost |= node.advertised.contains(&ip)
                && node.lacks(ip)
                && cluster.book.owner(ip) != Some(id);
        }
    }
    let held_by = |file: &Place| by_file.get(&file.source.id).copied().unwrap_or_default();
    for (winner, hidden) in &machine.shadowed {
        let is_winner_outdated = held_by(winner).lost && !held_by(winner).present;
        let state = State::broken_if(is_winner_outdated && held_by(hidden).present);
        let finding = Finding::new(rule, state, Some(id), winner.clone());
        sink.report(
            finding
                .against(hidden.source.file_name())
                .citing([hidden.clone()]),
        );
    }
}

pub(in crate::rules) const MIRROR_POD: Check = Check {
    variant: Some("mirror-pod"),
    about: "Notes each address that the API's copy of a static pod holds and its manifest does not.",
    other: Some("The manifest's path."),
    ..Check::new(NAME, Run::OnEachNode(mirror_pod))
};

fn mirror_pod<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let mut compared = HashSet::default();
    for manifest in node.contents.of_kind(Kind::Pod) {
        let Some(label) = manifest.label.as_deref() else {
            continue;
        };
        let Some(mirror) = node.mirror_of(label) else {
            continue;
        };
        // Of two manifests for one pod, the one that runs was read first.
        if !compared.insert(label) {
            continue;
        }
        let mut seen: HashSet<IpAddr> = addresses(manifest).into_iter().map(|(ip, _)| ip).collect();
        for (ip, place) in addresses(mirror) {
            if seen.insert(ip) {
                let finding =
                    Finding::new(rule, State::Harmless, Some(id), place).about(Host::Ip(ip));
                sink.report(
                    finding
                        .against(&manifest.source.local)
                        .citing([manifest.name_place()]),
                );
            }
        }
    }
}
