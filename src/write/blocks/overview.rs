//! Halves a block for the next overview.

use std::array::from_fn;

use super::fragment::{Fragment, VALID};
use super::layout::{BlockId, BlockLayout};
use crate::error::Result;
use crate::format::{Element, Number, for_type};
use crate::geometry::{Window, X, Y, Z};
use crate::runtime::Scratch;
use crate::write::Reduction;

/// The block of the next level that `id` falls in, and its fragment of it.
pub(crate) fn reduce<'a>(
    layout: &BlockLayout,
    id: &BlockId,
    block: &[u8],
    scratch: &'a mut Scratch,
) -> Result<(BlockId, Fragment<'a>)> {
    let contents = &layout.contents;
    let factor = layout.factor;
    let inside = layout.inside(id);
    let part = Window {
        start: from_fn(|axis| inside.start[axis] / factor[axis]),
        end: from_fn(|axis| (inside.end[axis] + factor[axis] - 1) / factor[axis]),
    };
    let value_bytes = part.volume() * contents.bands * contents.data_type.size();
    let out = scratch.bytes(value_bytes + part.volume() * usize::from(contents.has_mask))?;
    let (out_values, out_mask) = out.split_at_mut(value_bytes);
    let (values, mask) = block.split_at(layout.value_bytes());
    let halving = Halving { layout, block: id.block, inside, part, mask };
    for_type!(contents.data_type, T => {
        let values = bytemuck::cast_slice(values);
        let out = bytemuck::cast_slice_mut(out_values);
        match factor[Z] {
            1 => halving.run::<T, 4>(values, out, out_mask),
            _ => halving.run::<T, 8>(values, out, out_mask),
        }
    });
    let start = from_fn(|axis| part.start[axis] - part.start[axis] % layout.block[axis]);
    let parent = BlockId { level: id.level + 1, block: Window::new(start, layout.block), ..*id };
    let valid = contents.has_mask.then_some(&*out_mask);
    Ok((parent, Fragment::whole(part, contents.bands, out_values, valid)))
}

struct Halving<'a> {
    layout: &'a BlockLayout,
    block: Window,
    inside: Window,
    /// What `inside` becomes.
    part: Window,
    /// Empty if there is none.
    mask: &'a [u8],
}

