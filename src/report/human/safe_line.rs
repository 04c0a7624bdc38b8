//! The source line of a finding, cut down to what a bundle would keep of it.

use std::ops::Range;

use crate::address::Host;
use crate::bundle::excerpt;
use crate::contents::CertificateFile;
use crate::report::page::printable;
use crate::rules::Finding;
use crate::syntax::secrets;

/// The most that is shown of a value, and of its line on either side, in bytes.
const LONGEST_PART: usize = 160;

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
        if value.is_empty() || value.len() > LONGEST_PART || value.contains('\n') {
            return None;
        }
        if finding.is_in_unknown_place() && Host::parse(value).is_none() {
            return None;
        }
        let (before, after) = rest_of_line(source, span);
        let line = format!("{before}{value}{after}");
        let [before, value, after] = excerpt(&line, before.len()..before.len() + value.len());
        let mut text = printable(&before).into_owned();
        let start = text.len();
        text.push_str(&printable(&value));
        let end = text.len();
        text.push_str(&printable(&after));
        Some(Self {
            text,
            value: start..end,
        })
    }
}

/// What stands before and after a span on its line, without indentation.
fn rest_of_line(source: &str, span: Range<usize>) -> (&str, &str) {
    // A whole file may be one line, so the search for its ends stops where it is already too long to show.
    let reach = LONGEST_PART;
    let mut before =
        &source[source.floor_char_boundary(span.start.saturating_sub(reach))..span.start];
    let mut after = &source[span.end..source.ceil_char_boundary(span.end + reach)];
    if let Some((_, on_this_line)) = before.rsplit_once('\n') {
        before = on_this_line;
    }
    if let Some((on_this_line, _)) = after.split_once('\n') {
        after = on_this_line;
    }
    (before.trim_start(), after.trim_end())
}
