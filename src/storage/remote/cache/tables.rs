//! Pages of headers and block tables, which every thread asks for again and again.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use lru::LruCache;

use crate::runtime::lock;
use crate::storage::object::Object;
use crate::storage::{FileVersion, HEAD_BYTES};

pub(crate) const PAGE: u64 = HEAD_BYTES;
/// What keeping a page costs beside its bytes.
const OVERHEAD: u64 = 256;

/// An object, its version and the number of a page.
pub(crate) type Key = (Arc<Object>, FileVersion, u64);

pub(crate) struct Tables {
    pages: Mutex<LruCache<Key, Arc<Vec<u8>>>>,
    held: Arc<AtomicU64>,
    room: u64,
}

impl Tables {
    pub(crate) fn new(held: Arc<AtomicU64>, room: usize) -> Self {
        // A few pages at least, or each entry of a table would cost a request.
        Self { pages: Mutex::new(LruCache::unbounded()), held, room: (room as u64).max(16 * PAGE) }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Vec<u8>>> {
        lock(&self.pages).get(key).cloned()
    }

    pub(crate) fn put(&self, key: Key, page: Arc<Vec<u8>>) {
        let mut pages = lock(&self.pages);
        self.held.fetch_add(weight(&page), Relaxed);
        if let Some(replaced) = pages.put(key, page) {
            self.held.fetch_sub(weight(&replaced), Relaxed);
        }
        while self.held.load(Relaxed) > self.room
            && let Some((_, oldest)) = pages.pop_lru()
        {
            self.held.fetch_sub(weight(&oldest), Relaxed);
        }
    }
}

fn weight(page: &[u8]) -> u64 {
    page.len() as u64 + OVERHEAD
}

impl Drop for Tables {
    fn drop(&mut self) {
        self.held.fetch_sub(lock(&self.pages).iter().map(|(_, page)| weight(page)).sum(), Relaxed);
    }
}
