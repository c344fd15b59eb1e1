//! Resampling kernels. They follow gdalwarp's, and never blend an invalid pixel into a valid one.

use super::canvas::{Canvas, EMPTY, INVALID, VALID, are_all_valid};
use super::warp::{NUDGE, Tile};
use crate::dataset::Resampling;
use crate::format::{Element, for_type};
use crate::geometry::{Window, X, Y, Z};

/// Kernels widen only where the grid is coarser than the file by more than this.
const WIDENING: f64 = 1.0 / 0.95;
/// Stands for a pixel outside the file.
const OUTSIDE: u32 = u32::MAX;

/// Fills the tile's part of `out` from `source`, which holds its pixels of a file that has `extent`.
pub(super) fn resample(
    tile: &Tile,
    method: Resampling,
    extent: &Window,
    source: &Canvas,
    out: &mut Canvas,
) {
    let states = source.states.as_deref().filter(|states| !are_all_valid(states));
    let method = if source.data_type.is_complex() { Resampling::Nearest } else { method };
    for_type!(source.data_type, T => {
        let values = bytemuck::cast_slice::<_, T>(source.values);
        Job { tile, method, extent, window: source.window, values, states, scale: tile.scale() }
            .run(out);
    });
}

struct Job<'a, T> {
    tile: &'a Tile,
    method: Resampling,
    extent: &'a Window,
    window: Window,
    values: &'a [T],
    /// `None` where all are valid.
    states: Option<&'a [u8]>,
    scale: [f64; 3],
}

/// The weights of neighbouring pixels along one axis.
#[derive(Default)]
struct Taps {
    first: i64,
    weights: Vec<f64>,
}

impl<T: Element> Job<'_, T> {
    fn run(&self, out: &mut Canvas) {
        let target = self.tile.target;
        let plane = out.window.volume();
        let values = bytemuck::cast_slice_mut::<_, T>(out.values);
        let mut nearest = vec![OUTSIDE; target.len(X)];
        let mut taps = Default::default();
        let mut picks = Vec::new();
        let is_plain = self.method == Resampling::Bilinear
            && self.window.len(Z) == 1
            && self.scale.iter().all(|scale| *scale <= WIDENING);
        for ((z, y), span) in target.rows().zip(out.window.spans(&target)) {
            let place = self.tile.row(y);
            let slice = self.tile.slice(z);
            self.find_nearest(slice, target.range(X).map(&place), &mut nearest);
            for (from, to) in
                self.values.chunks_exact(self.window.volume()).zip(values.chunks_exact_mut(plane))
            {
                for (value, &at) in to[span.clone()].iter_mut().zip(&nearest) {
                    *value = from.get(at as usize).copied().unwrap_or(*value);
                }
            }
            if self.method == Resampling::Nearest {
                let states = out.states.as_deref_mut().map_or(&mut [][..], |all| &mut all[span]);
                for (state, &at) in states.iter_mut().zip(&nearest) {
                    *state = self.state(at).min(*state);
                }
                continue;
            }
            for ((x, at), &nearest) in target.range(X).zip(span).zip(&nearest) {
                let mut state = self.state(nearest);
                let blends = match self.method {
                    Resampling::Average | Resampling::Mode => state != EMPTY,
                    _ => state == VALID,
                };
                if blends {
                    let ([x, y], pixel) = (place(x), &mut values[at..]);
                    let is_done = (is_plain && self.blend_four(x, y, pixel, plane))
                        || self.blend([slice, y, x], &mut taps, &mut picks, pixel, plane);
                    state = if is_done { VALID } else { INVALID };
                }
                if let Some(states) = &mut out.states {
                    states[at] = states[at].min(state);
                }
            }
        }
    }

    #[inline]
    fn state(&self, at: u32) -> u8 {
        if at == OUTSIDE { EMPTY } else { self.states.map_or(VALID, |states| states[at as usize]) }
    }

    #[inline]
    fn find_nearest(
        &self,
        slice: f64,
        places: impl Iterator<Item = [f64; 2]>,
        nearest: &mut [u32],
    ) {
        let slack = self.tile.slack + NUDGE;
        let along = |axis: usize| {
            let first = self.window.start[axis] as f64;
            let last = (self.window.len(axis) - 1) as f64;
            let low = self.extent.start[axis] as f64 - slack;
            let high = self.extent.end[axis] as f64 + slack;
            move |at: f64| {
                ((at >= low) & (at < high), (at + NUDGE - first).max(0.0).min(last) as u32)
            }
        };
        let (along_y, along_x, (is_within, z)) = (along(Y), along(X), along(Z)(slice));
        let (height, width) = (self.window.len(Y) as u32, self.window.len(X) as u32);
        for (nearest, [x, y]) in nearest.iter_mut().zip(places) {
            let ((has_y, y), (has_x, x)) = (along_y(y), along_x(x));
            *nearest =
                if is_within & has_y & has_x { (z * height + y) * width + x } else { OUTSIDE };
        }
    }

    /// The usual case: bilinear, between four valid pixels.
    #[inline]
    fn blend_four(&self, x: f64, y: f64, pixel: &mut [T], plane: usize) -> bool {
        let x = x - 0.5 - self.window.start[X] as f64;
        let y = y - 0.5 - self.window.start[Y] as f64;
        let width = self.window.len(X);
        let (column, row) = (x as usize, y as usize);
        if x < 0.0 || y < 0.0 || column + 1 >= width || row + 1 >= self.window.len(Y) {
            return false;
        }
        let places = [0, 1, width, width + 1].map(|step| row * width + column + step);
        if self.states.is_some_and(|states| places.iter().any(|&at| states[at] != VALID)) {
            return false;
        }
        let right = x - column as f64;
        let down = y - row as f64;
        for (band, from) in self.values.chunks_exact(self.window.volume()).enumerate() {
            let [a, b, c, d] = places.map(|at| from[at].to_f64());
            let (top, bottom) = (a + (b - a) * right, c + (d - c) * right);
            pixel[band * plane] = T::from_f64(top + (bottom - top) * down);
        }
        true
    }

    /// Blends the valid pixels around `at`, if there are any.
    fn blend(
        &self,
        at: [f64; 3],
        taps: &mut [Taps; 3],
        picks: &mut Vec<(usize, f64)>,
        pixel: &mut [T],
        plane: usize,
    ) -> bool {
        let is_whole = self.pick(self.method, at, taps, picks);
        if !is_whole
            && self.method == Resampling::Cubic
            && self.scale.iter().all(|scale| *scale <= WIDENING)
        {
            // With weights missing, the negative lobes would overshoot.
            self.pick(Resampling::Bilinear, at, taps, picks);
        }
        let total: f64 = picks.iter().map(|pick| pick.1).sum();
        if total < 1e-9 {
            return false;
        }
        for (band, from) in self.values.chunks_exact(self.window.volume()).enumerate() {
            pixel[band * plane] = match self.method {
                Resampling::Mode => {
                    most_common(picks.iter().map(|&(at, weight)| (from[at], weight)))
                }
                _ => T::from_f64(
                    picks.iter().map(|&(at, weight)| from[at].to_f64() * weight).sum::<f64>()
                        / total,
                ),
            };
        }
        true
    }

    /// Lists the valid pixels under the kernel with their weights, and tells whether none is
    /// missing.
    fn pick(
        &self,
        method: Resampling,
        at: [f64; 3],
        taps: &mut [Taps; 3],
        picks: &mut Vec<(usize, f64)>,
    ) -> bool {
        [Z, Y, X].into_iter().for_each(|axis| taps[axis].set(method, at[axis], self.scale[axis]));
        let along = |axis: usize| {
            (taps[axis].first..)
                .zip(taps[axis].weights.iter().copied())
                .filter(|(_, weight)| weight.abs() > NUDGE)
        };
        let mut is_whole = true;
        picks.clear();
        for ((z, deep), (y, down)) in
            along(Z).flat_map(|slice| along(Y).map(move |row| (slice, row)))
        {
            for (x, across) in along(X) {
                let place = self
                    .window
                    .contains(&Window::new([z, y, x], [1; 3]))
                    .then(|| self.window.offset([z, y, x]));
                match place.filter(|&place| self.states.is_none_or(|states| states[place] == VALID))
                {
                    Some(place) => picks.push((place, deep * down * across)),
                    None => is_whole = false,
                }
            }
        }
        is_whole
    }
}

