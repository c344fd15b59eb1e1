//! The arithmetic of overlapping windows.
//!
//! A block holds a running mean of each band, and the weight so far. A mean moves by its share of
//! the difference, so equal values stay exactly what they were, in any order.

use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{cast_slice, cast_slice_mut};

use crate::error::{Result, bail};
use crate::format::{DataType, Element, Number, Value, for_type};
use crate::geometry::{Window, X, Y, Z};
use crate::parse::setting::keywords;
use crate::runtime::vectorised;
use crate::write::blocks::{BlockLayout, Fragment, Merge, VALID};

keywords! {
    /// What a pixel gets from the windows that cover it.
    Blend {
        /// Their mean.
        Average = "average",
        /// Their mean under a Hann window, so that each fades out towards its edges.
        Smooth = "smooth",
        /// Only the one whose centre is nearest: each overlap is cut down the middle.
        Crop = "crop",
    }
}

impl Blend {
    /// The weight along one axis of the pixel `at` in a window of `len`. It is never 0.
    fn weight(self, at: i64, len: i64) -> f64 {
        match self {
            Self::Average => 1.0,
            Self::Smooth => (PI * (at as f64 + 0.5) / len as f64).sin().powi(2),
            // The middle pixel of an odd overlap goes to the window that starts later.
            Self::Crop => (2 * at + 2).min(2 * (len - at) - 1) as f64,
        }
    }
}

trait Float:
    Element
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
}

impl Float for f32 {}
impl Float for f64 {}

/// Blends the windows of one map.
#[derive(Clone, Copy)]
pub(super) struct Blender {
    pub number: u64,
    pub blend: Blend,
    /// Those of the windows, not of the map.
    pub bands: usize,
    pub data_type: DataType,
    /// Whether the map gets the winning class, rather than the values.
    pub picks_class: bool,
    /// Above which a single band gives class 1. Without it, the band must hold chances.
    pub threshold: Option<f64>,
    /// What turns the values into those scores.
    pub scaling: [f64; 2],
}

impl Blender {
    /// Whether `f32` could not hold every value.
    fn is_wide(&self) -> bool {
        self.data_type.joined(DataType::F32) != DataType::F32
    }

    /// Whether 64-bit integers pass through as the bits of floats, which keeps them exact. Cropping
    /// only ever copies them.
    fn keeps_bits(&self) -> bool {
        let is_long = matches!(self.data_type, DataType::I64 | DataType::U64);
        is_long && self.blend == Blend::Crop && !self.picks_class
    }

    /// The bytes of a pixel in an open block.
    pub(super) fn pixel_bytes(&self) -> usize {
        (self.bands + 1) * if self.is_wide() { 8 } else { 4 }
    }

    /// Fails if scores are to be cut at 0.5 although they are no chances.
    pub(super) fn check(&self, fragment: &Fragment<'_>) -> Result<()> {
        if !self.picks_class || self.bands > 1 || self.threshold.is_some() {
            return Ok(());
        }
        // Interpolation may overshoot a little.
        let is_beyond =
            |value: f64| (value * self.scaling[0] + self.scaling[1] - 0.5).abs() > 0.501;
        let is_valid = |at: usize| fragment.valid.is_none_or(|valid| valid[at] != 0);
        let mut pixels = fragment.held.spans(&fragment.part).flatten();
        if for_type!(self.data_type, T => {
            let scores = cast_slice::<_, T>(fragment.values);
            pixels.any(|at| is_beyond(scores[at].to_f64()) && is_valid(at))
        }) {
            bail!(
                Config,
                "the scores are not all from 0 to 1; set `threshold`, which is 0 for logits"
            );
        }
        Ok(())
    }

    /// Turns a block that has had all its windows into the map's.
    pub(super) fn resolve(&self, layout: &BlockLayout, sums: &[u8], out: &mut [u8]) {
        vectorised(
            #[inline(always)]
            || match self.is_wide() {
                true => self.resolve_as::<f64>(layout, cast_slice(sums), out),
                false => self.resolve_as::<f32>(layout, cast_slice(sums), out),
            },
        );
    }

    #[inline(always)]
    fn resolve_as<F: Float>(&self, layout: &BlockLayout, sums: &[F], out: &mut [u8]) {
        let (weights, means) = sums.split_at(layout.pixels());
        let (values, mask) = out.split_at_mut(layout.value_bytes());
        for (flag, weight) in mask.iter_mut().zip(weights) {
            *flag = if *weight > F::default() { VALID } else { 0 };
        }
        let fill = layout.contents.fill();
        let least = (self.threshold.unwrap_or(0.5) - self.scaling[1]) / self.scaling[0];
        match layout.contents.data_type {
            DataType::U8 if self.picks_class => {
                winners::<F, u8>(weights, means, least, fill, values)
            }
            DataType::U16 if self.picks_class => {
                winners::<F, u16>(weights, means, least, fill, values)
            }
            data_type => for_type!(data_type, T => match self.keeps_bits() {
                true => narrow::<F, T>(weights, means, fill, values, bytemuck::cast),
                false => narrow(weights, means, fill, values, |mean| T::from_f64(mean.to_f64())),
            }),
        }
    }

