//! Keeps scanned text from becoming markup.
//!
//! Whoever opens a pull request chooses the names of its files and objects. In Markdown such a name could be a link, an
//! image, HTML or a mention that notifies someone, and in Mermaid a shape or a directive.

use crate::report::page::{printable, shortened, unbreakable_words};

/// A longer text, which only odd input can cause, is cut and ends in `…`.
const LONGEST_TEXT: usize = 2000;
const LONGEST_NAME: usize = 64;

/// A code span, whose fence is longer than any run of backticks in it.
pub(super) fn code(text: &str) -> String {
    let text = printable(text);
    let text = shortened(&text, LONGEST_TEXT);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // Markdown takes one space off each end, which lets a span start or end with a backtick.
    let padding = if longest_run > 0 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A sentence in which scanned values stand among a rule's words. Its `commands` stay code.
///
/// A backslash does not stop GitHub from linking `@name`, `#12` or a URL, and a code span does. So each word that is
/// not plainly a word becomes one. The result must not start a line, where a `-` or `1.` would start a list.
pub(super) fn prose(text: &str) -> String {
    let text = printable(text);
    let text = shortened(&text, LONGEST_TEXT);
    let mut words = Vec::new();
    for word in unbreakable_words(&text) {
        let bare = word.trim_end_matches(['.', ',', ';', ':', ')']);
        let bare_start = bare.len() - bare.trim_start_matches('(').len();
        let (before, bare, after) = (
            &word[..bare_start],
            &bare[bare_start..],
            &word[bare.len()..],
        );
        if is_plain(bare) {
            words.push(word.to_owned());
        } else {
            let command = bare
                .strip_prefix('`')
                .and_then(|rest| rest.strip_suffix('`'));
            words.push(format!("{before}{}{after}", code(command.unwrap_or(bare))));
        }
    }
    words.join(" ")
}

fn is_plain(word: &str) -> bool {
    let has_plain_characters = word
        .chars()
        .all(|c| c.is_alphanumeric() || "-./'’,…→".contains(c));
    has_plain_characters && !word.to_lowercase().contains("www.")
}

/// A name for a Mermaid label in quotes. What could mean something is written as a number, such as `#34;`.
///
/// Quotes alone are not enough: a label is read as Markdown and HTML, and `direction LR` is obeyed even inside one.
pub(super) fn label(name: &str) -> String {
    let mut escaped = String::new();
    for character in shortened(&printable(name), LONGEST_NAME).chars() {
        // Between two parts of a name, these mean nothing. But a list starts with `- ` or `1. `, a link with `www.`,
        // and a directive with `direction `.
        let follows_word = escaped.ends_with(|c: char| c.is_ascii_alphanumeric());
        let follows_keyword =
            escaped.to_lowercase().ends_with("www") || escaped.ends_with("direction");
        let is_separator = "-./ ".contains(character) && follows_word && !follows_keyword;
        if character.is_ascii_alphanumeric() || is_separator {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_sentence_becomes_code() {
        for (text, expected) in [
            ("cp1 was 10.0.0.5 (etcd's).", "cp1 was 10.0.0.5 (etcd's)."),
            (
                "Run `kubeadm certs renew`, then",
                "Run `kubeadm certs renew`, then",
            ),
            ("ask @root about #12.", "ask `@root` about `#12`."),
            ("![a](b) <img> www.a.test", "`![a](b`) `<img>` `www.a.test`"),
            ("a`b <i>", "`` a`b <i> ``"),
            ("`a`<i>`b`", "`` a`<i>`b ``"),
            ("two\n# lines", r"`two\n#` lines"),
        ] {
            assert_eq!(prose(text), expected);
        }
    }

    #[test]
    fn a_label_keeps_only_what_means_nothing_to_mermaid() {
        assert_eq!(label("cp-1.example"), "cp-1.example");
        assert_eq!(label("\"]<b> x"), "#34;#93;#60;b#62;#32;x");
        assert_eq!(label("a direction TB"), "a direction#32;TB");
        assert_eq!(label("-www.a"), "#45;www#46;a");
    }
}
