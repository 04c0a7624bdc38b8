//! Text for a terminal: styled lines, wrapped paragraphs and tables.
//!
//! A report quotes names and paths from files that nobody has vetted, and a terminal obeys the escape sequences in what
//! it prints. So everything that is written to a [`Page`] passes through [`printable`].

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::rules::Level;

/// Longer lines are hard to read, and in narrower ones a fix takes the whole screen.
const WIDTHS: RangeInclusive<usize> = 60..=110;
static TERMINAL_WIDTH: OnceLock<usize> = OnceLock::new();
/// A longer text, which only odd input can cause, is cut and ends in `…`.
const LONGEST_TEXT: usize = 2000;
const LONGEST_CELL: usize = 120;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

/// Wraps every later paragraph for a terminal of this many columns.
pub(crate) fn wrap_to(columns: usize) {
    TERMINAL_WIDTH.get_or_init(|| columns.clamp(*WIDTHS.start(), *WIDTHS.end()));
}

pub(super) fn width() -> usize {
    *TERMINAL_WIDTH.get().unwrap_or(WIDTHS.end())
}

pub(super) fn level_style(level: Level) -> Style {
    let colour = match level {
        Level::Error => AnsiColor::Red,
        Level::Warning => AnsiColor::Yellow,
        Level::Note => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

/// Escapes whatever could move the cursor, change colours or reorder the text around it.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    // CI runners take `##[` and `##vso[` for the start of a command, wherever in a line they stand.
    if text.contains("##[") || text.contains("##vso[") {
        let defused = text.replace("##[", "##\\[").replace("##vso[", "##vso\\[");
        return printable(&defused).into_owned().into();
    }
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn is_unprintable(character: char) -> bool {
    let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
    let changes_direction = matches!(character, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || breaks_line || changes_direction
}

/// `1 error`, `2 errors`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `a, b and 3 more`.
pub(super) fn first_few(items: &[impl Display], shown: usize) -> String {
    let first: Vec<String> = items.iter().take(shown).map(ToString::to_string).collect();
    let list = first.join(", ");
    if items.len() > shown {
        format!("{list} and {} more", items.len() - shown)
    } else {
        list
    }
}

/// [`first_few`] with as many as fit in `width` characters, and at least one.
pub(super) fn first_that_fit(items: &[impl Display], width: usize) -> String {
    let mut list = first_few(items, 1);
    for shown in 2..=items.len() {
        let longer = first_few(items, shown);
        if longer.chars().count() > width {
            break;
        }
        list = longer;
    }
    list
}

/// The text, or its first characters and `…` if it has more than `longest`.
pub(super) fn shortened(text: &str, longest: usize) -> Cow<'_, str> {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Styles are always written; the stream that prints a page strips them where they are not wanted.
#[derive(Default)]
pub(super) struct Page(pub(super) String);

impl Page {
    /// GitHub's runner obeys a line such as `::add-mask::x`, however far it is indented. A path or a name can bring
    /// one to the start of a line, so it gets a backslash there.
    pub(super) fn into_text(self) -> String {
        if !self.0.contains("::") {
            return self.0;
        }
        let mut text = String::with_capacity(self.0.len());
        for line in self.0.split_inclusive('\n') {
            let plain = anstream::adapter::strip_str(line).to_string();
            if plain.trim_start().starts_with("::") {
                text.push('\\');
            }
            text.push_str(line);
        }
        text
    }

    /// How many lines it has.
    pub(super) fn height(&self) -> usize {
        self.0.matches('\n').count()
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.0.push_str(&other.0);
    }

    /// One line that is never wrapped, so that it can be searched for and copied.
    pub(super) fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            let text = printable(text);
            self.0 += &format!("{style}{}{style:#}", shortened(&text, LONGEST_TEXT));
        }
        self.0.push('\n');
    }

    pub(super) fn bold_line(&mut self, text: &str) {
        self.line(&[(BOLD, text)]);
    }

    pub(super) fn dim_line(&mut self, text: &str) {
        self.line(&[(DIM, text)]);
    }

    /// A line that has its own escape sequences. The caller must have made any input in it [`printable`].
    pub(super) fn styled_line(&mut self, line: &str) {
        self.0.extend([line, "\n"]);
    }

    /// An empty line, but never two in a row, and none at the top.
    pub(super) fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// A paragraph without a lead.
    pub(super) fn prose(&mut self, text: &str) {
        self.paragraph("", text);
    }

    /// Wraps a text between words. Later lines line up after `lead`.
    pub(super) fn paragraph(&mut self, lead: &str, text: &str) {
        self.styled_paragraph((BOLD, lead), (PLAIN, text));
    }

    pub(super) fn styled_paragraph(&mut self, lead: (Style, &str), text: (Style, &str)) {
        let ((lead_style, mut lead), (style, text)) = (lead, text);
        let indent = " ".repeat(lead.chars().count());
        let mut line = String::new();
        for word in unbreakable_words(text) {
            if !line.is_empty() {
                let width_with_word =
                    indent.len() + line.chars().count() + 1 + word.chars().count();
                if width_with_word > width() {
                    self.line(&[(lead_style, lead), (style, &line)]);
                    line.clear();
                    lead = &indent;
                } else {
                    line.push(' ');
                }
            }
            line.push_str(word);
        }
        self.line(&[(lead_style, lead), (style, &line)]);
    }

    pub(super) fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        for row in rows {
            let cells = row
                .iter()
                .map(|cell| shortened(&printable(cell), LONGEST_CELL).into_owned());
            table.add_row(cells);
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for (index, line) in table.trim_fmt().lines().enumerate() {
            let style = if index == 0 { BOLD } else { PLAIN };
            self.line(&[(style, line)]);
        }
    }
}

/// A `command in backticks` counts as one word, so that it stays on one line and can be copied.
pub(super) fn unbreakable_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_command = false;
    text.split(move |character: char| {
        if character == '`' {
            is_in_command = !is_in_command;
        }
        character.is_whitespace() && !is_in_command
    })
    .filter(|word| !word.is_empty())
}
