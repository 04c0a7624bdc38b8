//! Puts new addresses in the place of old ones.
//!
//! A finding's span is an offset into the text that was scanned, and a bundle's copy has other offsets than the
//! node's file, since its secrets are blanked. So a span is carried as the number of the address that stands there,
//! with the list of all the file's addresses to prove that it is still the same file.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Refusal;
use super::splice::{Editor, Splice};
use crate::address::{addresses_in, leading_port};
use crate::syntax::{Tree, yaml};

/// How far from an address its DNS record's type may stand. In YAML or Terraform it is on a line nearby.
const RECORD_REACH: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replacements {
    /// Every address in the file, in order, when it was scanned.
    scanned: Vec<IpAddr>,
    /// The new address for some of them, by their place in that list.
    new: BTreeMap<usize, IpAddr>,
}

fn addresses(text: &str) -> impl Iterator<Item = (Range<usize>, IpAddr)> {
    addresses_in(text).filter_map(|mention| Some((mention.range, mention.host.ip()?)))
}

pub(crate) fn listed_addresses(text: &str) -> Vec<IpAddr> {
    addresses(text).map(|(_, ip)| ip).collect()
}

impl Replacements {
    /// From the offsets at which stale addresses start in a text, each with its replacement.
    pub(crate) fn at_offsets(text: &str, new_at: &BTreeMap<usize, IpAddr>) -> Self {
        let mut replacements = Self::default();
        for (index, (range, old)) in addresses(text).enumerate() {
            replacements.scanned.push(old);
            if let Some(new) = new_at.get(&range.start).filter(|new| **new != old) {
                replacements.new.insert(index, *new);
            }
        }
        replacements
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.new.is_empty()
    }

    /// Whether the text has the addresses that were scanned.
    pub(crate) fn fits(&self, text: &str) -> bool {
        listed_addresses(text) == self.scanned
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(IpAddr, IpAddr) -> bool) {
        self.new
            .retain(|index, new| is_kept(self.scanned[*index], *new));
    }
}

impl Editor {
    pub(crate) fn replace(&mut self, replacements: &Replacements) -> Result<(), Refusal> {
        let text = self.text();
        if text.contains('\0') {
            return Err(Refusal::Utf16);
        }
        if !replacements.fits(text) {
            return Err(Refusal::Changed);
        }
        let (mut splices, mut wanted) = (Vec::new(), replacements.scanned.clone());
        for (index, (range, _)) in addresses(text).enumerate() {
            if let Some(new) = replacements.new.get(&index) {
                splices.push(address_splice(text, range, *new)?);
                wanted[index] = *new;
            }
        }
        let edited = self.spliced(&splices);
        if listed_addresses(edited.text()) != wanted || !has_same_shape(text, edited.text()) {
            return Err(Refusal::WouldNotParse);
        }
        *self = edited;
        Ok(())
    }
}

/// The change for the one address at `range`. Only a move to another family touches more than the address.
pub(crate) fn address_splice(
    text: &str,
    range: Range<usize>,
    new: IpAddr,
) -> Result<Splice, Refusal> {
    let was_ipv6 = text[range.clone()].contains(':');
    if was_ipv6 == new.is_ipv6() {
        return Ok(Splice::new(range, new.to_string()));
    }
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let opening = before.trim_end_matches('[');
    let is_in_url =
        opening.ends_with("//") || (opening.ends_with('@') && after.starts_with(['/', ']']));
    // Such as 10.0.0.2/24, 10.0.0.2-10.0.0.9 or 10.0.0.2.nip.io.
    let goes_on =
        after.starts_with(['/', '-', '.']) && after[1..].starts_with(char::is_alphanumeric);
    let is_in_a_name = after.starts_with('.');
    if (goes_on && (is_in_a_name || !is_in_url)) || before.ends_with('-') {
        return Err(Refusal::OtherFamily(
            "the old one is part of a range or a name",
        ));
    }
    if is_near_record_type(text, &range) {
        return Err(Refusal::OtherFamily("its DNS record needs another type"));
    }
    let has_port_or_path =
        leading_port(after).is_some() || after.trim_start_matches(']').starts_with(":/");
    if !is_in_url && !has_port_or_path {
        return Ok(Splice::new(range, new.to_string()));
    }
    if !was_ipv6 {
        Ok(Splice::new(range, format!("[{new}]")))
    } else if before.ends_with('[') && after.starts_with(']') {
        Ok(Splice::new(range.start - 1..range.end + 1, new.to_string()))
    } else {
        Ok(Splice::new(range, new.to_string()))
    }
}

