//! Gives each finding to the step that repairs it. What is wrong and has no step is left for the operator, by name.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::nodes::certificate_file;
use crate::audit::Judged;
use crate::cluster::{Cluster, NodeId};
use crate::input::{Place, Source};
use crate::plan::situation::{CertificateKind, Leftover, Member, Situation, Variety};
use crate::plan::{edits, steps};
use crate::rules::{Finding, Role, State, Why};

/// What a scanned file is to the repair. The number is its node's place among the situation's machines.
#[derive(Clone, Copy)]
enum Holder {
    File(usize),
    Certificate(usize),
    /// A copy of one of kubeadm's manifests, which the repair takes out of their folder.
    ManifestCopy(usize),
}

struct Sorter<'a> {
    cluster: &'a Cluster,
    scanned: &'a [NodeId],
    holders: HashMap<*const Source, Holder>,
    situation: &'a mut Situation,
}

/// `scanned` has the node of each of the situation's machines.
pub(super) fn sort_out(judged: &Judged, scanned: &[NodeId], situation: &mut Situation) {
    let cluster = &judged.cluster;
    let mut sorter = Sorter {
        cluster,
        scanned,
        holders: holders(cluster, scanned, situation),
        situation,
    };
    let mut edited = HashSet::default();
    let mut rest = Vec::new();
    for finding in &judged.findings {
        sorter.ask_about(finding);
        for place in &finding.locations {
            if sorter.take(finding, place) {
                edited.insert(place.identity());
            } else if finding.state == State::Broken
                || finding.stale.is_some() && finding.state != State::Harmless
            {
                rest.push((finding, place));
            }
        }
    }
    for (finding, place) in rest {
        // Such as a kubelet whose proxy has only stale upstreams: it is cured with them.
        let follows = finding.stale.is_none()
            && finding
                .related
                .iter()
                .any(|cause| edited.contains(&cause.identity()));
        if !follows {
            situation.leftovers.push(Leftover {
                place: describe(place),
                problem: finding.message(cluster),
                fix: finding.fix(cluster),
            });
        }
    }
    situation.leftovers.sort();
    situation.leftovers.dedup();
}

fn describe(place: &Place) -> String {
    match &place.object {
        Some(object) if place.source.text.is_empty() => object.to_string(),
        _ => format!("{}:{}", place.source.path, place.start().line),
    }
}

fn holders(
    cluster: &Cluster,
    scanned: &[NodeId],
    situation: &Situation,
) -> HashMap<*const Source, Holder> {
    let mut holders = HashMap::default();
    for (index, node) in scanned.iter().map(|id| cluster.node(*id)).enumerate() {
        let (files, objects): (Vec<_>, Vec<_>) = node
            .contents
            .documents
            .iter()
            .partition(|file| file.uid().is_empty());
        let settings = node
            .contents
            .programs
            .iter()
            .flat_map(|program| &program.settings);
        let sources = files
            .iter()
            .map(|file| &file.source)
            .chain(settings.map(|setting| &setting.source));
        holders.extend(
            sources
                .filter(|source| !source.text.is_empty())
                .map(|s| (Arc::as_ptr(s), Holder::File(index))),
        );
        for export in objects {
            holders.remove(&Arc::as_ptr(&export.source));
        }
        if !situation.machines[index].variety.follows_kubeadm() {
            continue;
        }
        for file in CertificateKind::ALL
            .into_iter()
            .filter_map(|kind| certificate_file(node, kind))
        {
            holders.insert(Arc::as_ptr(&file.place.source), Holder::Certificate(index));
        }
        for (winner, hidden) in node.machine.iter().flat_map(|machine| &machine.shadowed) {
            for (original, copy) in [(winner, hidden), (hidden, winner)] {
                if edits::is_kubeadm_manifest(&original.source.local) {
                    holders.insert(Arc::as_ptr(&copy.source), Holder::ManifestCopy(index));
                }
            }
        }
    }
    holders
}

/// The move that cures a finding wherever its address stands in the file. Loopback, another node's address and an
/// outdated record are wrong in one spot and may be right in the next.
fn cure(finding: &Finding) -> Option<(IpAddr, IpAddr)> {
    let stale = finding.stale.filter(|stale| {
        matches!(
            stale.why,
            Why::Former | Why::Missing | Why::Unserved | Why::Departed
        )
    })?;
    Some((finding.ip()?, stale.current?))
}

