//! The moves that a repair has noted on a control plane.
//!
//! A repair removes every sign that the node had its old address. Without this note, the next scan would take a
//! volume that still names that address for a healthy one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::{Cluster, Former, GivenMove, Move};
use crate::address::Host;
use crate::contents::Kind;
use crate::input::{Place, Span};
use crate::syntax::lines;

impl Cluster {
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
            // Any other line is a comment.
            for (offset, line) in lines(&file.source.text) {
                if let Ok(change) = line.trim().parse() {
                    let span = Span::new(offset, offset + line.len());
                    remembered.push((
                        change,
                        Place {
                            span,
                            ..Place::file(&file.source)
                        },
                    ));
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
            is_certain: true,
        };
        self.book.moved.insert(change.old, former);
    }

    fn after_further_move(&self, ip: IpAddr) -> Option<IpAddr> {
        self.former(ip).map_or(Some(ip), |(_, former)| former.now)
    }
}
