//! Which lines of the one-screen report go first when room is short.
//!
//! Errors go before warnings. Within a level, every topic's first sentence goes before any topic's details, but the
//! gravest error is told in full before all else.

use crate::rules::Level;

/// What a piece says of its effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Sentence,
    Source,
    MorePlaces,
    Risk,
    Fix,
}

/// The order within a level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    GravestError,
    FirstSentence,
    /// The last details of the level above, which are worth less than knowing of this level's topics.
    GraverDetail,
    FirstFix,
    FirstRisk,
    LaterEffect,
    MorePlaces,
}

/// The lower is taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Priority {
    tier: u8,
    urgency: Urgency,
    effect: usize,
}

impl Priority {
    /// `topic` and `effect` are positions, from the gravest.
    pub(super) fn of(level: Level, topic: usize, effect: usize, part: Part) -> Self {
        let is_error = level == Level::Error;
        let urgency = match part {
            Part::MorePlaces => Urgency::MorePlaces,
            _ if is_error && topic == 0 && effect == 0 => Urgency::GravestError,
            Part::Sentence if effect == 0 => Urgency::FirstSentence,
            Part::Fix if effect == 0 => Urgency::FirstFix,
            Part::Risk if effect == 0 => Urgency::FirstRisk,
            Part::Sentence => Urgency::LaterEffect,
            Part::Source if is_error => Urgency::LaterEffect,
            Part::Source | Part::Risk | Part::Fix => Urgency::GraverDetail,
        };
        let tier = level as u8 + u8::from(urgency == Urgency::GraverDetail);
        Self {
            tier,
            urgency,
            effect,
        }
    }
}
