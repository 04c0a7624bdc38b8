//! Hands each finding's [`Fix`] to the node, certificate or object that it is for. What is wrong and has no step is
//! left for the operator, with its rule's advice.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::objects::{self, LiveObjects};
use super::results::leftovers;
use super::{certificates, expiry, files, lists};

use crate::audit::Judged;
use crate::cluster::{Cluster, Move, Node, NodeId};
use crate::edit::Replacements;
use crate::input::{Place, Source, SourceId};
use crate::repair::moves::Moves;
use crate::repair::plan::input::{CertificateKind, FileUser, NodeSetup, RepairInput, StaleFile};
use crate::rules::{Finding, Fix, State, Subject};

/// What a scanned file is to the repair.
#[derive(Clone, Copy)]
enum FileRole {
    File,
    Certificate(CertificateKind),
    /// A copy of one of kubeadm's manifests, which the repair takes out of their folder.
    ManifestCopy,
}

/// The replacements in one file so far, by offset.
#[derive(Default)]
struct Spans {
    new_at: BTreeMap<usize, IpAddr>,
    matters: bool,
}

struct Sorter<'a> {
    judged: &'a Judged<'a>,
    scanned: &'a [NodeId],
    index_of: HashMap<NodeId, usize>,
    /// With the place of its node among the input's nodes.
    targets: HashMap<SourceId, (usize, FileRole)>,
    spans: BTreeMap<(usize, String), Spans>,
    pool_moves: Moves,
    objects: LiveObjects<'a>,
    input: &'a mut RepairInput,
}

/// `scanned` has the node of each of the input's nodes.
pub(super) fn sort_out(judged: &Judged, scanned: &[NodeId], input: &mut RepairInput) {
    let targets = targets(&judged.cluster, scanned, input);
    let mut sorter = Sorter {
        judged,
        scanned,
        index_of: scanned.iter().copied().zip(0..).collect(),
        targets,
        spans: BTreeMap::new(),
        pool_moves: input.pool_moves(),
        objects: LiveObjects::of(&judged.cluster),
        input,
    };
    let (mut repaired, mut rest) = (HashSet::default(), Vec::new());
    for finding in judged
        .findings
        .iter()
        .filter(|finding| finding.needs_fixing())
    {
        for place in &finding.locations {
            if sorter.take(finding, place) {
                repaired.insert(spot(place));
            } else if finding.state != State::Harmless || finding.is_generated(&judged.cluster) {
                rest.push((finding, place));
            }
        }
    }
    sorter.finish();
    rest.retain(|(finding, place)| {
        // Such as a kubelet whose proxy has only stale upstreams: it is cured with them.
        let follows = finding.stale.is_none()
            && finding
                .related
                .iter()
                .any(|cause| repaired.contains(&spot(cause)));
        let catches_up = finding.corrects_itself() && !repaired.is_empty();
        !follows && !catches_up && !repaired.contains(&spot(place))
    });
    let cluster = &judged.cluster;
    input.leftovers = leftovers(cluster, &rest);
    rest.retain(|(finding, _)| {
        finding
            .ip()
            .is_none_or(|ip| cluster.only_remembered(ip).is_none())
    });
    input.leaves_moved_objects = leftovers(cluster, &rest)
        .iter()
        .any(|left| !left.commands.is_empty());
}

/// An agent picks the old address again for as long as its node has that.
pub(super) fn keeps_an_address(node: &Node) -> bool {
    node.formers.values().any(|former| former.is_still_held)
}

/// In etcd's data all of an object's values are at one place, and only their fields tell them apart.
fn spot(place: &Place) -> impl Eq + std::hash::Hash + use<> {
    let is_in_an_object = !place.source.has_text() && place.object.is_some();
    (
        place.identity(),
        is_in_an_object.then(|| place.field.clone()),
    )
}

