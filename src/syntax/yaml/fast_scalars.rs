//! What the two fast readers share: quoted strings, and the sizes past which they leave a text to the general parser.

use super::general::{self, Streaming};
use crate::syntax::{Scalar, Tree};

/// Both are well within the general parser's limits, so that it alone decides what is too deep or too long.
pub(super) const MAX_DEPTH: usize = 40;
pub(super) const MAX_KEY_LENGTH: usize = 512;

pub(super) struct QuotedString {
    pub(super) scalar: Scalar,
    /// The bytes that it takes in the text, with its quotes.
    pub(super) length: usize,
}

/// The string in single or double quotes at the start of `text`, which lies at `base` in its source. `None` if the
/// string does not end on its line.
pub(super) fn quoted_string(text: &str, base: usize) -> Option<QuotedString> {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    // In double quotes a backslash escapes the next character. In single quotes, a quote is written twice.
    let escape = if quote == b'"' { b'\\' } else { b'\'' };
    let stops = [quote, escape, b'\n'];
    let mut end = 1;
    let mut has_escapes = false;
    loop {
        end += bytes
            .get(end..)?
            .iter()
            .position(|byte| stops.contains(byte))?;
        match bytes[end..] {
            [b'\n', ..] | [b'\\', b'\n', ..] => return None,
            [b'\\', ..] | [b'\'', b'\'', ..] => {
                has_escapes = true;
                end += 2;
            }
            _ => break,
        }
    }
    let scalar = if has_escapes {
        decode_escapes(&text[..=end], base)?
    } else {
        Scalar::at(base + 1, &text[1..end])
    };
    Some(QuotedString {
        scalar,
        length: end + 1,
    })
}

/// Escapes are rare and have many forms, so the general parser decodes the one string that has them.
fn decode_escapes(quoted: &str, base: usize) -> Option<Scalar> {
    let mut decoded = Tree::Null;
    general::parse(quoted, base, Streaming::Off, &mut |tree| decoded = tree).ok()?;
    match decoded {
        Tree::Scalar(scalar) => Some(scalar),
        _ => None,
    }
}
