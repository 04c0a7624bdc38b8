//! The changes to a repository, as `kdoctor plan` shows them beforehand and `kdoctor fix` afterwards.

use anstyle::AnsiColor;

use super::page::{PLAIN, Page, count};
use crate::bundle::excerpt;
use crate::fix::{FileFix, RepositoryFix};

/// `arguments` make `kdoctor fix` read the same input.
pub(crate) fn planned(fix: &RepositoryFix, arguments: &str) -> String {
    let mut page = changes(fix);
    if !fix.files.is_empty() {
        page.prose(&format!(
            "`kdoctor fix{arguments}` changes {}, and no running cluster.",
            extent(fix)
        ));
    } else if fix.left.is_empty() {
        page.prose("No line holds an address that is known to have changed. Say which has with --move or --since.");
    }
    page.into_text()
}

pub(crate) fn made(fix: &RepositoryFix) -> String {
    let mut page = changes(fix);
    let changed = if fix.files.is_empty() {
        "nothing".to_owned()
    } else {
        extent(fix)
    };
    let left = match fix.left.len() {
        0 => "Nothing is left.".to_owned(),
        places => format!("Left for you: {}.", count(places, "place")),
    };
    page.bold_line(&format!("Changed {changed}. {left}"));
    page.into_text()
}

fn extent(fix: &RepositoryFix) -> String {
    let places = fix.files.iter().map(FileFix::places).sum();
    let files = count(fix.files.len(), "file");
    format!("{} in {files}", count(places, "place"))
}

fn changes(fix: &RepositoryFix) -> Page {
    let mut page = Page::default();
    for file in &fix.files {
        page.bold_line(&file.source.path);
        for line in &file.diff {
            let (mark, colour) = if line.is_added {
                ('+', AnsiColor::Green)
            } else {
                ('-', AnsiColor::Red)
            };
            let shown = excerpt(&line.text, 0..0).concat();
            page.line(&[(
                colour.on_default(),
                &format!("  {mark} {:3}: {shown}", line.number),
            )]);
        }
        page.gap();
    }
    if !fix.left.is_empty() {
        page.bold_line("Left for you, as kdoctor does not edit it:");
        for left in &fix.left {
            page.line(&[(PLAIN, &format!("  {}:{}", left.path, left.line))]);
            page.paragraph("    ", &left.advice);
        }
        page.gap();
    }
    for doubt in &fix.doubts {
        page.paragraph("Before you apply this: ", doubt);
        page.gap();
    }
    page
}
