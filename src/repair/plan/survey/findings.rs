//! Hands each finding's [`Fix`] to the node, certificate or object that it is for. What is wrong and has no step is
//! left for the operator, with its rule's advice.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{certificates, files};
use crate::address::hosts_in;
use crate::audit::Judged;
use crate::cluster::{Client, Cluster, Node, NodeId};
use crate::input::{Place, Source};
use crate::layout::{KubeadmMap, ProgramName};
use crate::repair::action::Replacements;
use crate::repair::moves::Moves;
use crate::repair::plan::situation::{
    CertificateKind, Distribution, FileUser, Leftover, Situation, StaleFile,
};
use crate::rules::{Finding, Fix, State};

/// What a scanned file is to the repair.
#[derive(Clone, Copy)]
enum Target {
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
    /// With the place of its node among the situation's nodes.
    targets: HashMap<*const Source, (usize, Target)>,
    spans: BTreeMap<(usize, String), Spans>,
    situation: &'a mut Situation,
}

/// `scanned` has the node of each of the situation's nodes.
pub(super) fn sort_out(judged: &Judged, scanned: &[NodeId], situation: &mut Situation) {
    let targets = targets(&judged.cluster, scanned, situation);
    let mut sorter = Sorter {
        judged,
        scanned,
        targets,
        spans: BTreeMap::new(),
        situation,
    };
    let (mut repaired, mut rest) = (HashSet::default(), Vec::new());
    for finding in judged
        .findings
        .iter()
        .filter(|finding| finding.needs_fixing())
    {
        for place in &finding.locations {
            if sorter.take(finding, place) {
                repaired.insert(place.identity());
            } else if finding.state != State::Harmless || finding.is_generated(&judged.cluster) {
                rest.push((finding, place));
            }
        }
    }
    sorter.finish();
    for (finding, place) in rest {
        // Such as a kubelet whose proxy has only stale upstreams: it is cured with them.
        let follows = finding.stale.is_none()
            && finding
                .related
                .iter()
                .any(|cause| repaired.contains(&cause.identity()));
        if !follows && !repaired.contains(&place.identity()) {
            situation
                .leftovers
                .push(leftover(&judged.cluster, finding, place));
        }
    }
    situation.leftovers.sort();
    situation.leftovers.dedup();
}

/// What a scan after a repair finds broken. While other nodes are still to have their turns, only what this node's
/// own should have cured counts.
pub(in crate::repair) fn broken(judged: &Judged, is_whole: bool) -> Vec<Leftover> {
    let cluster = &judged.cluster;
    let is_own = |finding: &Finding| {
        matches!(
            finding.repair(cluster, finding.place()),
            Fix::Replace(_) | Fix::SignAgain
        )
    };
    let findings = judged
        .findings
        .iter()
        .filter(|finding| finding.is_broken() && (is_whole || is_own(finding)));
    findings
        .map(|finding| leftover(cluster, finding, finding.place()))
        .collect()
}

/// The text of an export that was scanned alone, with each fix made.
pub(in crate::repair) fn corrected_export(clusters: &[Judged], text: &str) -> String {
    let mut new_at = BTreeMap::new();
    for judged in clusters {
        for finding in &judged.findings {
            for place in &finding.locations {
                if let Fix::Replace(new) = finding.repair(&judged.cluster, place) {
                    new_at.insert(place.span.range().start, new);
                }
            }
        }
    }
    Replacements::at_offsets(text, &new_at).applied_to(text)
}

fn leftover(cluster: &Cluster, finding: &Finding, place: &Place) -> Leftover {
    Leftover {
        place: match &place.object {
            Some(object) if !place.source.has_text() => object.to_string(),
            _ => format!("{}:{}", place.source.path, place.start().line),
        },
        problem: finding.message(cluster),
        advice: finding.fix(cluster),
        is_broken: finding.is_broken(),
    }
}

