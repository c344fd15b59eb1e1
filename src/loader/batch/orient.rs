//! Flips and quarter turns.

use serde::{Deserialize, Serialize};

use crate::format::{DataType, for_type};
use crate::geometry::{Affine, Index, Point, X, Y, Z};
use crate::runtime::Random;

/// Transposing goes square by square, to stay in the processor's cache.
const SQUARE: usize = 16;

/// What was done to a sample: first the flips, then the swap of y and x.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Orientation {
    /// Whether z, y and x were reversed.
    pub flipped: [bool; 3],
    /// Whether y and x were then swapped.
    pub transposed: bool,
}

impl Orientation {
    /// It always takes two words.
    pub(in crate::loader) fn draw(
        random: &mut Random,
        flips: bool,
        turns: bool,
        has_depth: bool,
    ) -> Self {
        let mirrors = random.below(8) * u64::from(flips);
        let quarters = random.below(4) * u64::from(turns);
        let turned = [false, quarters >= 2, quarters == 1 || quarters == 2];
        let flipped = [Z, Y, X]
            .map(|axis| (mirrors >> axis & 1 == 1 && (axis != Z || has_depth)) != turned[axis]);
        Self { flipped, transposed: quarters % 2 == 1 }
    }

    /// From the columns and rows of the result to those of the window as it was read.
    pub(crate) fn affine(&self, shape: Index) -> Affine {
        let [(a, c), (e, f)] = [X, Y]
            .map(|axis| if self.flipped[axis] { (-1.0, shape[axis] as f64) } else { (1.0, 0.0) });
        Affine(if self.transposed { [0.0, a, c, e, 0.0, f] } else { [a, 0.0, c, 0.0, e, f] })
    }

    /// Where a point of the window ends up.
    pub(in crate::loader) fn point(&self, point: Point, shape: Index) -> Point {
        self.affine(shape).undo(point)
    }

    /// Reorients bands of `shape` in place. They must be square if it transposes.
    pub(in crate::loader) fn apply(&self, data_type: DataType, bytes: &mut [u8], shape: Index) {
        let [depth, height, width] = shape.map(|side| side as usize);
        for_type!(data_type, T => {
            for band in
                bytemuck::cast_slice_mut::<_, T>(bytes).chunks_exact_mut(depth * height * width)
            {
                if self.flipped[Z] {
                    reverse_chunks(band, height * width);
                }
                for slice in band.chunks_exact_mut(height * width) {
                    match (self.flipped[Y], self.flipped[X]) {
                        (true, true) => slice.reverse(),
                        (true, false) => reverse_chunks(slice, width),
                        (false, true) => slice.chunks_exact_mut(width).for_each(<[T]>::reverse),
                        (false, false) => {}
                    }
                    if self.transposed {
                        transpose(slice, width);
                    }
                }
            }
        });
    }
}

fn reverse_chunks<T>(values: &mut [T], len: usize) {
    let mut chunks = values.chunks_exact_mut(len);
    while let Some((first, last)) = chunks.next().zip(chunks.next_back()) {
        first.swap_with_slice(last);
    }
}

fn transpose<T>(values: &mut [T], side: usize) {
    for top in (0..side).step_by(SQUARE) {
        for left in (top..side).step_by(SQUARE) {
            for y in top..side.min(top + SQUARE) {
                (left.max(y + 1)..side.min(left + SQUARE))
                    .for_each(|x| values.swap(y * side + x, x * side + y));
            }
        }
    }
}
