//! Progress bars, which show only on a terminal and vanish when dropped.

use std::borrow::Cow;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const SHARE_STEPS: u64 = 1000;

/// A bar of `steps` steps.
pub fn bar(label: impl Into<Cow<'static, str>>, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

/// A bar, as a function to call with the share of the work that is done.
pub fn share_bar(label: String) -> impl Fn(f64) + Sync {
    let bar = bar(label, SHARE_STEPS as usize);
    move |share| bar.set_position((share * SHARE_STEPS as f64) as u64)
}
