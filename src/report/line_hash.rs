//! GitHub's hash of a line, by which it follows an alert from one upload to the next.
//!
//! Every detail is fixed by GitHub, which computes the same hash for a SARIF file that lacks one. It covers the 100
//! UTF-16 units from the start of a line, without spaces and tabs, so it survives re-indenting and edits further off.

use std::iter;

use foldhash::HashMap;

const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;

/// For each line, its hash and how many lines so far have had that hash, itself included.
pub(super) fn line_hashes(text: &str) -> Vec<(u64, u32)> {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.retain(|character| !matches!(character, ' ' | '\t'));
    let units: Vec<u16> = text.encode_utf16().chain([END_OF_FILE]).collect();

    let mut hashes = Vec::new();
    let mut times_seen: HashMap<u64, u32> = HashMap::default();
    for start in 0..units.len() {
        let starts_line = start == 0 || units[start - 1] == u16::from(b'\n');
        if starts_line {
            let hash = hash_of_window(&units[start..]);
            let times = times_seen.entry(hash).or_insert(0);
            *times += 1;
            hashes.push((hash, *times));
        }
    }
    hashes
}

/// Near the end of the file, the window is filled with zeros.
fn hash_of_window(units: &[u16]) -> u64 {
    let mut hash = 0u64;
    for unit in units.iter().copied().chain(iter::repeat(0)).take(WINDOW) {
        hash = hash.wrapping_mul(BASE).wrapping_add(unit.into());
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_github_and_ignores_blanks() {
        assert_eq!(line_hashes(""), [(0xc129_715d_7a2b_c9a3, 1)]);
        assert_eq!(line_hashes("a: b\r\n\tc\r\n"), line_hashes("a:b\nc\n"));
    }
}
