//! What every other module shares: the byte budget, threads, cancellation and the process itself.

mod bytes;
pub(crate) mod container;
mod digest;
mod executor;
mod fork;
mod gdal_guard;
mod memory;
mod pages;
mod progress;
mod random;
mod ranks;
mod scratch;
mod simd;
pub(crate) mod system;

use std::cell::RefCell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::LocalKey;
use std::time::Duration;

pub use bytes::Bytes;
pub(crate) use digest::Digest;
pub(crate) use executor::{
    MAX_UNLEASED_THREADS, Threads, catch_panic, check_cancel, go_on, parallel_map, parallel_with,
};
pub(crate) use fork::{PerProcess, Running};
pub(crate) use gdal_guard::{GdalSettings, gdal_message, with_gdal, with_proj};
pub(crate) use memory::{Lease, Memory, MemoryPlan};
pub(crate) use pages::Pages;
pub(crate) use progress::report;
pub use progress::{Progress, watch};
pub(crate) use random::{Purpose, Random, permute, scramble};
pub(crate) use ranks::Share;
pub use ranks::cores;
pub(crate) use scratch::{Scratch, mapping};
pub(crate) use simd::{copy_row, prefetch, vectorised};

/// A thread's stack and small allocations.
pub(crate) const THREAD_BYTES: usize = 512 << 10;
/// The longest that a thread waits before it looks for a cancellation.
pub(crate) const POLL: Duration = Duration::from_millis(50);

/// Locks a mutex. A panic in a caller's transform must not take the other threads with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a signal, but never so long that a cancellation goes unnoticed.
pub(crate) fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait_timeout(guard, POLL).unwrap_or_else(PoisonError::into_inner).0
}

type Local<V> = LocalKey<RefCell<Option<V>>>;

/// Runs `work` with `value` in a variable of this thread, which then gets back what it had.
pub(crate) fn with_local<V, T>(
    variable: &'static Local<V>,
    value: V,
    work: impl FnOnce() -> T,
) -> T {
    struct Restore<V: 'static>(&'static Local<V>, Option<V>);
    impl<V> Drop for Restore<V> {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }
    let _outer = Restore(variable, variable.replace(Some(value)));
    work()
}
