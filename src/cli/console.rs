//! Results on standard output; warnings and progress on standard error; and Ctrl-C.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Outcome;
use crate::error::Error;
use crate::runtime::{Progress, system, watch};

/// Work that is done sooner needs no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

thread_local! {
    static BAR: RefCell<Option<ProgressBar>> = const { RefCell::new(None) };
}

/// Runs `work` with a progress bar, if standard error is a terminal. A first signal stops it in
/// good order, and a second at once.
pub(super) fn with_progress<T>(work: impl FnOnce() -> T) -> T {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register_conditional_default(signal, is_interrupted.clone());
        let _ = signal_hook::flag::register(signal, is_interrupted.clone());
    }
    // A terminal that closes may send two hang-ups, so a second changes nothing.
    if !system::ignores(SIGHUP) {
        let _ = signal_hook::flag::register(SIGHUP, is_interrupted.clone());
    }
    let start = Instant::now();
    let observer = move |progress: Progress| {
        // Waiting for a batch is part of whatever task wants the batch.
        if start.elapsed() > BAR_DELAY && progress.task != "reading" {
            show(progress);
        }
        !is_interrupted.load(Relaxed)
    };
    let outcome = watch(observer, work);
    clear();
    outcome
}

fn show(Progress { task, done, total }: Progress) {
    BAR.with_borrow_mut(|shown| {
        if shown.as_ref().is_some_and(|bar| bar.message() != task) {
            shown.take().inspect(ProgressBar::finish_and_clear);
        }
        let bar = shown.get_or_insert_with(|| {
            let template = if total > 0 {
                "{msg} {wide_bar} {percent:>3}%, {eta} left"
            } else {
                "{msg} {spinner} {human_pos}"
            };
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(total).with_style(style).with_message(task.to_owned())
        });
        bar.set_length(total);
        bar.set_position(done);
    });
}

fn clear() {
    BAR.take().inspect(ProgressBar::finish_and_clear);
}

/// A reader that has stopped listening, such as `head`, is no failure.
pub(super) fn print(text: impl Display) -> Outcome {
    clear();
    match writeln!(std::io::stdout(), "{text}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::writing("standard output", cause).into())
        }
        _ => Ok(()),
    }
}

/// Prints a result as text, or as JSON.
pub(super) fn report(result: &(impl Display + Serialize), as_json: bool) -> Outcome {
    if as_json { print_json(result) } else { print(result) }
}

pub(super) fn print_json(result: &impl Serialize) -> Outcome {
    let json = serde_json::to_string_pretty(result);
    print(json.map_err(|cause| Error::writing("standard output", cause))?)
}

pub(super) fn print_message(level: &str, message: impl Display) {
    clear();
    let _ = writeln!(std::io::stderr(), "{level}: {message}");
}

pub(super) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| print_message("warning", warning));
}
