//! The mark that a repair leaves on a node until it is finished or undone.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use super::Node;
use crate::contents::Kind;
use crate::input::Place;

pub(crate) struct RepairMark {
    /// `None` once the repair is closed.
    pub(crate) began: Option<String>,
    /// The node's addresses before and after its move.
    pub(crate) had: BTreeSet<IpAddr>,
}

impl fmt::Display for RepairMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(date) = &self.began {
            writeln!(f, "began {date}")?;
        }
        self.had.iter().try_for_each(|ip| writeln!(f, "had {ip}"))
    }
}

impl Node {
    pub(crate) fn repair_mark(&self) -> Option<(RepairMark, Place)> {
        let file = self.contents.of_kind(Kind::UnfinishedRepair).next()?;
        let after = |word| {
            file.source
                .text
                .lines()
                .filter_map(move |line| line.strip_prefix(word))
        };
        let mark = RepairMark {
            began: after("began ").next().map(str::to_owned),
            had: after("had ")
                .filter_map(|ip| ip.trim().parse().ok())
                .collect(),
        };
        Some((mark, Place::file(&file.source)))
    }
}