fn targets(
    cluster: &Cluster,
    scanned: &[NodeId],
    situation: &Situation,
) -> HashMap<*const Source, (usize, Target)> {
    let mut targets = HashMap::default();
    for (index, (id, state)) in scanned.iter().zip(&situation.nodes).enumerate() {
        let node = cluster.node(*id);
        let mut add =
            |source: &Arc<Source>, target| targets.insert(Arc::as_ptr(source), (index, target));
        for source in state.sources.values() {
            add(source, Target::File);
        }
        for kind in state.certificates.keys() {
            if let Some(file) = certificates::file(node, *kind) {
                add(&file.place.source, Target::Certificate(*kind));
            }
        }
        for (winner, hidden) in node.machine.iter().flat_map(|machine| &machine.shadowed) {
            for (original, copy) in [(winner, hidden), (hidden, winner)] {
                if state.distribution.follows_kubeadm()
                    && files::is_kubeadms_manifest(&original.source.local)
                {
                    add(&copy.source, Target::ManifestCopy);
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
        let target = self.targets.get(&Arc::as_ptr(&place.source)).copied();
        let owner = self.scanned.iter().position(|id| Some(*id) == finding.node);
        match (finding.repair(&self.judged.cluster, place), target, owner) {
            (Fix::KeepName, _, Some(index)) => {
                let node = &mut self.situation.nodes[index];
                let is_kept = node.distribution.follows_kubeadm()
                    && finding.other.as_ref() == Some(&node.site.name);
                node.is_renamed |= is_kept;
                is_kept
            }
            (Fix::UpdateMember, _, Some(index)) => self
                .situation
                .member_on(&self.situation.nodes[index])
                .is_some_and(|member| member.is_stale()),
            // Whatever is wrong in a copy goes with it.
            (_, Some((index, Target::ManifestCopy)), _) => {
                self.situation.nodes[index]
                    .manifest_copies
                    .insert(place.source.local.clone());
                true
            }
            (Fix::SignAgain, Some((index, Target::Certificate(kind))), _) => {
                let certificates = &mut self.situation.nodes[index].certificates;
                let certificate = certificates.entry(kind).or_default();
                if !certificate.is_missing {
                    certificate.needs.extend(finding.other.clone());
                }
                certificate.is_missing || finding.other.is_some() || finding.current().is_some()
            }
            (Fix::Replace(new), Some((index, Target::File)), _) => {
                self.take_span(index, finding, place, new);
                true
            }
            (Fix::Replace(new) | Fix::ChangeObject(new), None, _) => finding
                .ip()
                .is_some_and(|old| self.take_object(place, old, new)),
            _ => false,
        }
    }

    fn take_span(&mut self, index: usize, finding: &Finding, place: &Place, new: IpAddr) {
        let (cluster, node) = (&self.judged.cluster, self.node(index));
        let is_endpoints_client =
            |client| client == Client::Admin || client == Client::Kubelet && !node.is_control_plane;
        let mut dials = cluster
            .api
            .dials
            .iter()
            .filter(|dial| is_endpoints_client(dial.client));
        if let Some(old) = finding.ip()
            && dials.any(|dial| dial.place.identity() == place.identity())
        {
            self.situation.endpoint_moves.add(old, new);
        }
        let state = &mut self.situation.nodes[index];
        if matches!(state.distribution, Distribution::Other(_)) && finding.state != State::Harmless
        {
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
                && Arc::ptr_eq(&other.place().source, &place.source)
        };
        let end = self.situation.pool_moves().get(finding.ip()?)?;
        (Some(end) != finding.current() && self.judged.findings.iter().any(is_right_entry))
            .then_some(end)
    }

    fn take_object(&mut self, place: &Place, old: IpAddr, new: IpAddr) -> bool {
        let is_here = |map: &KubeadmMap| {
            self.judged
                .cluster
                .config_map(*map)
                .is_some_and(|found| found.label == place.object)
        };
        let maps = [
            KubeadmMap::KubeProxy,
            KubeadmMap::KubeadmConfig,
            KubeadmMap::ClusterInfo,
        ];
        let Some(map) = maps.into_iter().find(is_here) else {
            return false;
        };
        if self
            .situation
            .kubeadm_nodes()
            .all(|node| !node.is_control_plane)
        {
            return false;
        }
        self.situation
            .configmaps
            .entry(map)
            .or_default()
            .add(old, new);
        if map != KubeadmMap::KubeadmConfig {
            self.situation.endpoint_moves.add(old, new);
        }
        true
    }

    /// Two lists are wrong in no one entry, so no finding has their spans. `--initial-cluster` pairs each member with
    /// its URL, also after a swap, and `NO_PROXY` must go on exempting a node that moved.
    fn follow_lists(&mut self, index: usize) {
        let node = self.node(index);
        let abandoned: Moves = self.situation.all_moves().abandoned();
        let members = &self.situation.etcd.members;
        let mut seen = BTreeSet::new();
        for program in &node.contents.programs {
            for setting in &program.settings {
                let is_member_list =
                    program.name == ProgramName::Etcd && setting.name == "initial-cluster";
                let is_exemption = setting.name.eq_ignore_ascii_case("env.NO_PROXY");
                let target = self.targets.get(&Arc::as_ptr(&setting.source));
                let path = files::path_of(node, &setting.source).to_owned();
                if !(is_member_list || is_exemption)
                    || !matches!(target, Some((_, Target::File)))
                    || node.generator(&setting.place()).is_some()
                {
                    continue;
                }
                for (mention, place) in setting.selected().hosts() {
                    let entry = setting.value.text[..mention.range.start].rsplit(',').next();
                    let name = entry
                        .and_then(|entry| entry.split_once('='))
                        .map(|(name, _)| name);
                    let member = members
                        .iter()
                        .find(|member| is_member_list && Some(&*member.name) == name);
                    let new = match member.map(|member| &member.wanted_urls[..]) {
                        Some([url]) => hosts_in(url).pop().and_then(|wanted| wanted.host.ip()),
                        _ => mention.host.ip().and_then(|old| abandoned.get(old)),
                    };
                    if let Some(new) =
                        new.filter(|new| mention.host.ip().is_some_and(|old| old != *new))
                        && seen.insert((path.clone(), place.span))
                    {
                        let spans = self.spans.entry((index, path.clone())).or_default();
                        spans.new_at.insert(place.span.range().start, new);
                    }
                }
            }
        }
    }

    fn finish(mut self) {
        for index in 0..self.scanned.len() {
            if self.situation.nodes[index].distribution.follows_kubeadm() {
                self.follow_lists(index);
            }
        }
        for ((index, path), spans) in std::mem::take(&mut self.spans) {
            let node = self.node(index);
            let state = &mut self.situation.nodes[index];
            let source = &state.sources[&path];
            let user = files::user_of(node, source);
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
