//! What a repair takes from the scans that it makes while it runs, and what it leaves to the operator.

use std::collections::{BTreeMap, BTreeSet};

use ipnetwork::IpNetwork;

use super::findings::keeps_an_address;
use super::objects::{self, LiveObjects};
use crate::audit::Judged;
use crate::cluster::{Cluster, Move};
use crate::contents::KubeadmMap;
use crate::edit::{Editor, Refusal, Replacements};
use crate::input::Place;
use crate::repair::action::ObjectName;
use crate::repair::plan::input::Leftover;
use crate::rules::{Finding, Fix};

/// What a scan after a repair finds broken. While other nodes are still to do their parts, only what this node's
/// own should have cured counts.
pub(crate) fn still_broken(judged: &Judged, is_whole: bool) -> Vec<Leftover> {
    let cluster = &judged.cluster;
    let is_own = |finding: &Finding| {
        matches!(
            finding.repair(cluster, finding.place()),
            Fix::Replace(_) | Fix::SignAgain
        )
    };
    // A scan only warns of it, as the next boot cures it. A repair is not done before that is so.
    let has_not_followed = |finding: &Finding| {
        let node = finding.node.map(|id| cluster.node(id));
        finding.repair(cluster, finding.place()) == Fix::RestartAgent
            && node.is_some_and(|node| node.machine.is_some() && !keeps_an_address(node))
    };
    let findings = judged.findings.iter().filter(|finding| {
        (finding.is_broken() && (is_whole || is_own(finding)))
            || (is_whole && has_not_followed(finding))
    });
    let places: Vec<_> = findings.map(|finding| (finding, finding.place())).collect();
    leftovers(cluster, &places)
}

/// The text of an export that was scanned alone, with each fix made.
pub(in crate::repair) fn corrected_export(
    clusters: &[Judged],
    text: &str,
) -> Result<String, Refusal> {
    let mut new_at = BTreeMap::new();
    for judged in clusters {
        let is_kubeadms = KubeadmMap::IN_ORDER
            .iter()
            .any(|map| judged.cluster.config_map(*map).is_some());
        for finding in judged
            .findings
            .iter()
            .filter(|finding| is_kubeadms || finding.may_be_patched())
        {
            for place in &finding.locations {
                if let Fix::Replace(new) = finding.repair(&judged.cluster, place) {
                    new_at.insert(place.span.range().start, new);
                }
            }
        }
    }
    let mut editor = Editor::new(text.as_bytes());
    editor.replace(&Replacements::at_offsets(text, &new_at))?;
    Ok(editor.text().to_owned())
}

/// Of a list that was scanned alone: the objects that a repair patches, and what a move has broken in the others.
pub(in crate::repair) fn stale_workloads(clusters: &[Judged]) -> (Vec<ObjectName>, Vec<Leftover>) {
    let (mut names, mut left) = (Vec::new(), Vec::new());
    for Judged {
        cluster, findings, ..
    } in clusters
    {
        let (live, mut rest) = (LiveObjects::of(cluster), Vec::new());
        for finding in findings
            .iter()
            .filter(|finding| finding.current().is_some())
        {
            let place = finding.place();
            let Some(object) = live
                .at(place)
                .filter(|object| !objects::name_of(object).is_kubeadms())
            else {
                continue;
            };
            if objects::may_patch(finding, object)
                && matches!(finding.repair(cluster, place), Fix::Replace(_))
            {
                names.push(objects::name_of(object));
            } else if finding.is_broken() {
                rest.push((finding, place));
            }
        }
        left.append(&mut leftovers(cluster, &rest));
    }
    (names, left)
}

/// The API refuses any change to a Node's pod ranges, so no step moves them.
pub(super) fn pod_ranges_left_behind(cluster: &Cluster, left_out: &[IpNetwork]) -> Vec<Leftover> {
    let is_for_pods = |range: &&IpNetwork| cluster.book.pods.contains(range.ip());
    let leftover = |range: &IpNetwork| {
        Leftover {
        place: format!("The pod range {range}"),
        problem: "It stays in the old network. Pods still reach each other, but not whoever has that network now, and \
                  no answer from outside comes back to them without NAT."
            .to_owned(),
        advice: "To leave it, put a new range into podSubnet in the kubeadm-config ConfigMap, clusterCIDR in kube-proxy's, \
                 the network add-on's settings, and --cluster-cidr in each controller manager's manifest. A Node's \
                 ranges cannot be edited, and a controller manager does not start beside one of the old. So note each \
                 Node's labels and taints, delete all the Nodes, and restart each kubelet, which registers its Node \
                 again. Then put the labels and taints back, and replace every pod."
            .to_owned(),
        commands: Vec::new(),
        is_broken: false,
    }
    };
    left_out.iter().filter(is_for_pods).map(leftover).collect()
}

/// Of the leftovers in one object, the last has the commands for them all.
pub(super) fn leftovers(cluster: &Cluster, places: &[(&Finding, &Place)]) -> Vec<Leftover> {
    let live = LiveObjects::of(cluster);
    let mut all = Vec::new();
    let mut by_object: BTreeMap<_, (_, Vec<Leftover>, BTreeSet<Move>)> = BTreeMap::new();
    for (finding, place) in places {
        let mut leftover = leftover(cluster, finding, place);
        if let Some(object) = live.at(place)
            && let Some(label) = &object.label
            && let (Some(old), Some(new)) = (finding.ip(), finding.current())
        {
            leftover.place = label.to_string();
            let (_, leftovers, moves) =
                by_object
                    .entry(label)
                    .or_insert((object, Vec::new(), BTreeSet::new()));
            leftovers.push(leftover);
            moves.insert(Move { old, new });
        } else {
            all.push(leftover);
        }
    }
    for (object, mut leftovers, moves) in by_object.into_values() {
        leftovers.sort();
        leftovers.dedup();
        if let Some(last) = leftovers.last_mut() {
            last.commands = objects::commands(object, &moves);
        }
        all.append(&mut leftovers);
    }
    all.sort();
    all.dedup();
    all
}

fn leftover(cluster: &Cluster, finding: &Finding, place: &Place) -> Leftover {
    let mut advice = finding.fix(cluster);
    if let (Some(old), Some(new)) = (finding.ip(), finding.current())
        && let Some(note) = cluster.only_remembered(old)
    {
        advice += &format!(
            " Only {} says that {old} has moved. If this is to follow, run `kdoctor repair --move {old}={new}`; if \
             something else has the address now, remove that line.",
            note.source.local
        );
    }
    Leftover {
        place: match &place.object {
            Some(object) if !place.source.has_text() => object.to_string(),
            _ => format!("{}:{}", place.source.path, place.start().line),
        },
        problem: finding.message(cluster),
        advice,
        commands: Vec::new(),
        is_broken: finding.is_broken(),
    }
}