    #[inline(always)]
    fn merge_as<F: Float>(&self, block: &Window, sums: &mut [F], fragment: &Fragment<'_>) {
        let zero = F::default();
        let one = F::from_f64(1.0);
        let (weights, means) = sums.split_at_mut(block.volume());
        let Fragment { part, frame, held, .. } = *fragment;
        let weight = |axis: usize, at: i64| {
            F::from_f64(self.blend.weight(at - frame.start[axis], frame.shape()[axis]))
        };
        let along_x: Vec<F> = part.range(X).map(|x| weight(X, x)).collect();
        let mut shares = along_x.clone();
        let mut widened = along_x.clone();
        let size = self.data_type.size();
        for ((z, y), (from, to)) in part.rows().zip(held.spans(&part).zip(block.spans(&part))) {
            let (along_z, along_y) = (weight(Z, z), weight(Y, y));
            for (share, &along_x) in shares.iter_mut().zip(&along_x) {
                *share = match self.blend {
                    Blend::Crop => along_z + along_y + along_x,
                    _ => along_z * along_y * along_x,
                };
            }
            if let Some(valid) = fragment.valid {
                for (share, &flag) in shares.iter_mut().zip(&valid[from.clone()]) {
                    *share = if flag == 0 { zero } else { *share };
                }
            }
            // A score that is no number leaves the winner open.
            if self.picks_class && !self.data_type.is_integer() {
                for plane in fragment.values.chunks_exact(held.volume() * size) {
                    let row = cast_slice::<_, F>(&plane[from.start * size..from.end * size]);
                    for (share, &score) in shares.iter_mut().zip(row) {
                        *share = if score.is_nan() { zero } else { *share };
                    }
                }
            }
            for (share, total) in shares.iter_mut().zip(&mut weights[to.clone()]) {
                (*share, *total) = match (self.blend, *share) {
                    (Blend::Crop, weight) if weight > *total => (one, weight),
                    (Blend::Crop, _) => (zero, *total),
                    (_, weight) if weight > zero => (weight / (*total + weight), *total + weight),
                    _ => (zero, *total),
                };
            }
            let planes = fragment.values.chunks_exact(held.volume() * size);
            for (plane, means) in planes.zip(means.chunks_exact_mut(block.volume())) {
                let row = &plane[from.start * size..from.end * size];
                let row: &[F] = if self.data_type == F::TYPE || self.keeps_bits() {
                    cast_slice(row)
                } else {
                    for_type!(self.data_type, T => widen::<T, F>(cast_slice(row), &mut widened));
                    &widened
                };
                for ((mean, &value), &share) in means[to.clone()].iter_mut().zip(row).zip(&shares) {
                    // The selections keep infinities and the sign of zero.
                    let moved = *mean + share * (value - *mean);
                    let moved = if (share == zero) | (value == *mean) { *mean } else { moved };
                    *mean = if share == one { value } else { moved };
                }
            }
        }
    }
}

impl Merge for Blender {
    fn number(&self) -> u64 {
        self.number
    }

    fn clear(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn merge(&self, block: &Window, bytes: &mut [u8], fragment: &Fragment<'_>) {
        vectorised(
            #[inline(always)]
            || match self.is_wide() {
                true => self.merge_as::<f64>(block, cast_slice_mut(bytes), fragment),
                false => self.merge_as::<f32>(block, cast_slice_mut(bytes), fragment),
            },
        );
    }
}

#[inline(always)]
fn widen<T: Element, F: Float>(values: &[T], out: &mut [F]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = F::from_f64(value.to_f64());
    }
}

#[inline(always)]
fn narrow<F: Float, T: Element>(
    weights: &[F],
    means: &[F],
    fill: Number,
    out: &mut [u8],
    value: impl Fn(F) -> T,
) {
    let fill = fill.to::<T>();
    let planes = cast_slice_mut::<u8, T>(out).chunks_exact_mut(weights.len());
    for (out, means) in planes.zip(means.chunks_exact(weights.len())) {
        for ((out, mean), weight) in out.iter_mut().zip(means).zip(weights) {
            *out = if *weight > F::default() { value(*mean) } else { fill };
        }
    }
}

/// The first band with the highest score. A single band gives class 1 above `least`.
#[inline(always)]
fn winners<F: Float, T: Element>(
    weights: &[F],
    means: &[F],
    least: f64,
    fill: Number,
    out: &mut [u8],
) {
    let fill = fill.to::<T>();
    const RUN: usize = 1024;
    let is_binary = means.len() == weights.len();
    let floor = F::from_f64(if is_binary { least } else { f64::NEG_INFINITY });
    for (run, out) in cast_slice_mut::<u8, T>(out).chunks_mut(RUN).enumerate() {
        let mut best = [floor; RUN];
        out.fill(T::default());
        for (band, means) in means.chunks_exact(weights.len()).enumerate() {
            let class = T::from_f64((band + usize::from(is_binary)) as f64);
            for ((out, best), &score) in out.iter_mut().zip(&mut best).zip(&means[run * RUN..]) {
                (*out, *best) = if score > *best { (class, score) } else { (*out, *best) };
            }
        }
        for (out, weight) in out.iter_mut().zip(&weights[run * RUN..]) {
            *out = if *weight > F::default() { *out } else { fill };
        }
    }
}
