//! The handle cache. A handle serves one thread at a time, as GDAL's must.

use std::any::{Any, TypeId};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use lru::LruCache;

use super::{Address, FileVersion};
use crate::error::Result;
use crate::runtime::{lock, system};

/// Threads that meet on a file each open it. Of the handles that cost little to open again, this
/// many for each core are kept beside each file's first, so that their number does not creep up.
const SPARES_PER_CORE: usize = 4;

type Key = (Address, FileVersion, TypeId);

struct Idle {
    handle: Box<dyn Any + Send>,
    weight: usize,
}

pub(super) struct Handles {
    max_open: usize,
    max_spares: usize,
    pub max_weight: usize,
    /// The part of that weight which the tables of remote files take.
    pub table_bytes: Arc<AtomicU64>,
    pool: Mutex<Pool>,
}

struct Pool {
    idle: LruCache<Key, Vec<Idle>>,
    /// Idle handles and those that are checked out.
    open: usize,
    idle_weight: usize,
    /// Idle handles beside the first of their file.
    spares: usize,
}

impl Handles {
    pub(super) fn new(max_open: usize, max_weight: usize) -> Self {
        let pool = Pool { idle: LruCache::unbounded(), open: 0, idle_weight: 0, spares: 0 };
        let max_spares = SPARES_PER_CORE * system::usable_cores();
        Self {
            max_open,
            max_spares,
            max_weight,
            table_bytes: Arc::default(),
            pool: Mutex::new(pool),
        }
    }

    pub(super) fn checkout<T: Any + Send>(
        &self,
        file: Option<(Address, FileVersion)>,
        weight: usize,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<Checkout<'_, T>> {
        let key = file.map(|(address, version)| (address, version, TypeId::of::<T>()));
        let mut pool = lock(&self.pool);
        let idle = key.as_ref().and_then(|key| pool.take(key));
        pool.open += usize::from(idle.is_none());
        let surplus = pool.shed(self.max_open, self.room());
        // Closing can be slow, so it happens outside the lock.
        drop(pool);
        drop(surplus);

        let handle = idle.and_then(|idle| idle.handle.downcast().ok());
        let mut checkout = Checkout { handles: self, key, weight, handle };
        if checkout.handle.is_none() {
            checkout.handle = Some(Box::new(open()?));
        }
        Ok(checkout)
    }

    fn room(&self) -> usize {
        self.max_weight.saturating_sub(self.table_bytes.load(Relaxed) as usize)
    }

    pub(super) fn close_idle(&self) {
        let surplus = lock(&self.pool).shed(0, 0);
        drop(surplus);
    }
}

impl Pool {
    fn take(&mut self, key: &Key) -> Option<Idle> {
        let handles = self.idle.peek_mut(key)?;
        let idle = handles.pop()?;
        if handles.is_empty() {
            self.idle.pop(key);
        } else {
            self.spares -= 1;
        }
        self.idle_weight -= idle.weight;
        Some(idle)
    }

    fn shed(&mut self, max_open: usize, max_weight: usize) -> Vec<Idle> {
        let mut surplus = Vec::new();
        while (self.open > max_open || self.idle_weight > max_weight)
            && let Some(oldest) = self.idle.peek_lru().map(|(key, _)| key.clone())
        {
            surplus.extend(self.take(&oldest));
            self.open -= 1;
        }
        surplus
    }
}

/// A handle that goes back to the cache when dropped.
pub(crate) struct Checkout<'a, T: Any + Send> {
    handles: &'a Handles,
    key: Option<Key>,
    weight: usize,
    handle: Option<Box<T>>,
}

impl<T: Any + Send> Drop for Checkout<'_, T> {
    fn drop(&mut self) {
        let mut pool = lock(&self.handles.pool);
        let is_spare = self.key.as_ref().is_some_and(|key| pool.idle.contains(key));
        let is_wanted = !is_spare || self.weight > 0 || pool.spares < self.handles.max_spares;
        if let Some(key) = self.key.take_if(|_| is_wanted)
            && let Some(handle) = self.handle.take()
        {
            pool.idle.get_or_insert_mut(key, Vec::new).push(Idle { handle, weight: self.weight });
            pool.idle_weight += self.weight;
            pool.spares += usize::from(is_spare);
        } else {
            pool.open -= 1;
        }
        let surplus = pool.shed(self.handles.max_open, self.handles.room());
        drop(pool);
        drop(surplus);
    }
}

impl<T: Any + Send> Deref for Checkout<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.handle.as_ref().expect("a checkout is handed out only with its handle")
    }
}

impl<T: Any + Send> DerefMut for Checkout<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.handle.as_mut().expect("a checkout is handed out only with its handle")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_meet_on_files_leave_few_handles_behind() {
        let handles = Handles::new(usize::MAX, usize::MAX);
        let alive = Arc::new(());
        for file in 0..50 {
            let file = (Address::local(file.to_string()), FileVersion::default());
            let open = |_| handles.checkout(Some(file.clone()), 0, || Ok(alive.clone())).unwrap();
            drop(Vec::from_iter((0..100).map(open)));
        }
        assert_eq!(Arc::strong_count(&alive) - 1, 50 + handles.max_spares);
        handles.close_idle();
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}
