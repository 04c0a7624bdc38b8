//! Finds a file's comments, in the syntax that its name shows.

use std::ops::Range;

use crate::input::base_name;
use crate::syntax::lines;

#[derive(Clone, Copy)]
struct Syntax {
    /// These start a comment at the start of a line, or after a blank.
    line: &'static [&'static str],
    /// These do so only at the start of a line.
    whole_line: &'static [&'static str],
    block: &'static [(&'static str, &'static str)],
}

const C_BLOCK: (&str, &str) = ("/*", "*/");
const TEMPLATE_BLOCKS: [(&str, &str); 3] = [("{#", "#}"), ("{{/*", "*/"), ("{{- /*", "*/")];
const TEMPLATE_ENDINGS: [&str; 7] = ["j2", "tpl", "tmpl", "tftpl", "example", "sample", "dist"];

fn syntax_of(path: &str) -> Syntax {
    let name = base_name(path).to_ascii_lowercase();
    let mut endings = name.rsplit('.');
    let ending = endings
        .find(|ending| !TEMPLATE_ENDINGS.contains(ending))
        .unwrap_or("");
    let syntax = |line, whole_line, block| Syntax {
        line,
        whole_line,
        block,
    };
    match ending {
        "json" | "csv" => syntax(&[], &[], &[]),
        "tf" | "tfvars" | "tofu" | "hcl" | "jsonnet" | "libsonnet" | "php" => {
            syntax(&["#", "// "], &["//"], &[C_BLOCK])
        }
        "nix" => syntax(&["#"], &[], &[C_BLOCK]),
        "go" | "js" | "ts" | "java" | "c" | "h" | "cs" | "rs" | "cue" | "groovy" | "json5"
        | "jsonc" | "jenkinsfile" | "alloy" | "river" => syntax(&["//"], &[], &[C_BLOCK]),
        "xml" | "html" => syntax(&[], &[], &[("<!--", "-->")]),
        "zone" | "db" => syntax(&[";"], &["#"], &[]),
        "sql" | "lua" => syntax(&["--"], &[], &[C_BLOCK]),
        "ps1" => syntax(&["#"], &[], &[("<#", "#>")]),
        "bat" | "cmd" => syntax(&[], &["rem ", "REM ", "::"], &[]),
        "yaml" | "yml" => syntax(&["#"], &["// "], &TEMPLATE_BLOCKS),
        "sh" | "bash" | "py" | "rb" => syntax(&["#"], &[], &[]),
        // `//10.0.0.5/share` is a mount.
        _ => syntax(&["#"], &[";", "// "], &TEMPLATE_BLOCKS),
    }
}

/// In the order of the text.
pub(super) struct Comments(Vec<Range<usize>>);

impl Comments {
    pub(super) fn of(path: &str, text: &str) -> Self {
        let syntax = syntax_of(path);
        let mut found: Vec<Range<usize>> = Vec::new();
        for (offset, line) in lines(text) {
            let end = offset + line.len();
            let mut at = offset.max(found.last().map_or(0, |last| last.end));
            while at < end
                && let Some(comment) = next_comment(text, at..end, at == offset, syntax)
            {
                at = comment.end;
                found.push(comment);
            }
        }
        Self(found)
    }

    pub(super) fn cover(&self, offset: usize) -> bool {
        let next = self.0.partition_point(|comment| comment.end <= offset);
        self.0
            .get(next)
            .is_some_and(|comment| comment.start <= offset)
    }
}

/// The first comment that starts in the rest of a line. No quote is followed past the line's end, so that an
/// apostrophe in prose cannot hide the remainder of a file.
fn next_comment(
    text: &str,
    rest: Range<usize>,
    starts_line: bool,
    syntax: Syntax,
) -> Option<Range<usize>> {
    let line = &text[rest.clone()];
    if starts_line
        && syntax
            .whole_line
            .iter()
            .any(|mark| line.trim_start().starts_with(mark))
    {
        return Some(rest);
    }
    let bytes = line.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let before = at.checked_sub(1).map_or(b' ', |before| bytes[before]);
        if matches!(bytes[at], b'"' | b'\'') && !before.is_ascii_alphanumeric() {
            at += quoted_length(&bytes[at..]);
            continue;
        }
        if before.is_ascii_whitespace() && bytes[at].is_ascii_punctuation() {
            let (here, start) = (&line[at..], rest.start + at);
            if let Some((open, close)) =
                syntax.block.iter().find(|(open, _)| here.starts_with(open))
            {
                let inside = start + open.len();
                let end = text[inside..]
                    .find(close)
                    .map_or(rest.end, |length| inside + length + close.len());
                return Some(start..end);
            }
            // `#{…}` is a value in Ruby.
            if syntax.line.iter().any(|mark| here.starts_with(mark)) && !here.starts_with("#{") {
                return Some(start..rest.end);
            }
        }
        at += 1;
    }
    None
}

/// With its quotes. A quote that nothing closes is only itself.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut ends = memchr::memchr_iter(bytes[0], &bytes[1..]);
    ends.find(|end| bytes[*end] != b'\\')
        .map_or(1, |end| end + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_one_in_the_files_own_syntax() {
        for (path, text, is_comment) in [
            ("a.yaml", "a: b # X", true),
            ("a.yaml", "a: it's # X isn't", true),
            ("a.yaml", "a: 'b # X'", false),
            ("a.yaml.j2", "{# a\nX #}", true),
            ("a.sh", "echo \"node #2\" && ssh X", false),
            ("a.sh", "  *) ssh X ;;", false),
            ("a.sh", "rm /* X", false),
            ("crontab", "* * * * * curl X", false),
            ("fstab", "//X/share /mnt", false),
            ("hosts.ini", "; cp1 X", true),
            ("a.zone", "*  IN A X", false),
            ("a.zone", "a IN A b ; was X", true),
            ("a.json", "{\"a\": \"b #2\", \"c\": \"X\"}", false),
            ("a.tf", "/* a\nb = \"X\"\n*/", true),
            ("a.tf", "/* a */ b = \"http://X\"", false),
            ("a.tfvars", "a = 1 // X", true),
            ("a.xml", "<a/> <!--\nX -->", true),
            ("Vagrantfile", "a = #{X}", false),
        ] {
            assert_eq!(
                Comments::of(path, text).cover(text.find('X').unwrap()),
                is_comment,
                "{path}: {text}"
            );
        }
    }
}
