//! The moves that a repair has noted on a control plane.
//!
//! A repair removes every sign that the node had its old address. Without this note, the next scan would take a
//! volume that still names that address for a healthy one. But another machine may have taken the address since, so a
//! note only reports, and says nothing of an object that was made after it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::time::SystemTime;

use super::{Cluster, Former, GivenMove, Move};
use crate::address::Host;
use crate::contents::{Document, Kind};
use crate::input::{Place, Span};
use crate::syntax::lines;

/// One line of the note: `OLD=NEW`, and when that was. The first format had no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RememberedMove {
    pub(crate) change: GivenMove,
    pub(crate) time: Option<SystemTime>,
}

impl RememberedMove {
    /// Any other line is a comment.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        Some(Self {
            change: words.next()?.parse().ok()?,
            time: words
                .next()
                .and_then(|time| humantime::parse_rfc3339(time).ok()),
        })
    }
}

impl fmt::Display for RememberedMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time {
            Some(time) => write!(
                f,
                "{} {}",
                self.change,
                humantime::format_rfc3339_seconds(time)
            ),
            None => write!(f, "{}", self.change),
        }
    }
}

impl Cluster {
    /// The line of the note, if nothing else says that the address has moved.
    pub(crate) fn only_remembered(&self, ip: IpAddr) -> Option<&Place> {
        match self.former(ip)? {
            (None, former) => former.evidence.as_ref(),
            (Some(_), _) => None,
        }
    }

    /// Whether an object got the address when that was no longer the node's, and so means something else by it.
    pub(crate) fn is_made_after_move(&self, object: &Document, ip: IpAddr) -> bool {
        let line = self
            .only_remembered(ip)
            .map(|place| &place.source.text[place.span.range()]);
        let moved = line
            .and_then(RememberedMove::parse)
            .and_then(|noted| noted.time);
        let made =
            humantime::parse_rfc3339(object.tree.at(&["metadata", "creationTimestamp"]).text());
        matches!((moved, made), (Some(moved), Ok(made)) if made > moved)
    }

    pub(super) fn recall_moves(&mut self) {
        let mut remembered = self.remembered();
        // The single addresses come first, as they outrank their ranges.
        remembered.sort_by_key(|(change, _)| *change);
        let has_range = remembered
            .iter()
            .any(|(change, _)| change.range().is_some());
        let written = if has_range {
            self.written_addresses()
        } else {
            BTreeSet::new()
        };
        for (change, place) in remembered {
            match change {
                GivenMove::Address(change) => self.recall(change, &place),
                // A node that is back in the old range shows that the range is in use again.
                GivenMove::Range(range)
                    if self.book.owners.keys().any(|ip| range.old.contains(*ip)) => {}
                GivenMove::Range(range) => {
                    self.book.remembered_ranges.push(range);
                    for change in self.moves_with(range, &written) {
                        self.recall(change, &place);
                    }
                }
            }
        }
    }

    fn remembered(&self) -> Vec<(GivenMove, Place)> {
        let mut remembered = Vec::new();
        for file in self
            .nodes
            .iter()
            .flat_map(|node| node.contents.of_kind(Kind::RememberedMoves))
        {
            for (offset, line) in lines(&file.source.text) {
                if let Some(RememberedMove { change, .. }) = RememberedMove::parse(line) {
                    let span = Span::new(offset, offset + line.len());
                    let place = Place {
                        span,
                        ..Place::file(&file.source)
                    };
                    remembered.push((change, place));
                }
            }
        }
        remembered
    }

    /// What the input shows of an address today outranks the note.
    fn recall(&mut self, change: Move, place: &Place) {
        if self.knows(change.old) || self.api.is_endpoint(&Host::Ip(change.old)) {
            return;
        }
        let former = Former {
            ip: change.old,
            now: self.after_further_move(change.new),
            evidence: Some(place.clone()),
            is_planned: false,
            is_still_held: false,
            is_certain: true,
        };
        self.book.moved.insert(change.old, former);
    }

    fn after_further_move(&self, ip: IpAddr) -> Option<IpAddr> {
        self.former(ip).map_or(Some(ip), |(_, former)| former.now)
    }
}
