//! One line of a file, as a report may show it: what a bundle would keep of any text, and `…` for the rest.

use std::ops::Range;

use foldhash::HashSet;

use super::in_text::{keep_basics, without_comment, words};
use super::structure::proxy_words;
use crate::address::{addresses_in, parse_ip};
use crate::edit::DiffLine;
use crate::syntax::Scalar;
use crate::syntax::mask::Mask;

const PUNCTUATION: &str = "\"',:;=/@[]{}()";

/// The line in three parts: before `value`, that value, and after it. The value is one that a rule selected, which a
/// bundle keeps too.
pub(crate) fn excerpt(line: &str, value: Range<usize>) -> [String; 3] {
    let line = &line[..without_comment(line).trim_end().len().max(value.end)];
    let mut mask = Mask::new(line);
    mask.keep(value.clone());
    keep_what_any_line_shows(&mut mask);
    [0..value.start, value.clone(), value.end..line.len()].map(|part| mask.abridged(part))
}

/// Cuts each line down to its excerpt and the words that the edit itself writes or replaces.
pub(crate) fn abridge(diff: &mut [DiffLine]) {
    let words_on = |is_added: bool| -> HashSet<String> {
        let side = diff.iter().filter(|line| line.is_added == is_added);
        side.flat_map(|line| words(&line.text, PUNCTUATION))
            .map(|(_, word)| word.to_owned())
            .collect()
    };
    let (removed, added) = (words_on(false), words_on(true));
    // Of a line that only goes, the edit knows no more than its key.
    let only_replaces = diff.iter().filter(|line| line.is_added).count() * 2 == diff.len();
    for line in diff {
        let text = without_comment(&line.text).trim_end();
        let mut mask = Mask::new(text);
        for (at, word) in words(text, PUNCTUATION) {
            let is_changed = if line.is_added {
                !removed.contains(word)
            } else {
                only_replaces && !added.contains(word)
            };
            if is_changed {
                let start = text[..at]
                    .trim_end_matches(|c| PUNCTUATION.contains(c))
                    .len();
                let after = text[at + word.len()..].trim_start_matches(|c| PUNCTUATION.contains(c));
                mask.keep(start..text.len() - after.len());
            }
        }
        keep_what_any_line_shows(&mut mask);
        line.text = mask.abridged(0..text.len());
    }
}

fn keep_what_any_line_shows(mask: &mut Mask) {
    let line = mask.text;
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
    keep_basics(&Scalar::at(0, line), None, mask);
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
    fn a_diff_shows_what_changes_and_no_more() {
        let before =
            "Environment=\"A=--name=old\" \"PW=HUSH\" # HUSH\nserver cp1 10.0.0.2:6443 check\n";
        let mut lines =
            crate::edit::diff(before, &before.replace("old", "new").replace(".2:", ".3:"));
        abridge(&mut lines);
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.text.as_str())),
            [
                "Environment=\"…--name=old\" \"…\"",
                "server cp1 10.0.0.2:6443 …",
                "Environment=\"…--name=new\" \"…\"",
                "server cp1 10.0.0.3:6443 …",
            ]
        );
    }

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
