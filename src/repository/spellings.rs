//! Addresses that a name or a pattern spells in its own way, and that no edit can simply replace.

use std::net::Ipv4Addr;
use std::ops::Range;

use memchr::memmem;

const DASHED_DOMAINS: [&str; 2] = [".nip.io", ".sslip.io"];
const REVERSE_DOMAIN: &str = ".in-addr.arpa";
/// Room for four numbers, and two backslashes and a dot between each two.
const LONGEST: usize = 21;

/// Such as `10-0-0-5.sslip.io`, `5.0.0.10.in-addr.arpa` and `10\.0\.0\.5`.
pub(super) fn in_text(text: &str) -> Vec<(Ipv4Addr, Range<usize>)> {
    let mut found = Vec::new();
    for domain in DASHED_DOMAINS {
        found.extend(
            memmem::find_iter(text.as_bytes(), domain).filter_map(|end| ending_at(text, end, '-')),
        );
    }
    for end in memmem::find_iter(text.as_bytes(), REVERSE_DOMAIN) {
        found.extend(
            ending_at(text, end, '.')
                .map(|(ip, range)| (Ipv4Addr::from(ip.to_bits().swap_bytes()), range)),
        );
    }
    for dot in memmem::find_iter(text.as_bytes(), "\\.") {
        let start = text[..dot]
            .trim_end_matches('\\')
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .len();
        let length = text[start..]
            .bytes()
            .take(LONGEST)
            .take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'\\'))
            .count();
        let escaped = text[start..start + length].trim_end_matches(['.', '\\']);
        // In a pattern, `1[0-9]` and `1\d` are only the start of a number.
        let goes_on = text[start + escaped.len()..].starts_with(['[', '\\', '.']);
        if !goes_on
            && !text[..start].ends_with('.')
            && let Ok(ip) = escaped.replace('\\', "").parse()
        {
            found.push((ip, start..start + escaped.len()));
        }
    }
    found
}

fn ending_at(text: &str, end: usize, separator: char) -> Option<(Ipv4Addr, Range<usize>)> {
    let before = &text[text.floor_char_boundary(end.saturating_sub(LONGEST))..end];
    let mut numbers: Vec<&str> = before.rsplitn(4, separator).collect();
    let first = numbers.pop()?;
    numbers.push(&first[first.trim_end_matches(|c: char| c.is_ascii_digit()).len()..]);
    numbers.reverse();
    let dotted = numbers.join(".");
    Some((dotted.parse().ok()?, end - dotted.len()..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_address() {
        for (text, expected) in [
            ("app-10-0-0-5.sslip.io", "10.0.0.5"),
            ("5.0.0.10.in-addr.arpa. PTR", "10.0.0.5"),
            (r#"instance=~"10\\.0\\.0\\.5:9100""#, "10.0.0.5"),
            (r"^10\.0\.0\.5$", "10.0.0.5"),
            (r"10\.0\.0\.1[0-9]", ""),
            ("0.0.10.in-addr.arpa", ""),
        ] {
            let found = String::from_iter(in_text(text).iter().map(|(ip, _)| ip.to_string()));
            assert_eq!(found, expected, "{text}");
        }
    }
}
