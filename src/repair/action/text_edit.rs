//! A change to a file's text.
//!
//! A finding's span is an offset into the text that was scanned, and a bundle's copy has other offsets than the
//! node's file, since its secrets are blanked. So a span is carried as the number of the address that stands there,
//! with the list of all the file's addresses to prove that it is still the same file. The list also shows whether the
//! edit was made already, so that a second run cannot swap two addresses back.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::setting::WantedSetting;
use crate::address::addresses_in;
use crate::repair::error::{RepairError, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repair) struct Replacements {
    /// Every address in the file, in order, when it was scanned.
    scanned: Vec<IpAddr>,
    /// The new address for some of them, by their place in that list.
    new: BTreeMap<usize, IpAddr>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::repair) struct TextEdit {
    pub(in crate::repair) replacements: Replacements,
    pub(in crate::repair) settings: Vec<WantedSetting>,
}

fn addresses(text: &str) -> Vec<(Range<usize>, IpAddr)> {
    addresses_in(text)
        .filter_map(|mention| Some((mention.range, mention.host.ip()?)))
        .collect()
}

fn listed(text: &str) -> Vec<IpAddr> {
    addresses(text).into_iter().map(|(_, ip)| ip).collect()
}

impl Replacements {
    /// From the offsets at which stale addresses start in a text, each with its replacement.
    pub(in crate::repair) fn at_offsets(text: &str, new_at: &BTreeMap<usize, IpAddr>) -> Self {
        let mut replacements = Self::default();
        for (index, (range, old)) in addresses(text).into_iter().enumerate() {
            replacements.scanned.push(old);
            if let Some(new) = new_at.get(&range.start).filter(|new| **new != old) {
                replacements.new.insert(index, *new);
            }
        }
        replacements
    }

    pub(in crate::repair) fn is_empty(&self) -> bool {
        self.new.is_empty()
    }

    /// Whether the text has the addresses that were scanned.
    pub(in crate::repair) fn fits(&self, text: &str) -> bool {
        listed(text) == self.scanned
    }

    pub(in crate::repair) fn retain(&mut self, is_kept: impl Fn(IpAddr, IpAddr) -> bool) {
        self.new
            .retain(|index, new| is_kept(self.scanned[*index], *new));
    }

    /// For a text that [`Self::fits`].
    pub(in crate::repair) fn applied_to(&self, text: &str) -> String {
        let mut edited = text.to_owned();
        for (index, (range, _)) in addresses(text).into_iter().enumerate().rev() {
            if let Some(new) = self.new.get(&index) {
                edited.replace_range(range, &new.to_string());
            }
        }
        edited
    }
}

impl TextEdit {
    /// The edited text, and the addresses in it, by which [`Self::apply`] knows a file that is done.
    pub(super) fn preview(&self, path: &str, scanned: &str) -> Result<(String, Vec<IpAddr>)> {
        let edited = self.apply(path, scanned, &[])?;
        let addresses = listed(&edited);
        Ok((edited, addresses))
    }

    pub(super) fn apply(&self, path: &str, text: &str, when_done: &[IpAddr]) -> Result<String> {
        let mut edited = if self.replacements.fits(text) {
            self.replacements.applied_to(text)
        } else if self.replacements.is_empty() || listed(text) == when_done {
            text.to_owned()
        } else {
            return Err(RepairError::FileChanged(path.to_owned()));
        };
        for setting in &self.settings {
            edited = setting
                .set_in(&edited)
                .ok_or_else(|| RepairError::NoPlaceForSetting {
                    path: path.to_owned(),
                    setting: setting.name(),
                })?;
        }
        Ok(edited)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use proptest::prelude::*;

    use super::*;

    fn replacing(text: &str, pairs: &[(&str, &str)]) -> TextEdit {
        let new_at = pairs
            .iter()
            .map(|(old, new)| (text.find(old).unwrap(), new.parse().unwrap()));
        TextEdit {
            replacements: Replacements::at_offsets(text, &new_at.collect()),
            settings: Vec::new(),
        }
    }

    #[test]
    fn only_the_span_changes_even_where_a_bundle_has_other_offsets() {
        let edit = replacing(
            "key: x\nserver: 10.0.0.2\nissuer: 10.0.0.2\n",
            &[("10.0.0.2", "10.0.0.33")],
        );
        let edited = edit.apply(
            "f",
            "key: longer\nserver: 10.0.0.2\nissuer: 10.0.0.2\n",
            &[],
        );
        assert_eq!(
            edited.unwrap(),
            "key: longer\nserver: 10.0.0.33\nissuer: 10.0.0.2\n"
        );
    }

    #[test]
    fn a_swap_is_made_once_and_a_changed_file_is_refused() {
        let text = "10.0.0.2 a\n10.0.0.3 b\n";
        let edit = replacing(text, &[("10.0.0.2", "10.0.0.3"), ("10.0.0.3", "10.0.0.2")]);
        let (swapped, done) = edit.preview("f", text).unwrap();
        assert_eq!(swapped, "10.0.0.3 a\n10.0.0.2 b\n");
        assert_eq!(edit.apply("f", &swapped, &done).unwrap(), swapped);
        assert!(matches!(
            edit.apply("f", "10.0.0.2 a\n", &done),
            Err(RepairError::FileChanged(_))
        ));
    }

    proptest! {
        #![proptest_config(crate::seeded::config(64))]

        #[test]
        fn an_ipv6_address_is_replaced_in_any_spelling(rest in prop::array::uniform7(prop_oneof![Just(0), any::<u16>()])) {
            let mut groups = [0xfd01; 8];
            groups[1..].copy_from_slice(&rest);
            for old in [Ipv6Addr::from(groups).to_string(), groups.map(|group| format!("{group:04X}")).join(":")] {
                let text = format!("https://[{old}]:6443\n");
                let (edited, _) = replacing(&text, &[(&old, "fd00::1")]).preview("f", &text).unwrap();
                prop_assert_eq!(edited, "https://[fd00::1]:6443\n");
            }
        }
    }
}
