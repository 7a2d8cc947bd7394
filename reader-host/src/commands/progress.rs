//! Progress: on a terminal a bar that vanishes when dropped, and elsewhere a line now and then.

use std::borrow::Cow;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

const SHARE_STEPS: u64 = 1000;
/// Quick work stays quiet, and an hour's does not flood a log.
const BETWEEN_LINES: Duration = Duration::from_secs(10);

/// A bar of `steps` steps.
pub fn bar(label: impl Into<Cow<'static, str>>, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(steps as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        let bar = bar.downgrade();
        thread::spawn(move || print_lines(&bar));
    } else {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

fn print_lines(bar: &WeakProgressBar) {
    loop {
        thread::sleep(BETWEEN_LINES);
        let Some(bar) = bar.upgrade().filter(|bar| !bar.is_finished()) else {
            return;
        };
        let percent = 100 * bar.position() / bar.length().unwrap_or_default().max(1);
        let (label, seconds) = (bar.message(), bar.elapsed().as_secs());
        _ = writeln!(io::stderr(), "{label}: {percent}% after {seconds} s");
    }
}

/// A bar, as a function to call with the share of the work that is done.
pub fn share_bar(label: String) -> impl Fn(f64) + Sync {
    let bar = bar(label, SHARE_STEPS as usize);
    move |share| bar.set_position((share * SHARE_STEPS as f64) as u64)
}
