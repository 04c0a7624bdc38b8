//! Collects the findings. Every one passes through here, so this is where a finding is softened by what its node does
//! at boot, gets its evidence, and is dropped when another says the same better.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::freshness::{Freshness, Why};
use super::pin::{Claims, Pin, PinId};
use super::rule::Pass;
use super::{Case, Finding, Level, MissingInput, Rule, State, reach};
use crate::address::Host;
use crate::cluster::{Cluster, Node};
use crate::input::Place;

pub(crate) struct FindingSink<'c, 'r> {
    pub(super) cluster: &'c Cluster,
    pub(super) findings: Vec<Finding<'r>>,
    pub(super) claims: Claims,
    unchecked: Vec<(&'r Rule, MissingInput)>,
}

impl<'c, 'r> FindingSink<'c, 'r> {
    pub(super) fn new(cluster: &'c Cluster) -> Self {
        Self {
            cluster,
            findings: Vec::new(),
            claims: Claims::default(),
            unchecked: Vec::new(),
        }
    }

    /// Records that a rule could not tell, for lack of this input.
    pub(super) fn lacks(&mut self, rule: &'r Rule, input: MissingInput) {
        let is_recorded = self
            .unchecked
            .iter()
            .any(|known| known.0.id == rule.id && known.1 == input);
        if !is_recorded {
            self.unchecked.push((rule, input));
        }
    }

    /// Records that a rule knows this place, even if it has nothing to report there.
    pub(super) fn claim(&mut self, place: &Place, host: &Host) {
        self.claims.insert(PinId::new(place, host.ip()));
    }

    pub(super) fn is_claimed(&self, pin: &PinId, earlier: &[&Claims]) -> bool {
        self.claims.contains(pin) || earlier.iter().any(|claims| claims.contains(pin))
    }

    /// The finding that a rule makes of a pin. The caller may adjust it, and then reports it.
    pub(super) fn judge(&mut self, rule: &'r Rule, pin: Pin, freshness: Freshness) -> Finding<'r> {
        if let Freshness::Unproven(input) = freshness {
            self.lacks(rule, input);
        }
        let freshness = reach::of_pin(self.cluster, rule, &pin, freshness);
        Finding::of_pin(rule, pin, freshness)
    }

    pub(super) fn report(&mut self, mut finding: Finding<'r>) {
        self.claims.extend(finding.pin_ids());
        // A link has allowed for the node already, and its address is not what the file at fault holds.
        if let Some(id) = finding.node.filter(|_| !finding.rule.runs_in(Pass::Links)) {
            allow_for_node(&mut finding, self.cluster.node(id));
        }
        cite_proof(&mut finding, self.cluster);
        if is_unlikely_to_matter(&finding, self.cluster) {
            finding.level = Level::Note;
        }
        log(&finding, self.cluster);
        self.findings.push(finding);
    }

    pub(super) fn report_all(&mut self, findings: impl IntoIterator<Item = Finding<'r>>) {
        for finding in findings {
            self.report(finding);
        }
    }

    /// Reports values that stand in for each other. While one of them may work, a dead one is only a warning.
    /// `has_other_entries` says that the list also holds something that was not judged, such as a name.
    pub(super) fn report_failover(
        &mut self,
        mut findings: Vec<Finding<'r>>,
        has_other_entries: bool,
    ) {
        if has_other_entries || findings.iter().any(|finding| finding.stale.is_none()) {
            for finding in &mut findings {
                finding.at_most_fragile();
            }
        }
        self.report_all(findings);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        // Taking over the other's list spares a copy of what may be a large export's findings.
        if self.findings.capacity() == 0 {
            self.findings = other.findings;
        } else {
            self.findings.extend(other.findings);
        }
        for (rule, input) in other.unchecked {
            self.lacks(rule, input);
        }
    }

    pub(super) fn finish(mut self) -> (Vec<Finding<'r>>, Vec<(&'r Rule, MissingInput)>) {
        self.drop_what_is_newer_than_its_move();
        self.drop_superseded();
        self.drop_warnings_about_broken_pins();
        (self.findings, self.unchecked)
    }

    /// A variable's definition is judged once for each use, and the catch-all has spoken before the repository's checks.
    pub(super) fn drop_repeats(&mut self) {
        self.findings.sort_by_key(|finding| finding.state);
        let mut explained = HashSet::default();
        let mut said = HashSet::default();
        self.findings.retain(|finding| {
            if finding.place().source.is_on_node() {
                return true;
            }
            let is_first = explained.insert(finding.pin_id());
            let rule = &finding.rule.id;
            said.insert((finding.pin_id(), rule, finding.node, finding.value.clone()))
                && (is_first || !finding.is_known_to_no_rule())
        });
    }

