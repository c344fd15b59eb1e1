//! State that a forked child must not inherit.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::error::{Error, Result, bail};

/// A value that each process makes for itself on first use.
///
/// A child inherits its parent's locks as they stood, held by threads that it does not have. So
/// it leaks the parent's value untouched, and this type takes no lock of its own.
pub(crate) struct PerProcess<T> {
    slot: AtomicPtr<(u32, T)>,
    owns: PhantomData<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { slot: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
    }

    pub(crate) fn get(&self, make: impl Fn() -> T) -> &T {
        let process = std::process::id();
        loop {
            let seen = self.slot.load(Ordering::Acquire);
            // SAFETY: the slot holds null or a box that is freed only when `self` is dropped.
            if let Some((owner, value)) = unsafe { seen.as_ref() }
                && *owner == process
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((process, make())));
            if self.slot.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err()
            {
                // SAFETY: another thread won, so `fresh` was never shared.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let held = *self.slot.get_mut();
        // SAFETY: as in `get`, and `&mut self` shows that nothing borrows the value.
        unsafe {
            if held.as_ref().is_some_and(|(owner, _)| *owner == std::process::id()) {
                drop(Box::from_raw(held));
            }
        }
    }
}

/// The state of work that spans calls. A failure drops it, and a forked child cannot reach it.
pub(crate) struct Running<T> {
    state: Result<T>,
    process: u32,
}

impl<T> Running<T> {
    pub(crate) fn new(state: T) -> Self {
        Self { state: Ok(state), process: std::process::id() }
    }

    pub(crate) fn get(&mut self) -> Result<&mut T> {
        if self.process != std::process::id() {
            bail!(Config, "this cannot be used after a fork; make a new one in the child");
        }
        self.state.as_mut().map_err(|error| error.clone())
    }

    /// Runs a step whose failure ends the work.
    pub(crate) fn run<R>(&mut self, step: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        step(self.get()?).inspect_err(|error| self.state = Err(error.clone()))
    }

    pub(crate) fn into_inner(mut self) -> Result<T> {
        self.get()?;
        std::mem::replace(&mut self.state, Err(Error::cancelled()))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        // The threads and the files are the parent's, and any lock may be held.
        if self.process != std::process::id() {
            std::mem::forget(std::mem::replace(&mut self.state, Err(Error::cancelled())));
        }
    }
}
