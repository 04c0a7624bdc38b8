//! What the reader must know before they trust the verdicts: what was not checked or read, and what went unused.
//!
//! Each of these lists can shrink to one line, but none ever goes. Every missing input is named at any size, and every
//! unread file is named or counted.

use crate::audit::Audit;
use crate::input::UnreadCause;
use crate::report::page::{BOLD, PLAIN, Page, level_style};
use crate::report::summary::{inherited, unread_line};
use crate::rules::Level;

/// Each of the four lists takes at most `room` lines, and `--since` may add one.
pub(super) fn write(page: &mut Page, audit: &Audit, room: usize) {
    if !audit.is_recognised {
        return write_unread(page, audit, room);
    }
    write_missing_inputs(page, audit, room);
    write_unread(page, audit, room);
    write_list(
        page,
        "Ignores that no longer match:",
        &audit.hidden.unused_ignores,
        room,
    );
    write_notices(page, &audit.notices, room);
    if let Some(sentence) = inherited(audit) {
        page.line(&[(PLAIN, &sentence)]);
    }
}

/// Where room is short, the hints go first, and then the line breaks.
fn write_missing_inputs(page: &mut Page, audit: &Audit, room: usize) {
    const HEADING: &str = "Not checked, for lack of:";
    let missing = audit.needs();
    if missing.is_empty() {
        return;
    }
    let mut with_hints = Page::default();
    with_hints.bold_line(HEADING);
    let mut names = Vec::new();
    for input in missing {
        let text = input.text();
        with_hints.paragraph("  - ", &format!("{}. {}", text.needs, text.hint));
        names.push(text.needs.as_str());
    }
    if with_hints.height() <= room {
        return page.append(&with_hints);
    }
    let (lead, names) = (format!("{HEADING} "), format!("{}.", names.join(". ")));
    let mut wrapped = Page::default();
    wrapped.paragraph(&lead, &names);
    if wrapped.height() <= room {
        page.append(&wrapped);
    } else {
        page.line(&[(BOLD, &lead), (PLAIN, &names)]);
    }
}

/// The files that a verdict depends on come first, and templates, which were searched as text, last.
fn write_unread(page: &mut Page, audit: &Audit, room: usize) {
    let mut files = Vec::from_iter(&audit.unread);
    files.sort_by_key(|file| (!file.needed, file.cause == UnreadCause::Template));
    let templates = files
        .iter()
        .filter(|file| !file.needed && file.cause == UnreadCause::Template)
        .count();
    let mut lines: Vec<String> = files.into_iter().map(unread_line).collect();
    // A chart has dozens of templates, which are worth one line together. That line is used only where the whole list
    // then fits, as a count of the rest would take it for one file.
    let others = lines.len() - templates;
    if room != usize::MAX && templates > 1 && (others == 0 || others + 2 <= room) {
        lines.truncate(others);
        lines.push(format!(
            "{templates} templates, searched only as text; --verbose names them"
        ));
    }
    write_list(page, "Not read:", &lines, room);
}

fn write_list(page: &mut Page, heading: &str, entries: &[String], room: usize) {
    if entries.is_empty() {
        return;
    }
    let is_whole = entries.len() < room;
    // A heading, one entry and the count of the rest take three lines.
    if !is_whole && room < 3 {
        return page.line(&[
            (BOLD, heading),
            (PLAIN, " "),
            (PLAIN, &first_and_count(entries)),
        ]);
    }
    let shown = if is_whole { entries.len() } else { room - 2 };
    page.bold_line(heading);
    for entry in &entries[..shown] {
        page.line(&[(PLAIN, "  "), (PLAIN, entry)]);
    }
    if !is_whole {
        let more = entries.len() - shown;
        page.dim_line(&format!("  and {more} more; --verbose shows them"));
    }
}

fn write_notices(page: &mut Page, notices: &[String], room: usize) {
    let mut lines = notices.to_vec();
    if notices.len() > room {
        lines.truncate(room - 1);
        lines.push(first_and_count(&notices[room - 1..]));
    }
    for line in &lines {
        page.line(&[
            (level_style(Level::Warning), "warning"),
            (PLAIN, ": "),
            (PLAIN, line),
        ]);
    }
}

fn first_and_count(entries: &[String]) -> String {
    match entries.len() - 1 {
        0 => entries[0].clone(),
        more => format!("{} (and {more} more; --verbose shows them)", entries[0]),
    }
}
