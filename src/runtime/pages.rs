//! The cache's memory: equal pages of one mapping.
//!
//! With a single size nothing fragments, and with no allocator involved resident memory does not
//! depend on which thread frees what.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use super::{copy_row, lock};

/// One part in this many of the cache's room is left for the lists that describe its contents.
const BOOKKEEPING_DIVISOR: usize = 32;

pub(super) struct Arena {
    /// `None` where the system refused the address space; nothing is cached then.
    map: Option<MmapRaw>,
    page_shift: u32,
    free: Mutex<FreeList>,
}

#[derive(Default)]
struct FreeList {
    capacity: usize,
    in_use: usize,
    /// Free pages that are still resident, and those that were given back to the system.
    resident: Vec<u32>,
    released: Vec<u32>,
    first_untouched: u32,
}

impl Arena {
    pub(super) fn new(bytes: usize) -> Arc<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.max(4096);
        let map =
            MmapOptions::new().len(bytes).no_reserve_swap().map_anon().ok().map(MmapRaw::from);
        let arena = Self { map, page_shift: page_size.ilog2(), free: Mutex::default() };
        arena.use_huge_pages(true);
        arena.set_capacity(bytes);
        Arc::new(arena)
    }

    fn page_size(&self) -> usize {
        1 << self.page_shift
    }

    pub(super) fn set_capacity(&self, bytes: usize) {
        let bytes = bytes.min(self.map.as_ref().map_or(0, MmapRaw::len));
        let mut free = lock(&self.free);
        free.capacity = ((bytes - bytes / BOOKKEEPING_DIVISOR) >> self.page_shift).min(1 << 31);
        self.release_surplus(&mut free);
    }

    pub(super) fn room(&self) -> (usize, usize) {
        let free = lock(&self.free);
        (
            free.capacity.saturating_sub(free.in_use) << self.page_shift,
            free.capacity << self.page_shift,
        )
    }

    pub(super) fn overdrawn(&self) -> bool {
        let free = lock(&self.free);
        free.in_use > free.capacity
    }

    pub(super) fn take(self: &Arc<Self>, bytes: usize) -> Option<Pages> {
        let count = bytes.div_ceil(self.page_size());
        let mut free = lock(&self.free);
        if free.in_use + count > free.capacity {
            return None;
        }
        free.in_use += count;
        let mut next = || {
            free.resident.pop().or_else(|| free.released.pop()).unwrap_or_else(|| {
                free.first_untouched += 1;
                free.first_untouched - 1
            })
        };
        Some(Pages { arena: self.clone(), pages: (0..count).map(|_| next()).collect() })
    }

    fn release_surplus(&self, free: &mut FreeList) {
        let keep = free.capacity.saturating_sub(free.in_use);
        let Some(map) = self.map.as_ref().filter(|_| free.resident.len() > keep) else { return };
        // The kernel would otherwise fill the gaps in again.
        self.use_huge_pages(false);
        let mut surplus = free.resident.split_off(keep);
        surplus.sort_unstable();
        for run in surplus.chunk_by(|a, b| a + 1 == *b) {
            let start = (run[0] as usize) << self.page_shift;
            let len = run.len() << self.page_shift;
            // SAFETY: the pages are free, so nobody reads what they lose.
            let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, len) };
        }
        free.released.append(&mut surplus);
    }

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn use_huge_pages(&self, on: bool) {
        #[cfg(target_os = "linux")]
        if let Some(map) = &self.map {
            use memmap2::Advice::{HugePage, NoHugePage};
            let _ = map.advise(if on { HugePage } else { NoHugePage });
        }
    }
}

/// A run of bytes spread over pages, which return to the arena when it is dropped.
pub(crate) struct Pages {
    arena: Arc<Arena>,
    pages: Vec<u32>,
}

impl Pages {
    /// The bytes that it takes from the arena.
    pub(crate) fn len(&self) -> usize {
        self.pages.len() << self.arena.page_shift
    }

    pub(crate) fn write(&mut self, at: usize, bytes: &[u8]) {
        self.for_each_run(at, bytes.len(), |page, done, len| {
            // SAFETY: the run lies inside a page that only `self` owns, and `self` is exclusive.
            unsafe { page.copy_from_nonoverlapping(bytes[done..].as_ptr(), len) }
        });
    }

    #[inline]
    pub(crate) fn read(&self, at: usize, out: &mut [u8]) {
        self.for_each_run(at, out.len(), |page, done, len| {
            // SAFETY: the run lies inside a page that only `self` owns, and a mapping is never
            // uninitialised.
            copy_row(unsafe { std::slice::from_raw_parts(page, len) }, &mut out[done..][..len]);
        });
    }

    #[inline]
    fn for_each_run(&self, at: usize, len: usize, mut copy: impl FnMut(*mut u8, usize, usize)) {
        let Some(map) = &self.arena.map else { return };
        let shift = self.arena.page_shift;
        let size = self.arena.page_size();
        let mut done = 0;
        while done < len {
            let page = self.pages[(at + done) >> shift];
            let within = (at + done) & (size - 1);
            let run = (size - within).min(len - done);
            copy(map.as_mut_ptr().wrapping_add(((page as usize) << shift) + within), done, run);
            done += run;
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let mut free = lock(&self.arena.free);
        free.in_use -= self.pages.len();
        free.resident.extend(self.pages.iter().rev());
        self.arena.release_surplus(&mut free);
    }
}
