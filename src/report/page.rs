//! Text for a terminal. Everything that came from an input passes through [`printable`] here.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::rules::Level;

const WIDTH: usize = 110;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

pub(super) fn level_style(level: Level) -> Style {
    [AnsiColor::Red, AnsiColor::Yellow, AnsiColor::Cyan][level as usize]
        .on_default()
        .bold()
}

/// Escapes whatever could move the cursor, change colours or reorder the text around it.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// `1 error`, `2 errors`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(super) fn some(items: impl ExactSizeIterator<Item = impl AsRef<str>>, shown: usize) -> String {
    let more = items.len().saturating_sub(shown);
    let list = items
        .take(shown)
        .map(|item| item.as_ref().to_owned())
        .collect::<Vec<_>>()
        .join(", ");
    if more > 0 {
        format!("{list} and {more} more")
    } else {
        list
    }
}

/// Styles are always written; the stream that prints a page strips them where they are not wanted.
#[derive(Default)]
pub(super) struct Page(pub(super) String);

impl Page {
    /// One line that is never wrapped, so that it can be searched for and copied.
    pub(super) fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            let text = printable(text);
            let end = text
                .char_indices()
                .nth(2000)
                .map_or(text.len(), |(at, _)| at);
            write!(
                self.0,
                "{style}{}{}{style:#}",
                &text[..end],
                if end < text.len() { "…" } else { "" }
            )
            .ok();
        }
        self.0.push('\n');
    }

    pub(super) fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Wraps between words, but never inside a `command`. Later lines line up after `lead`.
    pub(super) fn paragraph(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(lead.chars().count());
        let mut is_command = false;
        let words = text.split(|c: char| {
            is_command ^= c == '`';
            c.is_whitespace() && !is_command
        });
        let (mut lead, mut line) = (lead, String::new());
        for word in words.filter(|word| !word.is_empty()) {
            if !line.is_empty()
                && indent.len() + line.chars().count() + 1 + word.chars().count() > WIDTH
            {
                self.line(&[(BOLD, lead), (PLAIN, &std::mem::take(&mut line))]);
                lead = &indent;
            }
            line.extend([if line.is_empty() { "" } else { " " }, word]);
        }
        self.line(&[(BOLD, lead), (PLAIN, &line)]);
    }

    pub(super) fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        let cell = |text: &String| printable(text).chars().take(120).collect::<String>();
        table.add_rows(
            rows.into_iter()
                .map(|row| row.iter().map(cell).collect::<Vec<_>>()),
        );
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for (index, line) in table.trim_fmt().lines().enumerate() {
            self.line(&[(if index == 0 { BOLD } else { PLAIN }, line)]);
        }
    }
}
