//! One line of a file, as a report may show it: what a bundle would keep of any text, and `…` for the rest.

use std::ops::Range;

use super::in_text::{keep_basics, without_comment, words};
use super::structure::proxy_words;
use crate::address::{addresses_in, parse_ip};
use crate::syntax::Scalar;
use crate::syntax::mask::Mask;

/// The line in three parts: before `value`, that value, and after it. The value is one that a rule selected, which a
/// bundle keeps too.
pub(crate) fn excerpt(line: &str, value: Range<usize>) -> [String; 3] {
    let line = &line[..without_comment(line).trim_end().len().max(value.end)];
    let mut mask = Mask::new(line);
    mask.keep(value.clone());
    mask.keep(leading_key(line));
    for mention in addresses_in(line) {
        mask.keep(key_before(&line[..mention.range.start]));
    }
    // A balancer's keywords, or the names on a line of /etc/hosts.
    let first_word = line.split_whitespace().next().unwrap_or_default();
    let mut kept = proxy_words(line);
    if kept
        .first()
        .is_none_or(|(_, keyword)| *keyword != first_word)
    {
        kept.clear();
    }
    if first_word == "server" {
        kept.extend(words(line, "").nth(1));
    }
    if parse_ip(first_word).is_some()
        && line
            .chars()
            .all(|c| is_in_key(c) || c == ':' || c.is_whitespace())
    {
        kept.extend(words(line, ""));
    }
    for (at, word) in kept {
        mask.keep(at..at + word.len());
    }
    keep_basics(&Scalar::at(0, line), None, &mut mask);
    [0..value.start, value.clone(), value.end..line.len()].map(|part| mask.abridged(part))
}

fn is_in_key(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-./".contains(c)
}

/// Such as `server:` or `export NAME=`, with a list's dash before it.
fn leading_key(line: &str) -> Range<usize> {
    let from_key = line.trim_start_matches([' ', '-', '"', '\'']);
    let from_key = from_key.strip_prefix("export ").unwrap_or(from_key);
    let rest = from_key
        .trim_start_matches(is_in_key)
        .trim_start_matches(['"', '\'', ' ']);
    // `user:password` is no key, and neither is base64 that ends in `=`.
    let is_key = rest.starts_with(": ")
        || rest.starts_with(":\"")
        || (rest.starts_with('=') && rest.len() > 1 && !rest.starts_with("=="));
    if is_key {
        0..line.len() - rest.len() + 1
    } else {
        0..0
    }
}

/// The `name=` that stands right before an address or its URL.
fn key_before(text: &str) -> Range<usize> {
    let text = text.trim_end_matches('[');
    let text = text
        .strip_suffix("https://")
        .or(text.strip_suffix("http://"))
        .unwrap_or(text);
    match text.trim_end_matches(['"', '\'']).strip_suffix('=') {
        Some(key) => key.trim_end_matches(is_in_key).len()..key.len() + 1,
        None => 0..0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_addresses_stay_and_all_else_goes() {
        for (line, shown) in [
            (
                "- --initial-cluster=cp1=https://10.0.0.2:2380",
                "- --initial-cluster=cp1=https://10.0.0.2:2380",
            ),
            (
                "cp2 ansible_host=10.0.0.2 pw=HUSH",
                "… ansible_host=10.0.0.2 …",
            ),
            (
                "10.0.0.2 cp1 cp1.lan # root pw HUSH",
                "10.0.0.2 cp1 cp1.lan",
            ),
            (
                "server cp1 10.0.0.2:6443 cookie HUSH",
                "server cp1 10.0.0.2:6443 …",
            ),
            (
                "url: https://me:HUSH@10.0.0.2/HUSH",
                "url: https://…@10.0.0.2/…",
            ),
            (
                "value: 10.0.0.2:65000:HUSH:false",
                "value: 10.0.0.2:65000:…",
            ),
            ("mysql -h 10.0.0.2 -pHUSH db", "… -h 10.0.0.2 -…"),
            ("admin:HUSH 10.0.0.2", "… 10.0.0.2"),
        ] {
            assert_eq!(excerpt(line, 0..0).concat(), shown);
        }
    }
}
