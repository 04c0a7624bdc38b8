//! The end of the human report: the totals, the cause, the verdicts and the next command.
//!
//! A terminal leaves the last lines on the screen, so these are the ones that every reader sees.

use anstyle::{AnsiColor, Style};
use strum::IntoEnumIterator;

use super::options::HumanOptions;
use crate::audit::{Answer, Audit};
use crate::report::page::{BOLD, DIM, PLAIN, Page, count, level_style};
use crate::report::summary::{coverage, outlook, totals};
use crate::report::topics::Topic;
use crate::report::verdicts::Question;
use crate::rules::Level;

/// The answers line up in this column.
const ANSWER_COLUMN: usize = 34;
/// One more line counts the causes that these leave.
const CAUSE_LINES: usize = 3;
const CLUSTERS_NAMED: usize = 3;

pub(super) fn write(page: &mut Page, audit: &Audit, topics: &[Topic], options: &HumanOptions) {
    if !audit.is_recognised {
        // Nothing was judged. If that is because files could not be read, the verdicts say "unknown".
        if !audit.unread.is_empty() {
            write_verdicts(page, audit, options);
        }
        return;
    }
    let has_more = !options.is_verbose && audit.findings().next().is_some();
    let hint = if has_more {
        " --verbose shows each."
    } else {
        ""
    };
    page.line(&[(BOLD, &totals(audit)), (DIM, hint)]);
    write_causes(page, topics);
    if let Some(outlook) = outlook(audit) {
        page.prose(&outlook);
    }
    write_verdicts(page, audit, options);
    if let Some(coverage) = coverage(audit) {
        page.styled_paragraph((PLAIN, ""), (DIM, &coverage));
    }
    if let Some(step) = options.next_step {
        page.paragraph("Next: ", step);
    }
}

/// How many of the first topics have their cause told here, so that the body need not tell it too.
pub(super) fn topics_told(topics: &[Topic]) -> usize {
    let (mut told, mut lines) = (0, 0);
    for topic in topics.iter().take_while(|topic| topic.is_fault()) {
        lines += topic.causes().len();
        if lines > CAUSE_LINES {
            break;
        }
        told += 1;
    }
    told
}

fn write_causes(page: &mut Page, topics: &[Topic]) {
    let (told, others) = topics.split_at(topics_told(topics));
    if told.is_empty() {
        return;
    }
    let mut lead = "Cause: ";
    for cause in told.iter().flat_map(Topic::causes) {
        page.styled_paragraph((level_style(Level::Error), lead), (BOLD, &cause));
        lead = "       ";
    }
    let more = others.iter().filter(|topic| topic.is_fault()).count();
    if more > 0 {
        page.line(&[(PLAIN, &format!("{lead}and {}", count(more, "other cause")))]);
    }
}

fn write_verdicts(page: &mut Page, audit: &Audit, options: &HumanOptions) {
    let names_shown = if options.is_verbose {
        usize::MAX
    } else {
        CLUSTERS_NAMED
    };
    for question in Question::iter() {
        let replies = question.replies(audit, names_shown);
        let text = format!("{:ANSWER_COLUMN$}", question.text());
        let mut parts = Vec::new();
        for reply in &replies {
            let lead = if parts.is_empty() { &text } else { "; " };
            parts.extend([
                (PLAIN, lead),
                (style_of(reply.answer), reply.word),
                (PLAIN, &reply.whose),
            ]);
        }
        if !parts.is_empty() {
            page.line(&parts);
        }
    }
}

fn style_of(answer: Answer) -> Style {
    match answer {
        Answer::Yes => AnsiColor::Green.on_default().bold(),
        Answer::No => level_style(Level::Error),
        Answer::Unknown => level_style(Level::Warning),
    }
}
