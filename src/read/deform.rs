//! Resamples an upright window into a rotated, scaled or bent one.
//!
//! It works on small tiles, in passes that each vectorise: places, then indexes, then values.
#![allow(unsafe_code)]

use std::array::from_fn;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::canvas::{VALID, are_all_valid};
use super::places::{Places, ToSource};
use crate::error::{Result, bail};
use crate::format::{DataType, Value};
use crate::geometry::{Deformation, Window, X, Y, Z};
use crate::runtime::vectorised;

/// The pixels of a tile, and the longest row of one unless the whole window is hardly wider.
const TILE: usize = 1024;
const WIDTH: usize = 64;

/// A layer as it was read, before it is deformed.
pub(crate) struct Upright<'a> {
    pub window: Window,
    pub to_source: ToSource,
    pub data_type: DataType,
    pub values: &'a [u8],
    /// `None` if all are valid.
    pub states: Option<&'a [u8]>,
}

/// Fills `target`. With `blends`, values are interpolated between valid pixels, else the nearest.
pub(crate) fn deform(
    deformation: &Deformation,
    source: Upright<'_>,
    blends: bool,
    target: &Window,
    (values, mut states): (&mut [u8], Option<&mut [u8]>),
) -> Result<()> {
    if source.window.volume() > i32::MAX as usize {
        bail!(Config, "a deformed window would draw on over 2^31 pixels; use a smaller size");
    }
    let source = Upright { states: source.states.filter(|it| !are_all_valid(it)), ..source };
    if let Some(states) = states.take_if(|_| source.states.is_none()) {
        states.fill(VALID);
    }
    let places = Places::new(deformation, &source.to_source, &source.window, target);
    let job = Job { places, source: &source, target: *target, values, states };
    let has_depth = deformation.has_depth;
    match source.data_type {
        DataType::U8 if blends => job.blended::<u8>(has_depth),
        DataType::I8 if blends => job.blended::<i8>(has_depth),
        DataType::U16 if blends => job.blended::<u16>(has_depth),
        DataType::I16 if blends => job.blended::<i16>(has_depth),
        DataType::U32 if blends => job.blended::<u32>(has_depth),
        DataType::I32 if blends => job.blended::<i32>(has_depth),
        DataType::U64 if blends => job.blended::<u64>(has_depth),
        DataType::I64 if blends => job.blended::<i64>(has_depth),
        DataType::F32 if blends => job.blended::<f32>(has_depth),
        DataType::F64 if blends => job.blended::<f64>(has_depth),
        other => match other.size() {
            1 => job.nearest::<u8>(),
            2 => job.nearest::<u16>(),
            4 => job.nearest::<u32>(),
            8 => job.nearest::<[u32; 2]>(),
            _ => job.nearest::<[u32; 4]>(),
        },
    }
    Ok(())
}

/// A type whose values can be interpolated.
trait Blend: Value {
    /// Between pairs of neighbours along x: two rows of one slice, then of the next if `N` is 4.
    fn mix<const N: usize>(pairs: [[Self; 2]; N], shares: [f32; 3]) -> Self;
}

macro_rules! blend {
    ($($type:ty),+ as $float:ty, |$mixed:ident| $narrow:expr) => {$(
        impl Blend for $type {
            #[inline(always)]
            fn mix<const N: usize>(pairs: [[Self; 2]; N], shares: [f32; 3]) -> Self {
                let step = |a: $float, b: $float, axis: usize| a + (b - a) * shares[axis] as $float;
                let row = |at: usize| step(pairs[at][0] as $float, pairs[at][1] as $float, X);
                let slice = |at: usize| step(row(at), row(at + 1), Y);
                let $mixed = if N == 2 { slice(0) } else { step(slice(0), slice(N - 2), Z) };
                $narrow
            }
        }
    )+};
}

// Adding this leaves the nearest whole number in the lowest bits.
blend!(u8, i8, u16, i16 as f32, |mixed| (mixed + (3 << 22) as f32).to_bits() as Self);
blend!(f32 as f32, |mixed| mixed);
blend!(u32, i32, u64, i64, f64 as f64, |mixed| Self::from_f64(mixed));

