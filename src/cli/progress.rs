//! A progress bar for long work. It draws on stderr, and only when that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::input::{Advance, Progress, Task};

pub(super) const PROGRESS_BAR: Progress = Progress(begin);

fn begin(task: Task, length: u64) -> Advance {
    // Shorter work is over before a bar could be seen.
    let (message, shown_from) = match task {
        Task::Inputs => ("reading", 200),
        Task::EtcdData => ("reading etcd's data", 256 << 20),
    };
    // A bar would be drawn over the lines of the log.
    if length < shown_from || tracing::enabled!(tracing::Level::DEBUG) {
        return Progress::default().begin(task, length);
    }
    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length)
        .with_style(style)
        .with_message(message)
        .with_finish(ProgressFinish::AndClear);
    Box::new(move |steps| bar.inc(steps))
}
