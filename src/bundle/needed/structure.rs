//! Keeps what gives each format its structure: keys, sections and keywords.

use foldhash::HashSet;

use super::in_text::{keep_basics, without_comment, words};
use crate::contents::Document;
use crate::layout::{FileFormat, Layouts};
use crate::syntax::mask::Mask;
use crate::syntax::{Scalar, Tree, lines, proxy, x509, yaml};

/// How many levels of YAML in a string keep their keys. The deepest that a built-in rule reads is one.
const MAX_NESTING: usize = 3;

/// An object is known by these, and an item of a list by its `name`, which is part of a finding's field.
const IDENTIFYING_KEYS: [&str; 5] = ["apiVersion", "kind", "name", "namespace", "uid"];

/// The values that selectors need must have been kept already.
pub(super) fn keep_yaml(documents: &[Document], layouts: &Layouts, mask: &mut Mask) {
    for document in documents {
        keep_tree(&document.tree, 0, layouts, mask);
    }
    keep_yaml_marks(mask);
}

fn keep_tree(tree: &Tree, nesting: usize, layouts: &Layouts, mask: &mut Mask) {
    if let Some(scalar) = tree.scalar() {
        keep_scalar(scalar, nesting, layouts, mask);
    }
    for item in tree.items() {
        keep_tree(item, nesting, layouts, mask);
    }
    for (key, value) in tree.entries() {
        // A sentence with a colon in it parses as a key too.
        if !key.text.contains(' ') {
            mask.keep(key.span.range());
        }
        let is_switch = matches!(value.text(), "true" | "false");
        if let Some(scalar) = value.scalar()
            && (is_switch || IDENTIFYING_KEYS.contains(&key.text.as_str()))
        {
            mask.keep(scalar.span.range());
        }
        keep_tree(value, nesting, layouts, mask);
    }
}

fn keep_scalar(scalar: &Scalar, nesting: usize, layouts: &Layouts, mask: &mut Mask) {
    // A string is YAML to a scan only if some selector went into it.
    let may_be_document = scalar.text.contains('\n') || scalar.text.starts_with('{');
    if may_be_document && nesting < MAX_NESTING && mask.keeps_any(scalar.span.range()) {
        let documents = yaml::nested(mask.text, scalar);
        for document in &documents {
            keep_tree(document, nesting + 1, layouts, mask);
        }
        if !documents.is_empty() {
            return;
        }
    }
    mask.hide_rest(scalar.span.range());
    keep_basics(scalar, Some(layouts), mask);
}

/// Between keys and values stand comments, which go, and anchors, tags and words for null, which stay.
fn keep_yaml_marks(mask: &mut Mask) {
    for (offset, line) in lines(mask.text) {
        for (at, word) in words(line, ",[]{}") {
            let start = offset + at;
            if !mask.is_undecided(start) {
                continue;
            }
            if word.starts_with('#') {
                let comment = &line[at..];
                // In a quoted string, an escape ends the line.
                let length = comment.find("\\n").unwrap_or(comment.len());
                mask.hide_rest(start + 1..start + length);
            } else if word.starts_with(['&', '*', '!', '|', '>'])
                || word.eq_ignore_ascii_case("null")
                || word == "..."
            {
                mask.keep(start..start + word.len());
            }
        }
    }
}

/// For every format but YAML. `documents` are what the file's reader made of it.
pub(super) fn keep_lines(
    format: FileFormat,
    documents: &[&Document],
    layouts: &Layouts,
    mask: &mut Mask,
) {
    let mut keys = HashSet::default();
    for document in documents {
        keys_in(&document.tree, &mut keys);
    }

    for (offset, line) in lines(mask.text) {
        let content = without_comment(line);
        let is_comment = line.trim_start().starts_with([';', '!']);
        if is_comment {
            continue;
        }
        if content.len() < line.len() {
            mask.hide(offset + content.len() + 1..offset + line.len());
        }
        // A password's punctuation must not show either.
        if format == FileFormat::Env
            && let Some(equals) = content.find('=')
        {
            mask.hide_rest(offset + equals + 1..offset + content.len());
        }
        let kept = match format {
            FileFormat::Env => assigned_name(content),
            FileFormat::Unit => unit_words(content),
            FileFormat::Haproxy | FileFormat::Nginx => proxy_words(content),
            FileFormat::Blocks => words(content, "{}")
                .filter(|(_, word)| keys.contains(word))
                .collect(),
            _ => Vec::new(),
        };
        for (at, word) in kept {
            mask.keep(offset + at..offset + at + word.len());
        }
        keep_basics(&Scalar::at(offset, content), Some(layouts), mask);
    }
}

fn keys_in<'t>(tree: &'t Tree, keys: &mut HashSet<&'t str>) {
    for item in tree.items() {
        keys_in(item, keys);
    }
    for (key, value) in tree.entries() {
        keys.insert(&key.text);
        keys_in(value, keys);
    }
}

/// What stands before the `=` of a line that assigns a value.
fn assigned_name(line: &str) -> Vec<(usize, &str)> {
    let Some((before, _)) = line.split_once('=') else {
        return Vec::new();
    };
    let names: Vec<_> = words(before, "").collect();
    match names[..] {
        [_] | [(_, "export"), _] => names,
        _ => Vec::new(),
    }
}

/// A section's heading, or a key and the variables in its value.
fn unit_words(line: &str) -> Vec<(usize, &str)> {
    if line.trim().starts_with('[') && line.trim().ends_with(']') {
        return vec![(0, line)];
    }
    let mut kept = assigned_name(line);
    let is_variable = |word: &str| word.starts_with('$') && !word.contains(char::is_lowercase);
    kept.extend(words(line, "\"'=").filter(|(_, word)| is_variable(word)));
    kept.extend(line.match_indices(r"\x20"));
    kept
}

pub(super) fn proxy_words(line: &str) -> Vec<(usize, &str)> {
    let mut kept = Vec::new();
    let mut previous = "";
    for (at, word) in words(line, "{};") {
        if proxy::is_keyword(word) || proxy::NAMING_KEYWORDS.contains(&previous) {
            kept.push((at, word));
        }
        previous = word;
    }
    kept
}

/// Certificates and public keys, whole.
pub(super) fn keep_public_pem(mask: &mut Mask) {
    for block in x509::blocks(mask.text) {
        if block.is_whole && matches!(block.label, "CERTIFICATE" | "PUBLIC KEY") {
            let closing_length = "-----END -----".len() + block.label.len();
            let end = block.begin.end as usize + block.body.len() + closing_length;
            mask.keep(block.begin.start as usize..end.min(mask.text.len()));
        }
    }
}

/// A `# kdoctor: ignore[…]`, without the reason that may follow it.
pub(super) fn keep_ignore_comments(mask: &mut Mask) {
    for (offset, line) in lines(mask.text) {
        if let Some(start) = line.find("kdoctor:")
            && let Some(length) = line[start..].find(']')
        {
            mask.keep(offset + start..offset + start + length + 1);
        }
    }
}