fn is_near_record_type(text: &str, range: &Range<usize>) -> bool {
    let start = text.floor_char_boundary(range.start.saturating_sub(RECORD_REACH));
    let near = &text[start..text.ceil_char_boundary(range.end + RECORD_REACH)];
    let mut words = near.split(|c: char| !c.is_alphanumeric());
    words.any(|word| matches!(word, "A" | "AAAA"))
}

/// In YAML, a bracket at the start of a value opens a list, and an address as a key may come to equal another key.
fn has_same_shape(before: &str, after: &str) -> bool {
    fn is_alike(one: &Tree, other: &Tree) -> bool {
        let (items, entries) = (one.items().iter(), one.entries().iter());
        std::mem::discriminant(one) == std::mem::discriminant(other)
            && (items.len(), entries.len()) == (other.items().len(), other.entries().len())
            && items.zip(other.items()).all(|(a, b)| is_alike(a, b))
            && entries
                .zip(other.entries())
                .all(|(a, b)| is_alike(&a.1, &b.1))
    }
    // Almost any text parses as one long string.
    match yaml::parse(before) {
        Ok(old)
            if old
                .iter()
                .any(|document| document.scalar().is_none() && !document.is_null()) =>
        {
            yaml::parse(after).is_ok_and(|new| is_alike(&Tree::List(old), &Tree::List(new)))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(bytes: &[u8], new: &str) -> Result<Vec<u8>, Refusal> {
        let mut editor = Editor::new(bytes);
        let (first, _) = addresses(editor.text()).next().unwrap();
        let new_at = [(first.start, new.parse().unwrap())].into();
        editor.replace(&Replacements::at_offsets(editor.text(), &new_at))?;
        Ok(editor.into_bytes())
    }

    #[test]
    fn every_other_byte_stays() {
        let edited = moved(
            b"\xef\xbb\xbf# caf\xe9\r\na: '10.0.0.2' # 10.0.0.2\r\n",
            "10.0.0.33",
        );
        assert_eq!(
            edited.unwrap(),
            b"\xef\xbb\xbf# caf\xe9\r\na: '10.0.0.33' # 10.0.0.2\r\n"
        );
    }

    #[test]
    fn a_url_stays_whole_in_another_family() {
        for (ipv4, ipv6) in [
            (
                "curl https://10.0.0.2:6443/x",
                "curl https://[fd00::2]:6443/x",
            ),
            ("curl http://10.0.0.2/8", "curl http://[fd00::2]/8"),
            ("mount 10.0.0.2:/data /mnt", "mount [fd00::2]:/data /mnt"),
            ("a: \"10.0.0.2:9100\"", "a: \"[fd00::2]:9100\""),
            ("ssh root@10.0.0.2 true", "ssh root@fd00::2 true"),
        ] {
            assert_eq!(moved(ipv4.as_bytes(), "fd00::2").unwrap(), ipv6.as_bytes());
            assert_eq!(moved(ipv6.as_bytes(), "10.0.0.2").unwrap(), ipv4.as_bytes());
        }
    }

    #[test]
    fn what_another_family_would_spoil_is_refused() {
        for text in [
            "cp2 IN A 10.0.0.2",
            "type: A\nvalue: 10.0.0.2",
            "address: 10.0.0.2/24",
            "pool: 10.0.0.2-10.0.0.9",
            "host: app.10.0.0.2.nip.io",
            "target: 10.0.0.2:9100",
        ] {
            assert!(moved(text.as_bytes(), "fd00::2").is_err(), "{text}");
        }
    }

    #[test]
    fn two_keys_do_not_become_one() {
        let edited = moved(b"hosts:\n  10.0.0.2: {}\n  10.0.0.3: {}\n", "10.0.0.3");
        assert_eq!(edited, Err(Refusal::WouldNotParse));
    }
}