impl Sorter<'_> {
    fn ask_about(&mut self, finding: &Finding) {
        let is_lost = |why| matches!(why, Why::Former | Why::Missing);
        let lost = finding
            .stale
            .filter(|stale| stale.current.is_none() && is_lost(stale.why));
        let Some((owner, old)) = lost.and_then(|stale| stale.owner).zip(finding.ip()) else {
            return;
        };
        if finding.state != State::Broken {
            return;
        }
        let node = self.cluster.node(owner);
        let present: Vec<String> = node
            .own_addresses()
            .map(|address| address.ip.to_string())
            .collect();
        let present = if present.is_empty() {
            "no address".to_owned()
        } else {
            present.join(", ")
        };
        self.situation.questions.insert(format!(
            "{} no longer has {old}, and has {present}. Say which takes its place with --move {old}=NEW.",
            node.name
        ));
    }

    fn machine_at(&self, finding: &Finding) -> Option<usize> {
        self.scanned.iter().position(|id| Some(*id) == finding.node)
    }

    /// Whether a step repairs this place.
    fn take(&mut self, finding: &Finding, place: &Place) -> bool {
        if finding.rule.role == Some(Role::Identify) {
            return self.take_name(finding);
        }
        let is_wrong = finding.state == State::Broken || finding.stale.is_some();
        match self.holders.get(&Arc::as_ptr(&place.source)) {
            _ if !is_wrong => false,
            Some(&Holder::File(index)) => self.take_file(index, finding, place),
            Some(&Holder::Certificate(index)) => self.take_certificate(index, finding, place),
            Some(&Holder::ManifestCopy(index)) => {
                self.situation.machines[index]
                    .manifest_copies
                    .insert(place.source.local.clone());
                true
            }
            None => self.take_object(finding, place),
        }
    }

    /// A name that is only saved for the next boot is as good as changed.
    fn take_name(&mut self, finding: &Finding) -> bool {
        let Some(index) = self.machine_at(finding) else {
            return false;
        };
        let machine = &mut self.situation.machines[index];
        let is_renamed =
            finding.state == State::Broken || finding.case == crate::rules::Case::Saved;
        let is_taken = is_renamed
            && finding.other.as_ref() == Some(&machine.name)
            && machine.variety.follows_kubeadm();
        machine.renamed |= is_taken;
        is_taken
    }

    fn take_file(&mut self, index: usize, finding: &Finding, place: &Place) -> bool {
        let machine = &mut self.situation.machines[index];
        let path = if machine.variety == Variety::Loose {
            &place.source.path
        } else {
            &place.source.local
        };
        let is_hosts = path == edits::HOSTS;
        let misnamed = finding
            .stale
            .filter(|stale| is_hosts && stale.why == Why::Foreign);
        let misnamed = misnamed.and_then(|stale| finding.ip().zip(stale.current));
        // No rule says what reads an unclassified address, or what a change would do.
        let Some((old, new)) = cure(finding)
            .or(misnamed)
            .filter(|_| finding.state != State::Unclassified)
        else {
            return false;
        };
        if edits::holds_endpoint(path, machine.control_plane) {
            self.situation.endpoint_moves.add(old, new);
        }
        if matches!(machine.variety, Variety::Other(_)) && finding.state != State::Harmless {
            let fix = finding.fix(self.cluster);
            machine.advice.insert(
                fix.split_inclusive(". ")
                    .filter(|sentence| !sentence.contains("`kdoctor plan`"))
                    .collect::<String>()
                    .trim_end()
                    .into(),
            );
        }
        let file = machine.files.entry(path.clone()).or_default();
        file.matters |= finding.state != State::Harmless || is_hosts;
        // Another node may rightly have this address on the next line.
        if is_hosts && self.cluster.book.owner(old).is_some() {
            file.named
                .entry(place.field.to_string())
                .or_default()
                .add(old, new);
        } else {
            file.moves.add(old, new);
        }
        let written = place
            .source
            .text
            .get(place.span.range())
            .unwrap_or_default();
        if written != old.to_string() && written.parse() == Ok(old) {
            file.spellings.insert((written.to_owned(), old));
        }
        true
    }

    fn take_certificate(&mut self, index: usize, finding: &Finding, place: &Place) -> bool {
        let node = self.cluster.node(self.scanned[index]);
        let mut is_taken = false;
        for (kind, certificate) in &mut self.situation.machines[index].certificates {
            if certificate_file(node, *kind)
                .is_some_and(|file| Arc::ptr_eq(&file.place.source, &place.source))
            {
                let is_lacking =
                    finding.rule.role == Some(Role::Certify) && finding.other.is_some();
                certificate
                    .lacks
                    .extend(finding.other.clone().filter(|_| is_lacking));
                is_taken |= is_lacking || certificate.missing || cure(finding).is_some();
            }
        }
        is_taken
    }

    fn take_object(&mut self, finding: &Finding, place: &Place) -> bool {
        let (Some(object), Some((old, new))) = (place.object.as_deref(), cure(finding)) else {
            return false;
        };
        if object.starts_with("etcd member ") {
            let machine = self
                .machine_at(finding)
                .map(|index| &self.situation.machines[index]);
            return machine
                .and_then(|machine| self.situation.member_on(machine))
                .is_some_and(Member::is_stale);
        }
        let map = object
            .strip_prefix("ConfigMap ")
            .and_then(|name| name.split_once('/'));
        let Some((_, name)) =
            map.filter(|(namespace, name)| steps::is_kubeadm_configmap(namespace, name))
        else {
            return false;
        };
        if self
            .situation
            .kubeadm_machines()
            .all(|machine| !machine.control_plane)
        {
            return false;
        }
        self.situation
            .configmaps
            .entry(name.to_owned())
            .or_default()
            .add(old, new);
        if name != "kubeadm-config" {
            self.situation.endpoint_moves.add(old, new);
        }
        true
    }
}
