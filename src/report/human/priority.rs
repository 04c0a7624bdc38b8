//! Which lines of the one-screen report go first when room is short.
//!
//! Errors go before warnings. Within a level, every topic's first sentence goes before any topic's details, but the
//! gravest error is told in full before all else.

use crate::rules::Level;

/// What a piece says of its effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PieceRole {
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
    pub(super) fn of(level: Level, topic: usize, effect: usize, part: PieceRole) -> Self {
        let is_error = level == Level::Error;
        let urgency = match part {
            PieceRole::MorePlaces => Urgency::MorePlaces,
            _ if is_error && topic == 0 && effect == 0 => Urgency::GravestError,
            PieceRole::Sentence if effect == 0 => Urgency::FirstSentence,
            PieceRole::Fix if effect == 0 => Urgency::FirstFix,
            PieceRole::Risk if effect == 0 => Urgency::FirstRisk,
            PieceRole::Sentence => Urgency::LaterEffect,
            PieceRole::Source if is_error => Urgency::LaterEffect,
            PieceRole::Source | PieceRole::Risk | PieceRole::Fix => Urgency::GraverDetail,
        };
        let tier = level as u8 + u8::from(urgency == Urgency::GraverDetail);
        Self {
            tier,
            urgency,
            effect,
        }
    }
}
