//! The block cache.
//!
//! Where the data does not fit, whole blocks are a poor use of memory: few are wanted again before
//! they must go. But a loader knows its future windows. So when a block is decoded, the pieces that
//! announced windows want of it are cut out and kept, as far as they are worth it. Whole blocks are
//! kept, least recently used first out, only where everything fits or nothing is announced.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};

use lru::LruCache;

use super::admission::AdmissionPolicy;
use crate::error::Result;
use crate::geometry::{Index, Window};
use crate::runtime::{Memory, Pages, check_cancel, lock, wait};

/// Windows announced within this many of the current one may be read by other threads right now.
const NEAR: u64 = 64;
/// One part in this many of the cache is kept for them.
const NEAR_RESERVE_DIVISOR: usize = 32;

/// A raster's id, and the first pixel of one of its blocks.
pub(crate) type Key = (u64, Index);

/// Decoded pixels, band after band.
pub(crate) struct CachedPiece {
    pub window: Window,
    pub pages: Pages,
    /// The time that its block took to decode, over the average.
    effort: f64,
}

struct PendingRead {
    turn: u64,
    window: Window,
    piece: Option<Arc<CachedPiece>>,
}

#[derive(Default)]
struct Slot {
    wants: Vec<PendingRead>,
    is_decoding: bool,
    is_fetching: bool,
}

struct Entries {
    slots: HashMap<Key, Slot>,
    whole: LruCache<Key, Arc<CachedPiece>>,
}

pub(crate) struct Cache {
    memory: Arc<Memory>,
    state: Mutex<Entries>,
    finished: Condvar,
    /// Sums since it was made.
    turns: AtomicU64,
    wants: AtomicU64,
    decoded: AtomicU64,
    decoding_nanoseconds: AtomicU64,
}

pub(crate) enum Lookup<'a> {
    Found(Arc<CachedPiece>),
    /// The caller is to decode the block. Others that want it wait until the claim is dropped.
    Missing(Claim<'a>),
    Busy,
}

pub(crate) struct Claim<'a> {
    cache: &'a Cache,
    key: Key,
}

impl Entries {
    fn find(&mut self, key: &Key, window: &Window) -> Option<Arc<CachedPiece>> {
        let wants = self.slots.get(key).into_iter().flat_map(|slot| &slot.wants);
        let cut = wants
            .filter_map(|want| want.piece.as_ref())
            .find(|piece| piece.window.contains(window));
        cut.or_else(|| self.whole.get(key)).cloned()
    }

    fn change(&mut self, key: &Key, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = self.slots.get_mut(key) {
            change(slot);
            if slot.wants.is_empty() && !slot.is_decoding {
                self.slots.remove(key);
            }
        }
    }
}

impl Cache {
    pub(crate) fn new(memory: Arc<Memory>) -> Self {
        let state = Mutex::new(Entries { slots: HashMap::new(), whole: LruCache::unbounded() });
        let (finished, turns, wants, decoded, decoding_nanoseconds) = Default::default();
        Self { memory, state, finished, turns, wants, decoded, decoding_nanoseconds }
    }

    pub(crate) fn decoded(&self) -> u64 {
        self.decoded.load(Relaxed)
    }

    /// Notes the windows that one sample will want, and returns its turn.
    pub(crate) fn announce(&self, wants: &[(Key, Window)]) -> u64 {
        let mut state = lock(&self.state);
        let turn = self.turns.fetch_add(1, Relaxed);
        self.wants.fetch_add(wants.len() as u64, Relaxed);
        let policy = self.policy(&state);
        for &(key, window) in wants {
            let slot = state.slots.entry(key).or_default();
            let held_over = |want: &PendingRead| {
                let piece = want.piece.as_ref().filter(|piece| piece.window.contains(&window))?;
                let pays = |policy: &AdmissionPolicy| {
                    policy.worth_holding_over(piece.pages.len(), turn - want.turn, piece.effort)
                };
                Some(policy.as_ref().is_none_or(pays).then(|| piece.clone()))
            };
            let piece = slot.wants.iter().rev().find_map(held_over).flatten();
            slot.wants.push(PendingRead { turn, window, piece });
        }
        turn
    }

    pub(crate) fn withdraw(&self, turn: u64, keys: &[Key]) {
        let mut state = lock(&self.state);
        for key in keys {
            state.change(key, |slot| slot.wants.retain(|want| want.turn != turn));
        }
    }

