//! All that is written to stdout and stderr. Unlike `println!`, it does not panic on a closed pipe.

mod logging;
mod progress;

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use console::{Style, StyledObject};
use indicatif::ProgressBar;
pub use logging::init;
use parking_lot::{Mutex, MutexGuard};
pub use progress::Progress;

/// The progress bar, if one is shown. It is hidden while a line is written, or the two would mix.
static LIVE: Mutex<Option<ProgressBar>> = Mutex::new(None);

static OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

/// One line on stderr.
pub fn say(message: &str) {
    write_line(&text::line(message));
}

pub fn warn(message: &str) {
    labelled(paint("warning:").yellow().bold(), message);
}

pub fn error(message: &str) {
    labelled(paint("error:").red().bold(), message);
}

/// Writes a result to stdout, and ends it with a newline.
pub fn print(output: &str) {
    let output = text::without_ci_commands(output);
    let end = if output.ends_with('\n') { "" } else { "\n" };
    let written = above_live_display(|| {
        let mut stdout = io::stdout().lock();
        write!(stdout, "{output}{end}").and_then(|()| stdout.flush())
    });
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            OUTPUT_LOST.store(true, Ordering::Relaxed);
            error(&format!("cannot write to stdout: {cause}"));
        }
        _ => {}
    }
}

/// Whether writing a result failed. A closed pipe, as with `| head`, does not count.
pub fn output_lost() -> bool {
    OUTPUT_LOST.load(Ordering::Relaxed)
}

fn labelled(label: StyledObject<&str>, message: &str) {
    write_line(&format!("{label} {}", text::line(message)));
}

fn paint<T>(value: T) -> StyledObject<T> {
    Style::new().for_stderr().apply_to(value)
}

/// Text from outside must have been through `text::line`, which masks keys and drops escapes.
fn write_line(line: &str) {
    let line = format!("{}\n", text::without_ci_commands(line));
    // There is nowhere left to say that stderr has failed.
    let _ = above_live_display(|| io::stderr().write_all(line.as_bytes()));
}

fn above_live_display<T>(write: impl FnOnce() -> T) -> T {
    let bar = live().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn live() -> MutexGuard<'static, Option<ProgressBar>> {
    LIVE.lock()
}
