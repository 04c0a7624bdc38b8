//! Cuts a large export into pieces that parse on their own, so that they can be read in parallel.
//!
//! A cut is only a guess from the text's outline. The caller reads the text whole if any piece fails to parse.

use std::ops::Range;

/// A smaller piece costs more to hand to a thread than to parse.
const PIECE: usize = 8 << 10;

pub(super) struct Piece {
    pub(super) range: Range<usize>,
    /// It is a run of a block list's items, not whole documents.
    pub(super) is_items: bool,
}

pub(super) fn split(text: &str) -> Option<Vec<Piece>> {
    if text.len() < 2 * PIECE {
        return None;
    }
    let pieces = if text.trim_start().starts_with('{') {
        json_items(text.as_bytes())?
    } else {
        block(text.as_bytes())?
    };
    (pieces.len() > 1).then_some(pieces)
}

/// Cuts at `---`, or between the items of the one top-level `items:`.
fn block(bytes: &[u8]) -> Option<Vec<Piece>> {
    let markers = memchr::memmem::find_iter(bytes, b"\n---").map(|at| at + 1);
    let markers: Vec<usize> = markers
        .filter(|at| bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace))
        .collect();
    if !markers.is_empty() {
        return Some(group(0, markers, bytes.len(), false));
    }
    let key = memchr::memmem::find(&bytes[..PIECE], b"\nitems:")? + 1;
    let first = key + memchr::memchr(b'\n', &bytes[key..])? + 1;
    let indent = bytes[first..]
        .iter()
        .take_while(|byte| **byte == b' ')
        .count();
    let dash = bytes
        .get(first..first + indent + 2)
        .filter(|dash| dash.ends_with(b"- "))?;
    if !bytes[key + 6..first].iter().all(u8::is_ascii_whitespace) {
        return None;
    }
    let (mut starts, mut end) = (Vec::new(), bytes.len());
    for line in memchr::memchr_iter(b'\n', &bytes[first..]).map(|at| first + at + 1) {
        if bytes[line..].starts_with(dash) {
            starts.push(line);
        } else if bytes
            .get(line)
            .is_some_and(|byte| !b" \r\n#-".contains(byte))
        {
            end = line;
            break;
        }
    }
    let mut pieces = group(first, starts, end, true);
    // The list's own keys are parsed too, so that damage there is noticed.
    pieces.extend([0..key, end..bytes.len()].map(|range| Piece {
        range,
        is_items: false,
    }));
    Some(pieces)
}

fn group(mut start: usize, cuts: Vec<usize>, end: usize, is_items: bool) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for cut in cuts {
        if cut - start >= PIECE {
            pieces.push(Piece {
                range: start..cut,
                is_items,
            });
            start = cut;
        }
    }
    pieces.push(Piece {
        range: start..end,
        is_items,
    });
    pieces
}

/// Each object in the `items` of a JSON text that holds one well-bracketed object.
fn json_items(bytes: &[u8]) -> Option<Vec<Piece>> {
    let (mut pieces, mut depth, mut at) = (Vec::new(), 0usize, 0);
    let (mut last_string, mut in_items, mut item) = (&bytes[..0], false, 0);
    while at < bytes.len() {
        match bytes[at] {
            b'"' => {
                let start = at + 1;
                at = start;
                loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                    if bytes[at] == b'"' {
                        break;
                    }
                    at += 2;
                }
                last_string = &bytes[start..at];
            }
            open @ (b'{' | b'[') => {
                depth += 1;
                match depth {
                    2 => in_items = open == b'[' && last_string == b"items",
                    3 => item = at,
                    _ => {}
                }
            }
            b'}' | b']' => {
                if depth == 3 && in_items {
                    pieces.push(Piece {
                        range: item..at + 1,
                        is_items: false,
                    });
                }
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    return bytes[at + 1..]
                        .iter()
                        .all(u8::is_ascii_whitespace)
                        .then_some(pieces);
                }
            }
            b'\'' | b'#' => return None,
            _ => {}
        }
        at += 1;
    }
    None
}
