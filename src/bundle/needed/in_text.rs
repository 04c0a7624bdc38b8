//! What is kept within a value or a line: addresses, hosts, and the names of flags and programs.

use std::ops::Range;

use crate::address::addresses_in;
use crate::input::base_name;
use crate::layout::Layouts;
use crate::syntax::mask::Mask;
use crate::syntax::{Scalar, lines};

/// The words by which a container's command is known to be a script that starts a program.
const SHELL_WORDS: [&str; 6] = ["sh", "bash", "exec", "-ec", "-xc", "-exc"];

/// Keeps what any text gives a scan, whether a selector names it or not, and hides what no URL needs.
pub(super) fn keep_basics(scalar: &Scalar, layouts: Option<&Layouts>, mask: &mut Mask) {
    let alignment = scalar.alignment(mask.text);
    for (offset, line) in lines(&scalar.text) {
        let in_source = |range: Range<usize>| {
            alignment
                .span(offset + range.start..offset + range.end)
                .range()
        };
        let content = without_comment(line);
        let mut kept = Vec::new();
        if content.len() < line.len() {
            kept.push(content.len()..content.len() + "#".len());
        }
        for (at, word) in words(content, "\"'=") {
            kept.push(at..at + kept_length(word, content[at..].starts_with("--"), layouts));
            if word.starts_with("--") && content[at + word.len()..].starts_with('=') {
                kept.push(at + word.len()..at + word.len() + 1);
            }
        }
        for (at, word) in words(content, "\"',;") {
            if let Some(url) = UrlParts::of(word) {
                mask.hide(in_source(at + url.tail..at + word.len()));
                kept.extend([url.scheme, url.host].map(|part| at + part.start..at + part.end));
            }
        }
        kept.extend(address_ranges(content));
        for range in kept {
            mask.keep(in_source(range));
        }
    }
}

/// How much of a word's start says what runs, or which setting follows. `-pSECRET` keeps only its dash.
fn kept_length(word: &str, is_long_flag: bool, layouts: Option<&Layouts>) -> usize {
    let is_short_flag = word.len() == 2 && word.starts_with('-');
    let name = base_name(word);
    let is_program = SHELL_WORDS.contains(&name)
        || layouts.is_some_and(|layouts| layouts.program(name).is_some());
    let is_command = is_program && (name == word || word.starts_with('/'));
    if is_long_flag || is_short_flag || is_command {
        word.len()
    } else {
        usize::from(word.starts_with('-'))
    }
}

/// Each address with its port or prefix length, and the punctuation on either side that sets it apart.
fn address_ranges(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut ranges = Vec::new();
    for mention in addresses_in(text) {
        let Range { mut start, mut end } = mention.range;
        if mention.port.is_some() || mention.prefix.is_some() {
            end += bytes[end..]
                .iter()
                .take_while(|byte| b"]:/".contains(byte))
                .count();
            end += bytes[end..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count();
        }
        start -= usize::from(start > 0 && bytes[start - 1].is_ascii_punctuation());
        end += usize::from(bytes.get(end).is_some_and(u8::is_ascii_punctuation));
        ranges.push(start..end);
    }
    ranges
}

/// Where the parts of a URL are in a word.
struct UrlParts {
    /// With its `://`.
    scheme: Range<usize>,
    /// With the `@` before it, its port, and the mark that ends it.
    host: Range<usize>,
    /// The start of its path or query. A webhook's address often holds its key there.
    tail: usize,
}

impl UrlParts {
    fn of(word: &str) -> Option<Self> {
        let (before, rest) = word.split_once("://")?;
        // A socket's URL has no host, and is all path.
        if rest.starts_with('/') {
            return None;
        }
        let after_scheme = word.len() - rest.len();
        let scheme_start = before
            .trim_end_matches(|c: char| c.is_ascii_lowercase())
            .len();
        let before_query = rest.split_once('?').map_or(rest, |(before, _)| before);
        let host_start = after_scheme + credentials_length(before_query, rest);
        let host_length = word[host_start..].find(['/', '?', '#']);
        let tail = host_length.map_or(word.len(), |length| host_start + length + 1);
        Some(Self {
            scheme: scheme_start..after_scheme,
            host: host_start..tail,
            tail,
        })
    }
}

/// The length of `user:password` at the start of what follows a scheme. A password may hold any character, so an `@`
/// further on counts too if the text before the first slash is no host and port.
fn credentials_length(before_query: &str, rest: &str) -> usize {
    let authority = before_query.split(['/', '#']).next().unwrap_or("");
    let has_odd_port = authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    let searched = if has_odd_port { rest } else { authority };
    searched.rfind('@').unwrap_or(0)
}

/// Keeps the words that can be a host: those with a dot, or with a port or an exported path after them.
pub(super) fn keep_host_names(scalar: &Scalar, mask: &mut Mask) {
    let alignment = scalar.alignment(mask.text);
    for (offset, line) in lines(&scalar.text) {
        for (at, word) in words(without_comment(line), "\"',=[]") {
            let length = word.find(['/', '@']).unwrap_or(word.len());
            let (name, port) = word[..length]
                .split_once(':')
                .unwrap_or((&word[..length], "x"));
            let has_port = port.bytes().all(|byte| byte.is_ascii_digit());
            if (name.contains('.') && !word[..length].contains(':')) || has_port {
                let end = word.ceil_char_boundary(length + 1);
                mask.keep(alignment.span(offset + at..offset + at + end).range());
            }
        }
    }
}

/// Keeps enough of a value that it still matches the pattern.
pub(super) fn keep_literal_parts(pattern: &str, scalar: &Scalar, mask: &mut Mask) {
    let alignment = scalar.alignment(mask.text);
    let parts = pattern.split(['*', '?', '{', '}', ',', '\\']);
    for part in parts.filter(|part| !part.is_empty()) {
        if let Some(at) = scalar.text.find(part) {
            mask.keep(alignment.span(at..at + part.len()).range());
        }
    }
}

/// Each word with its offset. White space and each of the `separators` end a word.
pub(super) fn words<'t>(
    text: &'t str,
    separators: &'t str,
) -> impl Iterator<Item = (usize, &'t str)> {
    text.split(|c: char| c.is_whitespace() || separators.contains(c))
        .filter(|word| !word.is_empty())
        .map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

/// Inside a word, as in a URL, `#` starts no comment.
pub(super) fn without_comment(line: &str) -> &str {
    match words(line, "").find(|(_, word)| word.starts_with('#')) {
        Some((at, _)) => &line[..at],
        None => line,
    }
}