struct Job<'a> {
    places: Places,
    source: &'a Upright<'a>,
    target: Window,
    values: &'a mut [u8],
    states: Option<&'a mut [u8]>,
}

/// Some rows of one slice of the target.
struct Tile {
    /// Where its first pixel is in a band, and how many pixels it has in a row and in all.
    first: usize,
    width: usize,
    len: usize,
    /// The pixel of the source at or before each one's place, and how far beyond it that lies.
    indexes: [i32; TILE],
    shares: [[f32; TILE]; 3],
}

impl Tile {
    /// Turns the places in `shares` into indexes that leave `spare` pixels after them on each axis.
    #[inline(always)]
    fn locate(&mut self, sides: [usize; 3], spare: [usize; 3]) {
        let indexes = &mut self.indexes[..self.len];
        indexes.fill(0);
        for axis in [Z, Y, X].into_iter().filter(|&axis| sides[axis] > 1) {
            let (side, last) = (sides[axis] as i32, (sides[axis] - 1 - spare[axis]) as i32);
            let (back, end) = (spare[axis] as f32 / 2.0, (side - 1) as f32);
            for (index, place) in indexes.iter_mut().zip(&mut self.shares[axis]) {
                let at = if *place > back { *place - back } else { 0.0 };
                let at = if at < end { at } else { end };
                // SAFETY: `at` is a number from 0 to `end`, which is below 2^31.
                let whole = unsafe { at.to_int_unchecked::<i32>() }.min(last);
                (*index, *place) = (*index * side + whole, at - whole as f32);
            }
        }
    }

    #[inline(always)]
    fn put<T: Copy>(&self, values: &[T; TILE], band: &mut [T], pitch: usize) {
        for (row, values) in values[..self.len].chunks_exact(self.width).enumerate() {
            band[self.first + row * pitch..][..self.width].copy_from_slice(values);
        }
    }
}

