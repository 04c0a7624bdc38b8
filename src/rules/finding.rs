//! A finding is data. Its words are put together only when a report asks for them.

use std::borrow::Cow;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::freshness::{Stale, Why};
use super::wording::{WORDING, fill};
use super::{Rule, State, When};
use crate::address::Host;
use crate::cluster::{Cluster, NodeId};
use crate::input::Place;

/// The case of a value that the node's own boot script keeps up to date.
pub(super) const SELF_REPAIRED: &str = "self-repaired";

/// From the gravest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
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
        ["error", "warning", "note"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding<'a> {
    pub(crate) rule: &'a Rule,
    pub(crate) state: State,
    pub(crate) level: Level,
    pub(crate) when: &'a [When],
    /// The node whose file or object it is.
    pub(crate) node: Option<NodeId>,
    pub(crate) value: Option<Host>,
    /// Set when the value is proven out of date.
    pub(crate) stale: Option<Stale>,
    /// Picks among the rule's texts before the state does.
    pub(crate) case: &'static str,
    /// What the value was compared with, and anything else that the wording needs.
    pub(crate) other: String,
    pub(crate) detail: String,
    /// The places to change; never empty.
    pub(crate) locations: Vec<Place>,
    pub(crate) related: Vec<Place>,
    pub(crate) fingerprint: compact_str::CompactString,
}

impl<'a> Finding<'a> {
    pub(super) fn new(rule: &'a Rule, state: State, node: Option<NodeId>, place: Place) -> Self {
        let level = Level::of(state);
        let (value, stale, case, other, detail, related, fingerprint) = Default::default();
        let (when, locations) = (&rule.when[..], vec![place]);
        Self {
            rule,
            state,
            level,
            when,
            node,
            value,
            stale,
            case,
            other,
            detail,
            locations,
            related,
            fingerprint,
        }
    }

    pub(super) fn about(self, value: Host) -> Self {
        Self {
            value: Some(value),
            ..self
        }
    }

    pub(super) fn in_case(self, case: &'static str) -> Self {
        Self { case, ..self }
    }

    pub(super) fn against(self, other: impl ToString) -> Self {
        Self {
            other: other.to_string(),
            ..self
        }
    }

    pub(super) fn citing(mut self, evidence: impl IntoIterator<Item = Place>) -> Self {
        self.related.extend(evidence);
        self
    }

    pub(super) fn restate(&mut self, state: State) {
        self.state = state;
        self.level = Level::of(state);
    }

    pub(crate) fn place(&self) -> &Place {
        &self.locations[0]
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.value.as_ref()?.ip()
    }

    /// What should stand in the value's place, if that is known.
    pub(crate) fn current(&self) -> Option<IpAddr> {
        self.stale?.current
    }

    /// Whether it is an address that works now and would not after a change.
    pub(crate) fn is_live_pin(&self) -> bool {
        self.state == State::Fragile
            && self.stale.is_none()
            && self.ip().is_some()
            && self.other.is_empty()
    }

    pub(crate) fn message(&self, cluster: &Cluster) -> String {
        let cases = match self.stale {
            Some(_) if self.state != State::Broken => [self.case, "stale"],
            _ => [self.case, self.state.name()],
        };
        let shared = |case: &str| WORDING.message.get(case).map(String::as_str);
        let own = self
            .rule
            .message
            .as_ref()
            .filter(|_| self.case != SELF_REPAIRED)
            .and_then(|text| text.get(&cases));
        let template = own
            .or_else(|| cases.into_iter().find_map(shared))
            .filter(|_| own.is_some() || self.value.is_some());
        self.fill(template.unwrap_or("{title}."), cluster)
    }

    pub(crate) fn risk(&self, cluster: &Cluster) -> String {
        self.fill(
            self.rule
                .risk
                .best(&[self.case, self.state.name(), "broken"]),
            cluster,
        )
    }

    pub(crate) fn fix(&self, cluster: &Cluster) -> String {
        let generator = self
            .node
            .and_then(|id| cluster.node(id).generator(self.place()));
        if let Some(generated) =
            generator.filter(|_| self.stale.is_some() || self.state == State::Broken)
        {
            return self.fill(&generated.fix, cluster);
        }
        let cases = match self.stale {
            Some(_) if self.state != State::Broken => {
                [self.case, "stale", "broken", self.state.name()]
            }
            _ => [self.case, self.state.name(), "fragile", "broken"],
        };
        self.fill(
            WORDING
                .fix
                .get(self.case)
                .map_or_else(|| self.rule.fix.best(&cases), String::as_str),
            cluster,
        )
    }

    /// What the findings that have one remedy share.
    pub(crate) fn cause(&self, cluster: &Cluster) -> String {
        let is_planned = || {
            self.ip()
                .and_then(|ip| cluster.former(ip))
                .is_some_and(|(_, former)| former.is_planned)
        };
        let key = match self.stale {
            Some(Stale {
                why: Why::Former,
                owner: None,
                ..
            }) => "moved",
            Some(Stale {
                why: Why::Former,
                current: None,
                ..
            }) => "lost",
            Some(Stale {
                why: Why::Former, ..
            }) if is_planned() => "planned",
            Some(Stale {
                why: Why::Former, ..
            }) => "former",
            Some(_) => "stale",
            None if self.is_live_pin() => "pinned",
            None => return self.rule.title.clone(),
        };
        self.fill(WORDING.cause.get(key).map_or("", String::as_str), cluster)
    }

    fn fill(&self, template: &str, cluster: &Cluster) -> String {
        let name = |id: Option<NodeId>| Cow::Borrowed(id.map_or("", |id| &cluster.node(id).name));
        let place = self.place();
        fill(template, &|placeholder| match placeholder {
            "address" => self
                .value
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default()
                .into(),
            "current" => self
                .current()
                .map(|ip| ip.to_string())
                .unwrap_or_default()
                .into(),
            "node" => name(self.node),
            "owner" => name(
                self.stale
                    .map_or_else(|| cluster.book.owner(self.ip()?), |stale| stale.owner),
            ),
            "why" => {
                let reason = self.stale.and_then(|stale| WORDING.why.get(stale.key()));
                reason
                    .map(|reason| self.fill(reason, cluster))
                    .unwrap_or_default()
                    .into()
            }
            "field" => Cow::Borrowed(&*place.field),
            "file" => Cow::Borrowed(&*place.source.local),
            "object" => Cow::Borrowed(place.object.as_deref().unwrap_or(&place.source.local)),
            "other" => Cow::Borrowed(&*self.other),
            "detail" => Cow::Borrowed(&*self.detail),
            _ => Cow::Borrowed(&*self.rule.title),
        })
    }
}