    /// Whether an announced window's block has to be fetched. It is said once for each decode.
    pub(crate) fn begin_fetch(&self, key: &Key, window: &Window) -> bool {
        let mut state = lock(&self.state);
        state.find(key, window).is_none()
            && state.slots.get_mut(key).is_some_and(|slot| {
                !slot.is_decoding && !std::mem::replace(&mut slot.is_fetching, true)
            })
    }

    /// If another thread is decoding the block, the caller either `waits` or is told so.
    pub(crate) fn look_up(&self, key: Key, window: &Window, waits: bool) -> Result<Lookup<'_>> {
        let mut state = lock(&self.state);
        loop {
            if let Some(piece) = state.find(&key, window) {
                return Ok(Lookup::Found(piece));
            }
            if !std::mem::replace(&mut state.slots.entry(key).or_default().is_decoding, true) {
                return Ok(Lookup::Missing(Claim { cache: self, key }));
            }
            if !waits {
                return Ok(Lookup::Busy);
            }
            check_cancel()?;
            state = wait(&self.finished, state);
        }
    }

    /// `None` while there is plenty of room.
    fn policy(&self, state: &Entries) -> Option<AdmissionPolicy> {
        let (free, capacity) = self.memory.cache_room();
        let [turns, wants] = [&self.turns, &self.wants].map(|sum| sum.load(Relaxed).max(1) as f64);
        // Whole blocks give way to pieces, so their room is not short.
        (free < capacity / 2 && state.whole.is_empty())
            .then_some(AdmissionPolicy { free, wants_per_turn: wants / turns })
    }

    /// Counts a decode, and returns its time over the average.
    fn count_decode(&self, nanoseconds: u64) -> f64 {
        let count = self.decoded.fetch_add(1, Relaxed) + 1;
        let all = self.decoding_nanoseconds.fetch_add(nanoseconds, Relaxed) + nanoseconds;
        (nanoseconds as f64 * count as f64 / all.max(1) as f64).clamp(1.0 / 16.0, 16.0)
    }

    /// Room for `bytes`, made by dropping whole blocks, never pieces: those are all still wanted.
    fn allocate(&self, bytes: usize, is_near: bool) -> Option<Pages> {
        loop {
            let (free, capacity) = self.memory.cache_room();
            let reserve = if is_near { 0 } else { capacity / NEAR_RESERVE_DIVISOR };
            if bytes + reserve > capacity {
                return None;
            }
            if let Some(pages) =
                (free >= bytes + reserve).then(|| self.memory.pages(bytes)).flatten()
            {
                return Some(pages);
            }
            let oldest = lock(&self.state).whole.pop_lru()?;
            drop(oldest);
        }
    }

    /// Drops what no longer fits beside the leases: whole blocks, then the pieces wanted last.
    pub(crate) fn shrink(&self) {
        let mut state = lock(&self.state);
        while self.memory.overdrawn() && state.whole.pop_lru().is_some() {}
        if self.memory.overdrawn() {
            let mut wants: Vec<&mut PendingRead> =
                state.slots.values_mut().flat_map(|slot| &mut slot.wants).collect();
            wants.sort_unstable_by_key(|want| want.turn);
            while let Some(last) = wants.pop().filter(|_| self.memory.overdrawn()) {
                last.piece = None;
            }
        }
    }
}