impl Job<'_> {
    /// Calls `fill` for each tile, once its pixels are located.
    #[inline(always)]
    fn for_each_tile(&mut self, spare: [usize; 3], mut fill: impl FnMut(&mut Self, &Tile)) {
        let [depth, height, width] = [Z, Y, X].map(|axis| self.target.len(axis));
        let sides = [Z, Y, X].map(|axis| self.source.window.len(axis));
        assert!((0..3).all(|axis| sides[axis] > spare[axis] && sides[axis] < 1 << 30));
        let columns = if width < 3 * WIDTH { width } else { WIDTH };
        let (indexes, shares) = ([0; TILE], [[0.0; TILE]; 3]);
        let mut tile = Tile { first: 0, width: 0, len: 0, indexes, shares };
        for z in 0..depth {
            self.places.go_to_slice(z);
            for top in (0..height).step_by(TILE / columns) {
                let rows = top..height.min(top + TILE / columns);
                for left in (0..width).step_by(columns) {
                    tile.first = (z * height + top) * width + left;
                    tile.width = columns.min(width - left);
                    tile.len = tile.width * rows.len();
                    for axis in [Z, Y, X].into_iter().filter(|&axis| sides[axis] > 1) {
                        let out = tile.shares[axis].chunks_exact_mut(tile.width);
                        for (y, out) in rows.clone().zip(out) {
                            self.places.row(axis, y, left, out);
                        }
                    }
                    tile.locate(sides, spare);
                    fill(self, &tile);
                }
            }
        }
    }

    fn nearest<T: Pod>(mut self) {
        let (source, pitch) = (self.source, self.target.len(X));
        let (mut values, mut states) = ([T::zeroed(); TILE], [0; TILE]);
        vectorised(
            #[inline(always)]
            || {
                self.for_each_tile(
                    [0; 3],
                    #[inline(always)]
                    |job, tile| {
                        let indexes = &tile.indexes[..tile.len];
                        for (from, to) in job.bands::<T>() {
                            // SAFETY: `locate` keeps each index inside a band.
                            unsafe { gather(from, indexes, &mut values) };
                            tile.put(&values, to, pitch);
                        }
                        if let Some((from, to)) = source.states.zip(job.states.as_deref_mut()) {
                            let from = &from[..source.window.volume()];
                            // SAFETY: as above.
                            unsafe { gather(from, indexes, &mut states) };
                            tile.put(&states, to, pitch);
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn bands<T: Pod>(&mut self) -> impl Iterator<Item = (&[T], &mut [T])> {
        let from = cast_slice(self.source.values).chunks_exact(self.source.window.volume());
        from.zip(cast_slice_mut(self.values).chunks_exact_mut(self.target.volume()))
    }

    fn blended<T: Blend>(mut self, has_depth: bool) {
        let row = self.source.window.len(X);
        let slice = row * self.source.window.len(Y);
        vectorised(
            #[inline(always)]
            || match has_depth {
                true => self.blend::<T, 4>([0, row, slice, slice + row]),
                false => self.blend::<T, 2>([0, row]),
            },
        );
    }

    /// `rows` says how far each row of neighbours lies from the first.
    #[inline(always)]
    fn blend<T: Blend, const N: usize>(&mut self, rows: [usize; N]) {
        let pitch = self.target.len(X);
        let mut pairs = [[[T::default(); 2]; TILE]; N];
        let mut values = [T::default(); TILE];
        self.for_each_tile(
            [usize::from(N == 4), 1, 1],
            #[inline(always)]
            |job, tile| {
                let len = tile.len.min(TILE);
                for (from, to) in job.bands::<T>() {
                    for (pairs, row) in pairs.iter_mut().zip(rows) {
                        // SAFETY: `locate` leaves a spare pixel after each index, on each axis.
                        unsafe { gather(&from[row..], &tile.indexes[..len], pairs) };
                    }
                    for at in 0..len {
                        let shares = from_fn(|axis| tile.shares[axis][at]);
                        values[at] = T::mix::<N>(from_fn(|row| pairs[row][at]), shares);
                    }
                    tile.put(&values, to, pitch);
                }
                job.leave_out_invalid::<T>(tile, &rows);
            },
        );
    }

    /// A pixel has the state of the nearest, and blends only its valid neighbours.
    fn leave_out_invalid<T: Blend>(&mut self, tile: &Tile, rows: &[usize]) {
        let Some(states) = self.source.states else { return };
        let pitch = self.target.len(X);
        for at in 0..tile.len {
            let first = tile.indexes[at] as usize;
            let to = tile.first + at / tile.width * pitch + at % tile.width;
            let mut state = VALID;
            if rows.iter().any(|row| states[first + row..][..2] != [VALID; 2]) {
                let neighbour = |corner: usize| {
                    let weight =
                        |axis: usize| match (tile.shares[axis][at], corner >> (X - axis) & 1) {
                            _ if axis == Z && rows.len() == 2 => 1.0,
                            (share, 1) => f64::from(share),
                            (share, _) => 1.0 - f64::from(share),
                        };
                    (first + rows[corner / 2] + corner % 2, weight(Z) * weight(Y) * weight(X))
                };
                let all =
                    smallvec::SmallVec::<[_; 8]>::from_iter((0..2 * rows.len()).map(neighbour));
                let nearest =
                    all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(first, |it| it.0);
                let valid = || all.iter().filter(|(index, _)| states[*index] == VALID);
                let total: f64 = valid().map(|(_, weight)| weight).sum();
                state = states[nearest];
                for (from, out) in self.bands::<T>() {
                    let sum: f64 =
                        valid().map(|(index, weight)| from[*index].to_f64() * weight).sum();
                    out[to] = if state == VALID { T::from_f64(sum / total) } else { from[nearest] };
                }
            }
            self.states.iter_mut().for_each(|states| states[to] = state);
        }
    }
}

/// Reads an `Item`, which is one value or several in a row, at each index.
///
/// # Safety
/// `from` must hold a whole item at each of `indexes`.
#[inline(always)]
unsafe fn gather<T: Pod, Item: Pod>(from: &[T], indexes: &[i32], out: &mut [Item; TILE]) {
    for (out, &index) in out.iter_mut().zip(indexes) {
        debug_assert!(index as usize * size_of::<T>() + size_of::<Item>() <= size_of_val(from));
        // SAFETY: the caller's promise.
        *out = unsafe { from.as_ptr().add(index as usize).cast::<Item>().read_unaligned() };
    }
}
