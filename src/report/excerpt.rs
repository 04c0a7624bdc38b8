//! The source line of a finding, cut down until it cannot hold a secret.
//!
//! A short line in a place that a rule knows is shown whole if nothing in it looks like a secret. Of any other line,
//! only what is known to be safe is shown: addresses with their scheme and port, and the key in front of them.

use std::ops::Range;

use ariadne::{CharSet, Color, Config, IndexType, Label, Report, ReportKind, Source};

use super::page::printable;
use crate::address::{Host, addresses_in};
use crate::rules::{Finding, State};
use crate::syntax::secrets;

const WHOLE_LINE: usize = 160;
const MARGIN: usize = 80;

/// The line and its underline; `None` for a place that has no text to show.
pub(super) fn render(finding: &Finding) -> Option<Vec<String>> {
    let (text, mark) = window(finding)?;
    let config = Config::new()
        .with_char_set(CharSet::Unicode)
        .with_index_type(IndexType::Byte);
    let colour = if finding.state == State::Broken {
        Color::Red
    } else {
        Color::Yellow
    };
    let label = Label::new(mark.clone()).with_color(colour).with_message("");
    let mut out = Vec::new();
    let report = Report::build(ReportKind::Error, mark)
        .with_config(config)
        .with_label(label)
        .finish();
    report.write(Source::from(text), &mut out).ok()?;
    // ariadne sees only the window, so its heading and line number are wrong; the line and the underline are kept.
    let drawn = String::from_utf8(out).ok()?;
    let mut rows = drawn
        .lines()
        .filter_map(|row| Some(row.split_once('│')?.1.trim_end()))
        .skip(1);
    let number = finding.place().start().line.to_string();
    let (line, underline) = (rows.next()?, rows.next()?.replace('┬', "─"));
    Some(vec![
        format!("{number} │{line}"),
        format!("{} │{underline}", " ".repeat(number.len())),
    ])
}

fn window(finding: &Finding) -> Option<(String, Range<usize>)> {
    let place = finding.place();
    let (text, span) = (&place.source.text, place.span.range());
    let value = text
        .get(span.clone())
        .filter(|value| !value.is_empty() && value.len() <= WHOLE_LINE && !value.contains('\n'))?;
    if place.field == "subjectAltName"
        || secrets::is_secret_name(&place.field) && finding.value.is_none()
    {
        return None;
    }
    let near = text.floor_char_boundary(span.start.saturating_sub(2 * WHOLE_LINE))
        ..text.ceil_char_boundary(span.end + 2 * WHOLE_LINE);
    let before = text[near.start..span.start]
        .rsplit('\n')
        .next()?
        .trim_start();
    let after = text[span.end..near.end].split('\n').next()?;
    let after = after.split(" #").next()?.trim_end();
    let line = format!("{before}{value}{after}");
    let is_opaque = |word: &str| word.len() >= 20 && word.bytes().any(|byte| byte.is_ascii_digit());
    let is_plain = finding.state != State::Unclassified
        && line.len() <= WHOLE_LINE
        && !line.contains(['@', '?', '{'])
        && !line
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_opaque)
        && !line
            .split([' ', '=', ':', ',', '"'])
            .any(secrets::is_secret_name)
        && secrets::redact(&line) == line;
    if !is_plain && Host::parse(value).is_none() {
        return None;
    }
    let (before, after) = if is_plain {
        (before.into(), after.into())
    } else {
        (lead(before, &place.field), trail(after))
    };
    let (before, value) = (printable(&before), printable(value));
    Some((
        format!("{before}{value}{}", printable(&after)),
        before.len()..before.len() + value.len(),
    ))
}

/// The key, if the line starts with the one that the field names, and the scheme in front of the value.
fn lead(before: &str, field: &str) -> String {
    let key_end = before.find(['=', ':']).map_or(0, |at| at + 1);
    let name = before[..key_end].trim_matches(|c: char| !c.is_ascii_alphanumeric());
    let key = if !name.is_empty() && key_end <= MARGIN && field.contains(name) {
        &before[..key_end]
    } else {
        ""
    };
    let rest = &before[key.len()..];
    let schemes = ["https://[", "http://[", "https://", "http://"];
    let scheme = schemes
        .into_iter()
        .find(|scheme| rest.ends_with(scheme))
        .unwrap_or_default();
    let between = &rest[..rest.len() - scheme.len()];
    let is_blank = between.len() <= 4 && between.bytes().all(|byte| b" \"'-[".contains(&byte));
    format!("{key}{}{scheme}", if is_blank { between } else { "…" })
}

fn trail(after: &str) -> String {
    let bracket = usize::from(after.starts_with(']'));
    let port = addresses_in(&format!("1.1.1.1{}", &after[bracket..]))
        .next()
        .and_then(|mention| mention.port);
    let port = port
        .map(|port| format!(":{port}"))
        .filter(|port| after[bracket..].starts_with(port))
        .unwrap_or_default();
    let rest = &after[bracket + port.len()..];
    format!(
        "{}{port}{}",
        &after[..bracket],
        if matches!(rest, "" | "\"" | "'") {
            rest
        } else {
            "…"
        }
    )
}
