//! What a rule found. A finding is data; `phrasing` puts its words together only when a report asks for them.

use std::net::IpAddr;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use strum::IntoStaticStr;
use thin_vec::ThinVec;

use super::freshness::{Freshness, Stale};
use super::pin::{Pin, PinId};
use super::rule::Pass;
use super::{Case, Role, Rule, State, When};
use crate::address::Host;
use crate::cluster::NodeId;
use crate::input::Place;

/// From the gravest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Level {
    Error,
    Warning,
    Note,
}

impl Level {
    fn of(state: State) -> Self {
        match state {
            State::Broken => Self::Error,
            State::Fragile => Self::Warning,
            State::Harmless | State::Unclassified => Self::Note,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Why a warning could explain an outage, from the likeliest cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CauseRank {
    /// Something shows that it may stop the cluster now.
    MayStopCluster,
    StaleAddress,
    CertificateOrNodeName,
    /// A host that was compared with something, and found wanting.
    MismatchedHost,
    /// It shows that something is wrong, and not what.
    Symptom,
    /// The cluster runs with it.
    MayStopUpgradeOrJoin,
}

/// A large export has hundreds of thousands, so its lists and texts are of the kinds that take the least room.
#[derive(Clone, Debug)]
pub(crate) struct Finding<'a> {
    pub(crate) rule: &'a Rule,
    /// The rule that says how its place is repaired. That is its own, unless another knows what reads the place.
    pub(crate) repaired_as: &'a Rule,
    pub(crate) state: State,
    pub(crate) level: Level,
    pub(crate) when: &'a [When],
    /// The node whose file or object it is.
    pub(crate) node: Option<NodeId>,
    pub(crate) value: Option<Host>,
    /// The proof that the value is out of date, if there is one.
    pub(crate) stale: Option<Stale>,
    /// Its check has a sign that it stops something now. [`Self::is_suspect`] has the other signs.
    pub(crate) may_stop: bool,
    /// It shows that something is wrong and not what, so any other warning is the likelier cause.
    pub(crate) is_an_effect: bool,
    /// It stops one person and not the cluster, so it decides no verdict.
    pub(crate) is_personal: bool,
    /// A text for this case wins over the rule's text for the state.
    pub(crate) case: Case,
    /// What the value was compared with, which is `{other}` in a text.
    pub(crate) other: Option<Box<str>>,
    /// `{detail}` in a text. Each check says what it puts here.
    pub(crate) detail: Box<str>,
    /// The places to change. There is always at least one.
    pub(crate) locations: SmallVec<[Place; 1]>,
    /// The places that the judgement rests on.
    pub(crate) related: ThinVec<Place>,
    pub(crate) fingerprint: CompactString,
}

impl<'a> Finding<'a> {
    pub(super) fn new(rule: &'a Rule, state: State, node: Option<NodeId>, place: Place) -> Self {
        Self {
            rule,
            repaired_as: rule,
            state,
            level: Level::of(state),
            when: &rule.when,
            node,
            value: None,
            stale: None,
            case: Case::Usual,
            may_stop: rule.suspect,
            is_an_effect: false,
            is_personal: rule.personal,
            other: None,
            detail: Box::default(),
            locations: smallvec![place],
            related: ThinVec::new(),
            fingerprint: CompactString::default(),
        }
    }

    /// The finding that a rule makes of a pin.
    pub(super) fn of_pin(rule: &'a Rule, pin: Pin, freshness: Freshness) -> Self {
        let state = match freshness {
            Freshness::Stale(stale) if stale.is_proven => rule.state_if_stale(),
            Freshness::Stale(_) => rule.state_if_stale().max(State::Fragile),
            Freshness::Current | Freshness::Unproven(_) => {
                rule.if_current.unwrap_or(State::Fragile)
            }
        };
        Self::new(rule, state, pin.node_id, pin.place)
            .about(pin.host)
            .stale_by(freshness.stale())
            .in_case(
                freshness
                    .stale()
                    .map_or(Case::Usual, |stale| stale.why.case()),
            )
    }

    pub(super) fn about(mut self, value: Host) -> Self {
        self.value = Some(value);
        self
    }

    pub(super) fn stale_by(mut self, proof: Option<Stale>) -> Self {
        self.stale = proof;
        self
    }

    pub(super) fn in_case(mut self, case: Case) -> Self {
        self.case = case;
        self
    }

    pub(super) fn against(mut self, other: impl ToString) -> Self {
        self.other = Some(other.to_string().into());
        self
    }

    pub(super) fn with_detail(mut self, detail: impl ToString) -> Self {
        self.detail = detail.to_string().into();
        self
    }

    pub(super) fn citing(mut self, evidence: impl IntoIterator<Item = Place>) -> Self {
        self.related.extend(evidence);
        self
    }

    /// Limits it to fewer events than its rule has, or widens it to more.
    pub(super) fn mattering_at(mut self, when: &'a [When]) -> Self {
        self.when = when;
        self
    }

    /// Keeps the state, but makes it no reason to fail a gate.
    pub(super) fn only_a_note(mut self) -> Self {
        self.level = Level::Note;
        self
    }

    pub(super) fn only_a_note_if(self, is_minor: bool) -> Self {
        if is_minor { self.only_a_note() } else { self }
    }

    pub(super) fn set_state(&mut self, state: State) {
        self.state = state;
        self.level = Level::of(state);
    }

    /// Makes an error a warning, for when the proof falls short or something else stands in.
    pub(super) fn at_most_fragile(&mut self) {
        if self.is_broken() {
            self.set_state(State::Fragile);
        }
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.state == State::Broken
    }

    /// Whether it is a warning that would explain an outage. While there is one, no verdict is `yes`.
    pub(crate) fn is_suspect(&self) -> bool {
        let looks_wrong =
            self.stale.is_some_and(|stale| !stale.is_proven) && !self.corrects_itself();
        self.state == State::Fragile && self.level != Level::Note && (self.may_stop || looks_wrong)
    }

    /// How well a warning would explain an outage, if it could.
    fn rank_as_cause(&self) -> Option<CauseRank> {
        let is_about_trust = matches!(self.rule.role, Some(Role::Certify | Role::Identify));
        if self.is_suspect() && !self.when.contains(&When::Restart) {
            Some(CauseRank::MayStopUpgradeOrJoin)
        } else if self.when == [When::Upgrade] {
            None
        } else if self.is_suspect() && self.is_an_effect {
            Some(CauseRank::Symptom)
        } else if self.is_suspect() {
            Some(CauseRank::MayStopCluster)
        } else if self.level != Level::Warning || self.is_live_pin() {
            None
        } else if self.stale.is_some() {
            Some(CauseRank::StaleAddress)
        } else if is_about_trust {
            Some(CauseRank::CertificateOrNodeName)
        } else {
            let is_a_host = self
                .value
                .as_ref()
                .is_some_and(|host| !host.ip().is_some_and(|ip| ip.is_unspecified()));
            (is_a_host && self.other.is_some()).then_some(CauseRank::MismatchedHost)
        }
    }

    /// What it would explain, as the end of a sentence.
    pub(crate) fn trouble(&self) -> &'static str {
        match self.when {
            [When::Join] => "a failed join",
            [When::Upgrade] => "a failed upgrade",
            when if !when.contains(&When::Restart) => "a failed upgrade or join",
            _ => "an outage",
        }
    }

    /// The warning that would best explain an outage.
    pub(crate) fn likeliest_cause(findings: &[Self]) -> Option<&Self> {
        let causes = findings
            .iter()
            .filter_map(|finding| Some((finding.rank_as_cause()?, finding.when[0], finding)));
        causes
            .min_by_key(|(rank, event, _)| (*rank, *event))
            .map(|(_, _, finding)| finding)
    }

    /// Whether kdoctor knows the address, and not what else its line may hold.
    pub(crate) fn is_in_unknown_place(&self) -> bool {
        self.is_known_to_no_rule() || self.rule.runs_in(Pass::Repository)
    }

    /// An address that has moved is a warning even then, so the state alone does not tell.
    pub(crate) fn is_known_to_no_rule(&self) -> bool {
        self.state == State::Unclassified || self.rule.runs_in(Pass::CatchAll)
    }

    pub(crate) fn place(&self) -> &Place {
        &self.locations[0]
    }

    pub(super) fn pin_id(&self) -> PinId {
        PinId::new(self.place(), self.ip())
    }

    /// The pin at each of its locations.
    pub(super) fn pin_ids(&self) -> impl Iterator<Item = PinId> {
        let ip = self.ip();
        self.locations
            .iter()
            .map(move |place| PinId::new(place, ip))
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.value.as_ref()?.ip()
    }

    /// What should stand in the value's place, if that is known.
    pub(crate) fn current(&self) -> Option<IpAddr> {
        self.stale?.current
    }

    /// Whether it is an address that works now and would not after a change. One that was compared with something
    /// else is suspect already, however stable it is.
    pub(crate) fn is_live_pin(&self) -> bool {
        let works_now = self.stale.is_none() && self.other.is_none();
        self.state == State::Fragile && self.ip().is_some() && works_now
    }
}
