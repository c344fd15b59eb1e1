//! An array that is being filled, and the state of each of its pixels.

use std::ops::Range;

use crate::format::Pixels;
use crate::format::{DataType, Number, Value, for_type};
use crate::geometry::{Index, Region, Window, X, Y, Z};

/// No file covers the pixel. The states are ordered, and a better one replaces a worse.
pub(crate) const EMPTY: u8 = 0;
/// A file covers it, with nodata or a cloud.
pub(crate) const INVALID: u8 = 1;
pub(crate) const VALID: u8 = 2;

/// The bytes of one band that are copied before the next has its turn, so that interleaved pixels
/// are fetched from memory once.
const GROUP_BYTES: usize = 4 << 10;

/// Cuts `part` into groups of rows within a slice: each one's first pixel, and its rows.
pub(super) fn row_groups(
    part: &Window,
    size: usize,
) -> impl Iterator<Item = (Index, usize)> + use<> {
    let part = if part.is_empty() { Window::default() } else { *part };
    let rows = (GROUP_BYTES / (part.len(X) * size).max(1)).max(1);
    part.range(Z).flat_map(move |z| {
        let group = move |y| ([z, y, part.start[X]], rows.min((part.end[Y] - y) as usize));
        part.range(Y).step_by(rows).map(group)
    })
}

/// The most bytes in a group whose rows have up to `row` bytes.
pub(super) fn group_bytes(row: usize) -> usize {
    row.max(GROUP_BYTES)
}

/// Rows of an array, each at the start of its own stretch.
pub(super) struct Rows<'a> {
    stretches: std::slice::ChunksMut<'a, u8>,
    len: usize,
}

impl<'a> Iterator for Rows<'a> {
    type Item = &'a mut [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a mut [u8]> {
        Some(&mut self.stretches.next()?[..self.len])
    }
}

pub(crate) fn are_all_valid(states: &[u8]) -> bool {
    states.iter().fold(VALID, |worst, &state| worst.min(state)) == VALID
}

/// Puts `value` into all bands of `window` where it meets `region`, and empties the states there.
pub(crate) fn blank(
    region: &Region,
    window: &Window,
    (data_type, value): (DataType, Number),
    values: &mut [u8],
    mut states: Option<&mut [u8]>,
) {
    let size = data_type.size();
    for span in region.windows().flat_map(|part| window.spans(&part)) {
        for band in values.chunks_exact_mut(window.volume() * size) {
            data_type.fill(&mut band[span.start * size..span.end * size], value);
        }
        states.iter_mut().for_each(|states| states[span.clone()].fill(EMPTY));
    }
}

/// A file's own numbers in `window`, band after band.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub window: Window,
    pub data_type: DataType,
    pub values: &'a [u8],
}

/// The values of `window`, band after band.
pub(super) struct Canvas<'a> {
    pub window: Window,
    pub data_type: DataType,
    pub values: &'a mut [u8],
    /// One for each pixel, if anyone will ask.
    pub states: Option<&'a mut [u8]>,
}

impl Canvas<'_> {
    pub(super) fn plane_bytes(&self) -> usize {
        self.window.volume() * self.data_type.size()
    }

    /// Some of its bands, with its pixels counted from `shift` further on.
    pub(super) fn view(&mut self, bands: Range<usize>, shift: Index) -> Canvas<'_> {
        let plane = self.plane_bytes();
        let values = &mut self.values[bands.start * plane..bands.end * plane];
        Canvas {
            window: self.window.shifted(shift),
            data_type: self.data_type,
            values,
            states: self.states.as_deref_mut(),
        }
    }

    /// Calls `fill` with the band, the first pixel and the rows of each group of `part`.
    #[inline]
    pub(super) fn for_each_group(
        &mut self,
        part: &Window,
        mut fill: impl FnMut(usize, Index, Rows<'_>),
    ) {
        let plane = self.plane_bytes();
        let size = self.data_type.size();
        let len = part.len(X) * size;
        let pitch = self.window.len(X) * size;
        for (first, rows) in row_groups(part, size) {
            let start = self.window.offset(first) * size;
            for (band, values) in self.values.chunks_exact_mut(plane).enumerate() {
                let stretches = values[start..][..(rows - 1) * pitch + len].chunks_mut(pitch);
                fill(band, first, Rows { stretches, len });
            }
        }
    }

    /// Fills `part` with the same pixels of a decoded block.
    pub(super) fn copy(&mut self, pixels: &Pixels, part: &Window) {
        if !pixels.has_four_interleaved() {
            return self
                .for_each_group(part, |band, first, rows| pixels.copy_rows(band, first, rows));
        }
        let plane = self.plane_bytes();
        let size = self.data_type.size();
        let mut planes = self.values.chunks_exact_mut(plane);
        let mut planes: [_; 4] = std::array::from_fn(|_| planes.next().unwrap_or_default());
        for (z, y) in part.rows() {
            let first = [z, y, part.start[X]];
            let start = self.window.offset(first) * size;
            let len = part.len(X) * size;
            pixels.split_row(first, planes.each_mut().map(|plane| &mut plane[start..][..len]));
        }
    }

    pub(super) fn set_states(&mut self, part: &Window, state: u8) {
        if let Some(states) = &mut self.states {
            self.window.spans(part).for_each(|span| states[span].fill(state));
        }
    }

    /// Takes those pixels of `other` that are in a better state, or fill a gap.
    pub(super) fn merge(&mut self, other: &Canvas) {
        let (Some(states), Some(offered)) = (self.states.as_deref_mut(), other.states.as_deref())
        else {
            return;
        };
        let spans = || self.window.spans(&other.window).zip(other.window.spans(&other.window));
        for_type!(self.data_type, T => {
            let planes = bytemuck::cast_slice_mut::<_, T>(self.values)
                .chunks_exact_mut(self.window.volume());
            for (plane, theirs) in planes
                .zip(bytemuck::cast_slice::<_, T>(other.values).chunks_exact(other.window.volume()))
            {
                for (to, from) in spans() {
                    let states = states[to.clone()].iter().zip(&offered[from.clone()]);
                    for ((value, &new), (&state, &offered)) in
                        plane[to].iter_mut().zip(&theirs[from]).zip(states)
                    {
                        *value = if (offered > state) | (state == EMPTY) { new } else { *value };
                    }
                }
            }
        });
        for (to, from) in spans() {
            states[to]
                .iter_mut()
                .zip(&offered[from])
                .for_each(|(state, &offered)| *state = offered.max(*state));
        }
    }
}

/// Marks the pixels of `part`, in `states` over `window`, whose value in `marks` is bad.
pub(super) fn mark_where(
    states: &mut [u8],
    window: &Window,
    part: &Window,
    marks: Stored,
    is_bad: impl Fn(i64) -> bool,
) {
    for_type!(marks.data_type, T => {
        let values = bytemuck::cast_slice::<_, T>(marks.values);
        for (to, from) in window.spans(part).zip(marks.window.spans(part)) {
            for (state, value) in states[to].iter_mut().zip(&values[from]) {
                *state = (*state).min(INVALID + u8::from(!is_bad(value.to_i64())));
            }
        }
    });
}
