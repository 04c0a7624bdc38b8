//! Finds key material by its encoding, whatever it is called: PEM blocks, and long runs of base64 or hex.
//!
//! Certificates and public keys look the same but are no secret, and a scan of a bundle needs them. So they are spared,
//! both as PEM and as PEM in base64, which is how a kubeconfig holds them.

use std::ops::Range;

use crate::syntax::x509;

/// The shortest run that is taken for a key. 256 bits take 43 characters of base64, and a SHA-1 takes 40 of hex.
const SHORTEST_ENCODED_KEY: usize = 38;
const DASHES: &str = "-----";

/// Adds the ranges of `text` that hold secrets to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut public_bodies = Vec::new();
    for block in x509::blocks(text) {
        let body_start = block.begin.end as usize;
        let body_end = body_start + block.body.len();
        if is_public(block.label) {
            public_bodies.push(body_start..body_end);
            continue;
        }
        // The BEGIN and END lines go too, so that no scanner takes the bundle for one that holds a key.
        let mut end = body_end;
        if block.is_whole {
            end += marker_length(&text[body_end..]);
        }
        found.push(block.begin.start as usize..end);
    }

    for word in text.split(|c: char| !is_base64(c)) {
        if !looks_like_a_key(word) {
            continue;
        }
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        if is_inside(&public_bodies, start) || encodes_only_public_pem(word) {
            continue;
        }
        // The `n` of an escaped line break is not part of the word after it.
        let escape_letter = usize::from(text[..start].ends_with('\\'));
        found.push(start + escape_letter..start + word.len());
    }
}

fn is_public(pem_label: &str) -> bool {
    matches!(pem_label, "CERTIFICATE" | "PUBLIC KEY")
}

/// The length of the `-----END …-----` that `text` starts with, or 0 if that is cut short.
fn marker_length(text: &str) -> usize {
    match text[DASHES.len()..].find(DASHES) {
        Some(label_length) => label_length + 2 * DASHES.len(),
        None => 0,
    }
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '/')
}

fn looks_like_a_key(word: &str) -> bool {
    if word.len() < SHORTEST_ENCODED_KEY {
        return false;
    }
    // Base64 of this length is all but sure to have a capital letter, and a path seldom has one.
    let is_path = word.contains('/') && !word.contains(|c: char| c.is_ascii_uppercase());
    word.contains(|c: char| c.is_ascii_digit()) && !is_path
}

/// `ranges` are in order and do not overlap.
fn is_inside(ranges: &[Range<usize>], offset: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges
        .get(next)
        .is_some_and(|range| range.contains(&offset))
}

fn encodes_only_public_pem(word: &str) -> bool {
    let Some(bytes) = x509::decode_base64(word) else {
        return false;
    };
    let Ok(pem) = str::from_utf8(&bytes) else {
        return false;
    };
    pem.contains("-----BEGIN ") && x509::blocks(pem).all(|block| is_public(block.label))
}