impl Halving<'_> {
    /// Each pixel is made from `N`.
    fn run<T: Element, const N: usize>(&self, values: &[T], out: &mut [T], out_mask: &mut [u8]) {
        let contents = &self.layout.contents;
        let reduction = self.layout.reduction;
        let nodata = contents.nodata.map(Number::to::<T>);
        let fill = contents.fill().to::<T>();
        let is_hole = |value: T| value.is_nan() | (Some(value) == nodata);
        let of_valid = |values: [T; N], flags: [u8; N]| {
            let valid = from_fn(|at| flags[at] != 0 && !is_hole(values[at]));
            let mean = (reduction == Reduction::Average).then(|| mean_of_valid(values, valid));
            // Valid pixels must not turn into a hole.
            let made =
                mean.flatten().filter(|&mean| !is_hole(mean)).or_else(|| mode(values, valid));
            made.unwrap_or(if values[0].is_nan() { values[0] } else { fill })
        };
        let planes = values.chunks_exact(self.block.volume());
        for (plane, out) in planes.zip(out.chunks_exact_mut(self.part.volume())) {
            for (starts, out) in self.rows::<N>().zip(out.chunks_exact_mut(self.part.len(X))) {
                let is_plain = || {
                    let mut rows =
                        starts.iter().step_by(2).map(|&start| start..start + self.inside.len(X));
                    rows.all(|row| {
                        !any(&plane[row.clone()], is_hole)
                            && !self.mask.get(row).is_some_and(|flags| any(flags, |flag| flag == 0))
                    })
                };
                if reduction == Reduction::Nearest {
                    self.each(plane, starts, out, |_, values| values[0]);
                    continue;
                }
                if reduction == Reduction::Mode && is_plain() {
                    self.each(plane, starts, out, |_, values| {
                        mode(values, [true; N]).unwrap_or(fill)
                    });
                    continue;
                }
                if reduction == Reduction::Average && is_plain() {
                    self.each(plane, starts, out, |_, values| mean(values));
                    if !any(out, is_hole) {
                        continue;
                    }
                }
                self.each(plane, starts, out, |x, values| of_valid(values, self.flags(starts, x)));
            }
        }
        let count = if reduction == Reduction::Nearest { 1 } else { N };
        for (starts, out) in self.rows::<N>().zip(out_mask.chunks_exact_mut(self.part.len(X))) {
            let is_valid = |flags: [u8; N]| any(&flags[..count], |flag| flag != 0);
            self.each(self.mask, starts, out, |_, flags| VALID * u8::from(is_valid(flags)));
        }
    }

    /// For each row that is made, where those under it start: each twice, for the two columns.
    /// At an odd edge the last row stands in for the one beyond.
    fn rows<const N: usize>(&self) -> impl Iterator<Item = [usize; N]> {
        self.part.rows().map(|(z, y)| {
            from_fn(|at| {
                let z = (z * self.layout.factor[Z] + at as i64 / 4).min(self.inside.end[Z] - 1);
                let y = (y * 2 + at as i64 / 2 % 2).min(self.inside.end[Y] - 1);
                self.block.offset([z, y, self.inside.start[X]])
            })
        })
    }

    /// Makes each pixel of a row from its column and the values under it.
    #[inline]
    fn each<T: Copy, const N: usize>(
        &self,
        plane: &[T],
        starts: [usize; N],
        out: &mut [T],
        make: impl Fn(usize, [T; N]) -> T,
    ) {
        let (pairs, odd) = out.split_at_mut(self.inside.len(X) / 2);
        let rows = starts.map(|start| &plane[start..].as_chunks::<2>().0[..pairs.len()]);
        for (x, out) in pairs.iter_mut().enumerate() {
            *out = make(x, from_fn(|at| rows[at & !1][x][at % 2]));
        }
        if let [out] = odd {
            *out = make(pairs.len(), starts.map(|start| plane[start + 2 * pairs.len()]));
        }
    }

    #[inline]
    fn flags<const N: usize>(&self, starts: [usize; N], x: usize) -> [u8; N] {
        if self.mask.is_empty() {
            return [VALID; N];
        }
        from_fn(|at| self.mask[starts[at] + (2 * x + at % 2).min(self.inside.len(X) - 1)])
    }
}

/// It never stops early, so that it is vectorised.
#[inline]
fn any<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> bool {
    values.iter().fold(false, |found, &value| found | test(value))
}

#[inline]
fn mean<T: Element, const N: usize>(values: [T; N]) -> T {
    if size_of::<T>() > 2 {
        return T::from_f64(values.iter().map(|value| value.to_f64() / N as f64).sum());
    }
    let sum: i32 = values.iter().map(|value| value.to_i64() as i32).sum();
    let mean = (sum + N as i32 / 2) >> N.ilog2();
    bytemuck::pod_read_unaligned(&mean.to_le_bytes()[..size_of::<T>()])
}

#[inline]
fn mean_of_valid<T: Element, const N: usize>(values: [T; N], valid: [bool; N]) -> Option<T> {
    let kept = || (0..N).filter(|&at| valid[at]).map(|at| values[at].to_f64());
    let count = kept().count() as f64;
    (count > 0.0).then(|| T::from_f64(kept().sum::<f64>() / count))
}

/// The first of the commonest values.
#[inline]
fn mode<T: Element, const N: usize>(values: [T; N], valid: [bool; N]) -> Option<T> {
    let mut best = None;
    let mut most = 0;
    for at in (0..N).filter(|&at| valid[at]) {
        let count = (at..N).filter(|&other| valid[other] && values[other] == values[at]).count();
        if count > most {
            (best, most) = (Some(values[at]), count);
        }
        if 2 * most >= N {
            break;
        }
    }
    best
}