    fn drop_what_is_newer_than_its_move(&mut self) {
        let cluster = self.cluster;
        let objects = LazyCell::new(|| {
            let labelled = cluster.shared.documents.iter();
            HashMap::from_iter(
                labelled.filter_map(|object| Some((object.label.as_deref()?, object))),
            )
        });
        self.findings.retain(|finding| {
            let (Some(ip), Some(label)) = (finding.ip(), finding.place().object.as_deref()) else {
                return true;
            };
            cluster.only_remembered(ip).is_none()
                || !objects
                    .get(label)
                    .is_some_and(|object| cluster.is_made_after_move(object, ip))
        });
    }

    fn drop_superseded(&mut self) {
        let mut replacements: HashMap<(&str, PinId), State> = HashMap::default();
        for finding in &self.findings {
            for id in finding.rule.supersedes.iter() {
                replacements.insert((id, finding.pin_id()), finding.state);
            }
        }
        if replacements.is_empty() {
            return;
        }
        self.findings.retain(|finding| {
            match replacements.get(&(&finding.rule.id, finding.pin_id())) {
                // States sort from the gravest, and a graver finding is never hidden behind a milder one.
                Some(replacement) => finding.state < *replacement,
                None => true,
            }
        });
    }

    /// Where one rule calls a value broken, another's warning that it may break adds nothing.
    fn drop_warnings_about_broken_pins(&mut self) {
        let broken = self.findings.iter().filter(|finding| finding.is_broken());
        let broken: HashSet<PinId> = broken.map(Finding::pin_id).collect();
        if !broken.is_empty() {
            self.findings
                .retain(|finding| !finding.is_live_pin() || !broken.contains(&finding.pin_id()));
        }
    }
}

/// Softens a finding about an address in a file that the node rewrites by itself, or never reads.
fn allow_for_node(finding: &mut Finding, node: &Node) {
    let Some(ip) = finding.ip() else { return };
    let place = finding.place();
    let mirror = place.object.as_ref().and_then(|pod| node.mirror_of(pod));
    if node.repairs_at_boot(place, ip) {
        // Without the script itself, it is only likely that it repairs this file.
        if node.boot_repair().is_some_and(|script| script.is_assumed) {
            finding.set_state(finding.state.max(State::Fragile));
        } else {
            finding.set_state(State::Harmless);
            finding.case = Case::SelfRepaired;
        }
    } else if node
        .generator(place)
        .is_some_and(|generated| generated.at_start)
    {
        finding.set_state(State::Harmless);
    } else if node
        .machine
        .iter()
        .any(|machine| machine.is_shadowed(&place.source))
    {
        finding.at_most_fragile();
    }
    if let Some(mirror) = mirror {
        finding.related.push(mirror.name_place());
    }
}

fn cite_proof(finding: &mut Finding, cluster: &Cluster) {
    match finding.stale.map(|stale| stale.why) {
        Some(Why::Former) => {
            if let Some((_, former)) = finding.ip().and_then(|ip| cluster.former(ip))
                && let Some(evidence) = &former.evidence
                && evidence.identity() != finding.place().identity()
            {
                finding.related.push(evidence.clone());
            }
        }
        Some(Why::Unserved | Why::Refused) => {
            for (_, server) in cluster.control_planes() {
                if let Some(file) = server.contents.api_certificate() {
                    finding.related.push(file.place.clone());
                }
            }
        }
        _ => {}
    }
}

/// A pin on a stable address is only a note, and so is a minor rule's on an address that is no node's.
fn is_unlikely_to_matter(finding: &Finding, cluster: &Cluster) -> bool {
    let Some(ip) = finding.ip() else { return false };
    if !finding.is_live_pin() {
        return false;
    }
    let is_minor = finding.rule.minor && cluster.book.owner(ip).is_none();
    is_minor || cluster.is_stable(ip, finding.node)
}

fn log(finding: &Finding, cluster: &Cluster) {
    let place = finding.place();
    match (finding.stale, finding.ip()) {
        (Some(stale), Some(address)) => tracing::debug!(
            rule = finding.rule.id,
            path = place.source.path,
            line = place.start().line,
            %address,
            proof = ?stale.why,
            owner = stale.owner.map(|id| cluster.node(id).name.as_str()),
            state = finding.state.name(),
            "a pin is stale"
        ),
        _ if finding.is_broken() => tracing::debug!(
            rule = finding.rule.id,
            path = place.source.path,
            line = place.start().line,
            check = finding.rule.check.map(|check| check.name),
            case = finding.case.name(),
            "a check proves a place broken"
        ),
        _ => {}
    }
}
