//! GitHub's hash of a line, by which it follows an alert from one upload to the next.
//!
//! Every detail is fixed by GitHub, which computes the same hash for a SARIF file that lacks one. It covers the 100
//! UTF-16 units from the start of a line, without spaces and tabs, so it survives re-indenting and edits further off.
//! After it comes the number of lines so far that have had that hash, so a large export has to be gone through. Only
//! the lines that start like a wanted one are hashed.

use std::iter;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;
/// How many bytes of a line are compared before it is hashed.
const START_LENGTH: usize = 16;
/// How much of a text one thread goes through at a time.
const CHUNK: usize = 1 << 20;

/// `HASH:COUNT` for the line of each offset, by that offset.
pub(super) fn line_hashes(text: &str, offsets: &[u32]) -> HashMap<u32, String> {
    let mut offsets = offsets.to_vec();
    offsets.sort_unstable();
    // Each search goes back only to the offset before, since thousands may lie on one line.
    let mut lines = Vec::with_capacity(offsets.len());
    let (mut line, mut searched) = (0, 0);
    for offset in offsets
        .iter()
        .map(|offset| text.len().min(*offset as usize))
    {
        let line_feed = memchr::memrchr(b'\n', &text.as_bytes()[searched..offset]);
        line = line_feed.map_or(line, |at| searched + at + 1);
        lines.push(line);
        searched = offset;
    }
    let hashes: HashMap<usize, u64> = lines
        .iter()
        .map(|line| (*line, hash_from(&text[*line..])))
        .collect();
    let lines_by_hash = lines_with_hashes(text, &hashes, lines.last().copied().unwrap_or(0));

    let mut by_offset = HashMap::default();
    for (offset, line) in offsets.into_iter().zip(lines) {
        let hash = hashes[&line];
        let count = lines_by_hash[&hash].partition_point(|other| *other <= line);
        by_offset.insert(offset, format!("{hash:x}:{count}"));
    }
    by_offset
}

/// For each wanted hash, the start of every line up to `last` that has it, in order.
fn lines_with_hashes(
    text: &str,
    wanted: &HashMap<usize, u64>,
    last: usize,
) -> HashMap<u64, Vec<usize>> {
    let starts: HashSet<_> = wanted.keys().map(|line| start_of(&text[*line..])).collect();
    let hashes: HashSet<u64> = wanted.values().copied().collect();
    let wanted_hash = |line: usize| {
        if !starts.contains(&start_of(&text[line..])) {
            return None;
        }
        let hash = hash_from(&text[line..]);
        hashes.contains(&hash).then_some((hash, line))
    };
    let chunks = text.as_bytes()[..last].par_chunks(CHUNK).enumerate();
    let later: Vec<(u64, usize)> = chunks
        .flat_map_iter(|(number, chunk)| {
            memchr::memchr_iter(b'\n', chunk).map(move |at| number * CHUNK + at + 1)
        })
        .filter_map(wanted_hash)
        .collect();
    let mut by_hash: HashMap<u64, Vec<usize>> = HashMap::default();
    for (hash, line) in wanted_hash(0).into_iter().chain(later) {
        by_hash.entry(hash).or_default().push(line);
    }
    by_hash
}

/// The first bytes of a line that count for its hash. Two lines with one hash agree in them.
fn start_of(line: &str) -> [u8; START_LENGTH] {
    let mut start = [0; START_LENGTH];
    let counted = line
        .bytes()
        .filter(|byte| !matches!(byte, b' ' | b'\t' | b'\r'));
    for (slot, byte) in start.iter_mut().zip(counted) {
        *slot = byte;
    }
    start
}

/// Near the end of the file, the window is filled with zeros.
fn hash_from(text: &str) -> u64 {
    let mut units = text
        .encode_utf16()
        .chain([END_OF_FILE])
        .chain(iter::repeat(0));
    let mut hash = 0u64;
    let mut length = 0;
    let mut previous = 0;
    while length < WINDOW
        && let Some(unit) = units.next()
    {
        let counted = match u8::try_from(unit) {
            Ok(b' ' | b'\t') => None,
            Ok(b'\n') if previous == u16::from(b'\r') => None,
            Ok(b'\r') => Some(u16::from(b'\n')),
            _ => Some(unit),
        };
        previous = unit;
        if let Some(unit) = counted {
            hash = hash.wrapping_mul(BASE).wrapping_add(unit.into());
            length += 1;
        }
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_github_and_ignores_blanks() {
        assert_eq!(line_hashes("", &[0])[&0], "c129715d7a2bc9a3:1");
        assert_eq!(
            line_hashes("a: b\r\n\tc\r\n", &[0]),
            line_hashes("a:b\nc\n", &[0])
        );
    }

    #[test]
    fn counts_earlier_lines_with_the_same_hash() {
        let text = "- 10.0.0.5\n".repeat(40);
        let hashes = line_hashes(&text, &[2, 24]);
        assert_eq!(hashes[&24], hashes[&2].replace(":1", ":3"));
    }
}
