//! The source line of a finding, cut down until it cannot hold a secret.
//!
//! A short line in a place that a rule knows is shown whole, if nothing in it looks like a secret. Of any other line,
//! only what is known to be safe is shown: the address with its scheme and port, and the key in front of it. So
//! `url: https://me:pw@10.0.0.5:443/x` becomes `url:…10.0.0.5:443…`.

use std::ops::Range;

use crate::address::{Host, leading_port};
use crate::contents::CertificateFile;
use crate::report::page::printable;
use crate::rules::Finding;
use crate::syntax::secrets;

/// The longest line that is shown whole, in bytes.
const LONGEST_LINE: usize = 160;
const LONGEST_KEY: usize = 80;
const SCHEMES: [&str; 4] = ["https://[", "http://[", "https://", "http://"];

pub(super) struct SafeLine {
    /// It holds nothing unprintable.
    pub(super) text: String,
    /// The bytes of `text` that are the finding's value.
    pub(super) value: Range<usize>,
}

impl SafeLine {
    /// `None` if the place has no text, or if not even its value is safe to show.
    pub(super) fn of(finding: &Finding) -> Option<Self> {
        let place = finding.place();
        // A certificate's names are not in its text, and its place is only the BEGIN line.
        let is_certificate = place.field == CertificateFile::FIELD;
        let is_secret_itself = secrets::is_secret_name(&place.field) && finding.value.is_none();
        if is_certificate || is_secret_itself {
            return None;
        }
        let source = &place.source.text;
        let span = place.span.range();
        let value = source.get(span.clone())?;
        if value.is_empty() || value.len() > LONGEST_LINE || value.contains('\n') {
            return None;
        }
        let (before, after) = rest_of_line(source, span);

        let is_known_place = !finding.is_in_unknown_place();
        if is_known_place && is_harmless(&format!("{before}{value}{after}")) {
            Some(Self::new(before, value, after))
        } else if Host::parse(value).is_some() {
            Some(Self::new(
                &safe_before(before, &place.field),
                value,
                &safe_after(after),
            ))
        } else {
            None
        }
    }

    fn new(before: &str, value: &str, after: &str) -> Self {
        let mut text = printable(before).into_owned();
        let start = text.len();
        text.push_str(&printable(value));
        let end = text.len();
        text.push_str(&printable(after));
        Self {
            text,
            value: start..end,
        }
    }
}

/// What stands before and after a span on its line, without indentation or a comment.
fn rest_of_line(source: &str, span: Range<usize>) -> (&str, &str) {
    // A whole file may be one line, so the search for its ends stops where it is already too long to show.
    let reach = 2 * LONGEST_LINE;
    let mut before =
        &source[source.floor_char_boundary(span.start.saturating_sub(reach))..span.start];
    let mut after = &source[span.end..source.ceil_char_boundary(span.end + reach)];
    if let Some((_, on_this_line)) = before.rsplit_once('\n') {
        before = on_this_line;
    }
    if let Some((on_this_line, _)) = after.split_once('\n') {
        after = on_this_line;
    }
    if let Some((uncommented, _)) = after.split_once(" #") {
        after = uncommented;
    }
    (before.trim_start(), after.trim_end())
}

/// Whether a line is short and shows no sign of a secret.
fn is_harmless(line: &str) -> bool {
    // These start a URL's credentials, query or path, and a map that may hold any key.
    let has_room_for_secret = line.contains(['@', '?', '{']) || has_url_path(line);
    line.len() <= LONGEST_LINE && !has_room_for_secret && !secrets::shows_sign_of_one(line)
}

fn has_url_path(line: &str) -> bool {
    line.split("://").skip(1).any(|after_scheme| {
        let url = after_scheme
            .split([' ', ',', '"', '\''])
            .next()
            .unwrap_or("");
        url.trim_end_matches('/').contains(['/', '#'])
    })
}

/// The line's key and the scheme in front of the value, with `…` for whatever lies between them.
fn safe_before(before: &str, field: &str) -> String {
    let key = leading_key(before, field);
    let rest = &before[key.len()..];
    let scheme = SCHEMES
        .into_iter()
        .find(|scheme| rest.ends_with(scheme))
        .unwrap_or("");
    let between = &rest[..rest.len() - scheme.len()];
    let is_only_punctuation =
        between.len() <= 4 && between.bytes().all(|byte| b" \"'-[".contains(&byte));
    if is_only_punctuation {
        format!("{key}{between}{scheme}")
    } else {
        format!("{key}…{scheme}")
    }
}

/// The text up to the first `=` or `:`, such as `- --node-ip=`, if it is the key that the finding's field names.
/// Otherwise it could be anything, and the result is empty.
fn leading_key<'a>(before: &'a str, field: &str) -> &'a str {
    let Some(separator) = before.find(['=', ':']) else {
        return "";
    };
    let key = &before[..=separator];
    let name = key.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    if !name.is_empty() && key.len() <= LONGEST_KEY && field.contains(name) {
        key
    } else {
        ""
    }
}

/// A closing bracket, a port and a closing quote, with `…` for anything more.
fn safe_after(after: &str) -> String {
    let mut safe = String::new();
    if after.starts_with(']') {
        safe.push(']');
    }
    if let Some(port) = leading_port(after) {
        let with_port = format!("{safe}:{port}");
        // A number such as `:0080` is not how a port is written, and stays hidden.
        if after.starts_with(&with_port) {
            safe = with_port;
        }
    }
    match &after[safe.len()..] {
        rest @ ("" | "\"" | "'") => safe + rest,
        _ => safe + "…",
    }
}