impl Claim<'_> {
    /// Keeps what others will want of the decoded `block`, which took `nanoseconds`. `turn` is the
    /// caller's own, if it looks ahead, and `fill` copies a window of the block.
    pub(crate) fn keep(
        self,
        block: &Window,
        pixel_bytes: usize,
        nanoseconds: u64,
        turn: Option<u64>,
        mut fill: impl FnMut(&mut CachedPiece),
    ) {
        let Self { cache, key } = self;
        let effort = cache.count_decode(nanoseconds);
        let mut cut = |window: Window, is_near| {
            let pages = cache.allocate(window.volume() * pixel_bytes, is_near)?;
            let mut piece = CachedPiece { window, pages, effort };
            fill(&mut piece);
            Some(Arc::new(piece))
        };
        if turn.is_none()
            && let Some(whole) = cut(*block, true)
        {
            lock(&cache.state).whole.put(key, whole);
            return;
        }

        let state = lock(&cache.state);
        let announced = state.slots.get(&key).into_iter().flat_map(|slot| &slot.wants);
        let unserved = announced.filter(|want| want.piece.is_none());
        let mut wants: Vec<_> = unserved.map(|want| (want.turn, want.window)).collect();
        let policy = cache.policy(&state);
        drop(state);
        // A sample may come back to a block, but not for the window that it has just read.
        if let Some(own) = wants.iter().position(|want| Some(want.0) == turn) {
            wants.remove(own);
        }
        let mut last = u64::MAX;
        if let Some((now, policy)) = turn.zip(policy) {
            let waits = wants.iter().map(|&(turn, window)| (turn.saturating_sub(now), window));
            let horizon = cache.turns.load(Relaxed) - now;
            let waits: Vec<_> = waits.collect();
            wants.truncate(policy.worth_keeping(&waits, pixel_bytes, effort, horizon));
            last = wants.last().map_or(0, |want| want.0);
        }
        let Some(hull) = wants.iter().map(|want| want.1).reduce(|a, b| a.hull(&b)) else { return };
        let is_near = |other: u64| turn.is_none_or(|turn| other < turn + NEAR);
        let overlap = wants.iter().map(|want| want.1.volume()).sum::<usize>() >= hull.volume();
        let pieces: Vec<_> = match overlap.then(|| cut(hull, is_near(wants[0].0))).flatten() {
            Some(shared) => vec![shared],
            None => wants.iter().filter_map(|&(turn, window)| cut(window, is_near(turn))).collect(),
        };
        lock(&cache.state).change(&key, |slot| {
            for want in
                slot.wants.iter_mut().filter(|want| want.piece.is_none() && want.turn <= last)
            {
                let exact = pieces.iter().find(|piece| piece.window == want.window);
                want.piece = exact
                    .or_else(|| pieces.iter().find(|piece| piece.window.contains(&want.window)))
                    .cloned();
            }
        });
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.cache.state)
            .change(&self.key, |slot| (slot.is_decoding, slot.is_fetching) = (false, false));
        self.cache.finished.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Purpose, Random};

    const BLOCK: Index = [1, 64, 64];

    fn value(block: u64, window: &Window) -> Vec<u8> {
        window
            .tiles([1; 3])
            .map(|pixel| (block as i64 * 31 + pixel.start[1] * 7 + pixel.start[2]) as u8)
            .collect()
    }

    /// Eight threads read seeded windows of 20 blocks, and check every hit against arithmetic.
    fn contend(budget: usize, look_ahead: bool) -> u64 {
        let cache = Cache::new(Memory::new(budget));
        let mut random = Random::new(Purpose::Sample, 3, 0, 0);
        let mut draw = || {
            let [block, y, x] = [20, 48, 48].map(|range| random.below(range));
            ((block, [0; 3]), Window::new([0, y as i64, x as i64], [1, 16, 16]))
        };
        let wants: Vec<(Key, Window)> = (0..2000).map(|_| draw()).collect();
        let turns: Vec<_> =
            wants.iter().map(|want| look_ahead.then(|| cache.announce(&[*want]))).collect();
        let read = |number: usize| {
            let (key, window) = wants[number];
            match cache.look_up(key, &window, true).unwrap() {
                Lookup::Busy => panic!("it was to wait"),
                Lookup::Found(piece) => {
                    let mut held = vec![0; piece.window.volume()];
                    piece.pages.read(0, &mut held);
                    assert!(piece.window.contains(&window));
                    assert_eq!(held, value(key.0, &piece.window));
                }
                Lookup::Missing(claim) => {
                    claim.keep(&Window::of_shape(BLOCK), 1, 1, turns[number], |piece| {
                        piece.pages.write(0, &value(key.0, &piece.window));
                    })
                }
            }
            turns[number].inspect(|&turn| cache.withdraw(turn, &[key]));
            assert!(!cache.memory.overdrawn());
        };
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || (thread..2000).step_by(8).for_each(read));
            }
        });
        assert!(lock(&cache.state).slots.is_empty());
        cache.decoded()
    }

    #[test]
    fn blocks_that_fit_are_decoded_once_however_many_threads_want_them() {
        assert_eq!(contend(4 << 20, false), 20);
        assert_eq!(contend(4 << 20, true), 20);
    }

    #[test]
    fn a_cache_that_is_too_small_decodes_again_and_stays_right() {
        assert!(contend(32 << 10, false) > 20);
        assert!(contend(32 << 10, true) > 20);
    }
}
