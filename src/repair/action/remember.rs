//! Notes a repair's moves on a control plane, so that later scans still know the old addresses.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::act::{Act, Detail};
use crate::cluster::{GivenMove, Move, RememberedMove};
use crate::repair::context::Context;
use crate::repair::error::Result;
use crate::repair::node_info::NodeInfo;

/// `rules/layouts/kubeadm.toml` has a scan read it.
const MOVES: &str = "/var/lib/kdoctor/moves";
const HEADING: &str = "# Format 1. Addresses that have moved, and when. Remove a line when its old address is in use again.\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::repair) struct Remember(pub(in crate::repair) Vec<GivenMove>);

impl Remember {
    fn added_to(&self, text: &str, now: SystemTime) -> String {
        let noted: Vec<RememberedMove> = text.lines().filter_map(RememberedMove::parse).collect();
        let mut moves = Vec::new();
        for &change in &self.0 {
            moves.push(RememberedMove {
                change,
                time: Some(now),
            });
        }
        for earlier in noted {
            let (old, _) = earlier.change.sides();
            let is_outdated = self
                .0
                .iter()
                .any(|change| old == change.sides().0 || change.takes_over_from(earlier.change));
            if !is_outdated {
                moves.push(RememberedMove {
                    change: self.continued(earlier.change),
                    ..earlier
                });
            }
        }
        moves.sort();
        let lines: Vec<String> = moves.iter().map(|change| format!("{change}\n")).collect();
        format!("{HEADING}{}", lines.concat())
    }

    /// What moved to an address that has now moved too is at the newest one.
    fn continued(&self, earlier: GivenMove) -> GivenMove {
        let GivenMove::Address(Move { old, new }) = earlier else {
            return earlier;
        };
        let mut singles = self.0.iter().filter_map(|change| change.address());
        let new = singles
            .find(|change| change.old == new)
            .map_or(new, |change| change.new);
        GivenMove::Address(Move { old, new })
    }
}

impl Act for Remember {
    fn describe(&self, _: &NodeInfo, _: &str) -> Vec<Detail> {
        let mut details = vec![Detail::Note(MOVES.to_owned())];
        for change in &self.0 {
            details.push(Detail::Added(change.to_string()));
        }
        details
    }

    fn apply(&self, context: &Context) -> Result<()> {
        let before = context.disk.read_if_present(MOVES)?.unwrap_or_default();
        let after = self.added_to(&String::from_utf8_lossy(&before), context.system.now());
        if after.as_bytes() != before {
            context.backup.replace(MOVES, after.as_bytes())?;
        }
        Ok(())
    }

    fn files(&self) -> Vec<&str> {
        vec![MOVES]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(changes: &[&str]) -> String {
        let mut text = String::new();
        for change in changes {
            let remember = Remember(vec![change.parse().unwrap()]);
            text = remember.added_to(&text, SystemTime::UNIX_EPOCH);
            assert_eq!(remember.added_to(&text, SystemTime::UNIX_EPOCH), text);
        }
        text.replace(HEADING, "")
            .replace(" 1970-01-01T00:00:00Z", "")
    }

    #[test]
    fn each_old_address_leads_to_the_newest() {
        assert_eq!(
            after(&["10.0.0.1=10.0.0.2", "10.0.0.2=10.0.0.3"]),
            "10.0.0.1=10.0.0.3\n10.0.0.2=10.0.0.3\n"
        );
    }

    #[test]
    fn what_is_in_use_again_is_forgotten() {
        assert_eq!(
            after(&["10.0.0.1=10.0.0.2", "10.0.0.2=10.0.0.1"]),
            "10.0.0.2=10.0.0.1\n"
        );
        assert_eq!(
            after(&["10.0.0.0/24=10.1.0.0/24", "10.1.0.5=10.0.0.5"]),
            "10.1.0.5=10.0.0.5\n"
        );
    }
}
