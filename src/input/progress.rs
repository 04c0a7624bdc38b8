//! Progress for long work. It draws on stderr, and only when that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for `length` steps, hidden when there are fewer than `shown_from`.
pub(crate) fn progress_bar(what: &'static str, length: u64, shown_from: u64) -> ProgressBar {
    if length < shown_from {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length)
        .with_style(style)
        .with_message(what)
        .with_finish(ProgressFinish::AndClear)
}
