//! Which pieces of a decoded block are worth their place in the cache.
//!
//! A *want* is a window that a coming sample needs of a block. Time is counted in *turns*, one for
//! each sample or job that is announced.
//!
//! A piece costs its bytes for as long as it waits, and saves one decode. The first want that is
//! not kept decodes the block again, and can then keep the later ones for less. So what is kept is
//! always the first few wants, as many as make the cost for each turn until that next decode least.
//! This is Silver and Meal's rule for lot sizes.

use crate::geometry::Window;

/// A decode of average cost is worth this many times a want's share of the free room. The room
/// shrinks as the cache fills, so the cache settles at about nine tenths full.
const DECODE_VALUE: f64 = 50.0;
/// What a piece wastes of its last page, on average.
const SLACK_BYTES: usize = 2 << 10;
/// A piece that is held over is larger than what a new decode would keep, so it must pay better.
const HOLDING_OVER_SHARE: f64 = 0.25;

/// What room in the cache is worth, while it is short.
pub(super) struct AdmissionPolicy {
    /// The cache's free bytes, and the windows that a turn wants on average.
    pub free: usize,
    pub wants_per_turn: f64,
}

impl AdmissionPolicy {
    /// In bytes times turns. `effort` is the decode's time over the average.
    fn decode(&self, effort: f64) -> f64 {
        DECODE_VALUE * self.free as f64 / self.wants_per_turn * effort
    }

    /// How many of the wants to keep. Each has the turns that it would wait, in ascending order,
    /// and `horizon` turns are announced.
    pub(super) fn worth_keeping(
        &self,
        wants: &[(u64, Window)],
        pixel_bytes: usize,
        effort: f64,
        horizon: u64,
    ) -> usize {
        let decode = self.decode(effort);
        let bytes = |window: &Window| (window.volume() * pixel_bytes + SLACK_BYTES) as f64;
        // A want that is not yet announced is taken to come soon after those that are. Hoping for
        // a later one fills the cache with pieces that wait too long.
        let next_decode =
            |kept: usize| wants.get(kept).map_or(horizon + horizon / 5, |want| want.0);
        let mut apart = 0.0;
        let mut hull = None::<Window>;
        let mut best = 0;
        let mut least = decode / (next_decode(0) + 1) as f64;
        for (kept, (wait, window)) in (1..).zip(wants) {
            apart += bytes(window) * *wait as f64;
            let shared = hull.insert(hull.map_or(*window, |hull| hull.hull(window)));
            let holding = apart.min(bytes(shared) * *wait as f64);
            let cost = (decode + holding) / (next_decode(kept) + 1) as f64;
            if cost <= least {
                (best, least) = (kept, cost);
            }
        }
        best
    }

    /// Whether a piece should stay for `turns` more, to serve a want that came after it was cut.
    pub(super) fn worth_holding_over(&self, bytes: usize, turns: u64, effort: f64) -> bool {
        bytes as f64 * turns as f64 <= HOLDING_OVER_SHARE * self.decode(effort)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_early_pieces_of_costly_blocks_are_kept_first() {
        let kept = |effort, wants: &[(u64, i64)]| {
            let policy = AdmissionPolicy { free: 1 << 20, wants_per_turn: 4.0 };
            let square = |&(wait, side)| (wait, Window::of_shape([1, side, side]));
            policy.worth_keeping(&Vec::from_iter(wants.iter().map(square)), 1, effort, 1000)
        };
        assert_eq!(kept(1.0, &[(900, 500)]), 0);
        assert_eq!(kept(1.0, &[(900, 50)]), 1);
        assert_eq!(kept(1.0, &[(10, 500), (900, 500)]), 1);
        assert_eq!(kept(16.0, &[(100, 500)]), 1);
        assert_eq!(kept(1.0 / 16.0, &[(100, 500)]), 0);
    }
}
