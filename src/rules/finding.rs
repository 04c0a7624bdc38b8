//! What a rule found. A finding is data; `phrasing` puts its words together only when a report asks for them.

use std::net::IpAddr;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::freshness::{Freshness, Stale};
use super::pin::{Pin, PinId};
use super::rule::Pass;
use super::{Case, Rule, State, When};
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
    /// A text for this case wins over the rule's text for the state.
    pub(crate) case: Case,
    /// What the value was compared with, which is `{other}` in a text.
    pub(crate) other: Option<String>,
    /// `{detail}` in a text. Each check says what it puts here.
    pub(crate) detail: String,
    /// The places to change. There is always at least one.
    pub(crate) locations: Vec<Place>,
    /// The places that the judgement rests on.
    pub(crate) related: Vec<Place>,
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
            other: None,
            detail: String::new(),
            locations: vec![place],
            related: Vec::new(),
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
        self.other = Some(other.to_string());
        self
    }

    pub(super) fn with_detail(mut self, detail: impl ToString) -> Self {
        self.detail = detail.to_string();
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