fn targets(
    cluster: &Cluster,
    scanned: &[NodeId],
    input: &RepairInput,
) -> HashMap<SourceId, (usize, FileRole)> {
    let mut targets = HashMap::default();
    for (index, (id, state)) in scanned.iter().zip(&input.nodes).enumerate() {
        let node = cluster.node(*id);
        let mut add = |source: &Arc<Source>, target| targets.insert(source.id, (index, target));
        for source in state.sources.values() {
            add(source, FileRole::File);
        }
        for kind in state.certificates.keys() {
            if let Some(file) = certificates::file(node, *kind) {
                add(&file.place.source, FileRole::Certificate(*kind));
            }
        }
        for (winner, hidden) in node.machine.iter().flat_map(|machine| &machine.shadowed) {
            for (original, copy) in [(winner, hidden), (hidden, winner)] {
                if state.distribution.follows_kubeadm()
                    && files::is_kubeadms_manifest(&original.source.local)
                {
                    add(&copy.source, FileRole::ManifestCopy);
                }
            }
        }
    }
    targets
}

impl<'a> Sorter<'a> {
    fn node(&self, index: usize) -> &'a Node {
        self.judged.cluster.node(self.scanned[index])
    }

    /// Whether a step repairs this place.
    fn take(&mut self, finding: &Finding, place: &Place) -> bool {
        let target = self.targets.get(&place.source.id).copied();
        let owner = finding.node.and_then(|id| self.index_of.get(&id).copied());
        match (finding.repair(&self.judged.cluster, place), target, owner) {
            (Fix::KeepName, _, Some(index)) => {
                let node = &mut self.input.nodes[index];
                let is_kept = node.distribution.follows_kubeadm()
                    && finding.other.as_deref() == Some(&node.info.name);
                node.is_renamed |= is_kept;
                is_kept
            }
            (Fix::UpdateMember, _, Some(index)) => self
                .input
                .member_on(&self.input.nodes[index])
                .is_some_and(|member| member.is_stale()),
            (Fix::Renew, _, Some(index)) => {
                expiry::take(self.node(index), index, place, self.input)
            }
            (Fix::RestartAgent, _, Some(index)) => {
                let (is_kept, node) = (
                    keeps_an_address(self.node(index)),
                    &mut self.input.nodes[index],
                );
                let is_restarted = node.distribution.is_managed() && !is_kept;
                node.stale_records
                    .extend(finding.ip().filter(|_| is_restarted));
                is_restarted || is_kept
            }
            (_, _, Some(index)) if self.is_written_again(index, place) => true,
            // Whatever is wrong in a copy goes with it.
            (_, Some((index, FileRole::ManifestCopy)), _) => {
                self.input.nodes[index]
                    .manifest_copies
                    .insert(place.source.local.clone());
                true
            }
            (Fix::SignAgain, Some((index, FileRole::Certificate(kind))), _) => {
                let certificates = &mut self.input.nodes[index].certificates;
                let certificate = certificates.entry(kind).or_default();
                if !certificate.is_missing {
                    certificate
                        .needs
                        .extend(finding.other.as_deref().map(String::from));
                }
                certificate.is_missing || finding.other.is_some() || finding.current().is_some()
            }
            (Fix::Replace(_), Some((index, FileRole::File)), _)
                if self.is_only_remembered(finding)
                    && !self.leads_to_cluster(index, finding, place) =>
            {
                false
            }
            (Fix::Replace(new), Some((index, FileRole::File)), _) => {
                self.take_span(index, finding, place, new);
                true
            }
            (Fix::Replace(new) | Fix::ChangeObject(new), None, _) => finding
                .ip()
                .is_some_and(|old| self.take_object(finding, place, Move { old, new })),
            _ => false,
        }
    }

    /// Such a node's service is started again when it has moved.
    fn is_written_again(&self, index: usize, place: &Place) -> bool {
        let state = &self.input.nodes[index];
        matches!(state.distribution, NodeSetup::Recipe(_))
            && !state.moves.is_empty()
            && self
                .node(index)
                .generator(place)
                .is_some_and(|files| files.at_start)
    }

    fn is_only_remembered(&self, finding: &Finding) -> bool {
        finding
            .ip()
            .is_some_and(|ip| self.judged.cluster.only_remembered(ip).is_some())
    }

    /// Such a place is wrong whoever has its address now, since that is not the cluster.
    fn leads_to_cluster(&self, index: usize, finding: &Finding, place: &Place) -> bool {
        finding.rule.subject() != Subject::External
            && files::user_of(self.node(index), &place.source, None) != FileUser::Resolver
    }

    fn take_span(&mut self, index: usize, finding: &Finding, place: &Place, new: IpAddr) {
        let (cluster, node) = (&self.judged.cluster, self.node(index));
        if let Some(old) = finding.ip()
            && files::dials_endpoint(node, &place.source)
        {
            self.input.endpoint_moves.add(old, new);
        }
        let state = &mut self.input.nodes[index];
        if matches!(state.distribution, NodeSetup::Other(_)) && finding.state != State::Harmless {
            state.advice.insert(finding.fix(cluster));
        }
        let new = self.in_a_pool(finding, place).unwrap_or(new);
        let spans = self
            .spans
            .entry((index, files::path_of(node, &place.source).to_owned()))
            .or_default();
        spans.new_at.insert(place.span.range().start, new);
        spans.matters |= finding.state != State::Harmless;
    }

    /// In a list of interchangeable servers, only the set matters. After A→B and B→C the entry for B is still right,
    /// so the one for A must become C.
    fn in_a_pool(&self, finding: &Finding, place: &Place) -> Option<IpAddr> {
        let is_right_entry = |other: &Finding| {
            std::ptr::eq(other.rule, finding.rule)
                && other.stale.is_none()
                && other.ip() == finding.current()
                && other.place().source.id == place.source.id
        };
        let end = self.pool_moves.get(finding.ip()?)?;
        (Some(end) != finding.current() && self.judged.findings.iter().any(is_right_entry))
            .then_some(end)
    }

    fn take_object(&mut self, finding: &Finding, place: &Place, change: Move) -> bool {
        let cluster = &self.judged.cluster;
        if self
            .input
            .managed_nodes()
            .all(|node| !node.is_control_plane)
        {
            return false;
        }
        if objects::take_configmap(cluster, place, change, self.input) {
            return true;
        }
        if self.is_only_remembered(finding) {
            return false;
        }
        let object = self.objects.at(place);
        object.is_some_and(|object| {
            objects::take_workload(cluster, object, finding, change, self.input)
        })
    }

    fn finish(mut self) {
        let abandoned = self.input.all_moves().abandoned();
        for (index, state) in self.input.nodes.iter().enumerate() {
            if !state.distribution.follows_kubeadm() {
                continue;
            }
            let node = self.node(index);
            for (place, new) in lists::moved_entries(node, &self.input.etcd.members, &abandoned) {
                if let Some((_, FileRole::File)) = self.targets.get(&place.source.id) {
                    let path = files::path_of(node, &place.source).to_owned();
                    self.spans
                        .entry((index, path))
                        .or_default()
                        .new_at
                        .insert(place.span.range().start, new);
                }
            }
        }
        for ((index, path), spans) in std::mem::take(&mut self.spans) {
            let node = self.node(index);
            let state = &mut self.input.nodes[index];
            let source = &state.sources[&path];
            let user = files::user_of(node, source, state.info.recipe.service.as_deref());
            let file = StaleFile {
                replacements: Replacements::at_offsets(&source.text, &spans.new_at),
                // People and workloads use the names in /etc/hosts, even those that the cluster does not dial.
                matters: spans.matters || user == FileUser::Resolver,
                user,
            };
            state.files.insert(path, file);
        }
    }
}
