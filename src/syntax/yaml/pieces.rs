//! Cuts a large export into pieces that parse on their own, so that they can be read in parallel.
//!
//! Three shapes are known: documents between `---` markers, the `items` of a YAML list, and the `items` of a JSON
//! list. A cut is only a guess from the text's outline, so the caller reads the text whole if any piece fails to parse.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memmem};

/// A smaller piece costs more to hand to a thread than to parse.
const MIN_PIECE: usize = 8 << 10;

pub(super) struct TextPiece {
    pub(super) range: Range<usize>,
    /// Whether it is a run of a YAML list's items, and not whole documents.
    pub(super) is_items: bool,
}

impl TextPiece {
    pub(super) fn documents(range: Range<usize>) -> Self {
        Self {
            range,
            is_items: false,
        }
    }

    fn items(range: Range<usize>) -> Self {
        Self {
            range,
            is_items: true,
        }
    }
}

/// `None` if the text is too small to gain from it, or has no shape that can be cut.
pub(super) fn split(text: &str) -> Option<Vec<TextPiece>> {
    if text.len() < 2 * MIN_PIECE {
        return None;
    }
    let bytes = text.as_bytes();
    let pieces = if text.trim_start().starts_with('{') || is_array_of_objects(text) {
        split_json_items(bytes)?
    } else {
        split_documents(bytes).or_else(|| split_yaml_items(bytes))?
    };
    if pieces.len() < 2 {
        return None;
    }
    Some(pieces)
}

/// Cuts at the lines that are `---`. `None` if there is none.
fn split_documents(bytes: &[u8]) -> Option<Vec<TextPiece>> {
    let mut markers = Vec::new();
    for line_feed in memmem::find_iter(bytes, b"\n---") {
        let after_marker = bytes.get(line_feed + "\n---".len());
        if after_marker.is_none_or(u8::is_ascii_whitespace) {
            markers.push(line_feed + 1);
        }
    }
    if markers.is_empty() {
        return None;
    }
    Some(cut(0..bytes.len(), &markers, TextPiece::documents))
}

/// Cuts between the items of a top-level `items:` near the start of the text.
fn split_yaml_items(bytes: &[u8]) -> Option<Vec<TextPiece>> {
    let key = memmem::find(&bytes[..MIN_PIECE], b"\nitems:")? + 1;
    let first_item = key + memchr(b'\n', &bytes[key..])? + 1;
    let after_key = &bytes[key + "items:".len()..first_item];
    let list = &bytes[first_item..];
    let indent = list.iter().take_while(|byte| **byte == b' ').count();
    // Every item starts as the first does: the same indentation, a dash and a space.
    let item_prefix = list.get(..indent + "- ".len())?;
    if !item_prefix.ends_with(b"- ") || !after_key.iter().all(u8::is_ascii_whitespace) {
        return None;
    }

    let mut item_starts = Vec::new();
    let mut list_end = bytes.len();
    for line_feed in memchr_iter(b'\n', list) {
        let line_start = first_item + line_feed + 1;
        let line = &bytes[line_start..];
        // One byte rules out nearly every line, and is much cheaper to compare than the prefix.
        if line.get(indent) == Some(&b'-') && line.starts_with(item_prefix) {
            item_starts.push(line_start);
        } else if starts_top_level_key(line) {
            list_end = line_start;
            break;
        }
    }
    let mut pieces = cut(first_item..list_end, &item_starts, TextPiece::items);
    // The keys before and after the list are parsed too, so that damage there is noticed.
    pieces.push(TextPiece::documents(0..key));
    pieces.push(TextPiece::documents(list_end..bytes.len()));
    Some(pieces)
}

fn starts_top_level_key(line: &[u8]) -> bool {
    !matches!(
        line.first(),
        None | Some(b' ' | b'\r' | b'\n' | b'#' | b'-')
    )
}

/// Cuts a range at those of the `possible_cuts` that leave each piece large enough.
fn cut(
    whole: Range<usize>,
    possible_cuts: &[usize],
    piece: fn(Range<usize>) -> TextPiece,
) -> Vec<TextPiece> {
    let mut pieces = Vec::new();
    let mut start = whole.start;
    for &at in possible_cuts {
        if at - start >= MIN_PIECE {
            pieces.push(piece(start..at));
            start = at;
        }
    }
    pieces.push(piece(start..whole.end));
    pieces
}

/// Whether a text starts as the output of `jq .items` does.
fn is_array_of_objects(text: &str) -> bool {
    let mut start = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    b"[{\"apiVersion\":"
        .iter()
        .all(|byte| start.next() == Some(*byte))
}

/// Each object in a well-bracketed JSON array, which is the whole text or its `items`.
fn split_json_items(bytes: &[u8]) -> Option<Vec<TextPiece>> {
    // In `{"items": [{…}]}` the list opens at depth 2, and each of its items at depth 3.
    let is_array = bytes.trim_ascii_start().starts_with(b"[");
    let list_depth = if is_array { 1 } else { 2 };
    let item_depth = list_depth + 1;

    let mut pieces = Vec::new();
    let mut depth = 0usize;
    let mut last_string: &[u8] = b"";
    let mut is_in_items = false;
    let mut item_start = 0;
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'"' => {
                let end = closing_quote(bytes, at + 1)?;
                last_string = &bytes[at + 1..end];
                at = end;
            }
            bracket @ (b'{' | b'[') => {
                depth += 1;
                if depth == list_depth {
                    is_in_items = is_array || (bracket == b'[' && last_string == b"items");
                } else if depth == item_depth {
                    item_start = at;
                }
            }
            b'}' | b']' => {
                if depth == item_depth && is_in_items {
                    pieces.push(TextPiece::documents(item_start..at + 1));
                }
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    let is_whole_text = bytes[at + 1..].iter().all(u8::is_ascii_whitespace);
                    return is_whole_text.then_some(pieces);
                }
            }
            // This is YAML in flow style, where a bracket may stand in single quotes or in a comment.
            b'\'' | b'#' => return None,
            _ => {}
        }
        at += 1;
    }
    None
}

/// The offset of the quote that closes a JSON string whose content starts at `at`.
pub(super) fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at);
        }
        // A backslash, and the character that it escapes.
        at += 2;
    }
}