impl Taps {
    fn set(&mut self, method: Resampling, centre: f64, scale: f64) {
        let is_box = matches!(method, Resampling::Average | Resampling::Mode);
        let scale = if is_box || scale > WIDENING { scale.max(1e-3) } else { 1.0 };
        let reach = method.radius() * scale;
        let weight = |pixel: i64| {
            let (pixel, away) = (pixel as f64, (pixel as f64 + 0.5 - centre).abs() / scale);
            match method {
                _ if is_box => {
                    ((pixel + 1.0).min(centre + reach) - pixel.max(centre - reach)).max(0.0)
                }
                Resampling::Cubic if away < 1.0 => (1.5 * away - 2.5) * away * away + 1.0,
                Resampling::Cubic if away < 2.0 => ((2.5 - 0.5 * away) * away - 4.0) * away + 2.0,
                _ => (1.0 - away).max(0.0),
            }
        };
        self.first = (centre - reach).floor() as i64;
        self.weights.clear();
        self.weights.extend((self.first..(centre + reach).ceil() as i64).map(weight));
    }
}

/// The value with the most weight; of equals, the first to get there.
fn most_common<T: Element>(values: impl Iterator<Item = (T, f64)>) -> T {
    let mut tally = smallvec::SmallVec::<[(T, f64); 16]>::new();
    let mut best = (T::default(), 0.0);
    for (value, weight) in values {
        let place = tally
            .iter()
            .position(|known| known.0 == value)
            .unwrap_or_else(|| (tally.len(), tally.push((value, 0.0))).0);
        tally[place].1 += weight;
        if tally[place].1 > best.1 + NUDGE {
            best = tally[place];
        }
    }
    best.0
}
