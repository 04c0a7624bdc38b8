//! What judging has found so far, and the last word on each finding.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::finding::SELF_REPAIRED;
use super::freshness::{Freshness, Why};
use super::{Finding, Level, MissingInput, Rule, State};
use crate::address::Host;
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;

/// One address in one spot.
pub(super) type Claim = ((usize, u32, Option<Arc<str>>), Option<IpAddr>);

pub(super) struct FindingSink<'c, 'r> {
    pub(super) cluster: &'c Cluster,
    pub(super) findings: Vec<Finding<'r>>,
    needs: Vec<(&'r Rule, MissingInput)>,
    /// What some rule has spoken for, so that the catch-all need not.
    pub(super) claims: HashSet<Claim>,
}

impl<'c, 'r> FindingSink<'c, 'r> {
    pub(super) fn new(cluster: &'c Cluster) -> Self {
        Self {
            cluster,
            findings: Vec::new(),
            needs: Vec::new(),
            claims: HashSet::default(),
        }
    }

    pub(super) fn need(&mut self, rule: &'r Rule, need: MissingInput) {
        if !self
            .needs
            .iter()
            .any(|(known, known_need)| std::ptr::eq(*known, rule) && *known_need == need)
        {
            self.needs.push((rule, need));
        }
    }

    pub(super) fn claim(&mut self, place: &Place, host: &Host) {
        self.claims.insert((place.identity(), host.ip()));
    }

    /// The finding that a rule makes of a value with this freshness.
    pub(super) fn pin(
        &mut self,
        rule: &'r Rule,
        node_id: Option<NodeId>,
        host: Host,
        place: Place,
        freshness: Freshness,
    ) -> Finding<'r> {
        if let Freshness::Unproven(need) = freshness {
            self.need(rule, need);
        }
        let stale = freshness.stale();
        let state = if stale.is_some() {
            rule.if_stale.unwrap_or(State::Broken)
        } else {
            rule.if_current.unwrap_or(State::Fragile)
        };
        Finding {
            stale,
            ..Finding::new(rule, state, node_id, place).about(host)
        }
    }

    /// Adds a finding, softened by what its node does at boot and by how stable its address is.
    pub(super) fn report(&mut self, mut finding: Finding<'r>) {
        let (cluster, ip) = (self.cluster, finding.ip());
        self.claims
            .extend(finding.locations.iter().map(|place| (place.identity(), ip)));
        if let (Some(node), Some(ip)) = (finding.node.map(|id| cluster.node(id)), ip) {
            let place = finding.place().clone();
            let machine = node.machine.as_ref();
            let is_repaired = node.repairs_at_boot(&place, ip);
            if is_repaired
                && machine
                    .and_then(|machine| machine.boot_repair.as_ref())
                    .is_some_and(|repair| repair.is_assumed)
            {
                finding.restate(finding.state.max(State::Fragile));
            } else if is_repaired {
                finding.restate(State::Harmless);
                finding.case = SELF_REPAIRED;
            } else if node
                .generator(&place)
                .is_some_and(|generated| generated.at_start)
            {
                finding.restate(State::Harmless);
            } else if finding.state == State::Broken
                && machine.is_some_and(|machine| machine.is_shadowed(&place.source))
            {
                finding.restate(State::Fragile);
            }
            finding.related.extend(
                place
                    .object
                    .as_ref()
                    .and_then(|pod| node.mirror_of(pod))
                    .map(|mirror| mirror.name_place()),
            );
        }
        if let Some(ip) = ip.filter(|_| finding.stale.is_some_and(|stale| stale.why == Why::Former))
        {
            let evidence = cluster
                .former(ip)
                .and_then(|(_, former)| former.evidence.clone());
            finding.related.extend(
                evidence.filter(|evidence| evidence.identity() != finding.place().identity()),
            );
        }
        if finding
            .stale
            .is_some_and(|stale| stale.why == Why::Unserved)
        {
            let servers = cluster
                .api
                .servers
                .iter()
                .take(8)
                .map(|id| &cluster.node(*id).contents);
            let certificates = servers.filter_map(|contents| contents.api_certificate());
            finding
                .related
                .extend(certificates.map(|file| file.place.clone()));
        }
        if ip.is_some_and(|ip| {
            finding.is_live_pin() && cluster.stability(ip, finding.node).0.is_stable()
        }) {
            finding.level = Level::Note;
        }
        if finding.rule.minor
            && finding.is_live_pin()
            && ip.is_some_and(|ip| cluster.book.owner(ip).is_none())
        {
            finding.level = Level::Note;
        }
        self.findings.push(finding);
    }

    /// Reports values that stand in for each other. While one of them may work, a dead one is only a warning.
    pub(super) fn report_failover(
        &mut self,
        mut findings: Vec<Finding<'r>>,
        has_other_entries: bool,
    ) {
        if has_other_entries || findings.iter().any(|finding| finding.stale.is_none()) {
            let broken = findings
                .iter_mut()
                .filter(|finding| finding.state == State::Broken);
            broken.for_each(|finding| finding.restate(State::Fragile));
        }
        findings
            .into_iter()
            .for_each(|finding| self.report(finding));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        if self.findings.is_empty() {
            self.findings = other.findings
        } else {
            self.findings.extend(other.findings)
        }
        other
            .needs
            .into_iter()
            .for_each(|(rule, need)| self.need(rule, need));
    }

    /// Where one rule calls a value broken, another's warning that it may break adds nothing.
    pub(super) fn finish(mut self) -> (Vec<Finding<'r>>, Vec<(&'r Rule, MissingInput)>) {
        let key = |finding: &Finding| (finding.place().identity(), finding.ip());
        let mut replaced: HashMap<(&str, Claim), State> = HashMap::default();
        for finding in &self.findings {
            replaced.extend(
                finding
                    .rule
                    .supersedes
                    .iter()
                    .map(|id| ((id.as_str(), key(finding)), finding.state)),
            );
        }
        if !replaced.is_empty() {
            let by = |finding: &Finding<'r>| {
                replaced
                    .get(&(finding.rule.id.as_str(), key(finding)))
                    .copied()
            };
            self.findings
                .retain(|finding| by(finding).is_none_or(|state| state > finding.state));
        }
        let broken: HashSet<Claim> = self
            .findings
            .iter()
            .filter(|finding| finding.state == State::Broken)
            .map(key)
            .collect();
        if !broken.is_empty() {
            self.findings
                .retain(|finding| !finding.is_live_pin() || !broken.contains(&key(finding)));
        }
        (self.findings, self.needs)
    }
}
