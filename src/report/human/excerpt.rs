//! Draws a finding's location, its source line and a mark under its value, with ariadne.
//!
//! ariadne never sees the file. It would show a secret or an escape sequence as readily as any other text, so it gets
//! only the one line that `safe_line` has cut down. But it takes the line and column that it prints from the text
//! that it is given, so that line is padded until it lies where the real one does.

use std::io;

use ariadne::{Color, Config, IndexType, Label, LabelAttach, Report, ReportKind, Source};

use super::safe_line::SafeLine;
use crate::input::Position;
use crate::report::page::{DIM, PLAIN, Page, printable};
use crate::report::place_names;
use crate::rules::{Finding, State};

/// Padding costs time and memory for each finding, in proportion to its line and column. Past this many of either,
/// the line is shown without ariadne's frame and mark.
const MAX_PADDING: u32 = 10_000;

/// Writes the finding's first location with its source line. Returns false, having written nothing, if no part of that
/// line can be shown.
pub(super) fn write(page: &mut Page, finding: &Finding) -> bool {
    let Some(line) = SafeLine::of(finding) else {
        return false;
    };
    let path = &finding.place().source.path;
    let at = finding.place().start();
    let colour = match finding.state {
        State::Broken => Color::Red,
        _ => Color::Yellow,
    };
    // The frame names a file and a line, and what kubectl gave has neither.
    if !place_names::is_from_kubectl(finding.place())
        && at.line.max(at.column) <= MAX_PADDING
        && let Ok(drawing) = draw(path, at, &line, colour)
    {
        // ariadne always starts with a headline. The finding's own is already on the page, and may serve many excerpts.
        for row in drawing.lines().skip(1) {
            page.styled_line(row.trim_end());
        }
    } else {
        let location = place_names::in_full(finding.place());
        page.line(&[(DIM, "  at "), (PLAIN, &location)]);
        page.line(&[(PLAIN, "    "), (PLAIN, &line.text)]);
    }
    true
}

fn draw(path: &str, at: Position, line: &SafeLine, colour: Color) -> io::Result<String> {
    let path = printable(path);
    let padded = PaddedLine::new(line, at);
    let value = padded.text_start + line.value.start..padded.text_start + line.value.end;
    // A label is given a mark only if it has a message, even an empty one.
    let label = Label::new((&*path, value))
        .with_color(colour)
        .with_message("");
    let config = Config::new()
        .with_compact(true)
        .with_index_type(IndexType::Byte)
        .with_label_attach(LabelAttach::Start);
    let mut drawing = Vec::new();
    Report::build(
        ReportKind::Error,
        (&*path, padded.position..padded.position),
    )
    .with_config(config)
    .with_label(label)
    .finish()
    .write((&*path, Source::from(padded.source)), &mut drawing)?;
    String::from_utf8(drawing).map_err(io::Error::other)
}

/// A stand-in for the file: empty lines down to the finding's, and then the safe line, with spaces after it as far as
/// the finding's column. ariadne draws neither. Its own `with_display_line_offset` is no help, as the number in the
/// margin ignores it.
struct PaddedLine {
    source: String,
    /// The offset of the safe line's text.
    text_start: usize,
    /// The offset that has the finding's real line and column.
    position: usize,
}

impl PaddedLine {
    fn new(line: &SafeLine, at: Position) -> Self {
        let mut source = "\n".repeat(at.line as usize - 1);
        let line_start = source.len();
        // The compact frame leaves no space between its margin and the text.
        source.push(' ');
        let text_start = source.len();
        source.push_str(&line.text);
        source.push_str(&" ".repeat(at.column as usize));
        let before_column = source[line_start..].chars().take(at.column as usize - 1);
        let position = line_start + before_column.map(char::len_utf8).sum::<usize>();
        Self {
            source,
            text_start,
            position,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_real_line_and_column_are_shown_for_a_line_that_was_cut_down() {
        let line = SafeLine {
            text: "…10.0.0.5…".into(),
            value: 3..11,
        };
        let at = Position {
            line: 120,
            column: 75,
        };
        let drawing = draw("a\u{1b}.yaml", at, &line, Color::Red).unwrap();
        let drawing = anstream::adapter::strip_str(&drawing).to_string();
        let rows: Vec<&str> = drawing.lines().skip(1).map(str::trim_end).collect();
        let expected = [
            r"     ╭─[ a\u{1b}.yaml:120:75 ]",
            r" 120 │ …10.0.0.5…",
            r"     │  ╰────────",
        ];
        assert_eq!(rows, expected);
    }
}
