//! Which blocks are whole.

use std::collections::HashMap;

use crate::error::{Result, bail};
use crate::geometry::Window;

pub(crate) struct Coverage {
    /// A bit for each block.
    whole: Vec<u64>,
    /// The pixels that each open block has, and the sum of their fingerprints.
    open: HashMap<usize, (usize, u64)>,
}

impl Coverage {
    pub(crate) fn new(blocks: usize) -> Self {
        Self { whole: vec![0; blocks.div_ceil(64)], open: HashMap::new() }
    }

    pub(crate) fn is_whole(&self, serial: usize) -> bool {
        self.whole[serial / 64] >> (serial % 64) & 1 == 1
    }

    /// Notes `part` of a block whose pixels are `all`, and tells whether that completes it.
    pub(crate) fn add(&mut self, serial: usize, all: &Window, part: &Window) -> Result<bool> {
        let (pixels, sum) = self.open.remove(&serial).unwrap_or_default();
        let pixels = pixels + part.volume();
        let sum = sum.wrapping_add(fingerprint(part));
        let is_full = pixels >= all.volume();
        if self.is_whole(serial) || (is_full && sum != fingerprint(all)) {
            bail!(Config, "windows overlap; write each pixel once, or blend them with a stitcher");
        }
        if is_full {
            self.whole[serial / 64] |= 1 << (serial % 64);
        } else {
            self.open.insert(serial, (pixels, sum));
        }
        Ok(is_full)
    }
}

/// The sum of a scrambled weight for each pixel. A weight is a product of differences along the
/// axes, so the sum telescopes; windows add up to a block's only if they cover it exactly once.
fn fingerprint(window: &Window) -> u64 {
    let scramble = |axis: usize, at: i64| {
        let mut hasher = std::hash::DefaultHasher::new();
        std::hash::Hash::hash(&(axis, at), &mut hasher);
        // With the parity of `at`, a single pixel's weight is odd, and so never zero.
        std::hash::Hasher::finish(&hasher) << 1 | (at & 1) as u64
    };
    let side =
        |axis| scramble(axis, window.end[axis]).wrapping_sub(scramble(axis, window.start[axis]));
    (0..3).map(side).fold(1, u64::wrapping_mul)
}
