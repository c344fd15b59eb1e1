//! The guard that every call into GDAL passes.
//!
//! A `fork` during a GDAL call leaves GDAL's locks held in the child, and `exit` during one frees
//! what the call uses. Both therefore block new calls and wait for those under way. Settings and
//! the error handler are the calling thread's own, so other users of the same GDAL see no change.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use gdal::config::{
    clear_thread_local_config_option, get_thread_local_config_option,
    set_thread_local_config_option,
};

const SETTINGS: [(&str, &str); 3] = [
    ("GDAL_NUM_THREADS", "1"),
    ("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE"),
    // Otherwise a truncated JPEG reads as grey.
    ("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE"),
];
const PAUSE: Duration = Duration::from_micros(200);

static INSIDE: AtomicUsize = AtomicUsize::new(0);
static CLOSED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ENTERED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which may call GDAL. Calls nest.
pub(crate) fn with_gdal<T>(work: impl FnOnce() -> T) -> T {
    let _guard = (!ENTERED.get()).then(|| Guard::begin(&SETTINGS));
    work()
}

/// The same for `work` that only transforms points, which would cost less than the settings.
pub(crate) fn with_proj<T>(work: impl FnOnce() -> T) -> T {
    let _guard = (!ENTERED.get()).then(|| Guard::begin(&[]));
    work()
}

/// GDAL's own words for a failure.
pub(crate) fn gdal_message(error: gdal::errors::GdalError) -> String {
    use gdal::errors::GdalError::{CplError, NullPointer};
    match error {
        CplError { msg, .. } | NullPointer { msg, .. } if !msg.is_empty() => msg,
        other => other.to_string(),
    }
}

/// This thread's earlier settings, which return when it is dropped.
#[derive(Default)]
pub(crate) struct GdalSettings(Vec<(String, String)>);

impl GdalSettings {
    pub(crate) fn apply(mut settings: Vec<(String, String)>) -> Self {
        for (key, value) in &mut settings {
            let earlier = get_thread_local_config_option(key, "").unwrap_or_default();
            // It fails only for text with a NUL in it, which GDAL could not use.
            let _ = set_thread_local_config_option(key, value);
            *value = earlier;
        }
        Self(settings)
    }
}

impl Drop for GdalSettings {
    fn drop(&mut self) {
        for (key, earlier) in self.0.iter().rev() {
            let _ = match earlier.is_empty() {
                true => clear_thread_local_config_option(key),
                false => set_thread_local_config_option(key, earlier),
            };
        }
    }
}

struct Guard {
    settings: GdalSettings,
}

impl Guard {
    fn begin(settings: &[(&str, &str)]) -> Self {
        static HOOKS: Once = Once::new();
        // SAFETY: the hooks are plain functions that touch only atomics.
        HOOKS.call_once(|| unsafe {
            libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
            libc::atexit(before_exit);
        });
        loop {
            INSIDE.fetch_add(1, SeqCst);
            if CLOSED.load(SeqCst) == 0 {
                break;
            }
            INSIDE.fetch_sub(1, SeqCst);
            std::thread::sleep(PAUSE);
        }
        ENTERED.set(true);
        // SAFETY: the handler is GDAL's own, and `drop` pops it.
        unsafe { gdal_sys::CPLPushErrorHandler(Some(gdal_sys::CPLQuietErrorHandler)) };
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into()));
        Self { settings: GdalSettings::apply(settings.collect()) }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // They go back while this thread is still inside.
        drop(std::mem::take(&mut self.settings));
        // SAFETY: undoes `begin`, on the same thread.
        unsafe { gdal_sys::CPLPopErrorHandler() };
        ENTERED.set(false);
        INSIDE.fetch_sub(1, SeqCst);
    }
}

/// Blocks new calls and waits for those under way, though not for one that is stuck.
fn close(timeout: Duration) {
    CLOSED.fetch_add(1, SeqCst);
    let start = Instant::now();
    while INSIDE.load(SeqCst) > usize::from(ENTERED.get()) && start.elapsed() < timeout {
        std::thread::sleep(PAUSE);
    }
}

extern "C" fn before_fork() {
    close(Duration::from_secs(60));
}

extern "C" fn in_parent() {
    CLOSED.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    INSIDE.store(usize::from(ENTERED.get()), SeqCst);
    CLOSED.store(0, SeqCst);
}

extern "C" fn before_exit() {
    close(Duration::from_secs(3));
    // Later exit handlers on this thread may still close files.
    ENTERED.set(true);
}
