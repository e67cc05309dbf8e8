//! Progress on standard error. Nothing is drawn off a terminal, and nothing stays behind.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for `length` units of work. `set_message` puts news to its right.
pub fn bar(task: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:.bold} [{bar:30}] {percent:>3}% {wide_msg}")
        .expect("the template is valid")
        .progress_chars("=> ");
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(portwise_reports::style::printable(task))
        .with_finish(ProgressFinish::AndClear)
}
