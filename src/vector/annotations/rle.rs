//! COCO's run-length masks, as polygons that follow the sides of their pixels.

use std::collections::VecDeque;

use crate::error::{Result, bail};
use crate::geometry::Ring;

/// The counts of a compressed mask: five bits to a letter, and from the fourth on each is a
/// difference from the last but one.
pub(super) fn counts(text: &str) -> Option<Vec<u32>> {
    let mut counts: Vec<u32> = Vec::new();
    let (mut count, mut bits) = (0i64, 0);
    for byte in text.bytes() {
        let letter = i64::from(byte.checked_sub(48).filter(|letter| *letter < 64 && bits < 40)?);
        count |= (letter & 0x1f) << bits;
        bits += 5;
        if letter & 0x20 == 0 {
            count -= (letter >> 4) << bits;
            count += if counts.len() > 2 { i64::from(counts[counts.len() - 2]) } else { 0 };
            counts.push(count.try_into().ok()?);
            (count, bits) = (0, 0);
        }
    }
    (bits == 0).then_some(counts)
}

/// Pixels with one run in each of some neighbouring columns.
struct Strip {
    upper: Ring,
    lower: Ring,
    /// The column after its last, and its rows in that one.
    end: u64,
    rows: [u64; 2],
}

impl Strip {
    fn add(&mut self, columns: [u64; 2], rows: [u64; 2]) {
        for (side, row) in [&mut self.upper, &mut self.lower].into_iter().zip(rows) {
            let [start, end] = columns.map(|column| [column as f64, row as f64]);
            if side.pop_if(|last| *last == start).is_none() {
                side.push(start);
            }
            side.push(end);
        }
        (self.end, self.rows) = (columns[1], rows);
    }

    fn ring(mut self) -> Ring {
        self.upper.extend(self.lower.into_iter().rev());
        self.upper
    }
}

/// Counts go down one column after another, and are of pixels outside and inside in turn.
pub(super) fn rings(counts: &[u32], [height, width]: [u32; 2]) -> Result<Vec<Ring>> {
    let height = u64::from(height);
    let total: u64 = counts.iter().copied().map(u64::from).sum();
    if total != height * u64::from(width) {
        bail!(Data, "its runs add up to {total} pixels, not {height} x {width}; export it again");
    }
    let mut rings = Vec::new();
    // Those that the next run may continue, in the order of their last runs.
    let mut open = VecDeque::<Strip>::new();
    let mut at = 0;
    for pair in counts.as_chunks::<2>().0 {
        at += u64::from(pair[0]);
        let end = at + u64::from(pair[1]);
        while at < end {
            let (column, top) = (at / height, at % height);
            let rows = [top, height.min(top + (end - at))];
            let across = if top == 0 { ((end - at) / height).max(1) } else { 1 };
            while open.front().is_some_and(|it| (it.end, it.rows[1]) <= (column, top)) {
                rings.extend(open.pop_front().map(Strip::ring));
            }
            let touches = open.front().is_some_and(|it| it.end == column && it.rows[0] < rows[1]);
            let earlier = touches.then(|| open.pop_front()).flatten();
            let mut strip =
                earlier.unwrap_or(Strip { upper: Vec::new(), lower: Vec::new(), end: 0, rows });
            strip.add([column, column + across], rows);
            open.push_back(strip);
            at += across * (rows[1] - top);
        }
    }
    rings.extend(open.into_iter().map(Strip::ring));
    Ok(rings)
}
