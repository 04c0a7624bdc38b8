//! The fast way to read the YAML and JSON that programs such as kubectl write: ASCII, with no anchors or tags.
//!
//! It is several times as fast as the general parser because it knows so little. At anything else, and at any mistake,
//! it gives up with `None` and the general parser reads the whole text. So it words no errors, and its limits are not
//! limits on what kdoctor reads. The fuzzer holds the two to the same tree.

use super::{fast_block, fast_json};
use crate::syntax::Tree;

/// No text of this size can pass the general parser's limit on weight, so only that parser needs to count.
const MAX_TEXT: usize = 1 << 20;

/// The documents of a text that starts at `base` in its source.
pub(super) fn parse(text: &str, base: usize) -> Option<Vec<Tree>> {
    if text.len() > MAX_TEXT || !text.as_bytes().chunks(256).all(is_printable_ascii) {
        return None;
    }
    if text.starts_with('{') {
        return Some(vec![fast_json::parse(text, base)?]);
    }
    fast_block::parse(text, base)
}

/// Whether a chunk holds only printable characters and line feeds. The loop has no early exit and no `&&`, which lets
/// the compiler test many bytes at once.
fn is_printable_ascii(chunk: &[u8]) -> bool {
    let mut is_printable = true;
    for byte in chunk {
        is_printable &= matches!(byte, b' '..=b'~') | (*byte == b'\n');
    }
    is_printable
}
